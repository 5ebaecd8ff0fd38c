"""Lennard-Jones particles: against integrals that can be done, and against published values."""

import math
from pathlib import Path

import numpy as np
import pytest
from processes import parflat as command
from processes import write_job
from truth import assert_close, sampler_for

import parflat
from parflat.models.particles import fluid
from parflat.sampling.general.kernels import Pull

R = np.linspace(0.5, 4, 700_001)
# Parallel tempering gave these totals for 13 atoms within 2.5 of their centre of mass.
TEMPERED = {
    0.05: (-43.4659, 5e-4),
    0.1: (-42.524, 1.3e-3),
    0.2: (-40.239, 3e-3),
    0.31: (-32.97, 0.04),
    0.5: (-23.01, 0.03),
}


def lj(r):
    return 4 * (r**-12.0 - r**-6.0)


def particles(**keys):
    return {"name": "lennard-jones", **keys}


def gas(most, **keys):
    model = particles(box=5, cutoff=2.5, temperature=1.0) | keys
    return {"seed": 1, "model": model, "order": {"name": "particles", "max": most}}


def assert_dimer(result, energy, reach, temperatures):
    """`energy` is that at the distances `R`, up to `reach`."""
    weights = (reach > R) * R**2 * np.exp(-(energy - energy.min()) / np.c_[temperatures])
    table = parflat.analyze(result, temperatures)
    for name, values, sites in (("energy", energy, 2), ("radius_of_gyration", R / 2, 1)):
        exact = weights @ values / weights.sum(axis=1) / sites
        assert_close([table[name]], [table[f"{name}_error"]], exact)


def test_a_dimer_in_its_sphere_with_no_step_or_range_set():
    result = parflat.run(
        {"seed": 1, "model": particles(particles=2, radius=1)}, {"stop.error": 0.015}
    )
    assert_dimer(result, lj(R), 2, [0.02, 0.1, 0.3, 1])
    relaxed = parflat.relax(result)
    assert relaxed.energy == pytest.approx(-1, abs=1e-12)
    assert math.dist(*relaxed.state) == pytest.approx(2 ** (1 / 6))


@pytest.mark.long
def test_a_chain_of_two_with_a_users_potential():
    Path("morse.py").write_text(
        "import math\ndef pair(r):\n    return (1 - math.exp(4.4 - 4 * r)) ** 2\n"
    )
    model = particles(particles=2, chain=True, spring=3, potential="morse.py")
    job = {"seed": 1, "model": model, "output": "run.h5", "stop": {"error": 0.015}}
    bond = -1.5 * 1.5**2 * np.log((1 - (R / 1.5) ** 2).clip(1e-300))
    assert_dimer(parflat.run(job), (1 - np.exp(4.4 - 4 * R)) ** 2 + bond, 1.5, [0.2, 1, 3])
    Path("morse.py").write_text(Path("morse.py").read_text().replace("4.4", "4.5"))
    with pytest.raises(parflat.InputError, match=r"has changed in .*pair"):
        parflat.run(job)


@pytest.mark.long
def test_thirteen_atoms_under_mpi_from_job_to_structure():
    from ase.io import read

    job = write_job({"seed": 1, "model": particles(particles=13, radius=2.5), "stop.error": 0.07})
    assert command("run", job, ranks=2).returncode == 0
    table, (known, errors) = (
        parflat.analyze("job.h5", list(TEMPERED)),
        np.array([*TEMPERED.values()]).T,
    )
    assert_close([13 * table["energy"]], [np.hypot(13 * table["energy_error"], errors)], known)
    assert command("export", "job.h5", "--structure", "best.xyz", "--relax").returncode == 0
    assert read("best.xyz").get_potential_energy() == pytest.approx(-44.326801, abs=1e-6)
    assert 'alt="structure"' in parflat.report("job.h5")


def test_a_thin_gas_has_its_second_virial_coefficient():
    result, volume = parflat.run(gas(6), {"stop.error": 0.004}), 125
    tail = 8 / 3 * math.pi * (2.5**-9 / 3 - 2.5**-3) / volume
    shell = 4 * math.pi * R**2 * (R < 2.5) * (R[1] - R[0])
    pair = volume + shell @ np.expm1(-lj(R)) - math.pi / 6
    exact = [math.log(volume) - tail, math.log(volume * pair / 2) - 4 * tail]
    rises = result.dos.replicas[:, 1:3] - result.dos.replicas[:, :1]
    assert_close([rises.mean(axis=0)], [rises.std(axis=0) * 31**0.5], exact)
    mean = result.observables["energy"]
    assert_close(
        [mean.mean[2:3]], [mean.error[2:3]], shell @ (lj(R) * np.exp(-lj(R))) / pair + 4 * tail
    )
    table = parflat.reweight(result, [-12, 0])
    assert table["pressure"][0] == pytest.approx(table["density"][0], rel=1e-3)  # an ideal gas
    assert np.isnan(table["density"][1])  # it would fill the box far beyond the range


@pytest.mark.long
def test_two_particles_in_a_box_have_their_virial():
    job = {"seed": 1, "model": particles(particles=2, box=4, cutoff=2), "stop": {"error": 0.02}}
    table = parflat.analyze(parflat.run(job | {"energy": {"lowest_temperature": 0.2}}), 1)
    shell = 4 * math.pi * R**2 * (R < 2) * (R[1] - R[0]) * np.exp(-lj(R))
    pair = shell @ (16 * R**-12.0 - 8 * R**-6.0) / (shell.sum() + 4**3 - 4 / 3 * math.pi * 2**3)
    tail = 16 / 3 * math.pi * (2 / 3 * 2**-9 - 2**-3) * 2**2 / 4**3
    assert_close([table["virial"]], [table["virial_error"]], (pair + tail) / 2)


@pytest.mark.long
def test_coexistence_agrees_with_nist():
    """Their Standard Reference Simulation Website gives these values for this box."""
    job = write_job({"seed": 1, "model": gas(0, box=8, cutoff=3, temperature=1.2)["model"]})
    sets = ("order.name='particles'", "order.max=370", "stop.steps=1.5e8", "stop.error=0.1")
    command("run", job, *(word for setting in sets for word in ("--set", setting)), ranks=2)
    found = parflat.transitions("job.h5", provisional=True).estimates
    nist = {
        "vapour_density": 0.1003,
        "liquid_density": 0.56329,
        "pressure": 0.07721,
        "ln_activity": -3.0309,
    }
    assert_close(
        [[found[n].value for n in nist]], [[found[n].error for n in nist]], [*nist.values()]
    )
    assert found["liquid_density"].error < 0.01


@pytest.mark.long
@pytest.mark.parametrize("is_open", [False, True])
def test_cells_hold_the_energy_of_a_plain_sum(is_open):
    job = gas(2000, box=14, truncation="shifted")
    if not is_open:
        job = {"model": job["model"] | {"particles": 1600}, "order": {}}
    shared = sampler_for(job["model"], {"order": job["order"]}).shared
    assert shared.packing.view(shared.state).filled.size == 125
    state, words = shared.state.copy(), np.arange(1, 5, dtype=np.uint64)
    steps = np.log([0.5] * (1 + is_open))
    tracked = shared.temper(state, words, steps, Pull(True, 0.0), 50_000, 1, 0).values[0]
    at = shared.packing.presented(state)
    apart = at[:, None] - at
    r = np.linalg.norm(apart - 14 * np.rint(apart / 14), axis=2)[np.triu_indices(len(at), 1)]
    assert len(at) > 1000
    energy = (lj(r[r < 2.5]) - lj(2.5)).sum()
    assert (tracked, shared.kernels.evaluate(state)[0]) == pytest.approx((energy, energy), rel=1e-5)


def test_the_work_of_a_move_does_not_grow_with_the_box():
    rooms = {
        fluid.Box(side, 2.5, round(0.8 * side**3), False, (0, 0)).room for side in (20, 40, 100)
    }
    assert len(rooms) == 1


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"model": particles(particles=13)}, "radius: is missing"),
        ({"model": particles(particles=13, radius=2, spring=5)}, "belongs to a chain"),
        ({"model": particles(particles=13, radius=2, moves={"glide": 1})}, "needs some shift"),
        ({"model": particles(particles=13, radius=2, moves={"pivot": 1})}, "has no pivot"),
        ({"model": particles(particles=9, box=5, cutoff=3)}, "at most half the box"),
        ({"model": particles(box=8, cutoff=3)}, "particles: is missing"),
        ({"model": particles(particles=999, box=5, cutoff=2)}, "too small"),
        ({"model": particles(particles=3, radius=2, potential="no.py")}, "there is no file"),
        (gas(None), "order.max"),
        (gas(9, temperature=None), "model.temperature"),
        (gas(9, particles=5), "remove the key"),
    ],
)
def test_wrong_keys_are_refused(job, message):
    with pytest.raises(parflat.InputError, match=message):
        parflat.run(job)
