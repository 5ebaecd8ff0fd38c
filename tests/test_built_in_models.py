"""Each built-in model, and each way of binning, against enumeration or a closed form."""

import math
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
from scipy import special
from truth import assert_close, assert_converged_to, energies, ising, label, potts, runs

import parflat
from parflat.models.geometry.lattice import Lattice, built_in_cell

SPINS = {"ising": (1, -1), "blume-capel": (-1, 0, 1)}
ROOT3 = math.sqrt(3)
# Cartesian cells, written independently of the package: vectors, sites, neighbour distance.
GEOMETRY = {
    "triangular": ([[1, 0], [0.5, ROOT3 / 2]], [[0, 0]], 1),
    "honeycomb": ([[1, 0], [0.5, ROOT3 / 2]], [[0, 0], [0.5, ROOT3 / 6]], 1 / ROOT3),
    "bcc": (np.eye(3), [[0, 0, 0], [0.5, 0.5, 0.5]], ROOT3 / 2),
    "fcc": (np.eye(3), [[0, 0, 0], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]], 0.5**0.5),
}


def couplings(model, distance=None):
    """[site, site]: the number of bonds, from the distances to all periodic images."""
    shape = model["shape"]
    cubic = np.eye(len(shape)), [[0] * len(shape)], 1
    vectors, basis, nearest = GEOMETRY.get(model.get("lattice"), cubic)
    places = np.array([np.dot(cell, vectors) + b for cell in np.ndindex(*shape) for b in basis])
    images = (
        [(0,) * len(shape)] if "boundary" in model else product(range(-2, 3), repeat=len(shape))
    )
    gaps = [places[:, None] - places + np.dot(np.multiply(i, shape), vectors) for i in images]
    return np.isclose(np.linalg.norm(gaps, axis=-1), distance or nearest).sum(axis=0)


def spin_states(model, matrix):
    """The energy and the magnetisation of every state."""
    values = np.array(SPINS[model["name"]], float)
    spins = values[np.indices([len(values)] * len(matrix), np.int8).reshape(len(matrix), -1).T]
    energy = -model.get("J", 1) * ((spins @ matrix) * spins).sum(axis=1) / 2
    energy += model.get("D", 0) * (spins**2).sum(axis=1) - model.get("h", 0) * spins.sum(axis=1)
    return np.round(energy, 9), spins.sum(axis=1)


def in_bins(result, values, weights=None):
    """The sum of the weights in each reported bin."""
    low, high = result.dos.bin_low[:, None], result.dos.bin_high[:, None]
    levels, inverse = np.unique(values, return_inverse=True)
    return ((low < levels) & (levels <= high)) @ np.bincount(inverse, weights)


def assert_levels(results, energy):
    levels, counts = np.unique(energy, return_counts=True)
    for result in results:
        np.testing.assert_allclose(result.energy, levels, atol=1e-6)
    assert_converged_to(results, np.log(counts))


@pytest.mark.long
@pytest.mark.parametrize(
    ("model", "on_vector_kernel"),
    [
        (ising(4, 4, h=0.5), True),
        (ising(3, 5, h=-0.3, J=-1, boundary="open"), True),
        (ising(4, 4, lattice="triangular"), True),
        (ising(3, 5, lattice="triangular", J=-1), True),
        (ising(3, 3, lattice="honeycomb"), True),
        (ising(2, 4, lattice="honeycomb", boundary="open"), True),
        (ising(2, 2, 2, lattice="bcc"), True),
        (ising(2, 2, 1, lattice="fcc", J=-1), True),
        (ising(3, 3, name="blume-capel", D=1.5), True),
        (ising(3, 4, name="blume-capel", D=-1, h=0.5, boundary="open"), True),
        (ising(3, 3, name="blume-capel", D=1.965), False),
        (ising(3, 3, h=2**0.5), False),
    ],
    ids=label,
)
def test_lattice_spins(model, on_vector_kernel):
    results = runs(model, {"parallel.windows": 2}, seeds=3)
    assert (results[0].job.method.site_order == "sweep") == on_vector_kernel
    energy, magnetisation = spin_states(model, couplings(model))
    assert_levels(results, energy)
    assert results[0].best.energy == pytest.approx(energy.min())
    powers = {"": magnetisation, "_2": magnetisation**2, "_4": magnetisation**4}
    values = {f"magnetisation{end}": value for end, value in powers.items()}
    for name, value in (values | {"abs_magnetisation": abs(magnetisation)}).items():
        exact = in_bins(results[0], energy, value) / in_bins(results[0], energy)
        found = [result.observables[name] for result in results]
        assert_close([o.mean for o in found], [o.error for o in found], exact)


@pytest.mark.parametrize("lanes", [1, 64])
def test_the_potts_order_parameter(lanes):
    model = potts(3, 3, 3)
    states = np.indices([3] * 9).reshape(9, -1).T
    order = (3 * np.max([(states == s).sum(axis=1) for s in range(3)], axis=0) / 9 - 1) / 2
    energy = energies(model, states.reshape(-1, 3, 3))
    results = runs(model, {"method.lanes": lanes}, seeds=3)
    exact = in_bins(results[0], energy, order**2) / in_bins(results[0], energy)
    found = [result.observables["order_2"] for result in results]
    assert_close([o.mean for o in found], [o.error for o in found], exact)


def random_graph(draw, sites=14, bonds=30):
    random = np.random.default_rng(0)
    pairs = random.permutation(np.transpose(np.triu_indices(sites, 1)))[:bonds]
    matrix = np.zeros((sites, sites))
    matrix[tuple(pairs.T)] = draw(random, bonds)
    Path("graph.edges").write_text("".join(f"{i} {j} {matrix[i, j]}\n" for i, j in pairs))
    return {"name": "ising", "couplings": "graph.edges"}, matrix + matrix.T


@pytest.mark.long
@pytest.mark.parametrize("choices", [(1, -1), (-0.5,), (1, 2, -3)], ids=str)
def test_spins_on_a_graph(choices):
    model, matrix = random_graph(lambda random, n: random.choice(choices, n))
    results = runs(model, {"parallel.windows": 2}, seeds=3)
    assert_levels(results, spin_states(model, matrix)[0])
    best = results[0].best
    assert -best.state @ matrix @ best.state / 2 == best.energy == results[0].energy[0]


@pytest.mark.parametrize(
    "bins",
    [
        {},
        {"energy.width": 1.5, "parallel.windows": 3},
        {"energy.count": 12, "energy.min": -10, "energy.max": -1},
        {"energy.edges": [-12, -9, -2, 0, 7]},
        {"energy.edges": [-9, -8], "energy.max": -2},
    ],
    ids=label,
)
def test_real_couplings_in_real_bins(bins):
    model, matrix = random_graph(lambda random, n: random.normal(size=n))
    energy = spin_states(model, matrix)[0]
    results = runs(model, bins, seeds=3)
    for result in results:
        counts = in_bins(result, energy)
        covered = (energy > bins.get("energy.min", -99)) & (energy <= bins.get("energy.max", 99))
        assert counts.sum() == covered.sum()
        assert_converged_to([result], np.log(counts))
        mean = result.observables["energy"]
        assert_close([mean.mean], [mean.error], in_bins(result, energy, energy) / counts)
    if "energy.edges" in bins:
        np.testing.assert_array_equal(results[0].dos.bin_high[:2], bins["energy.edges"][:2])
    if "energy.min" not in bins:
        assert results[0].best.energy == pytest.approx(energy.min())


def test_an_alloy_at_fixed_composition():
    pairs = np.array([[[0, -2, 1], [-2, 0, -1], [1, -1, 1]], [[1, 0, 0], [0, 0, 1], [0, 1, 0]]])
    model = {
        "name": "alloy",
        "shape": [3, 3],
        "composition": [2, 3, 4],
        "interactions": pairs.tolist(),
    }
    states = np.array(list(set(permutations([0, 0, 1, 1, 1, 2, 2, 2, 2]))))
    energy = sum(
        (couplings(model, distance) * shell[states[:, :, None], states[:, None]]).sum(axis=(1, 2))
        / 2
        for distance, shell in zip((1, 2**0.5), pairs, strict=True)
    )
    results = runs(model, {"parallel.windows": 2}, seeds=3)
    assert_levels(results, energy)
    assert np.bincount(results[0].best.state.ravel()).tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("cubic", [6, 12, 8]),
        ("bcc", [8, 6, 12]),
        ("fcc", [12, 6, 24]),
        ("honeycomb", [3, 6, 3]),
        ("kagome", [4, 4, 6]),
        ("hcp", [12, 6, 2]),
        ("diamond", [4, 12, 12]),
        ("pyrochlore", [6, 12, 12]),
    ],
)
def test_shells_have_their_known_sizes(kind, sizes):
    shape = (5, 5) if kind in ("honeycomb", "kagome") else (5, 5, 5)
    lattice = Lattice(shape, (True,) * len(shape), built_in_cell(kind, len(shape)))
    assert [set(lattice.graph([0] * shell + [1]).degrees) for shell in range(3)] == [
        {n} for n in sizes
    ]


@pytest.mark.long
def test_the_open_xy_chain_down_to_its_lowest_temperature():
    """ln Z = N ln 2π + (N - 1) ln I₀(1/T). Each bin's own moments stand in for its inner shape."""
    settings = {"energy.lowest_temperature": 0.4, "energy.width": 0.1}
    results = runs(ising(12, name="xy", boundary="open"), settings, seeds=3)
    for beta in (0.5, 1, 2.5):
        found, errors = [], []
        for result in results:
            mean, square = (result.observables[name].mean for name in ("energy", "energy_2"))
            terms = result.dos.replicas - beta * mean + beta**2 * (square - mean**2) / 2
            replicas = special.logsumexp(terms, axis=1)
            found.append([replicas.mean()])
            errors.append([replicas.std() * 31**0.5])
        assert_close(found, errors, 12 * math.log(2 * math.pi) + 11 * math.log(special.i0(beta)))


@pytest.mark.parametrize("lanes", [pytest.param(1, marks=pytest.mark.long), 64])
def test_a_lowest_temperature_cuts_off_only_what_it_does_not_need(lanes):
    settings = {"energy.lowest_temperature": 10, "method.lanes": lanes, "stop.error": 0.1}
    (result,) = runs(ising(32, 32), settings, seeds=1)
    exact = parflat.exact.ising([32, 32])
    weight = special.softmax(exact.ln_g - exact.energy / 10)
    assert result.energy[0] > -1000
    assert weight[exact.energy <= result.dos.bin_high[0]].sum() < 1e-6


@pytest.mark.parametrize(
    ("temperature", "expected"), [(None, [1, 1, 2, 2, 4]), (1, np.array([200, 100, 6, 4, 4]) / 314)]
)
def test_a_table_gives_counts_or_masses(temperature, expected):
    model = {
        "name": "table",
        "weights": [1, 100, 2, 1, 3, 3, 1, 200, 2, 1],
        "temperature": temperature,
    }
    results = runs(model, {}, seeds=3)
    np.testing.assert_allclose(results[0].energy, -np.log([200, 100, 3, 2, 1]), atol=1e-6)
    assert_converged_to(results, np.log(expected))


@pytest.mark.long
def test_psi_recovers_the_mode_weights_of_a_mixture():
    job = Path(__file__).parents[1] / "jobs" / "mixture.toml"
    result = parflat.run(job, {"seed": 1, "output": "run.h5"})
    mode = np.digitize(result.dos.order, [-4.5, 5])
    replicas = np.array([np.bincount(mode, special.softmax(r)) for r in result.dos.replicas])
    assert_close([replicas.mean(axis=0)], [replicas.std(axis=0) * 31**0.5], [0.2, 0.5, 0.3])
    assert replicas.std(axis=0).max() * 31**0.5 < 0.01


def test_a_density_without_psi_gives_volumes():
    """For a Gaussian in four dimensions, the volume below an energy grows as its square."""
    model = {"name": "mixture", "weights": [1], "means": [[0, 0, 0, 0]]}
    floor = 2 * math.log(2 * math.pi)
    (result,) = runs(model, {"energy.max": 12, "energy.width": 0.5}, seeds=1)
    low, high = (np.maximum(e - floor, 0) ** 2 for e in (result.dos.bin_low, result.dos.bin_high))
    assert result.dos.bin_high[-1] == pytest.approx(12)
    assert_converged_to([result], np.log(high - low))
    with pytest.raises(parflat.InputError, match="grows without bound"):
        runs(model, {}, seeds=1)


@pytest.mark.parametrize("windows", [1, 3])
def test_a_walk_in_magnetisation_at_fixed_temperature(windows):
    model = ising(4, 4, temperature=1.5, h=0.1)
    energy, magnetisation = spin_states(model, couplings(model))
    results = runs(model, {"order.name": "magnetisation", "parallel.windows": windows}, seeds=3)
    np.testing.assert_allclose(results[0].dos.order, np.arange(-16, 17, 2))
    partition = in_bins(results[0], magnetisation, np.exp(-energy / 1.5))
    assert_converged_to(results, np.log(partition / partition.sum()))


@pytest.mark.parametrize(("windows", "method"), [(1, "wang-landau"), (3, "cmc")])
def test_a_joint_walk_in_energy_and_magnetisation(windows, method):
    model = ising(4, 4)
    pairs, counts = np.unique(spin_states(model, couplings(model)), axis=1, return_counts=True)
    settings = {"order.name": "magnetisation", "order.joint": True, "method.name": method}
    results = runs(model, settings | {"parallel.windows": windows}, seeds=2)
    np.testing.assert_allclose([results[0].energy, results[0].dos.order], pairs)
    assert_converged_to(results, np.log(counts))
