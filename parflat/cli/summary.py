"""A run in words: what `run` prints at the end, and `status` at any time."""

import math
import textwrap

import numpy as np

from parflat.arrays import Floats
from parflat.cli.text import print_table
from parflat.diagnosis import advice, phases
from parflat.phrases import ANCHORS, counted, duration
from parflat.result import Result


def _cells(values: Floats, style: str) -> list[str]:
    return ["-" if np.isnan(value) else format(value, style) for value in values]


def tmes_columns(result: Result) -> dict[str, list[str]]:
    from parflat.analysis.tmes import window_tmes

    gap, asymmetry = window_tmes(result)
    return {"TMES gap": _cells(gap, ".2g"), "asymmetry": _cells(asymmetry, ".2%")}


def print_windows(result: Result, more: dict[str, list[str]] | None = None) -> None:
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
            "exchange": _cells(windows.exchange_rate, ".0%"),
            "round trips": windows.round_trips.tolist(),
            **(more or {}),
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
    from parflat.exact import known_ln_g

    if result.converged and (truth := known_ln_g(result)) is not None:
        error = np.sqrt(np.mean((result.ln_g - truth) ** 2))
        print(f"RMS error against exact counts: {error:.2g}")
