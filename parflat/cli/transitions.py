"""Locate peaks and, at a first-order transition, coexistence, latent heat and barrier."""

import argparse

from parflat.cli import sources
from parflat.cli.text import print_numbers
from parflat.errors import NoCoexistenceError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sources.add_format(parser)
    sources.add_ratio(parser)
    parser.add_argument(
        "--first-order", action="store_true", help="fail unless P(E|T) has two peaks"
    )
    sources.add_sources(parser, "runs of one job to merge, or a table of E and ln g or g")


def execute(arguments: argparse.Namespace) -> None:
    from parflat.analysis.estimates import transitions

    found = sources.open_any(arguments)
    estimates, refusal, unsearched = transitions(found, arguments.ratio)
    for gap in unsearched:
        sources.note(gap)
    if refusal and arguments.first_order:
        raise NoCoexistenceError(refusal)
    if refusal:
        sources.note(refusal)
    columns = {
        "quantity": list(estimates),
        "value": [estimate.value for estimate in estimates.values()],
        "value_error": [estimate.error for estimate in estimates.values()],
    }
    print_numbers(columns, arguments.format)
