"""How long a run has to go, what limits it, and what to change."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from parflat.result import Progress, Result

POOR_EXCHANGE = 0.02
POOR_EPSILON_F = 0.1  # Liang's limit
# For the kinds of `Evidence.limit` that say it all.
_LIMITS = {
    "arrivals": "Limited by a rugged landscape: lanes seldom find their way to the end of the "
    "range. Give it more steps or ranks, or stop short of that end with energy.lowest_temperature.",
    "visits": "Limited by rare levels: some have had few visits. Give it more steps.",
    "drift": "Limited by equilibration: later samples still change ln g. Give it more steps.",
    "range": "Limited by the job's bins: more steps will not help. Start afresh with a higher "
    "energy.max or narrower bins, or leave both to the run.",
}
# For the progress line.
WAITING_FOR = {
    "arrivals": "more trips to the ends",
    "visits": "rare levels",
    "drift": "ln g to settle",
    "coverage": "unvisited levels",
    "exchange": "exchange",
}


def seconds_left(run: Progress | Result) -> float | None:
    """Sampling time until the stop criteria are met, or None while that cannot be told."""
    stop, needed = run.job.stop, (run.evidence if isinstance(run, Result) else run).steps_needed
    goals = [] if stop.steps is None else [stop.steps]
    if stop.target_error is not None and math.isfinite(needed):
        goals.append(needed)
    if not goals or not run.steps_per_second:
        return None
    return max(min(goals) - run.steps, 0) / run.steps_per_second


def phases(result: Result) -> list[str]:
    if not result.learning_steps:
        return ["settling" if crossed else "learning" for crossed in result.windows.crossed]
    if result.job.method.name == "multicanonical":
        return ["iterating"] * len(result.windows.staged)
    stage = "halving" if result.job.method.name == "wang-landau" else "stages"
    return [stage if staged else "1/t" for staged in result.windows.staged]


def advice(result: Result) -> str:
    """The one thing that most limits the run, and the change that would help."""
    windows, count = result.windows, len(result.windows.crossed)

    def name(window: np.intp) -> str:
        low, high = windows.low[window], windows.high[window]
        return f"window {window} ({low:g} to {high:g})"

    evidence = result.evidence
    if evidence.limit in _LIMITS and result.learning_steps:
        return _LIMITS[evidence.limit]
    if result.job.method.kappa is not None and windows.epsilon_f.max() > POOR_EPSILON_F:
        return (
            f"Limited by uneven sampling: ε_f is {windows.epsilon_f.max():.0%} in "
            f"{name(np.argmax(windows.epsilon_f))}. If that does not fall, start afresh with a "
            "larger method.kappa, or with none."
        )
    if not windows.crossed.all():
        slowest = np.argmin(np.where(windows.crossed, np.inf, windows.round_trips))
        return (
            f"Limited by learning: lanes have made {windows.round_trips[slowest]} round trips in "
            f"{name(slowest)}. Give it more steps. If round trips stay rare, start afresh with "
            "more parallel.windows, or with a narrower range under [energy]."
        )
    rates = np.nan_to_num(windows.exchange_rate[:-1])
    if count > 1 and rates.min() < POOR_EXCHANGE:
        pair = np.argmin(rates)
        return (
            f"Limited by exchange: windows {pair} and {pair + 1} swap in {rates[pair]:.1%} of "
            "attempts. Start afresh with a larger parallel.overlap or fewer windows."
        )
    if windows.coverage.min() < 1 and evidence.limit == "coverage":
        return (
            f"Limited by coverage: {name(np.argmin(windows.coverage))} has levels that moves lead "
            "to but no lane has visited. Give it more steps."
        )
    if not result.learning_steps:
        return "Limited by equilibration: ln g has to stop drifting first. Give it more steps."
    walkers = count * (result.job.parallel.walkers_per_window or 1)
    if walkers % result.ranks:
        return (
            f"Limited by idle ranks: {walkers} walkers do not share out evenly over "
            f"{result.ranks} ranks. Resume on a number of ranks that divides {walkers}."
        )
    where = f", most of all in {name(np.argmax(windows.error))}" if count > 1 else ""
    return f"Limited by statistics alone{where}: four times the steps halve the error."


def move_table(result: Result) -> dict[str, Sequence[Any]]:
    """Each kind of move, with its share of those tried and its acceptance in each window."""
    counts = np.array(list(result.windows.moves.values()))  # [kind, window, 2]
    if not counts.any():
        return {}
    accepted, tried = counts.sum(axis=1).T
    rates = counts[..., 0] / counts[..., 1].clip(1)
    table: dict[str, Sequence[Any]] = {
        "move": list(result.windows.moves),
        "weight": [f"{share:.1%}" for share in tried / tried.sum()],
        "accepted": [f"{rate:.1%}" for rate in accepted / tried.clip(1)],
    }
    if rates.shape[1] > 1:
        table["by window"] = [f"{row.min():.1%} to {row.max():.1%}" for row in rates]
    return table


def window_table(result: Result) -> dict[str, Sequence[Any]]:
    windows = result.windows
    ends = zip(windows.low, windows.high, strict=True)
    return {
        "window": range(len(windows.crossed)),
        "range": [f"{low:g} to {high:g}" for low, high in ends],
        "phase": phases(result),
        "coverage": [f"{math.floor(1000 * c) / 10:g}%" for c in windows.coverage],
        "error": [f"{error:.2g}" for error in windows.error],
        "ε_f": [f"{epsilon:.1%}" for epsilon in windows.epsilon_f],
        "exchange": ["-" if np.isnan(r) else f"{r:.0%}" for r in windows.exchange_rate],
        "round trips": windows.round_trips.tolist(),
    }
