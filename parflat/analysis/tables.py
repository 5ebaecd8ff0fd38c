"""Thermodynamics as tables of plain arrays. Energies and other extensive values are per site."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from parflat.analysis.canonical import curves, lack_at, probabilities
from parflat.analysis.density import Density
from parflat.analysis.entries import array_of
from parflat.analysis.measured import Table
from parflat.analysis.order_walks import order_walk
from parflat.analysis.scan import default_temperatures
from parflat.analysis.sources import Options, Source, as_result, density
from parflat.arrays import Flags, Floats
from parflat.errors import InputError

MAX_TEMPERATURES = 100_000
MAX_ROWS = 10**7


def checked_temperatures(temperatures: ArrayLike) -> Floats:
    values = np.ravel(np.asarray(temperatures, float))
    if not 0 < len(values) <= MAX_TEMPERATURES:
        raise InputError(f"temperatures: give from 1 to {MAX_TEMPERATURES:,} of them")
    if len(wrong := values[~((values >= 0) & (values < 1e100))]):
        raise InputError(f"temperatures: {wrong[0]:g} is not a finite number of 0 or more")
    return values


def analyze(
    source: Source, temperatures: ArrayLike | None = None, **options: Unpack[Options]
) -> Table:
    """Energy, heat capacity, free energy, entropy and every observable, with standard errors.

    `source` is a run or its file, several to merge, exact counts or the path of a table. A value
    that the source cannot give is NaN. docs/analysis.md explains that, and the options.
    A walk in an order parameter gives its free-energy profile instead.
    """
    source = as_result(source) or source  # so that its files are read once
    if temperatures is None and (walk := order_walk(source, **options)):
        return walk.profile(options.get("field", 0.0))
    found = density(source, **options).without_guessed_noise()
    given = default_temperatures(found) if temperatures is None else temperatures
    values = checked_temperatures(given)
    blocks = np.array_split(values, -(-len(values) // 1000))  # the replicas need not all be kept
    parts = [Table.of({"temperature": block}, curves(found, block)) for block in blocks]
    return Table({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def distribution(source: Source, temperatures: ArrayLike, **options: Unpack[Options]) -> Table:
    """P(E|T): the probability of each level or bin, for one temperature after the other."""
    found = density(source, **options).without_guessed_noise()
    values = checked_temperatures(temperatures)
    energy = found.level_energy / found.sites
    if len(values) * len(energy) > MAX_ROWS:
        raise InputError(f"temperatures: give at most {MAX_ROWS // len(energy):,} for P(E|T)")
    parts = [
        Table.of(
            {"temperature": np.full(len(energy), value), "energy": energy},
            {"probability": probabilities(found, value)},
        )
        for value in values
    ]
    return Table({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def microcanonical(source: Source, **options: Unpack[Options]) -> Table:
    """S(E) = k_B ln g and β(E) = d ln g / dE. For real-valued bins, g is per unit of energy."""
    found = density(source, **options).without_guessed_noise()
    ln_g, energy, closed = found.by_level(found.ln_g), found.level_energy, np.isfinite(found.width)
    if found.width.any():
        ln_g = ln_g - np.log(np.where(closed, found.width, np.nan))
    beta = np.full(ln_g.shape, np.nan)
    if np.count_nonzero(closed) > 1:
        beta[:, closed] = np.gradient(ln_g[:, closed], energy[closed], axis=1)
    entropy = found.k_B * ln_g / found.sites + (0 if found.normalised else np.nan)
    return Table.of({"energy": energy / found.sites}, {"entropy": entropy, "beta": beta})


def withheld(found: Density, table: Table) -> list[str]:
    """In words, why a table of `analyze` or `distribution` has gaps."""
    temperature, notes = table["temperature"], []
    is_lost = np.isnan(table.get("probability", table["energy"]))

    def among(lost: list[float]) -> str:
        return f"{len(lost)} of the temperatures, from {min(lost):g} to {max(lost):g}"

    lacks = {value: lack_at(found, value) for value in np.unique(temperature[is_lost]).tolist()}
    for lack in filter(None, dict.fromkeys(lacks.values())):
        notes.append(f"no values at {among([t for t in lacks if lacks[t] is lack])}: {lack.value}")
    gaps: dict[str, Flags] = {}
    for name in (name for name in found.observables if name in table):
        gaps[array_of(name)] = np.isnan(table[name]) | gaps.get(array_of(name), False)
    for name, is_missing in gaps.items():
        if lost := temperature[is_missing & ~is_lost].tolist():
            notes.append(
                f"no {name} at {among(lost)}: it has too few measurements in the levels that "
                "matter, or changes too fast within their bins"
            )
    return notes
