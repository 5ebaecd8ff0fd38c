"""The energy of a pair of particles, and of a bond, as functions of the squared distance."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from parflat.errors import InputError
from parflat.models.contract import blamed, place, plain
from parflat.models.custom import check_arguments, names_of

Radial = Callable[[Any], Any]

CLOSEST = np.float32(1e-2)  # squared. Nearer pairs count as this near, and so stay finite.
HIGHEST = np.float32(1e15)  # stands for a hard core
_ONE, _FOUR, _TWELVE, _HALF = map(np.float32, (1, 4, 12, 0.5))  # these keep single precision


def fast[Function: Callable[..., Any]](function: Function) -> Function:
    """Its sums may be reordered, so that they run on vectors. Infinities keep their meaning."""
    from numba import njit  # reading a job must not need it

    return cast(Function, njit(fastmath={"reassoc", "contract", "arcp", "nsz"})(function))


class Potential(NamedTuple):
    energy: Radial
    slope: Radial  # its derivative by the squared distance
    own: Any = None  # the user's function


def _energy(square: Any) -> Any:
    sixth = _ONE / (square * square * square)
    return _FOUR * sixth * (sixth - _ONE)


def _slope(square: Any) -> Any:
    inverse = _ONE / square
    sixth = inverse * inverse * inverse
    return _TWELVE * inverse * sixth * (_ONE - sixth - sixth)


LENNARD_JONES = Potential(_energy, _slope)


def from_file(path: Path) -> Potential:
    with names_of(path, "model.potential") as names:
        pair: Any = names.get("pair")
    check_arguments("pair", pair, "r", str(path))
    with blamed(str(path)), np.errstate(all="ignore"):
        values = np.array([float(plain(pair)(r)) for r in np.linspace(math.sqrt(CLOSEST), 5, 200)])
    if not (values > -HIGHEST).all():
        raise InputError(f"{place(pair)}: pair is NaN or has no lower bound, for some r from 0.1")

    def energy(square: Any) -> Any:
        return min(pair(np.sqrt(square)), HIGHEST)

    def slope(square: Any) -> Any:
        exact = np.float64(square)
        return (energy(exact * (1 + 1e-6)) - energy(exact * (1 - 1e-6))) / (2e-6 * exact)

    return Potential(energy, slope, pair)


def truncated(potential: Potential, cutoff: float, is_shifted: bool) -> Potential:
    whole, whole_slope, reach = potential.energy, potential.slope, np.float32(cutoff**2)
    shift, zero = np.float32(whole(cutoff**2) if is_shifted else 0), np.float32(0)

    def energy(square: Any) -> Any:
        inside = whole(square) - shift
        return inside if square < reach else zero

    def slope(square: Any) -> Any:
        inside = whole_slope(square)
        return inside if square < reach else zero

    return Potential(energy, slope, potential.own)


def tail(potential: Potential, cutoff: float) -> tuple[float, float]:
    """What a uniform fluid beyond the cutoff adds to E and to the virial, over N² / V."""
    from scipy.integrate import quad  # slow to import

    def beyond(integrand: Radial) -> float:
        value, error, *_ = quad(integrand, cutoff, np.inf, full_output=True)
        if not error <= 1e-4 * abs(value) + 1e-7:
            raise InputError("model.potential: falls too slowly for tail corrections")
        return float(value)

    energy = 2 * math.pi * beyond(lambda r: r * r * potential.energy(np.float64(r * r)))
    return energy, energy + 2 * math.pi / 3 * cutoff**3 * float(potential.energy(cutoff**2))


def fene(spring: float, longest: float) -> Potential:
    """A spring that cannot stretch beyond a length."""
    reach = longest**2

    def energy(square: Any) -> Any:
        return -spring / 2 * reach * math.log(1 - square / reach) if square < reach else math.inf

    def slope(square: Any) -> Any:
        return spring / 2 / max(1 - square / reach, 1e-3)

    return Potential(energy, slope)
