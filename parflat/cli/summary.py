"""A run in words: what `run` prints at the end, and `status` at any time."""

import math
import textwrap

import numpy as np

from parflat.cli.text import print_table
from parflat.diagnosis import advice, phases
from parflat.phrases import ANCHORS, counted, duration
from parflat.result import Result

EXACT_SITES = 64 * 64  # beyond this, the exact counts take more than a few seconds


def print_windows(result: Result) -> None:
    windows = result.windows
    ends = zip(windows.low, windows.high, strict=True)
    print_table(
        {
            "window": range(len(windows.crossed)),
            "range": [f"{low:g} to {high:g}" for low, high in ends],
            "phase": phases(result),
            "coverage": [f"{math.floor(1000 * c) / 10:g}%" for c in windows.coverage],
            "error": [f"{error:.2g}" for error in windows.error],
            "ε_f": [f"{epsilon:.1%}" for epsilon in windows.epsilon_f],
            "exchange": ["-" if np.isnan(r) else f"{r:.0%}" for r in windows.exchange_rate],
            "round trips": windows.round_trips.tolist(),
        }
    )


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
    job, model, shape = result.job, result.job.model, result.job.model.shape or ()
    plain = model.name == "ising" and set(model.given()) <= {"name", "shape", "J"}
    solved = plain and len(shape) <= 2 and not job.order.name
    solved &= set(job.energy.given()) <= {"min", "max", "margin"}  # or a bin may hold many levels
    if not (result.converged and solved and math.prod(shape) <= EXACT_SITES):
        return
    from parflat.exact import ising

    exact = ising(shape, model.J)
    truth = np.interp(result.energy, exact.energy, exact.ln_g)
    if result.estimate.anchor == "lowest-level":
        truth -= truth[0]
    print(f"RMS error against exact counts: {np.sqrt(np.mean((result.ln_g - truth) ** 2)):.2g}")
