"""Print the thermodynamics per site, with error bars."""

import argparse
from collections import Counter
from typing import TYPE_CHECKING

from parflat.cli import sources
from parflat.cli.text import print_numbers
from parflat.errors import InputError

if TYPE_CHECKING:
    from parflat.analysis.order_walks import OrderWalk

WIDEST = 4  # entries of an array that a table for people shows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sources.add_temperatures(parser)
    sources.add_format(parser)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--distribution", action="store_true", help="print P(E|T) instead")
    kind.add_argument("--microcanonical", action="store_true", help="print S(E) and β(E) instead")
    kind.add_argument(
        "--fields",
        nargs="+",
        type=sources.temperature_list,
        metavar="H",
        help="for a walk in an order parameter: its means in these fields, or at these μ",
    )
    sources.add_sources(parser, "runs of one job to merge, or a table of E and ln g or g")


def _print_walk(walk: OrderWalk, arguments: argparse.Namespace) -> None:
    if not arguments.fields:
        print_numbers(walk.profile(arguments.field), arguments.format)
        return
    table = walk.means([field for part in arguments.fields for field in part])
    if lost := [f for f, x in zip(table[walk.field_name], table[walk.name], strict=True) if x != x]:
        sources.note(
            f"no values in {len(lost)} of the fields, from {min(lost):g} to {max(lost):g}: the "
            "distribution reaches an end of the range, or the bins are too wide"
        )
    print_numbers(table, arguments.format)


def execute(arguments: argparse.Namespace) -> None:
    from parflat.analysis.entries import array_of
    from parflat.analysis.measured import Table
    from parflat.analysis.order_walks import OrderWalk
    from parflat.analysis.tables import analyze, distribution, microcanonical, withheld

    temperatures = sources.temperatures(arguments)
    if arguments.distribution and temperatures is None:
        raise InputError("--distribution needs --temperatures")
    if arguments.microcanonical and temperatures is not None:
        raise InputError("--microcanonical gives a row for each energy; leave out --temperatures")
    is_thermal = temperatures or arguments.microcanonical
    found = sources.open_density(arguments) if is_thermal else sources.open_any(arguments)
    if isinstance(found, OrderWalk):
        _print_walk(found, arguments)
        return
    if arguments.fields:
        raise InputError("--fields: needs a walk in an order parameter alone, and no temperatures")
    if arguments.microcanonical:
        table = microcanonical(found)
    else:
        if temperatures and arguments.distribution:
            table = distribution(found, temperatures)
        else:
            table = analyze(found, temperatures)
        for text in withheld(found, table):
            sources.note(text)
    if not (found.normalised or arguments.distribution):
        sources.note(
            "ln g has no normalisation, so there is no entropy or free energy; "
            "--ground-states or --states would give one"
        )
    if arguments.format == "table":  # what only feeds the cumulants would double the width
        for name in [n for n in table if n.removesuffix("_error") in found.higher_moments]:
            del table[name]
        for array, columns in Counter(map(array_of, table)).items():
            if columns > 2 * WIDEST:  # each has its error
                sources.note(f"{array} has {columns // 2} entries; --format csv shows them")
                table = Table({n: column for n, column in table.items() if array_of(n) != array})
    print_numbers(table, arguments.format)
