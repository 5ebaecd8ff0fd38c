"""Check a job and its model, and show the bins and windows that a run would use."""

import argparse
from contextlib import closing

from parflat.cli.display import Preparation
from parflat.cli.options import add_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job(parser)


def execute(arguments: argparse.Namespace) -> None:
    from parflat.engine.runner import check
    from parflat.reporting.wording import headline_of

    with closing(Preparation()):
        plan = check(arguments.job, dict(arguments.set))
    print(headline_of(plan.job, plan.kernel, 1, plan.origin))
    for axis in plan.grid.axes:
        bins = axis.reported
        low, high = axis.centres[[bins[0], bins[-1]]]
        print(f"{axis.name}: {len(bins)} bins from {low:g} to {high:g}")
    for line in (*plan.tests, *(f"Warning: {doubt}" for doubt in plan.doubts)):
        print(line)
    print("No other fault was found." if plan.doubts else "No fault was found.")
