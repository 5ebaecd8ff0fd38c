"""Graphs from edge files: the couplings and fields of spins, or the terms of a QUBO."""

import hashlib
from pathlib import Path

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.formatting import counted
from parflat.models.description import Origin
from parflat.models.geometry.edge_text import Entries, read_entries, refusal
from parflat.models.geometry.graph import MAX_SITES, Graph, antisymmetric, two_colours


def _site_labels(path: Path, entries: Entries) -> Ints:
    """Those that occur. Sites that only a count line adds are numbered on from 0 or 1."""
    labels, count = np.unique(entries.pairs), entries.count
    if count is None or count == len(labels):
        return labels
    if count > MAX_SITES:
        raise refusal(path, f"declares {count:,} sites, and the limit is {MAX_SITES:,}")
    first = 0 if entries.variables else min(labels[0], 1)  # qbsolv and dimod count from 0
    if (needed := labels[-1] + 1 - first) > count:
        raise refusal(path, f"declares {count} sites but uses {needed}")
    return first + np.arange(count)


def _repeats(pairs: Ints) -> tuple[Ints, Ints]:
    """The entries that repeat an earlier pair, and those earlier ones."""
    order = np.lexsort(pairs.T[::-1])
    same = np.flatnonzero(~np.diff(pairs[order], axis=0).any(axis=1))
    return order[same + 1], order[same]


def _refuse_repeats(path: Path, entries: Entries, later: Ints, earlier: Ints) -> None:
    if len(later):
        first = later.argmin()
        kind = "bond" if np.ptp(entries.pairs[later[first]]) else "field"
        reason = (
            f"repeats the {kind} of line {entries.lines[earlier[first]]}; list each {kind} once"
        )
        raise refusal(path, reason, entries.lines[later[first]])


def _graph(
    path: Path, entries: Entries, values: Floats, own_name: str, tensors: Floats | None = None
) -> Graph:
    """Entries for the same pair add up. `tensors` lead from the lower label to the higher."""
    labels = _site_labels(path, entries)
    sites, (low, high) = len(labels), np.searchsorted(labels, np.sort(entries.pairs)).T
    own = low == high
    fields = np.bincount(low[own], values[own], sites).astype(float)
    # A fixed order, so that the same graph gives the same run however its lines are arranged.
    keys, bond = np.unique((low * sites + high)[~own], return_inverse=True)
    bonds, weights = np.column_stack(np.divmod(keys, sites)), np.bincount(bond, values[~own])
    kept = weights != 0
    if tensors is not None:
        summed = np.zeros((len(bonds), 3, 3))
        np.add.at(summed, bond, tensors[~own])
        kept |= summed.any(axis=(1, 2))
        tensors = summed[kept]
    if not kept.any():
        raise refusal(path, "has no bonds: every coupling is 0")
    summary = (
        f"{counted(sites, 'site')}, {counted(int(kept.sum()), 'bond')} and "
        f"{counted(int(np.count_nonzero(fields)), own_name)}"
    )
    data = bonds[kept].tobytes() + weights[kept].tobytes() + fields.tobytes() * bool(fields.any())
    if tensors is not None:
        summary, data = f"{summary}, with tensors", data + tensors.tobytes()
    return Graph(
        (sites,),
        bonds[kept],
        weights[kept],
        two_colours(bonds, sites),
        fields=fields if fields.any() else None,
        tensors=tensors,
        origin=Origin(summary, labels, bool(fields.any())),
        fingerprint={"the couplings": hashlib.sha256(data).hexdigest()},
    )


def _tensors(path: Path, entries: Entries, components: int, mirrors: tuple[Ints, Ints]) -> Floats:
    """What the further columns add to each J. Of two entries that mirror each other, one counts."""
    extras, (later, earlier) = np.asarray(entries.extras), mirrors
    tensors = extras[:, :9].reshape(-1, 3, 3) + antisymmetric(extras[:, 9:])
    rise = np.diff(entries.pairs)[:, 0]
    tensors[rise < 0] = tensors[rise < 0].swapaxes(1, 2)
    unlike = np.zeros(len(tensors), bool)
    unlike[later] = (
        np.abs(tensors[later] - tensors[earlier]).max(axis=(1, 2)) > 1e-9 * np.abs(tensors).max()
    )
    beyond = tensors[:, components:].any(axis=(1, 2)) | tensors[:, :, components:].any(axis=(1, 2))
    for is_wrong, reason in (
        ((rise == 0) & tensors.any(axis=(1, 2)), "a field has no tensor; use model.anisotropy"),
        (beyond, "planar spins have no z; of the DM vector, only DMz acts on them"),
        (unlike, "the way back needs the transposed tensor and the opposite DM vector"),
    ):
        if is_wrong.any():
            raise refusal(path, reason, entries.lines[is_wrong.argmax()])
    tensors[later] = 0
    return tensors


def read_edges(path: Path, scale: float = 1.0, components: int = 1) -> Graph:
    """Weights J and fields h, each times `scale`. A symmetric matrix gives each bond once."""
    entries = read_entries(path, with_extras=components > 1)
    if entries.variables == "binary":
        raise refusal(path, 'is a QUBO, with variables 0 and 1; set model.name = "qubo"')
    _refuse_repeats(path, entries, *_repeats(entries.pairs))
    later, earlier = _repeats(np.sort(entries.pairs))
    values, bonds = scale * entries.values, np.count_nonzero(np.diff(entries.pairs))
    if len(later):
        if not (entries.is_matrix or 2 * len(later) == bonds > 2):
            _refuse_repeats(path, entries, later, earlier)
        mirror = np.where(np.diff(entries.pairs)[:, 0], 0, values)
        mirror[later], mirror[earlier] = values[earlier], values[later]
        if (unequal := np.abs(values - mirror) > 1e-9 * np.abs(values)).any():
            i, j = entries.pairs[first := unequal.argmax()]
            reason = f"J({i}, {j}) differs from J({j}, {i}); make them equal, or give one triangle"
            raise refusal(path, reason, entries.lines[first])
        values[later] = 0
    if entries.extras is None:
        return _graph(path, entries, values, "field")
    tensors = scale * _tensors(path, entries, components, (later, earlier))
    return _graph(path, entries, values, "field", tensors)


def read_qubo(path: Path, halved: bool | None) -> Graph:
    """The cost is Σ weight x x′ + Σ field x. `halved` doubles each entry off the diagonal."""
    entries = read_entries(path)
    if entries.variables == "spin":
        raise refusal(path, 'is marked as one for spins; set model.name = "ising" and sign = 1')
    _refuse_repeats(path, entries, *_repeats(entries.pairs))
    later, earlier = _repeats(np.sort(entries.pairs))
    halved = entries.halved if halved is None else halved
    if halved:
        _refuse_repeats(path, entries, later, earlier)
    elif halved is None and entries.count and not (entries.is_matrix or len(later)):
        raise refusal(
            path,
            "could list half of a symmetric Q, whose entries off the diagonal count twice, as in "
            "Biq Mac and the OR-Library, or each term of the cost once; set model.symmetric to "
            "true or false",
        )
    twice = bool(halved) & (np.diff(entries.pairs)[:, 0] != 0)
    return _graph(path, entries, entries.values * (1 + twice), "linear term")
