"""Exact densities of states of periodic Ising lattices in one and two dimensions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import fmpz_poly

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.exact.torus import torus_counts

MAX_SITES = 256 * 256


@dataclass(frozen=True)
class ExactDos:
    """The occupied levels, in rising order."""

    energy: Floats
    count: list[int]

    @property
    def ln_g(self) -> Floats:
        return np.array([math.log(count) for count in self.count])


def _ring_counts(sites: int) -> list[int]:
    """Two states for each choice of an even number of bonds as domain walls."""
    return [2 * int(ways) for ways in (fmpz_poly([1, 1]) ** sites).coeffs()[::2]]


def ising(shape: Sequence[int], coupling: float = 1.0) -> ExactDos:
    """g(E) for E = -J Σ s s′ on a ring or a torus."""
    if len(shape) not in (1, 2) or min(shape) < 1:
        raise InputError("shape: exact counts need one or two positive sides, such as 32 32")
    if (sites := math.prod(shape)) > MAX_SITES:
        raise InputError(f"shape: has {sites:,} sites; exact counts go up to {MAX_SITES:,}")
    if coupling == 0 or not math.isfinite(coupling):
        raise InputError("J: needs a finite number other than 0")
    counts = _ring_counts(sites) if len(shape) == 1 else torus_counts(*shape)
    levels = sorted(
        (coupling * (4 * pairs - len(shape) * sites) + 0.0, count)
        for pairs, count in enumerate(counts)
        if count
    )
    return ExactDos(np.array([energy for energy, _ in levels]), [count for _, count in levels])
