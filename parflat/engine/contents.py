"""What the bins hold: the means of the energy and the observables, and each bin's points."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Flags, Floats
from parflat.estimator.averages import effective_groups, level_means
from parflat.estimator.quadrature import POINTS, CubicFit, gauss_rule, reweighted
from parflat.result import Observable, Points
from parflat.sampling.tallies import OBSERVABLE_POWERS, POWERS

LEAST_MEASURED = 8  # effective groups. Fewer measurements cannot back an error bar.


class Bins(NamedTuple):
    """The tallies of the reported levels, with the frame of x."""

    energies: Floats
    moments: Floats  # with no columns, if the observables are not wanted
    centres: Floats
    scales: Floats


class Ground(NamedTuple):
    row: int
    energy: float
    tallied: float  # as in `Lowest`
    sums: Floats  # as `Tallies.ground`


def _is_measured(measurements: Floats) -> Flags:
    return effective_groups(measurements) >= LEAST_MEASURED


def _observable(samples: Floats, sums: Floats) -> Observable:
    mean, error, replicas = level_means(samples, sums)
    return Observable(mean, np.where(_is_measured(samples), error, np.nan), replicas)


def _column(bins: Bins, place: int) -> int:
    is_real = bins.energies.shape[2] == POWERS
    return POWERS + OBSERVABLE_POWERS * place if is_real else 1 + place


def means(bins: Bins, names: tuple[str, ...]) -> dict[str, Observable]:
    """Of each observable and, where it was tallied, of the energy and its square."""
    found = {}
    if bins.energies.shape[2]:
        samples, first, second = (bins.energies[..., k] / bins.scales**k for k in range(3))
        centre = bins.centres
        found["energy"] = Observable(*level_means(samples, first + centre * samples))
        square = second + 2 * centre * first + centre**2 * samples
        found["energy_2"] = Observable(*level_means(samples, square))
    for place, name in enumerate(names if bins.moments.shape[2] else ()):
        found[name] = _observable(bins.moments[..., 0], bins.moments[..., _column(bins, place)])
    return found


def _with_ground_apart(bins: Bins, ground: Ground) -> Bins:
    """The lowest energy as one more bin, taken out of the one that holds it."""
    x = (ground.tallied - bins.centres[ground.row]) * bins.scales[ground.row]
    powers, sums = x ** np.arange(POWERS), ground.sums
    products = np.einsum("go,k->gok", sums[:, 2:], powers[:OBSERVABLE_POWERS]).reshape(
        len(sums), -1
    )
    own = sums[:, :1] * powers, np.hstack([sums[:, 1:2] * powers, products])
    parts = []
    for whole, part in zip((bins.energies, bins.moments), own, strict=True):
        parts.append(np.concatenate([whole, part[:, None, : whole.shape[2]]], axis=1))
        parts[-1][:, ground.row] -= parts[-1][:, -1]
    return Bins(parts[0], parts[1], *(np.r_[frame, frame[ground.row]] for frame in bins[2:]))


def points(bins: Bins, ground: Ground | None, names: tuple[str, ...]) -> Points:
    """The lowest energy, if it is given, becomes a point of its own."""
    whole, rows = bins.energies[..., 0], np.arange(len(bins.centres))
    if ground is not None:
        bins, rows = _with_ground_apart(bins, ground), np.r_[rows, ground.row]
    share, _, share_replicas = level_means(whole[:, rows], bins.energies[..., 0])
    held = np.flatnonzero(share > 1e-9)  # less is what the subtraction has left
    energies = bins.energies[:, held]
    moments = bins.moments[:, held]
    scales = bins.scales[held, None]
    mean, _, replicas = level_means(energies[..., :1], energies)
    # The energies that were tallied as the lowest agree with it only up to their rounding.
    is_remainder = (held == ground.row) if ground else np.zeros(len(held), bool)
    rule = gauss_rule(mean, np.where(is_remainder, 1e4, 1) / share[held])
    shares = np.vstack([share, np.maximum(share_replicas, share / 10)])[:, held, None]
    weights = shares * reweighted(rule, np.concatenate([mean[None], replicas]))
    energy, kept = bins.centres[held, None] + rule.nodes / scales, rule.weights > 1e-13
    if ground is not None and held[-1] == len(rows) - 1:
        energy += ground.energy - ground.tallied
        energy[-1] = ground.energy
        kept[:-1] &= energy[:-1] > ground.energy

    def each(by_bin: NDArray[Any]) -> NDArray[Any]:
        return np.broadcast_to(by_bin[:, None], kept.shape)[kept]

    values, misfits = {}, {}
    if moments.shape[2] and names:
        fit = CubicFit(rule, moments[..., :POWERS])
        is_measured = _is_measured(np.maximum(moments[..., 0], 0))
        for place, name in enumerate(names):
            products = moments[..., _column(bins, place) :][..., :OBSERVABLE_POWERS]
            fitted, misfit = fit.at_nodes(products)
            fitted[:, ~is_measured] = np.nan
            values[name], misfits[name] = fitted[:, kept], each(misfit / scales[:, 0] ** POINTS)
    return Points(
        row=each(rows[held]),
        energy=energy[kept],
        ln_share=np.log(weights[:, kept]),
        misfit=each(rule.misfit / scales[:, 0] ** (2 * POINTS)),
        observables=values,
        observable_misfits=misfits,
    )


def inexact(bins: Bins) -> Flags:
    """The bins whose energies differ by more than a model in single precision rounds them."""
    if bins.energies.shape[2] < 3:
        return np.zeros(len(bins.centres), bool)
    samples, first, second = bins.energies[..., :3].sum(axis=0).T
    return second * samples - first**2 > 1e-6 * samples**2
