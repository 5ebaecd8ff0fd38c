"""The contract beyond four functions: named moves, tuned steps, records, data and plain Python."""

import math
import re
import runpy
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from numba import njit
from processes import parflat as command
from processes import write_job
from scipy import special
from test_own_model import POISSON, counter
from truth import assert_close, assert_converged_to, assert_same_run

import parflat
from parflat import InputError, Move, check, run
from parflat.sampling.general import moves, recall
from parflat.sampling.general.pilot import Pilot
from parflat.sampling.jit.compiler import compiled

JOBS = Path(__file__).parents[1] / "jobs"


def springs(stiffness=(1.0,) * 10):
    """Ten oscillators, so g(E) grows as E⁴. One kind of move is tuned, and another is undone."""
    table = np.array(stiffness)

    def initial_state(rng):
        return {"x": rng.normal(size=10), "turns": 0.0}

    def energy(state):
        return (table * state.x**2).sum() / 2

    def nudge(state, rng, step):
        i = rng.integers(10)
        new = state.x[i] + rng.uniform(-step, step)
        return (i, new), table[i] * (new**2 - state.x[i] ** 2) / 2

    def apply(state, move):
        state.x[move[0]] = move[1]

    def stretch(state, rng, step):
        ln_factor = rng.uniform(-step, step)
        for i in range(10):
            state.kept[i] = state.x[i]
            state.x[i] *= math.exp(ln_factor)
        return None, None, 10 * ln_factor

    def restore(state, move):
        for i in range(10):
            state.x[i] = state.kept[i]

    moves = {"nudge": Move(nudge, weight=4), "stretch": Move(stretch, undo=restore, step=0.1)}
    scratch, sites, highest_temperature = {"kept": np.zeros(10)}, 10, 1.0
    observables = {"squares": lambda state: state.x[:2] ** 2}
    return locals()


SPRINGS = {"seed": 1, "energy": {"lowest_temperature": 0.001}, "stop": {"error": 0.02}}


def assert_equipartition(result, stiffness=1.0):
    table = parflat.analyze(result, temperatures := np.array([0.001, 0.03, 1]))
    assert_close([table["energy"]], [table["energy_error"]], temperatures / 2)
    assert_close([table["heat_capacity"]], [table["heat_capacity_error"]], 0.5)
    assert_close([table["squares"][:, 0]], [table["squares_error"][:, 0]], temperatures / stiffness)


def test_steps_tune_themselves_over_three_decades_of_temperature():
    result = run(SPRINGS | {"output": "run.h5"}, model=springs)
    assert_equipartition(result)
    accepted, tried = np.array([counts[0] for counts in result.windows.moves.values()]).T
    assert tried[0] / tried.sum() == pytest.approx(0.8, abs=0.01)
    assert 0.3 < accepted[0] / tried[0] < 0.5
    assert parflat.load("run.h5").best.state.keys() == {"x", "turns"}
    assert not result.model.sites_are_entries


@pytest.mark.long
def test_tuned_steps_without_their_ratio_fail(monkeypatch):
    monkeypatch.setattr(moves, "_LN_CHANCE", np.zeros(67))
    with pytest.raises(AssertionError, match="off by more"):
        assert_equipartition(run(SPRINGS, model=springs))


def test_new_data_compiles_nothing_and_is_used():
    from parflat.engine.settings import start_sampler
    from parflat.models.custom import from_names

    job = parflat.read_job({"model": {}})
    soft, stiff = (
        start_sampler(job, from_names(springs, {"stiffness": [k] * 10}, ""))[1].shared
        for k in (1.0, 3.0)
    )
    assert soft.kernels.walk.__qualname__ == stiff.kernels.walk.__qualname__
    energies = [shared.kernels.evaluate(shared.state)[0] for shared in (soft, stiff, soft)]
    assert energies == pytest.approx(np.multiply([1, 3, 1], energies[0]))


def test_arrays_of_one_shape_stay_apart_and_defaults_stay_fresh():
    def total(first, second):
        def first_entry(table=first):
            return table[0]

        return lambda: first_entry() + 10 * first[1] + 100 * second[1, 2]

    one, two = np.arange(1.0, 21), np.arange(20.0).reshape(4, 5)
    assert compiled(total(one, two))() == 721
    assert compiled(total(2 * one, two[::-1]))() == 1242


def test_numba_options_are_honoured():
    def cancels(x):
        return (x + 1e17) - 1e17

    def calls(function):
        return lambda x: function(x)

    assert compiled(calls(njit(cancels)))(1.0) == 0
    assert compiled(calls(njit(fastmath=True)(cancels)))(1.0) == 1
    assert compiled(njit(fastmath=True)(calls(cancels)))(1.0) == 1  # a helper takes its caller's


def test_check_tests_the_hastings_ratio():
    assert "holds for" in check(counter()).tests[0]
    with pytest.raises(InputError, match="line 11: propose breaks detailed balance") as refusal:
        check(counter("7 / 3", "2.0"))
    asked = float(re.search(r"ask for -?([\d.]+)", str(refusal.value))[1])
    assert asked == pytest.approx(math.log(7 / 3), abs=5 * math.sqrt(1 / 3e4 + 1 / 7e4))


@pytest.mark.long
def test_check_doubts_a_real_valued_move_and_names_it():
    def lopsided():
        names = springs()

        def drift(state, rng):
            i = rng.integers(10)
            return (i, state.x[i] + rng.normal(0.5, 0.7)), None

        return names | {"moves": {"nudge": names["nudge"], "drift": drift}}

    plan = check(SPRINGS, model=lopsided)
    assert "nudge: the Hastings ratio holds" in plan.tests[0]
    assert "drift may break detailed balance" in plan.doubts[0]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"moves": [1]}, "write moves as"),
        ({"moves": {"a": Move(lambda state, rng: (0, 0.0), weight=-1)}}, "positive weight"),
        ({"moves": {"a": lambda state: 0}}, r"moves\['a'\] must take"),
        ({"initial_state": lambda rng: {"size": 3}}, "rename 'size'"),
        ({"initial_state": lambda rng: {"x": "text"}}, "must be a number"),
        ({"scratch": {"x": 0}}, "in both"),
        pytest.param(
            {"moves": {"a": Move(springs()["stretch"], undo=lambda state, move: None)}},
            "did not restore the state",
            marks=pytest.mark.long,
        ),
    ],
)
def test_faults_are_named(changed, message):
    with pytest.raises(InputError, match=message):
        run(SPRINGS, model=springs() | changed)


def test_the_old_meaning_of_common_names_stands():
    names = (
        "moves, undo, sites, scratch, volume, compiled = [1], 2, [3], [4], 'a', 5\nobservables ="
    )
    assert_converged_to([run(counter("observables =", names))], POISSON)


def test_what_does_not_compile_runs_as_plain_python():
    job = counter(
        "return cost(state[0])",
        "return float(__import__('decimal').Decimal(cost(state[0])))",
        **{"stop.error": 0.05},
    )
    result = run(job)
    assert_converged_to([result], POISSON)
    assert "in plain Python, because of" in result.origin and "line 9" in result.origin


def test_a_rare_exception_in_plain_python_names_its_line():
    rare = "    assert rng.random() > 1e-4\n    step = 1 if"
    job = counter("    step = 1 if", rare, **{"stop.steps": 1e7})
    Path("counter.py").write_text(Path("counter.py").read_text() + "compiled = False\n")
    with pytest.raises(InputError, match=r"counter\.py, line 12: AssertionError"):
        run(job)


@pytest.mark.long
def test_an_ase_calculator_under_mpi_matches_enumeration():
    model = runpy.run_path(str(JOBS / "nanoalloy.py"))["model"](gold=4)
    states = [np.isin(range(13), gold).astype(int) for gold in combinations(range(13), 4)]
    energies = np.array([model["energy"](state) for state in states])
    settings = {"seed": 1, "model.file": str(JOBS / "nanoalloy.py"), "model.unit": "eV"}
    job = write_job(settings | {"model.parameters.gold": 4, "stop.error": 0.05})
    assert command("run", job, "--set", "stop.steps=5000", ranks=2).returncode == 0
    assert command("run", job, ranks=2).returncode == 0
    result = parflat.load("job.h5")
    assert_same_run(result, run(job, {"output": "b.h5", "parallel": dict(result.job.parallel)}))
    table = parflat.analyze(result, temperatures := np.array([100, 300, 1000]))
    p = special.softmax(-energies / (8.617333262e-5 * temperatures[:, None]), axis=1)
    assert_close([table["energy"]], [table["energy_error"]], p @ energies / 13)


def test_a_run_does_not_repeat_the_pilot_of_a_check_unless_the_model_changed(monkeypatch):
    monkeypatch.setattr(recall, "WORTH_KEEPING", 0)
    scans, scan = [], Pilot.scan
    monkeypatch.setattr(
        Pilot, "scan", lambda *given, **more: scans.append(1) or scan(*given, **more)
    )
    first = run(job := counter(), {"output": "first.h5"})
    assert_same_run(run(job), first)
    assert len(scans) == 1
    np.savetxt("costs.txt", 2 * np.arange(10.0))
    assert run(job, {"output": "other.h5"}).energy[-1] == 18
    for path in (recall.cache.folder() / "pilots").iterdir():
        path.write_bytes(path.read_bytes()[:-30])
    assert run(job, {"output": "last.h5"}).energy[-1] == 18
    assert len(scans) == 3
