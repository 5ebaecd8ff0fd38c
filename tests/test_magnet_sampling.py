"""Magnets on lanes against closed forms, quadrature and the general kernel."""

import math
from pathlib import Path

import numpy as np
import pytest
from magnets import FEW_SPINS, dimers, from_ln_z, heisenberg, quadrature, ring_ln_z, xy
from scipy import stats
from truth import assert_close, assert_same_run, label, rms, runs, sampler_for

import parflat
from parflat.sampling.tallies import frozen
from parflat.sampling.vector.magnets import moves

WARM = [0.4, 1, 3]
LONG = pytest.mark.long


def assert_gives(result, temperatures, exact):
    table = parflat.analyze(result, temperatures)
    found, errors = (np.ravel([table[name + end] for name in exact]) for end in ("", "_error"))
    assert_close([found], [errors], np.ravel(list(exact.values())))


def run(model, coldest, error, settings=None, **own):
    job = {"seed": 0, "model": model, "energy": {"lowest_temperature": coldest}}
    return parflat.run(job | {"stop": {"error": error, "steps": 3e10}}, settings, **own)


@pytest.mark.parametrize("name", FEW_SPINS)
def test_a_few_spins_against_quadrature(name):
    result = run(FEW_SPINS[name][0], WARM[0], 0.005)
    assert result.kernel == "vector"
    assert_gives(result, WARM, quadrature(*FEW_SPINS[name], WARM))


@LONG
@pytest.mark.parametrize("name", ["single-ion", "planar tensor"])
def test_the_general_kernel_against_quadrature(name):
    result = run(FEW_SPINS[name][0], WARM[0], 0.01, {"method.tempering": False})
    assert result.kernel == "general"
    assert_gives(result, WARM, quadrature(*FEW_SPINS[name], WARM))


def test_a_proposal_without_its_hastings_ratio_fails(monkeypatch):
    def biased(pull, old, bits, honest=moves.near_heat_bath):
        new, odds = honest(pull, old, bits)
        return new, odds.like(1.0)

    monkeypatch.setattr(moves, "near_heat_bath", biased)
    model, energy = FEW_SPINS["planar triangle"]
    with pytest.raises(AssertionError, match="off by more"):
        assert_gives(run(model, WARM[0], 0.002), WARM, quadrature(model, energy, WARM))


@pytest.mark.parametrize(
    ("name", "settings"),
    [("xy", {}), ("heisenberg", {"parallel.windows": 3}), ("heisenberg", {"method.name": "cmc"})],
    ids=label,
)
def test_rings(name, settings):
    result = run({"name": name, "shape": [10]}, WARM[0], 0.003, settings)
    exact = from_ln_z(lambda beta: ring_ln_z(name, 10, beta), 10, WARM)
    if name == "xy":
        bend = [ring_ln_z(name, 10, 1 / t) - ring_ln_z(name, 10, 1 / t, 1e-3) for t in WARM]
        exact["helicity_modulus[x]"] = 2 * np.multiply(WARM, bend) / 1e-6 / 10
    assert_gives(result, WARM, exact)


def test_dm_twists_a_planar_ring():
    """J cos θ + D sin θ is one cosine with a shifted angle, so a current flows."""
    strength, twist = math.hypot(1, 0.3), math.atan(0.3)
    result = run(xy(8, bonds={"offset": 1, "J": 1, "D": 0.3}), WARM[0], 0.003)
    exact = from_ln_z(lambda beta: ring_ln_z("xy", 8, strength * beta, twist), 8, WARM)
    ln_z = [[ring_ln_z("xy", 8, strength / t, twist + s) for s in (-1e-3, 0, 1e-3)] for t in WARM]
    exact["helicity_modulus[x]"] = np.multiply(WARM, np.dot(ln_z, [-1, 2, -1])) / 1e-6 / 8
    assert_gives(result, WARM, exact)


def test_a_star_with_a_lone_site():
    """Its hub takes several rows of neighbours, and the lone spin feels no field at all."""
    strengths = np.linspace(-1, 1.5, 40)
    lines = [f"0 {leaf} {J}" for leaf, J in enumerate(strengths, 1)]
    Path("star.edges").write_text("\n".join(["42 40", *lines]))
    result = run({"name": "heisenberg", "couplings": "star.edges"}, WARM[0], 0.01)

    def ln_z(beta):
        bonds = np.log(np.sinh(beta * strengths) / (beta * strengths))
        return 42 * math.log(4 * math.pi) + bonds.sum()

    assert_gives(result, WARM, from_ln_z(ln_z, 42, WARM) | {"magnetisation_vector[x]": np.zeros(3)})


def _chain_ln_g(dos, sites):
    """Each bond's cosine is uniform, so the energy has the Irwin-Hall distribution."""
    energy = stats.irwinhall(sites - 1, 1 - sites, 2)
    ends = np.array([dos.bin_low, dos.bin_high])
    share = np.abs(np.diff(energy.cdf(np.where(dos.energy > 0, -ends, ends)), axis=0)[0])
    return np.log(share) + sites * math.log(4 * math.pi)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"energy.lowest_temperature": 0.05},
        {"energy.min": -100, "energy.max": 100},
        {"energy.width": 0.5, "parallel.windows": 3},
        {"energy.min": -7, "energy.max": 6},
        {"energy.min": 1, "energy.max": 3, "energy.count": 4},
        pytest.param({"method.lanes": 2}, marks=LONG),
        {"method.lanes": 64, "method.name": "multicanonical"},
    ],
    ids=label,
)
def test_the_open_chain_bin_by_bin(settings):
    (result,) = runs(heisenberg(9, boundary="open"), settings, seeds=1)
    exact = _chain_ln_g(result.dos, 9)
    exact -= exact[0] * (result.dos.anchor == "lowest-level")
    assert result.kernel == "vector"
    assert_close([result.ln_g], [result.ln_g_error], exact)


@LONG
def test_errors_stay_calibrated_at_a_thousandth():
    results = runs(heisenberg(12, boundary="open"), {"stop.error": 1e-3}, seeds=12)
    misses = np.array([r.ln_g - _chain_ln_g(r.dos, 12) for r in results])
    errors = np.array([r.ln_g_error for r in results])
    assert 0.7 < rms(misses) / rms(errors) < 1.4
    assert_close(misses, errors, 0)  # their mean has an error of 3e-4


@pytest.mark.parametrize(("model", "modes"), [(heisenberg(3, 3, 3), 2), (xy(5, 5), 1)], ids=label)
def test_equipartition(model, modes):
    """Each spin wave adds ½. Those of a uniform turn cost nothing."""
    sites, cold = math.prod(model["shape"]), np.array([0.02, 0.04])
    table = parflat.analyze(
        run(model, cold[0], 0.02, {"energy.max": -0.95 * len(model["shape"]) * sites}), cold
    )
    at_zero, error = table["heat_capacity"] @ [2, -1], table["heat_capacity_error"] @ [2, 1]
    assert error < 0.01
    assert_close([[at_zero]], [[error]], modes * (sites - 1) / (2 * sites))


@pytest.mark.parametrize("model", [xy(4, 4), heisenberg(4, 4, dm=0.4, anisotropy=0.5)], ids=label)
def test_lengths_and_energies_do_not_drift(model):
    sampler, random = sampler_for(model), np.random.default_rng(0)
    grid, landmarks = sampler.explore(random)
    walker = sampler.walker(grid, range(len(grid.outer.centres)), random)
    walker.enter(landmarks)
    weights = 10 * grid.outer.centres  # cold, where the fewest moves renew a spin
    for ticks in (31, 20_000):
        walker.advance(weights, frozen(ticks, len(weights)))
        assert np.abs(np.linalg.norm(walker.lanes.spins.astype(float), axis=2) - 1).max() < 1e-5
        energies = list(map(sampler.model.energy, walker.spins[:]))
        np.testing.assert_allclose(walker.lanes.energy, energies, atol=1e-4)


def test_a_resumed_run_has_the_same_bits():
    job = {"seed": 2, "model": heisenberg(4, 4), "parallel": {"windows": 2}}
    for steps in (1e6, 2e7, 1e8):
        resumed = parflat.run(job, {"stop.steps": steps, "output": "run.h5"})
    assert_same_run(resumed, parflat.run(job, {"stop.steps": 1e8}))


def test_units_change_nothing_but_the_scale():
    joules = run(heisenberg(6, J=4e-21, unit="J"), 150, 0.01)
    reduced = np.array([150, 600]) * 1.380649e-23 / 4e-21
    exact = from_ln_z(lambda beta: ring_ln_z("heisenberg", 6, beta), 6, reduced)
    table = parflat.analyze(joules, [150, 600])
    assert_close([table["energy"] / 4e-21], [table["energy_error"] / 4e-21], exact["energy"])


@LONG
def test_an_observable_of_the_users():
    own = {"far": lambda state: np.sum(state[0] * state[3])}
    result = run(heisenberg(4, boundary="open"), WARM[0], 0.005, observables=own)
    assert_gives(result, WARM, {"far": (1 / np.tanh(1 / np.array(WARM)) - WARM) ** 3})


FRUSTRATED = heisenberg(3, 3, lattice="kagome", J=-1), [0.1, 0.3, 1], 0.05
FIRST_ORDER = dimers(3, 4.8), [1.5, 2, 2.5], 0.1


@LONG
@pytest.mark.parametrize(
    ("model", "temperatures", "error"), [FRUSTRATED, FIRST_ORDER], ids=["kagome", "first order"]
)
def test_the_two_kernels_agree(model, temperatures, error):
    lanes = run(model, temperatures[0], error / 3)
    general = run(model, temperatures[0], error, {"method.tempering": False})
    assert (lanes.kernel, general.kernel) == ("vector", "general")
    tables = [parflat.analyze(result, temperatures) for result in (lanes, general)]
    for name in ("free_energy", "energy", "heat_capacity", "magnetisation_2"):
        errors = np.hypot(*(table[f"{name}_error"] for table in tables))
        assert_close([tables[0][name]], [errors], tables[1][name])
    if model is FIRST_ORDER[0]:
        heats = [parflat.coexistence(result).latent_heat for result in (lanes, general)]
        assert_close([[heats[0].value]], [[math.hypot(*(h.error for h in heats))]], heats[1].value)
