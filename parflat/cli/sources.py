"""The options of the commands that analyse runs and tables."""

import argparse
import sys
from typing import TYPE_CHECKING

from parflat.cli.text import FORMATS

if TYPE_CHECKING:
    from parflat.analysis.density import Density
    from parflat.analysis.order_walks import OrderWalk
    from parflat.analysis.sources import Options, Run

MAX_COUNT = 10**6  # only so that a slip is refused before it fills the memory


def temperature_list(text: str) -> list[float]:
    try:
        if ":" not in text:
            return [float(part) for part in text.replace(", ", ",").split(",") if part]
        first, last, count = text.split(":")
        low, high, steps = float(first), float(last), int(count) - 1
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither a number nor FIRST:LAST:COUNT, as in 1:4:61"
        ) from None
    if not (0 < steps < MAX_COUNT or (steps == 0 and low == high)):
        raise argparse.ArgumentTypeError(f"{text!r}: COUNT counts both ends, from 2 to 100,000")
    return [float(f"{low + (high - low) * i / (steps or 1):.15g}") for i in range(steps + 1)]


def add_temperatures(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--temperatures",
        "-T",
        nargs="+",
        type=temperature_list,
        metavar="T",
        help="numbers, or FIRST:LAST:COUNT as in 1:4:61 (default: around the ordering)",
    )


def temperatures(arguments: argparse.Namespace) -> list[float] | None:
    return arguments.temperatures and [value for part in arguments.temperatures for value in part]


def add_format(parser: argparse.ArgumentParser, default: str = "table") -> None:
    parser.add_argument("--format", type=str.lower, choices=FORMATS, default=default)


def add_provisional(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--provisional", action="store_true", help="accept a run that has not converged"
    )


def add_ratio(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ratio",
        type=float,
        default=1.0,
        help="the ordered side's weight over the other's at `equal_weight` (default: 1)",
    )


def add_sources(parser: argparse.ArgumentParser, files: str, tables: bool = True) -> None:
    parser.add_argument("files", nargs="+", metavar="RUN.h5", help=files)
    add_provisional(parser)
    add = parser.add_argument
    add("--kb", dest="k_B", help="a number, or for kelvin eV, meV, … (default: model.unit, or 1)")
    add(
        "--field",
        type=float,
        default=0.0,
        metavar="H",
        help="reweight g(E, M), or a walk in an order, by this",
    )
    add("--sites", type=int, metavar="N", help="the number to divide totals by")
    add("--ground-states", type=float, metavar="N", help="normalise g of the lowest level to N")
    add("--states", type=float, metavar="Q", help="normalise the sum of g to Q ** sites")
    if tables:
        add = parser.add_argument_group("for a table from another code").add_argument
        add(
            "--columns",
            nargs="+",
            metavar="NAME",
            help="in order: energy, ln_g, g, ln_weight, skip, …",
        )
        add(
            "--whole",
            action=argparse.BooleanOptionalAction,
            help="whether it reaches both ends of the spectrum (default: judged from its shape)",
        )


def options(arguments: argparse.Namespace) -> Options:
    return {
        "k_B": arguments.k_B,
        "field": arguments.field,
        "sites": arguments.sites,
        "provisional": arguments.provisional,
        "ground_states": arguments.ground_states,
        "states": arguments.states,
        "columns": getattr(arguments, "columns", None),
        "whole": getattr(arguments, "whole", None),
    }


def note(text: str) -> None:
    print(f"Note: {text}.", file=sys.stderr)


def note_units(unit: str) -> None:
    if unit:
        note(f"temperatures are in K, energies in {unit}, and C and S in {unit}/K")


def open_density(arguments: argparse.Namespace, file: Run | None = None) -> Density:
    """Of one run or file, or else of all those given. What was assumed is printed."""
    from parflat.analysis.sources import density

    found = density(file or arguments.files, **options(arguments))
    for text in found.notes:
        note(text)
    note_units(found.unit)
    return found


def open_any(arguments: argparse.Namespace) -> Density | OrderWalk:
    """Whichever the files hold."""
    from parflat.analysis.order_walks import order_walk
    from parflat.analysis.sources import as_result

    result = as_result(arguments.files)
    if walk := result and order_walk(result, **options(arguments)):
        note(walk.convention)
        return walk
    return open_density(arguments, result)
