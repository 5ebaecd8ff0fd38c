"""Counting every state of a small model, and the exact answer to a run."""

import json
import math
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import write_job
from test_exact import as_table
from truth import assert_close, enumerated, ising, potts, runs, table

from parflat import InputError, exact
from parflat.cli import main


def counted(model, **options):
    return as_table(exact.enumerate_states({"model": model}, **options))


def test_tables():
    assert counted(ising(3, 3, 3)) == table("ising_3x3x3")
    assert counted(potts(3, 4, 4)) == table("potts_q3_4x4")


@settings(max_examples=20)
@given(
    st.lists(st.integers(2, 3), min_size=1, max_size=2),
    st.integers(2, 3),
    st.sampled_from(["open", "periodic"]),
    st.sampled_from([1, -0.25]),
)
def test_potts_lattices(shape, q, boundary, coupling):
    model = potts(q, *shape, boundary=boundary, J=coupling)
    assert counted(model) == enumerated(model)


def test_real_couplings_and_fields(capsys):
    bonds = [(0, 1, 0.37), (1, 2, -1.1), (2, 3, 2**0.5), (0, 3, 0.37), (1, 4, 0.1)]
    Path("few.edges").write_text("".join(f"{i} {j} {J}\n" for i, j, J in bonds))
    options = "--couplings few.edges --D 0.3 --h 0.1 --format json"
    assert main(["exact", "Blume-Capel", *options.split()]) == 0
    found = json.loads(capsys.readouterr().out)
    energies = (
        sum(0.3 * x * x - 0.1 * x for x in s) - sum(J * s[i] * s[j] for i, j, J in bonds)
        for s in product((-1, 0, 1), repeat=5)
    )
    energy, count = zip(*sorted(Counter(round(e, 9) for e in energies).items()), strict=True)
    assert found["count"] == list(count)
    np.testing.assert_allclose(found["energy"], energy, atol=1e-9)


def test_an_alloy_keeps_its_composition(capsys):
    alloy = {"name": "alloy", "shape": [7], "composition": [3, 2, 2]}
    job = write_job({"model": alloy, "model.interactions": [(-np.eye(3)).tolist()]})
    assert main(["exact", job, "--format", "json"]) == 0
    found = json.loads(capsys.readouterr().out)
    states = [s for s in product(range(3), repeat=7) if (s.count(0), s.count(1)) == (3, 2)]
    expected = Counter(-sum(s[i] == s[i - 1] for i in range(7)) for s in states)
    assert dict(zip(found["energy"], found["count"], strict=True)) == expected


DICE = {
    "initial_state": lambda rng: np.ones((2, 2), np.int8),
    "energy": lambda state: state[0, 0] + state[0, 1] + state[1, 0] + state[1, 1],
    "propose": lambda state, rng: (0, 0.0),
    "apply": lambda state, move: None,
}


def test_a_model_of_ones_own():
    dos = exact.enumerate_states({"model": {}}, model=DICE, values=range(1, 7))
    assert as_table(dos) == Counter(map(sum, product(range(1, 7), repeat=4)))
    assert dos.sites == 4


@pytest.mark.parametrize(
    ("names", "values", "cause"),
    [
        ({}, None, "give those"),
        ({}, [0.5, 1], "int8"),
        ({"ln_total": 4 * math.log(6)}, None, "rearranging"),
        ({"ln_total": 4 * math.log(6)}, [1, 2], "ln_total"),
        ({"ln_psi": lambda state: 0.0}, [1, 2], "weight"),
        ({"initial_state": lambda rng: np.ones(99)}, [1, 2], "states"),
        ({"energy": lambda state: state[5, 5]}, [1, 2], "IndexError"),
    ],
)
def test_states_that_cannot_be_listed_are_refused(names, values, cause):
    with pytest.raises(InputError, match=cause):
        exact.enumerate_states({"model": {}}, model=DICE | names, values=values)


@pytest.mark.parametrize(
    ("model", "cause"),
    [({"name": "xy", "shape": [3]}, "continuous"), (ising(3, temperature=1), "temperature")],
)
def test_models_with_nothing_to_count_are_refused(model, cause):
    with pytest.raises(InputError, match=cause):
        counted(model)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (ising(6, 5), {}),
        (ising(6, 6), {"energy.max": 0}),
        (ising(6, 6), {"energy.min": -20, "energy.max": 20}),
        (potts(3, 3, 3), {}),
    ],
)
def test_the_known_answer_is_anchored_like_the_run(model, settings):
    (result,) = runs(model, settings, seeds=1)
    assert_close([result.ln_g], [result.ln_g_error], exact.known_ln_g(result))


def test_no_answer_is_claimed_where_none_is_known():
    (result,) = runs(ising(6, 6), {}, seeds=1)
    job, estimate = result.job, result.estimate
    for change in ({"h": 0.5}, {"boundary": ("open",)}, {"shape": (999, 999)}):
        other = job.model_copy(update={"model": job.model.model_copy(update=change)})
        assert exact.known_ln_g(replace(result, job=other)) is None
    coarse = replace(estimate, bin_high=estimate.bin_high + 4)
    assert exact.known_ln_g(replace(result, estimate=coarse)) is None
