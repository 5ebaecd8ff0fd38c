"""First-order transitions: where P(E|T) has two peaks, and what lies between them."""

from typing import NamedTuple, Unpack

import numpy as np
from scipy.ndimage import gaussian_filter1d

from parflat.analysis.canonical import beta_at, weights
from parflat.analysis.density import Density
from parflat.analysis.measured import Measured, stands_out
from parflat.analysis.peaks import peaks
from parflat.analysis.sources import Options, Source, density
from parflat.analysis.two_peaks import (
    LEAST_BARRIER,
    check_ratio,
    equal_weight,
    level_peaks,
    tangent,
)
from parflat.arrays import Floats
from parflat.errors import NoCoexistenceError

LEAST_ENTROPY = 7.0  # in k_B, between the peaks; a single excitation can bring less
FINE = 4  # grid points per smoothing length


class Coexistence(NamedTuple):
    """Energies are per site. All but `equal_weight` belong to the temperature of equal height."""

    equal_height: Measured
    equal_weight: Measured
    ordered_energy: Measured
    disordered_energy: Measured
    latent_heat: Measured
    barrier: Measured  # ln of the peaks' height over the valley's: a total, in k_B T


def _smoothed(found: Density, beta: float, blur: float) -> tuple[Floats, Floats]:
    """An even grid and ln P[sample, grid], blurred over at least the gaps of low levels.

    Single excitations make a comb of any discrete spectrum, and its teeth are no phases.
    """
    points, weight, _, _ = weights(found, beta)
    energy, levels = found.energy[points], found.level_energy
    gap = float(np.diff(levels[: max(len(levels) // 2, 2)]).max())
    length = max(gap, blur, float(np.ptp(energy)) / 5000)
    place = (energy - energy[0]) / length * FINE + 2 * FINE
    cell, mass = place.astype(int), weight[:, None] * found.factors[points]
    grid = np.zeros((cell[-1] + 2 * FINE + 2, mass.shape[1]))
    np.add.at(grid, cell, mass * (cell + 1 - place)[:, None])
    np.add.at(grid, cell + 1, mass * (place - cell)[:, None])
    blurred = gaussian_filter1d(grid, FINE, axis=0, mode="constant")
    return energy[0] + (np.arange(len(grid)) - 2 * FINE) * length / FINE, np.log(blurred.T + 1e-300)


def _near(found: Density, start: float, ratio: float, blur: float = 0.0) -> Coexistence | None:
    beta = start
    for _ in range(3):  # blurring and tilting do not quite commute
        energy, ln_p = _smoothed(found, beta, blur)
        likely = np.flatnonzero(ln_p[0] > ln_p[0].max() - 7)
        energy, ln_p, whole = (
            energy[likely[0] : likely[-1] + 1],
            ln_p[:, likely[0] : likely[-1] + 1],
            (energy, ln_p),
        )
        low, bottom, high = tangent(ln_p[0])
        smoothed_at, rise = beta, (ln_p[0, high] - ln_p[0, low]) / (energy[high] - energy[low])
        ln_p = ln_p - rise * (energy - energy[bottom])
        if not ln_p[0, low] - ln_p[0, bottom] > LEAST_BARRIER:
            return None
        beta, distance = beta + rise, energy[high] - energy[low]
        if beta * distance < LEAST_ENTROPY:  # teeth of a comb that has no gaps, as in an alloy
            return _near(found, start, ratio, distance / 2) if distance > 3 * blur else None
    if not weights(found, beta).is_trusted:
        return None
    rises, ordered, valley, disordered, depth = level_peaks(energy, ln_p, (low, bottom, high))
    if not stands_out(depth):
        return None
    balanced = smoothed_at + np.array(
        [
            equal_weight(whole[0], curve, cut, ratio)
            for curve, cut in zip(whole[1], valley, strict=True)
        ]
    )
    if not weights(found, balanced[0]).is_trusted:
        balanced[:] = np.nan
    return Coexistence(
        equal_height=Measured(1 / (found.k_B * (beta + rises))),
        equal_weight=Measured(1 / (found.k_B * balanced)),
        ordered_energy=Measured(ordered / found.sites),
        disordered_energy=Measured(disordered / found.sites),
        latent_heat=Measured((disordered - ordered) / found.sites),
        barrier=Measured(depth),
    )


def coexistence(source: Source, ratio: float = 1.0, **options: Unpack[Options]) -> Coexistence:
    """Raises `NoCoexistenceError` unless P(E|T) has two peaks at some maximum of the heat capacity.

    At `equal_weight` the ordered side weighs `ratio` times the other. The number of ordered
    phases, such as q for a Potts model, removes that temperature's shift with size.
    """
    check_ratio(ratio)
    found = density(source, **options)
    candidates = peaks(found)
    for peak in candidates:
        if pair := _near(found, beta_at(found, peak.temperature.value), ratio):
            return pair
    reason = "P(E|T) has one peak, within its errors, where the heat capacity peaks"
    raise NoCoexistenceError(
        f"{found.label} shows no coexistence: "
        + (reason if candidates else "the heat capacity has no peak where it could be searched")
    )
