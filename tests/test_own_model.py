"""A user's model: it gets everything, is never stale, and its faults are pointed out."""

import os
import re
import runpy
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from processes import messages, parflat, write_job
from scipy import special, stats
from truth import assert_close, assert_converged_to, assert_same_run, ising, sampler_for

from parflat import InputError, check, load, run
from parflat.models.description import changed_part
from parflat.models.distributions import density
from parflat.sampling.general.fingerprint import fingerprint
from parflat.sampling.jit import rng
from parflat.sampling.jit.simd import Vector
from parflat.sampling.vector import walk

# A count from 0 to 9, weighted by ψ = 1/n!, with a lopsided proposal.
COUNTER = """\
import math
import numpy as np
from helpers import cost

def initial_state(rng):
    return np.array([3])

def energy(state):
    return cost(state[0])

def propose(state, rng):
    step = 1 if rng.random() < 0.7 else -1
    if not 0 <= state[0] + step <= 9:
        return step, math.inf, 0.0
    return step, cost(state[0] + step) - cost(state[0]), -step * math.log(7 / 3)

def apply(state, move):
    state[0] += move

def ln_psi(state):
    return -math.lgamma(state[0] + 1)

observables = {"cube": lambda state: state[0] ** 3}
"""
HELPERS = "import numpy as np\nCOSTS = np.loadtxt('costs.txt')\ndef cost(n):\n    return COSTS[n]\n"
POISSON = np.log(stats.poisson(1).pmf(range(10)) / stats.poisson(1).cdf(9))
EXAMPLE = Path(__file__).parents[1] / "jobs" / "lattice_gas.py"


def counter(old="", new="", **settings):
    assert old in COUNTER
    Path("counter.py").write_text(COUNTER.replace(old, new, 1))
    Path("helpers.py").write_text(HELPERS)
    np.savetxt("costs.txt", np.arange(10.0))
    return write_job({"seed": 1, "model.file": "counter.py", **settings})


@pytest.mark.long
@pytest.mark.parametrize("method", ["wang-landau", "cmc", "multicanonical"])
def test_hastings_ratio_psi_and_observables_under_mpi(method):
    job = counter(
        **{"method.name": method, "parallel.windows": 2, "parallel.walkers_per_window": 2}
    )
    assert parflat("run", job, "--set", "stop.steps=1e5", ranks=2).returncode == 0
    assert parflat("run", job, ranks=3).returncode == 0
    result = load("job.h5")
    assert_converged_to([result], POISSON)
    np.testing.assert_allclose(result.observables["cube"].mean, np.arange(10) ** 3)
    assert_same_run(result, run(job, {"output": "alone.h5"}))


@pytest.mark.parametrize("lanes", [4, 32])
def test_part_of_a_team_of_lanes_and_several_teams(lanes):
    assert_converged_to([run(counter(**{"method.lanes": lanes}))], POISSON)


def test_moves_tried_on_a_copy_overwrite_nothing_else():
    """The state is as large as the kernel's arrays by lane, which would get its copy's memory."""
    job = counter("np.array([3])", "np.array([3, 1, 1, 1, 1, 1, 1, 1])")
    assert_converged_to([run(job, {"stop.steps": 1e6})], POISSON)


def test_a_wrong_hastings_ratio_fails_the_same_comparison():
    with pytest.raises(AssertionError, match="off by more"):
        assert_converged_to([run(counter("7 / 3", "2.2"))], POISSON)


def test_the_example_matches_enumeration_through_the_api():
    names = runpy.run_path(str(EXAMPLE))
    model = names["model"](4, 5)
    states = [np.isin(range(16), chosen).astype(int) for chosen in combinations(range(16), 5)]
    energy, isolated = (np.array(list(map(model[f], states))) for f in ("energy", "isolated"))
    _, level, counts = np.unique(energy, return_inverse=True, return_counts=True)
    job = {"model": {"parameters": {"side": 4, "particles": 5}}}
    results = [run(job, {"seed": seed}, model=names["model"]) for seed in range(3)]
    assert_converged_to(results, np.log(counts))
    found = [result.observables["isolated"] for result in results]
    exact = np.bincount(level, isolated) / counts
    assert_close([o.mean for o in found], [o.error for o in found], exact)


def test_a_class_is_a_model_and_its_random_numbers_are_right():
    class Draws:
        def initial_state(rng):
            return np.zeros(3)

        def energy(state):
            return state[0]

        def propose(state, rng):
            new = rng.normal(1, 2), rng.uniform(2, 5), float(rng.integers(-2, 4))
            return new, new[0] - state[0]  # with no Hastings ratio, g follows the proposals

        def apply(state, move):
            state[0], state[1], state[2] = move

        observables = {"u": lambda state: state[1], "k": lambda state: state[2] ** 2}  # noqa: RUF012

    result = run({"seed": 1, "energy": {"edges": [-3, -1, 0, 2, 5]}}, model=Draws)
    assert_converged_to([result], np.log(np.diff(stats.norm(1, 2).cdf([-99, -3, -1, 0, 2, 5, 99]))))
    for name, mean in (("u", 3.5), ("k", 19 / 6)):
        assert_close([result.observables[name].mean], [result.observables[name].error], mean)


@pytest.mark.long
def test_the_cache_is_used_but_never_stale(tmp_path):
    cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}

    def top_energy():
        Path("job.h5").unlink(missing_ok=True)
        compiled = "data saved" in parflat("run", "job.toml", env=cache).stdout
        return load("job.h5").energy[-1], compiled

    counter()
    assert top_energy() == (9, True)
    assert top_energy() == (9, False)
    np.savetxt("costs.txt", 2 * np.arange(10.0))
    assert top_energy() == (18, False)  # the table is run-time data
    Path("helpers.py").write_text(HELPERS.replace("COSTS[n]", "COSTS[n]+1"))
    assert top_energy() == (19, True)
    Path("counter.py").write_text(COUNTER.replace("<= 9", "<= 8"))
    assert top_energy() == (17, True)


def test_an_edited_model_does_not_resume_but_a_comment_does():
    first = run(counter())
    assert_same_run(run(counter("def apply", "# A remark.\ndef apply")), first)
    with pytest.raises(InputError, match="has changed in propose"):
        run(counter("<= 9", "<= 8"))


FAULTS = [
    ("- cost(state[0]), -step", "- cost(state[0]) + 1, -step", "line 11: propose gave a change of"),
    ("-step * math.log(7 / 3)", "math.nan", "line 11: propose returned NaN"),
    ("return cost(state[0])", "return cost(state[0]) * math.nan", "line 8: energy is NaN"),
    ("state[0] += move", "state = state + move", "line 17: apply left the state as it was"),
    ("state[0] += move", "state[0] += move.step", "line 18: AttributeError: .*step"),
    ("state[0] += move", "state[1] += move", "line 17: apply raised IndexError"),
    ("rng.random() <", "np.random.random() <", "line 11: draw random numbers from rng alone"),
    ("    step = 1 if", "    state[0] = 4\n    step = 1 if", "line 11: propose changed the state"),
    ("state[0] ** 3", "math.sqrt(state[0] - 5.0)", "line 23: the observable cube is NaN"),
    ("return np.array([3])", "return np.array([3 / 0])", "line 6: ZeroDivisionError"),
    ("return np.array([3])", "return None", "line 5: initial_state must return an array"),
    ("def energy(state):", "def energy(state)", "line 8: SyntaxError"),
    ("def apply(state, move)", "def apply(state)", "line 17: apply must take"),
    ("def apply", "def aply", r"needs a function apply\(state, move\)"),
    ("import math", "import maths", "line 1: ModuleNotFoundError"),
]


@pytest.mark.parametrize(("old", "new", "message"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_is_pointed_out_before_the_run(old, new, message):
    job = counter(old, new)
    for action in (run, check):
        with pytest.raises(InputError, match=f"counter.py.*{message}") as refusal:
            action(job)
        assert "\n" not in str(refusal.value)
    assert not Path("job.h5").exists()


@pytest.mark.long
def test_the_manuals_model_runs():
    page = (EXAMPLE.parents[1] / "docs" / "writing-a-model.md").read_text()
    for text, name in re.findall(r"```\w+\n(# (rotors\.\w+)\n.*?)```", page, re.DOTALL):
        Path(name).write_text(text)
    result = run("rotors.toml", {"seed": 1})
    ring = 16 * np.log(2 * np.pi) + np.log((special.iv(np.arange(-9, 10), 0.5) ** 16).sum())
    mean, square = (result.observables[name].mean for name in ("energy", "energy_2"))
    ln_z = special.logsumexp(result.dos.replicas - mean / 2 + (square - mean**2) / 8, axis=1)
    assert_close([[ln_z.mean()]], [[ln_z.std() * 31**0.5]], ring)


@pytest.mark.long
def test_the_check_command():
    good = parflat("check", counter())
    assert (good.returncode, "10 bins from 0 to 9" in good.stdout) == (0, True)
    bad = parflat("check", counter(*FAULTS[0][:2]))
    assert (bad.returncode, len(messages(bad.stderr))) == (2, 1)


def test_a_rare_fault_stops_the_run():
    rare = "- cost(state[0]) + 0.2 * (rng.random() < 2e-5), -step"
    job = counter("- cost(state[0]), -step", rare, **{"stop.steps": 1e9, "energy.width": 1})
    with pytest.raises(InputError, match="line 11: a rare move gave a wrong energy change"):
        run(job)
    with pytest.raises(InputError, match="line 11: propose gave a change"):
        check(job)


def _fingerprint(costs, wrap=lambda ln_f: ln_f):
    model = density(wrap(lambda x: -costs[0] * x[0] ** 2 - costs[1:].sum()), start=[0], step=1)
    return fingerprint(model, np.zeros(1))


def test_a_model_is_known_by_its_source_and_by_its_data_up_to_rounding():
    costs = np.linspace(1, 2, 1000)
    first = _fingerprint(costs)
    assert changed_part(first, _fingerprint(np.nextafter(costs, 3))) is None
    assert changed_part(first, _fingerprint(costs + 1e-5 * (np.arange(1000) == 500))) == "costs"
    assert changed_part(first, _fingerprint(costs[::-1].copy())) == "costs"
    assert changed_part(first, _fingerprint(costs, lambda ln_f: lambda x: 2 * ln_f(x))) == "ln_f"
    assert not [part for part in first if "Python" in part], "bytecode was used"


def test_a_kernels_name_follows_all_the_code_that_it_reaches(monkeypatch):
    def names():
        vector, general = (sampler_for(ising(4), {"method.lanes": n}).shared for n in (64, 1))
        return [vector.kernel(walk.advance).__qualname__, general.kernels.walk.__qualname__]

    vector, general = names()
    assert names() == [vector, general]
    monkeypatch.setattr(Vector, "__add__", Vector.__sub__)  # reached through an intrinsic
    assert [names()[0] == vector, names()[1] == general] == [False, True]
    monkeypatch.setattr(rng._normal, "__code__", rng._uniform.__code__)  # through a type
    assert names()[1] != general
