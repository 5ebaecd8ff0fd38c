"""Probability distributions as models, with E = -ln f. At temperature 1, ψ is f itself."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from parflat.arrays import Floats
from parflat.models.contract import Contract, Quantity, Rng, State


def table(weights: Sequence[float]) -> Contract:
    """Finitely many states with unnormalised masses, each proposed equally often."""
    energies, size = -np.log(weights), len(weights)

    def propose(state: State, rng: Rng) -> tuple[int, float]:
        new = rng.integers(size)
        return new, energies[new] - energies[state[0]]

    def apply(state: State, move: int) -> None:
        state[0] = move

    return Contract(
        lambda rng: rng.integers(size, size=1),
        lambda state: energies[state[0]],
        propose,
        apply,
        observables={"index": lambda state: float(state[0])},
        ln_total=math.log(size),
    )


def density(ln_f: Callable[[Floats], float], start: Sequence[float], step: float) -> Contract:
    """A density in n dimensions. A move shifts one coordinate by up to 1, 4 or 16 steps."""
    size = len(start)

    def propose(state: State, rng: Rng) -> tuple[tuple[int, float], float]:
        axis, before = rng.integers(size), ln_f(state)
        old = state[axis]
        new = state[axis] = old + step * (1 << 2 * rng.integers(3)) * rng.uniform(-1, 1)
        after, state[axis] = ln_f(state), old
        return (axis, new), before - after

    def apply(state: State, move: tuple[int, float]) -> None:
        state[move[0]] = move[1]

    def coordinate(axis: int) -> Quantity:
        return lambda state: state[axis]

    return Contract(
        lambda rng: np.array(start, float),
        lambda state: -ln_f(state),
        propose,
        apply,
        observables={f"x{axis}": coordinate(axis) for axis in range(min(size, 8))},
    )


def gaussian_mixture(weights: Floats, means: Floats, widths: Floats) -> Contract:
    """f = Σ weights[k] N(means[k], widths[k]²), with spherical components."""
    components, size = means.shape
    heights = np.log(weights) - size * np.log(widths * math.sqrt(2 * math.pi))

    def ln_f(x: Floats) -> float:
        total = -math.inf
        for k in range(components):
            distance = 0.0
            for axis in range(size):
                distance += (x[axis] - means[k, axis]) ** 2
            total = np.logaddexp(total, heights[k] - distance / (2 * widths[k] ** 2))
        return total

    return density(ln_f, means[0], float(widths.min()))
