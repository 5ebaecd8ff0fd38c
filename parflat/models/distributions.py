"""Probability distributions as models, with E = -ln f. At temperature 1, ψ is f itself."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from parflat.arrays import Floats
from parflat.errors import InputError
from parflat.keys import Listed, Positive, Strength
from parflat.models.base import ModelKeys
from parflat.models.contract import Contract, Move, Quantity, Rng, State

JUMPS = 1 / 8  # of the moves, where there are several starts
Step = tuple[int, float, int, int]  # an axis and its new value, or two starts to jump between
Weights = Annotated[tuple[Positive, ...], Field(min_length=1)]


class WeightTable(ModelKeys):
    name: str = "table"
    weights: Weights

    def build(self) -> Contract:
        return table(self.weights)


class Mixture(ModelKeys):
    IS_CONTINUOUS = True

    name: str = "mixture"
    weights: Weights
    means: tuple[Annotated[tuple[Strength, ...], Listed, Field(min_length=1)], ...]
    widths: Annotated[tuple[Positive, ...], Listed] = (1.0,)

    @model_validator(mode="after")
    def _check_components(self) -> Self:
        components = len(self.weights)
        if len(self.means) != components or len(set(map(len, self.means))) != 1:
            raise ValueError(f"means: needs {components} points of equal dimension")
        if len(self.widths) not in (1, components):
            raise ValueError(f"widths: needs one number, or {components}")
        return self

    def build(self) -> Contract:
        widths = np.broadcast_to(self.widths, len(self.means)).copy()
        return gaussian_mixture(np.array(self.weights), np.array(self.means), widths)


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
        {"propose": Move(propose, apply)},
        observables={"index": lambda state: float(state[0])},
        ln_total=math.log(size),
        values=range(size),
        fingerprint={},
    )


def density(ln_f: Callable[[Floats], float], start: ArrayLike, step: ArrayLike) -> Contract:
    """A density in n dimensions. `start` is a point, or one near each mode, each with its `step`.

    A move shifts one coordinate by up to 1, 4 or 16 steps. With several starts, one move in eight
    jumps to the matching place beside another start, so no barrier between modes can hold the walk.
    """
    starts = np.array(start, float, ndmin=2)
    if starts.ndim > 2 or np.size(step) not in (1, len(starts)) or not np.all(np.greater(step, 0)):
        raise InputError("density: needs a point or a list of points, and a step above 0 for each")
    (modes, size), steps = starts.shape, np.resize(np.array(step, float), len(starts))

    def carried(state: State, source: int, target: int, axis: int) -> float:
        return (
            starts[target, axis]
            + (state[axis] - starts[source, axis]) * steps[target] / steps[source]
        )

    def nearest(state: State) -> int:
        """In units of each start's step."""
        closest, least = 0, math.inf
        for mode in range(modes):
            distance = 0.0
            for axis in range(size):
                distance += ((state[axis] - starts[mode, axis]) / steps[mode]) ** 2
            if distance < least:
                closest, least = mode, distance
        return closest

    def apply(state: State, move: Step) -> None:
        axis, value, source, target = move
        if source == target:
            state[axis] = value
        for axis in range(size if source != target else 0):
            state[axis] = carried(state, source, target, axis)

    def jump(state: State, rng: Rng) -> tuple[Step, float, float]:
        source, moved = nearest(state), state.copy()
        move = 0, 0.0, source, (source + 1 + rng.integers(modes - 1)) % modes
        apply(moved, move)
        if nearest(moved) != move[3]:  # there would be no jump back
            return move, math.inf, 0.0
        return move, ln_f(state) - ln_f(moved), size * math.log(steps[move[3]] / steps[source])

    def propose(state: State, rng: Rng) -> tuple[Step, float, float]:
        if modes > 1 and rng.random() < JUMPS:
            return jump(state, rng)
        axis, before, length = rng.integers(size), ln_f(state), steps[rng.integers(modes)]
        old = state[axis]
        new = state[axis] = old + length * (1 << 2 * rng.integers(3)) * rng.uniform(-1, 1)
        after, state[axis] = ln_f(state), old
        return (axis, new, 0, 0), before - after, 0.0

    def coordinate(axis: int) -> Quantity:
        return lambda state: state[axis]

    return Contract(
        lambda rng: starts[0].copy(),
        lambda state: -ln_f(state),
        {"propose": Move(propose, apply)},
        observables={f"x{axis}": coordinate(axis) for axis in range(min(size, 8))},
        ordered_states=list(starts),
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

    return replace(density(ln_f, means, widths), sites=1, fingerprint={})
