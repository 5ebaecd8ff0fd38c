"""Every estimate of a transition that runs offer, at one size and in the limit."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple, Unpack, cast

import numpy as np

from parflat.analysis.coexistence import coexistence
from parflat.analysis.finite_size import Crossing, Limit, binder_crossing, by_size, extrapolate
from parflat.analysis.measured import Measured
from parflat.analysis.order_walks import OrderWalk, order_walk
from parflat.analysis.peaks import peaks
from parflat.analysis.phases import phases
from parflat.analysis.responses import peaking
from parflat.analysis.scan import unsearched
from parflat.analysis.sources import Options, Run, Source, as_result, density
from parflat.errors import InputError, NoCoexistenceError


class Transitions(NamedTuple):
    estimates: dict[str, Measured]
    refusal: str  # why there are none of a first-order transition, or empty
    unsearched: list[str]  # the temperatures at which a peak would go unseen, and why


class Scaling(NamedTuple):
    sizes: dict[int, Transitions]
    crossings: dict[tuple[int, int], Crossing]  # of successive sizes, where they cross
    limits: dict[str, tuple[float, Limit]]  # each with the power of 1/L that it was fitted in
    unit: str  # of energy, as in `Density`


def transitions(
    source: Source | OrderWalk, ratio: float = 1.0, **options: Unpack[Options]
) -> Transitions:
    """The peaks, as `heat_capacity_peak` and its `_temperature`, and any coexistence."""
    if not isinstance(source, OrderWalk):
        source = as_result(source) or source  # so that its files are read once
    if walk := order_walk(source, **options):
        try:
            return Transitions(phases(walk, ratio), "", [])
        except NoCoexistenceError as refusal:
            return Transitions({}, str(refusal), [])
    found = density(cast(Source, source), **options)
    estimates: dict[str, Measured] = {}
    for quantity in ("heat_capacity", *peaking(found)):
        for number, peak in enumerate(peaks(found, quantity), 1):
            name = f"{quantity}_peak" + f"_{number}" * (number > 1)
            estimates |= {f"{name}_temperature": peak.temperature, name: peak.height}
    try:
        pair = coexistence(found, ratio)._asdict()
    except NoCoexistenceError as refusal:
        return Transitions(estimates, str(refusal), unsearched(found))
    named = {name + "_temperature" * name.startswith("equal"): x for name, x in pair.items()}
    return Transitions(estimates | named, "", unsearched(found))


def scaling(
    runs: Sequence[Run],
    nu: float | None = None,
    omega: float | None = None,
    ratio: float = 1.0,
    **options: Unpack[Options],
) -> Scaling:
    """Temperatures are extrapolated in L^(-1/ν), and crossings, given ω, in L^(-1/ν - ω).

    Unless given, ν is 1/d if all sizes show coexistence, and else that of the last crossing.
    The energies of coexisting phases are extrapolated in 1/L.
    """
    for name, value in (("nu", nu), ("omega", omega)):
        if value is not None and not 0.01 <= value <= 100:
            raise InputError(f"{name}: needs a number from 0.01 to 100")
    densities = by_size(runs, **options)
    if len(densities) < 2:
        raise InputError("scaling needs runs of two sizes or more")
    sizes = {side: transitions(found, ratio) for side, found in densities.items()}
    first_order, crossings = not any(size.refusal for size in sizes.values()), {}
    for small, large in () if first_order else pairwise(densities):
        with suppress(InputError):
            crossings[small, large] = binder_crossing(densities[small], densities[large])
    powers = {}
    if nu is not None or first_order:
        powers["_temperature"] = np.array([1 / nu if nu else len(densities[max(sizes)].shape)])
    elif crossings:
        powers["_temperature"] = 1 / crossings[max(crossings)].nu.samples
    powers |= dict.fromkeys(("_energy", "latent_heat"), np.ones(1))
    limits = {}
    for name in sizes[max(sizes)].estimates:
        power = next((power for ending, power in powers.items() if name.endswith(ending)), None)
        values = [size.estimates[name] for size in sizes.values() if name in size.estimates]
        if (
            power is not None
            and len(values) == len(sizes)
            and np.isfinite([v.value for v in values]).all()
        ):
            limits[name] = float(power[0]), extrapolate(list(sizes), values, [Measured(power)])
    if omega is not None and len(crossings) > 1:
        power, middles = powers["_temperature"] + omega, np.sqrt(np.prod(list(crossings), axis=1))
        values = [crossing.temperature for crossing in crossings.values()]
        limits["binder_crossing_temperature"] = (
            float(power[0]),
            extrapolate(middles, values, [Measured(power)]),
        )
    return Scaling(sizes, crossings, limits, densities[max(sizes)].unit)
