"""What a magnet measures, and what the names of its observables mean."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from parflat.arrays import Flags, Floats
from parflat.models.description import Meaning
from parflat.models.geometry.faces import faces
from parflat.models.geometry.graph import Graph
from parflat.models.geometry.lattice import Lattice
from parflat.models.magnets import probes
from parflat.models.magnets.probes import LENGTH, Faces, Probe, Sums, Twists
from parflat.models.observables import powers

AXES = "xyz"
MOST_SUBLATTICES = 8
# By the name of an array: the response that it feeds, and how.
_PARTS: dict[str, tuple[str, dict[str, object]]] = {
    "magnetisation_vector": ("axis_susceptibility", {"extent": 1, "gain": 1}),
    "magnetisation_vector_2": ("axis_susceptibility", {"extent": 2, "gain": 1, "moment": "square"}),
    "twist_curvature": ("helicity_modulus", {}),
    "twist_current": ("helicity_modulus", {"gain": -1}),
    "twist_current_2": ("helicity_modulus", {"gain": -1, "moment": "square"}),
}


def meaning(name: str) -> Meaning | None:
    """Of an observable that only magnets have."""
    if not (match := re.fullmatch(r"(\w+)(\[[xyz]\])", name)) or match[1] not in _PARTS:
        return None
    response, traits = _PARTS[match[1]]
    return Meaning.model_validate(traits | {"response": response + match[2]})


def sublattices(moments: Floats, lattice: Lattice | None) -> dict[str, Flags]:
    """By element, or else by site of the cell, or else by moment; if there are a few."""
    ways = [np.array(lattice.elements, str), np.arange(lattice.members)] if lattice else []
    for kinds in (*ways, moments):
        if 1 < len(names := np.unique(kinds)) <= MOST_SUBLATTICES:
            return {str(name): np.resize(kinds == name, len(moments)) for name in names}
    return {}


def spin_sums(
    moments: Floats,
    components: int,
    patterns: Floats | None,
    sublattices: Mapping[str, Flags],
    waves: Sequence[Floats],
) -> Probe:
    """`patterns` are those of a staggered order, and `waves` the cosines and sines of each q."""
    rows = {
        f"abs_{n}" if p == 1 else n: (0, 1, LENGTH, p) for n, p in powers("magnetisation").items()
    }
    for ending, power in (("", 1), ("_2", 2)):
        rows |= {
            f"magnetisation_vector{ending}[{AXES[a]}]": (0, 1, a, power) for a in range(components)
        }
    profiles = [moments]

    def add(names: Mapping[str, int], more: Floats) -> None:
        span = len(profiles), len(profiles) + len(more)
        rows.update({name: (*span, LENGTH, power) for name, power in names.items()})
        profiles.extend(more)

    if patterns is not None:
        add(powers("staggered_order"), patterns / len(moments))
    for name, mask in sublattices.items():
        add({f"sublattice_magnetisation[{name}]": 1}, (moments * mask / mask.sum())[None])
    for number, wave in enumerate(waves, 1):
        add({f"structure_factor[q{number}]": 2}, wave * moments)
    plan = Sums(np.array(profiles), np.array(list(rows.values())))
    return Probe(tuple(rows), probes.sums, plan, float(np.count_nonzero(plan.profiles)))


def is_axial(tensors: Floats) -> bool:
    """Whether they all commute with turns about z."""
    turn = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 0]])[: tensors.shape[1], : tensors.shape[1]]
    return bool(np.abs(tensors @ turn - turn @ tensors).max() <= 1e-12 * np.abs(tensors).max())


def helicity(graph: Graph, lattice: Lattice) -> list[Probe]:
    """For a twist that grows along each of x, y and z, unless open boundaries let it unwind."""
    vectors, tensors = np.array(lattice.cell.vectors), np.asarray(graph.tensors)
    separations = np.asarray(graph.separations)
    periodic = np.greater(lattice.shape, 1) & lattice.periodic
    # A layer or a chain has its modulus per area or length.
    is_crossed = np.abs(separations @ np.linalg.inv(vectors)).max(axis=0) > 1e-9
    spanned = vectors[is_crossed & lattice.cell.repeats]
    volume = math.prod(lattice.shape) * math.sqrt(np.linalg.det(spanned @ spanned.T))
    axes = [a for a in range(len(vectors[:3])) if np.abs(vectors[periodic, a]).sum() > 1e-9]
    strained = [np.flatnonzero(np.abs(separations[:, axis]) > 1e-9) for axis in axes]
    if not axes or not len(bonds := np.concatenate(strained)):
        return []
    lengths = np.concatenate([separations[part, a] for part, a in zip(strained, axes, strict=True)])
    plan = Twists(
        np.cumsum([0, *map(len, strained)]),
        graph.bonds[bonds].astype(np.uint32),
        np.column_stack([lengths / math.sqrt(volume), tensors[bonds, 0, :2]]),
    )
    parts = "twist_curvature", "twist_current", "twist_current_2"
    names = tuple(f"{part}[{AXES[axis]}]" for axis in axes for part in parts)
    return [Probe(names, probes.twists, plan, 1.5 * len(bonds))]


def topology(lattice: Lattice, components: int) -> list[Probe]:
    if not (rings := [ring for ring in faces(lattice) if len(ring)]):
        return []
    sizes = np.repeat([ring.shape[1] for ring in rings], [len(ring) for ring in rings])
    corners = np.concatenate([ring.ravel() for ring in rings]).astype(np.uint32)
    plan = Faces(np.r_[0, np.cumsum(sizes)], corners)
    if components == 2:
        return [Probe(("vortex_density",), probes.vortices, plan, 1.5 * len(corners))]
    names = "topological_charge", "topological_charge_2"
    return [Probe(names, probes.skyrmions, plan, 5.0 * float((sizes - 2).sum()))]
