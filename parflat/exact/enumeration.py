"""The density of states of any small discrete model, by going through all its states."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.errors import InputError
from parflat.exact.dos import ExactDos, from_counts
from parflat.exact.progress import Progress, silent
from parflat.job.reading import JobSource, read_job
from parflat.models.base import ModelKeys
from parflat.models.custom import Custom
from parflat.models.discrete.model import SiteModel
from parflat.models.registry import build_model

MAX_STATES = 2**32
MAX_LEVELS = 2**20
MAX_CELLS = 2**12  # only a very dilute alloy has few states on so many
BLOCK = 2**16  # states at a time, whose energies stay in the CPU's cache
SAME = 1e-12  # energies this close, as a share of the largest, differ only by rounding


class Census(NamedTuple):
    sites: int
    states: int
    energies: Iterator[Floats]  # of all the states, block by block


def refuse_many(ln_states: float) -> None:
    if ln_states > math.log(MAX_STATES) + 1e-9:
        raise InputError(
            f"model: has about 10^{ln_states / math.log(10):.1f} states and no closed form; "
            f"enumeration goes up to {MAX_STATES:,} states. `parflat run` samples larger ones"
        )


def is_quick(model: SiteModel) -> bool:
    """Whether its states are gone through without compiling."""
    return model.is_free and model.order <= 2


def _spin_energies(model: SiteModel) -> Iterator[Floats]:
    """Split the sites in two. The bonds between the halves are then one matrix product."""
    q, sites = model.states, model.sites
    # E = ½ v·Av for the vector v that marks the state of each site.
    form = np.diag(model.site_energies().ravel())
    for terms in (terms for terms in model.terms if terms.order == 2):
        bonds = np.zeros((sites, sites))
        np.add.at(bonds, tuple(terms.sites.T), terms.weights)
        form += np.kron(bonds, terms.table)
    form = form + form.T
    halves = []
    for part in (slice(0, sites // 2 * q), slice(sites // 2 * q, sites * q)):
        size = (part.stop - part.start) // q
        spins = np.indices([q] * size).reshape(size, -1).T
        marks = np.eye(q)[spins].reshape(len(spins), -1)
        halves.append((part, marks, ((marks @ form[part, part]) * marks).sum(axis=1) / 2))
    (one, one_marks, one_energy), (other, other_marks, other_energy) = halves
    left = np.column_stack([one_marks @ form[one, other], one_energy, np.ones(len(one_marks))])
    right = np.column_stack([other_marks, np.ones(len(other_marks)), other_energy])
    side = math.isqrt(BLOCK)
    for row, column in product(range(0, len(left), side), range(0, len(right), side)):
        yield left[row : row + side] @ right[column : column + side].T


def _merged(parts: list[tuple[Floats, Ints]]) -> tuple[Floats, Ints]:
    energy, count = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(energy)
    energy, count = energy[order], count[order]
    tolerance = SAME * np.abs(energy).max(initial=0)
    starts = np.flatnonzero(np.diff(energy, prepend=-np.inf) > tolerance)
    if len(starts) > MAX_LEVELS:
        raise InputError(f"model: has more than {MAX_LEVELS:,} levels; `parflat run` bins them")
    return energy[starts], np.add.reduceat(count, starts)


def _census(spec: ModelKeys, model: Any, values: Sequence[float] | None) -> Census:
    if spec.IS_CONTINUOUS:
        raise InputError(f"model.name: {spec.name} is continuous, so it has no states to count")
    if spec.temperature is not None:
        raise InputError("model.temperature: enumeration gives every state the weight 1; remove it")
    if values is not None and not isinstance(spec, Custom):
        raise InputError("values: only a model of your own needs them")
    if (cells := math.prod(spec.sides)) > MAX_CELLS:
        raise InputError(f"model.shape: has {cells:,} cells and no closed form; that is too many")
    built = build_model(spec.model_copy(update={"observables": None}), model)
    if isinstance(built, SiteModel):
        refuse_many(built.ln_total)
        if is_quick(built):
            return Census(built.sites, built.states**built.sites, _spin_energies(built))
    from parflat.exact.arrangements import census, census_of_sites

    if isinstance(built, SiteModel):
        return census_of_sites(built)
    contract = built.as_contract()
    return census(contract, contract.values or values)


def enumerate_states(
    job: JobSource,
    overrides: Mapping[str, Any] | None = None,
    *,
    model: Any = None,
    values: Sequence[float] | None = None,
    progress: Progress = silent,
) -> ExactDos:
    """g(E) of a job's model. Only [model] matters; `model` is as for `parflat.run`.

    A model of your own needs `values`, those that each entry of its state can take. Without them
    its states are the rearrangements of its initial state, which its `ln_total` must confirm.
    """
    sites, states, energies = _census(read_job(job, overrides).model, model, values)
    parts: list[tuple[Floats, Ints]] = []
    done = pending = 0
    for block in energies:
        parts.append(np.unique(block, return_counts=True))
        done, pending = done + block.size, pending + len(parts[-1][0])
        if pending > MAX_LEVELS:
            parts, pending = [_merged(parts)], 0
        progress(done / states)
    energy, count = _merged(parts)
    digits = -math.floor(math.log10(SAME * np.abs(energy).max() or 1))
    return from_counts(np.array([round(e, digits) for e in energy.tolist()]), count.tolist(), sites)
