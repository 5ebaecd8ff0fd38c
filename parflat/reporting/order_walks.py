"""Panels of a walk in an order parameter."""

from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes

from parflat.analysis.phases import phases
from parflat.errors import NoCoexistenceError
from parflat.reporting.subject import Subject, band, titled

SHOWN = 5.0  # k_B T, that a profile shows beyond one and a half barriers


def _axis(subject: Subject) -> tuple[str, str]:
    """The column and its label."""
    walk = subject.walk
    return ("density", r"Density $\rho$") if walk.volume else (walk.name, titled(walk.name))


def profile(axes: Axes, subject: Subject) -> None:
    """In the field given, or else at coexistence if there is one."""
    walk, field, barrier = subject.walk, subject.options.get("field", 0.0), np.inf
    with suppress(NoCoexistenceError):
        if not field:
            found = phases(walk)
            field, barrier = found[walk.field_name].value, found["barrier"].value
    table, (column, label) = walk.profile(field), _axis(subject)
    height = (table["free_energy"] - np.nanmin(table["free_energy"])) / walk.k_T
    kept, symbol = height < 1.5 * barrier + SHOWN, r"\mu" if walk.volume else "h"
    key = f"${symbol}$ = {field:.5g}"
    band(axes, table[column][kept], height[kept], table["free_energy_error"][kept] / walk.k_T, key)
    axes.set(xlabel=label, ylabel=r"Free energy $F/k_\mathrm{B}T$")


def isotherm(axes: Axes, subject: Subject) -> None:
    """The mean against the field."""
    walk, (column, label) = subject.walk, _axis(subject)
    slopes = -walk.k_T * np.diff(walk.ln_g[0]) / np.diff(walk.x)
    ends = np.quantile(slopes, [0.02, 0.98])
    # The fields crowd where the mean changes fast.
    fields = np.unique(
        np.r_[np.linspace(ends[0], ends[1], 150), np.quantile(slopes, np.linspace(0.02, 0.98, 150))]
    )
    table = walk.means(fields)
    band(axes, fields, table[column], table[f"{column}_error"], subject.label)
    name = r"Chemical potential $\mu$" if walk.volume else "Field $h$"
    axes.set(xlabel=subject.labelled(name), ylabel=label)
