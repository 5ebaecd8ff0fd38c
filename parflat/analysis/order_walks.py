"""A walk in an order parameter x alone: its free energy, and its means in a conjugate field.

A field h adds -h x to the energy, so P(x) is g(x) exp(βhx). For a fluid x is N and h is μ.
"""

import math
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from parflat.analysis.canonical import TOUCHING
from parflat.analysis.measured import Table
from parflat.analysis.runs import cuts_of, require_levels
from parflat.analysis.sources import Options, Source, as_result, require_converged
from parflat.arrays import Flags, Floats
from parflat.errors import InputError
from parflat.result import Result

MAX_FIELDS = 100_000
WIDEST = 1.0  # βh × the width of a bin, up to which its mean and its width describe it


@dataclass(frozen=True, eq=False)
class OrderWalk:
    """Values are totals."""

    label: str
    name: str
    x: Floats  # [level]
    width: Floats  # [level]: 0 for an exact level, infinite for an open bin
    ln_g: Floats  # [sample, level]
    observables: dict[str, Floats]  # [sample, level]; NaN where too few were measured
    is_edge: Flags  # [level]: states lie beyond it
    k_T: float  # 1 if the model has no temperature
    volume: float  # if x counts the particles in a box

    @classmethod
    def of(cls, result: Result) -> OrderWalk:
        require_levels(result)
        estimate, name, model = result.estimate, result.job.order.name or "", result.job.model
        width, is_edge = estimate.bin_high - estimate.bin_low, np.zeros(len(estimate.order), bool)
        is_edge[[0, -1]] = cuts_of(result)
        if not (result.observables[name].error > 1e-9 * np.ptp(estimate.order)).any():
            width = np.zeros(len(width))
        samples = {
            key: np.where(np.isnan(o.error), np.nan, np.vstack([o.mean, o.replicas]))
            for key, o in result.observables.items()
            if key not in (name, "energy_2")
        }
        ln_g, k_T = np.vstack([estimate.ln_g, estimate.replicas]), 1 / (model.beta or 1)
        volume = result.model.volume if name == "particles" else 0.0
        x = np.nan_to_num(estimate.order)
        return cls(result.model.title, name, x, width, ln_g, samples, is_edge, k_T, volume)

    @property
    def field_name(self) -> str:
        return "chemical_potential" if self.volume else "field"

    @property
    def convention(self) -> str:
        if self.volume:
            return "the chemical potential is k_B T ln(activity), and other values are totals"
        return f"a field h adds −h × {self.name} to the energy, and values are totals"

    def ln_weights(self, field: Floats | float) -> Floats:
        """[sample, level]. A bin's values are taken to spread evenly round their mean."""
        pull = np.reshape(field, (-1, 1)) / self.k_T
        return self.ln_g + pull * self.x + pull**2 * self._variance / 2

    @property
    def _variance(self) -> Floats:
        return np.where(np.isfinite(self.width), self.width, 0) ** 2 / 12

    def is_resolved(self, field: float) -> bool:
        """Whether the range and the bins hold all the weight."""
        ln_weights = self.ln_weights(field)[0]
        matters = ln_weights > ln_weights.max() + math.log(TOUCHING)
        is_wide = self.width > WIDEST * self.k_T / abs(field) if field else False
        return not (matters & (self.is_edge | is_wide)).any()

    def averages(self, field: Floats | float, share: Floats | float = 1.0) -> dict[str, Floats]:
        """As samples, over a `share` of each level. Both may differ by sample."""
        ln_weights, pull = self.ln_weights(field), np.reshape(field, (-1, 1)) / self.k_T
        ln_shares = np.where(
            np.greater(share, 0), ln_weights + np.log(np.maximum(share, 1e-300)), -np.inf
        )
        ln_sum = np.logaddexp.reduce(ln_shares, axis=1)
        p = np.exp(ln_shares - ln_sum[:, None])
        x = self.x + pull * self._variance
        found = {self.name: (p * x).sum(axis=1)}
        spread = (x - found[self.name][:, None]) ** 2 + self._variance
        found["susceptibility"] = (p * spread).sum(axis=1) / self.k_T
        if self.volume:
            found["density"] = found[self.name] / self.volume
            empty = ln_weights[:, 0] if self.x[0] == 0 else np.nan
            found["pressure"] = self.k_T * (ln_sum - empty) / self.volume
        for name, values in self.observables.items():
            is_known = not (p[0, np.isnan(values[0])] > TOUCHING * p[0].max()).any()
            values = np.nan_to_num(values)
            values = values + np.gradient(values[0], self.x) * (x - self.x)
            found[name] = (p * values).sum(axis=1) * (1 if is_known else np.nan)
        is_resolved = self.is_resolved(np.ravel(field)[0])
        return found if is_resolved else {name: mean * np.nan for name, mean in found.items()}

    def means(self, fields: ArrayLike) -> Table:
        values = np.ravel(np.asarray(fields, float))
        if not (0 < len(values) <= MAX_FIELDS and (np.abs(values) < 1e100).all()):
            raise InputError(f"fields: give from 1 to {MAX_FIELDS:,} finite numbers")
        rows = [self.averages(field) for field in values.tolist()]
        given = {self.field_name: values} | (
            {"ln_activity": values / self.k_T} if self.volume else {}
        )
        return Table.of(given, {name: np.array([r[name] for r in rows]).T for name in rows[0]})

    def profile(self, field: float = 0.0) -> Table:
        """The free energy is -k_B T ln P(x). In real-valued bins, P is per unit of x."""
        ln_p = self.ln_weights(field)
        ln_p = ln_p - np.logaddexp.reduce(ln_p, axis=1, keepdims=True)
        if self.width.any():
            ln_p -= np.log(np.where(np.isfinite(self.width), self.width, np.nan))
        given = {self.name: self.x} | ({"density": self.x / self.volume} if self.volume else {})
        return Table.of(given, {"free_energy": -self.k_T * ln_p} | self.observables)


def order_walk(source: Source | OrderWalk, **options: Unpack[Options]) -> OrderWalk | None:
    """None if the source is anything else."""
    if isinstance(source, OrderWalk):
        return source
    if (result := as_result(source)) is None or not result.job.order.is_alone:
        return None
    for key in ("k_B", "sites", "states", "ground_states"):
        if options.get(key) is not None:
            raise InputError(f"{key}: does not apply to a walk in an order parameter; leave it out")
    if not abs(options.get("field", 0.0)) < 1e100:
        raise InputError("field: needs a finite number")
    require_converged(result, options.get("provisional", False))
    return OrderWalk.of(result)


def reweight(source: Source, fields: ArrayLike, **options: Unpack[Options]) -> Table:
    """The means of a walk in an order parameter, in each field or at each chemical potential."""
    if (walk := order_walk(source, **options)) is None:
        raise InputError("reweight: needs a run that walked in an order parameter alone")
    return walk.means(fields)
