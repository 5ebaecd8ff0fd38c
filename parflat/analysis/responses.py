"""Observables per site, and what their fluctuations give."""

import numpy as np

from parflat.analysis.density import Density
from parflat.arrays import Floats
from parflat.models.description import Meaning, Moment

SUSCEPTIBILITY, CONNECTED = "susceptibility", "connected_susceptibility"


def _is_in_field(density: Density, moments: dict[Moment, str]) -> bool:
    return bool(density.meanings[moments["square"]].field)


def _subtracted(density: Density, moments: dict[Moment, str]) -> dict[str, str | None]:
    """The susceptibilities that an order parameter has, each with the moment that it subtracts."""
    meaning, found = density.meanings[moments["square"]], dict[str, str | None]()
    if meaning.is_symmetric and not _is_in_field(density, moments):
        found[SUSCEPTIBILITY] = None
    elif meaning.field is not None and "value" in moments:
        found[SUSCEPTIBILITY] = moments["value"]
    # An order parameter with no conjugate field, as that of Potts spins, is a size already.
    size = moments.get("absolute") or (moments.get("value") if meaning.field is None else None)
    if meaning.sets_in and size:
        found[CONNECTED] = size
    return found


def peaking(density: Density) -> list[str]:
    """The susceptibility whose peak marks the ordering, if there is one."""
    for moments in density.order_parameters:
        if "square" in moments and density.meanings[moments["square"]].sets_in:
            found = _subtracted(density, moments)
            order = (SUSCEPTIBILITY, CONNECTED) if _is_in_field(density, moments) else (CONNECTED,)
            return [name for name in order if name in found][:1]
    return []


def _part(meaning: Meaning, mean: Floats, beta: float, sites: float) -> Floats:
    """What an observable adds to its `response`."""
    if not meaning.gain:
        return mean / sites**meaning.extent
    variance = mean if meaning.moment == "square" else -(mean**2)
    return meaning.gain * beta * variance / (sites if meaning.extent else 1)


def per_site(density: Density, means: dict[str, Floats], beta: float) -> dict[str, Floats]:
    """With the susceptibilities and the Binder cumulant, where the observables allow them."""
    sites = float(density.sites)
    found = {name: mean / sites ** density.meanings[name].extent for name, mean in means.items()}
    for moments in (m for m in density.order_parameters if "square" in m):
        square, meaning = found[moments["square"]], density.meanings[moments["square"]]
        for name, first in _subtracted(density, moments).items():
            variance = square / meaning.components if first is None else square - found[first] ** 2
            scale = np.where(variance > 1e-14 * square, beta * sites, 0)  # β is infinite at T = 0
            found[name] = scale * variance
        if "fourth" in moments and (meaning.sets_in or "binder" not in found):
            found["binder"] = 1 - found[moments["fourth"]] / np.where(
                square**2 > 0, 3 * square**2, np.nan
            )
    for name, meaning in density.meanings.items():
        if meaning.response and name in means:
            found[meaning.response] = found.get(meaning.response, 0) + _part(
                meaning, means[name], beta, sites
            )
    return found
