"""The job keys of Lennard-Jones particles, in reduced units."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from parflat.arrays import Floats
from parflat.keys import Positive, Text, Whole, Word
from parflat.models.base import Beads, ModelKeys, Walk, Weights, move_weights
from parflat.models.contract import Contract
from parflat.models.description import Meaning
from parflat.models.particles import bodies, fluid, minima, potential
from parflat.models.particles.potential import Potential

MOST_IN_BOX, MOST_IN_BODY = 10**6, 2000
Length = Annotated[Positive, Field(le=10**4)]

WEIGHTS = {
    "cluster": {"shift": 0.94, "hop": 0.05, "glide": 0.01},
    "chain": {"shift": 0.97, "pivot": 0.02, "glide": 0.01},
    "fluid": {"shift": 1.0},
    "open fluid": {"shift": 0.4, "exchange": 0.6},
}
# The temperatures that the range in energy serves, unless the job sets it.
TEMPERATURES = {"cluster": (0.02, 1.0), "chain": (0.2, 4.0), "fluid": (0.7, 3.0)}
_OWNERS = {"radius": "cluster", "spring": "chain", "longest_bond": "chain"}


class LennardJones(ModelKeys):
    FILES = (*ModelKeys.FILES, "potential")
    IS_CONTINUOUS = True

    name: str = "lennard-jones"
    particles: Annotated[Whole, Field(ge=1, le=MOST_IN_BOX)] | None = None
    box: Length | None = None
    radius: Length | None = None
    chain: bool = False
    spring: Positive = 30.0
    longest_bond: Annotated[Positive, Field(ge=1, le=10)] = 1.5
    cutoff: Length | None = None
    truncation: Annotated[Literal["tail", "plain", "shifted"], Word] | None = None
    potential: Text | None = None
    moves: Weights | None = None
    is_open: bool = False  # set for a walk in the number of particles, which is then the most

    @property
    def form(self) -> str:
        if self.box is not None:
            return "open fluid" if self.is_open else "fluid"
        return "chain" if self.chain else "cluster"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.box is not None and (self.chain or self.radius):
            raise ValueError("box: a cluster or a chain lies in open space; remove box")
        if self.form == "cluster" and not (self.radius and self.particles):
            raise ValueError(
                f"{'particles' if self.radius else 'radius'}: is missing; a cluster has particles "
                "and radius, a fluid has box, and a chain has particles and chain = true"
            )
        for key in set(self.given()) & _OWNERS.keys():
            if _OWNERS[key] != self.form:
                raise ValueError(f"{key}: belongs to a {_OWNERS[key]}; remove it")
        if self.box is None and not 2 <= (self.particles or 0) <= MOST_IN_BODY:
            raise ValueError(f"particles: a {self.form} needs 2 to {MOST_IN_BODY:,}")
        if self.box is not None and not 0 < 2 * (self.cutoff or 0) <= self.box:
            raise ValueError(f"cutoff: a fluid needs one of at most half the box, {self.box / 2:g}")
        if self.truncation and not self.cutoff:
            raise ValueError("truncation: needs a cutoff")
        if self.truncation == "tail" and self.box is None:
            raise ValueError('truncation: only a fluid has a tail; use "plain" or "shifted"')
        return self

    def suited(self, walk: Walk) -> tuple[Self, float | None]:
        keys = self
        if walk.order == "particles" and self.box is not None:
            if not self.temperature or not walk.is_alone:
                raise ValueError("model.temperature: a walk in particles needs one, and no joint")
            if not (walk.max and 1 <= walk.max <= MOST_IN_BOX):
                raise ValueError(f"order.max: set the most particles, from 1 to {MOST_IN_BOX:,}")
            if self.particles and not self.is_open:
                raise ValueError("model.particles: the walk is in their number; remove the key")
            keys = self.model_copy(update={"particles": int(walk.max), "is_open": True})
        elif self.is_open or not self.particles:
            raise ValueError(
                'model.particles: is missing; set it, or walk in it with order.name = "particles"'
            )
        try:
            if not move_weights(keys.moves, WEIGHTS[keys.form])["shift"]:
                raise ValueError(
                    "moves: needs some shift, since the others cannot reach all states"
                )
        except ValueError as error:
            raise ValueError(f"model.{error}") from None
        if not keys.potential and keys.box and (keys.particles or 0) > 1.5 * keys.box**3:
            raise ValueError("model.box: is too small; the density would be above 1.5")
        return keys, None if self.temperature else TEMPERATURES[keys.form][0]

    def _potentials(self) -> tuple[Potential, Potential | None, tuple[float, float]]:
        """That of a pair, that of a bond, and the tail."""
        pair, tail = potential.LENNARD_JONES, (0.0, 0.0)
        if self.potential:
            pair = potential.from_file(Path(self.potential))
        if self.cutoff:
            if self.box is not None and self.truncation in (None, "tail"):
                tail = potential.tail(pair, self.cutoff)
            pair = potential.truncated(pair, self.cutoff, self.truncation == "shifted")
        return pair, potential.fene(self.spring, self.longest_bond) if self.chain else None, tail

    def build(self) -> Contract:
        (pair, bond, tail), n = self._potentials(), self.particles or 0
        weights = move_weights(self.moves, WEIGHTS[self.form])
        if self.box is not None:
            # One more than is asked for shows analysis that states lie beyond the range.
            box = fluid.Box(self.box, self.cutoff or 0, n + self.is_open, self.is_open, tail)
            contract = fluid.contract_of(box, pair, weights)
        else:
            body = bodies.Body(n, pair, self.radius or n * self.longest_bond, bond)
            contract = bodies.contract_of(body, weights)
        return replace(
            contract,
            highest_temperature=1 / self.beta if self.beta else TEMPERATURES[self.form][1],
            fingerprint={"where the potential comes from": "a file" if pair.own else "built in"},
            borrowed={"pair": pair.own} if pair.own else {},
        )

    def relaxed(self, state: Any, compiled: Callable[[Any], Any]) -> tuple[float, Floats]:
        pair, bond, (tail, _) = self._potentials()
        descend = compiled(minima.descender(minima.surface(pair, bond, self.box or 0.0)))
        at = np.array(np.transpose(state), float, order="C")
        energy = descend(at, 1e-7, 20_000)
        if self.box is None:
            return energy, at.T - at.mean(axis=1)
        return energy + tail * at.shape[1] ** 2 / self.box**3, at.T % self.box

    def meanings(self, observables: Any, is_ferromagnet: bool) -> dict[str, Meaning]:
        return {name: Meaning(extent=int(name == "virial")) for name in observables}

    def title(self) -> str:
        kind = Path(self.potential).stem if self.potential else "Lennard-Jones"
        what = f"{kind} {self.form.removeprefix('open ')}" + f" of {self.particles}" * (
            not self.is_open
        )
        return ", ".join([what, *self.shown("box", "temperature")])

    def beads(self, state: Any) -> Beads:
        return Beads(np.asarray(state), ["Ar"] * len(state), self.chain, self.box or 0.0)
