"""Analysis of a walk in an order parameter, against a mean-field magnet that is solved exactly."""

import json
import math

import numpy as np
from processes import messages
from processes import parflat as command
from scipy import special
from truth import assert_close

import parflat

SPINS, TILT = 60, 0.02
M = np.arange(-SPINS, SPINS + 1, 2)
ENERGY = -(M**2) / (2 * SPINS) - TILT * M  # so the phases coexist in the field -TILT


def magnet():
    def initial_state(rng):
        return np.array([0])

    def energy(state):
        return -(state[0] ** 2) / (2 * SPINS) - TILT * state[0]

    def propose(state, rng):
        """Only the sum is kept, so ψ counts the arrangements."""
        step = 4 * rng.integers(2) - 2
        return step, None, 0.0 if abs(state[0] + step) <= SPINS else -math.inf

    def apply(state, move):
        state[0] += move

    def ln_psi(state):
        return -math.lgamma((SPINS + state[0]) / 2 + 1) - math.lgamma((SPINS - state[0]) / 2 + 1)

    observables = {"m": lambda state: state[0]}
    return locals()


def walked(temperature, **order):
    job = {"seed": 1, "model": {"temperature": temperature}, "order": {"name": "m", **order}}
    return parflat.run(job | {"output": "run.h5", "stop": {"error": 0.02}}, model=magnet)


def exact(temperature, field):
    ln_count = np.log(special.comb(SPINS, (SPINS + M) // 2))
    return special.softmax(ln_count - (ENERGY - field * M) / temperature)


def test_profile_means_and_coexistence():
    result, fields = walked(0.8), [-0.1, -0.02, 0, 0.3]
    p = np.array([exact(0.8, field) for field in fields])
    table = parflat.reweight(result, fields)
    variance = p @ M**2 - (p @ M) ** 2
    for name, value in (("m", p @ M), ("energy", p @ ENERGY), ("susceptibility", variance / 0.8)):
        assert_close([table[name]], [table[f"{name}_error"]], value)
    profile = parflat.analyze(result, field=-0.1)
    assert_close([profile["free_energy"]], [profile["free_energy_error"]], -0.8 * np.log(p[0]))

    found, level = parflat.transitions(result).estimates, p[1]
    size = level @ np.abs(M)
    known = {"field": -TILT, "lower_m": -size, "upper_m": size}
    assert_close(
        [[found[n].value for n in known]], [[found[n].error for n in known]], [*known.values()]
    )
    barrier = np.log(level.max() / level[SPINS // 2])
    assert_close([[found["barrier"].value]], [[found["barrier"].error]], barrier)

    shown = json.loads(command("transitions", "run.h5", "--format", "json").stdout)
    assert "upper_m" in json.dumps(shown)
    assert "susceptibility" in command("analyze", "run.h5", "--fields", "-0.1:0.1:5").stdout
    assert command("plot", "run.h5", "-o", "run.png").returncode == 0
    assert 'alt="profile"' in parflat.report(result)
    assert "its own temperature" in messages(command("analyze", "run.h5", "-T", "1").stderr)[0]


def test_one_phase_is_no_coexistence():
    estimates, refusal, _ = parflat.transitions(walked(1.3))
    assert not estimates and "one peak" in refusal


def test_a_range_that_cuts_a_phase_gives_no_values():
    result = walked(0.8, max=44)
    assert "reaches an end of the range" in parflat.transitions(result).refusal
    assert np.isnan(parflat.reweight(result, [-0.4, 0])["m"]).tolist() == [False, True]
