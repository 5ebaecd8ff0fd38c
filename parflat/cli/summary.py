"""A run in words: what `run` prints at the end, and `status` at any time."""

import textwrap

from parflat.analysis.averages import rms
from parflat.cli.text import print_table
from parflat.diagnosis import advice, window_table
from parflat.phrases import ANCHORS, counted, duration
from parflat.result import Result


def print_windows(result: Result) -> None:
    print_table(window_table(result))


def print_verdict(result: Result) -> None:
    estimate = result.estimate
    print(f"{result.steps:.3g} steps in {duration(result.seconds)} of sampling.")
    if result.converged:
        levels = counted(len(estimate.energy), "level")
        print(f"Converged: ln g of {levels}, {ANCHORS[estimate.anchor]}.")
        print(f"RMS standard error:             {estimate.error:.2g}")
        return
    ended = result.status == "complete"
    print("NOT CONVERGED: this run is no result." if ended else "No result yet.")
    for problem in estimate.problems.splitlines():
        print(f"  - {problem}")
    print(textwrap.fill(advice(result), 100))
    if ended:
        print("To extend the run, raise stop.steps and give the same command again.")


def print_exact_error(result: Result) -> None:
    """Compare a converged run with the exact counts, where those are known and quick."""
    from parflat.exact import known_ln_g

    if result.converged and (truth := known_ln_g(result)) is not None:
        print(f"RMS error against exact counts: {rms(result.ln_g - truth):.2g}")
