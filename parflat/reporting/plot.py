"""Figures made of named panels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Unpack

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from parflat.analysis.sources import Options, Source, require_converged
from parflat.errors import InputError
from parflat.reporting import beads, health, order_walks, physics
from parflat.reporting.figures import panels
from parflat.reporting.subject import Subject, subjects

HEALTH: dict[str, Callable[[Axes, Subject], None]] = {
    "windows": health.windows,
    "exchange": health.exchange,
    "history": health.history,
}
PANELS = HEALTH | {
    "ln_g": physics.ln_g,
    "error": health.error,
    "beta": physics.beta,
    "distribution": physics.probability,
    "profile": order_walks.profile,
    "isotherm": order_walks.isotherm,
    "structure": beads.structure,
}
MOST_PANELS = 24


def draw(shown: Sequence[Subject], names: Sequence[str], columns: int) -> Figure:
    figure, axes = panels(-(-len(names) // columns), columns)
    for panel, name in zip(axes, names, strict=False):
        for subject in shown:
            PANELS.get(name, partial(physics.against_temperature, name=name))(panel, subject)
        is_first = panel is axes[0] and len(shown) > 1
        has_key = is_first or name in ("history", "distribution", "profile")
        if has_key and panel.get_legend_handles_labels()[0]:
            panel.legend(fontsize=7, frameon=False)
    for spare in axes[len(names) :]:
        spare.remove()
    return figure


def plot(
    sources: Source | Sequence[Source],
    show: str | Sequence[str] | None = None,
    temperatures: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Figure:
    """A matplotlib figure with a curve for each job or table. Bands are one standard error.

    `show` names the panels: those of `PANELS`, or columns of `analyze`. Only the ends of
    `temperatures` matter, except that a few of them choose the distributions.
    """
    if not (shown := subjects(sources, temperatures, options)):
        raise InputError("no run was given")
    runs = [subject.result for subject in shown if subject.result]
    if show is None:
        show = ["ln_g", "error" if len(runs) == len(shown) else "beta"]
        alone = [run.job.order.is_alone for run in runs]
        if not any(alone):
            show += ["energy", "heat_capacity"]
        elif sum(alone) == len(shown):
            show += ["profile", "isotherm"]
    names = [show] if isinstance(show, str) else list(show)
    known = {*PANELS, *physics.LABELS}
    names = [plain if (plain := n.lower().replace("-", "_")) in known else n for n in names]
    if not 0 < len(names) <= MOST_PANELS:
        raise InputError(f"show: name from 1 to {MOST_PANELS} panels")
    for run in runs if set(names) - set(HEALTH) else ():
        require_converged(run, options.get("provisional", False))
    figure = draw(shown, names, 2 if len(names) == 4 else min(len(names), 3))
    if len(shown) == 1:
        figure.suptitle(shown[0].label, fontsize=11)
    return figure
