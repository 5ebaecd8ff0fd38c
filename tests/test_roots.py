"""The default search against known roots, through the API and the command."""

import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import parflat
from root_problems import AWKWARD, LINES, SYSTEMS, Case, score

from parflat import InputError
from parflat.cli import main
from parflat.roots import find_roots

CASES = LINES | AWKWARD | SYSTEMS


@pytest.mark.parametrize("name", CASES)
def test_all_roots_are_found_and_nothing_else(name):
    case = CASES[name]
    for seed in range(2 if name in LINES and len(case.roots) < 100 else 1):
        found = find_roots(case.f, case.domain, seed=seed)
        assert score(case, found.x) == (len(case.roots), 0)
        assert found.settled
        assert all(root.multiplicity == case.multiplicity for root in found)
        assert all(np.all(np.abs(root.mean - root.x) <= 3 * root.sigma) for root in found)


@settings(max_examples=25)
@given(
    st.dictionaries(st.integers(-1000, 1000), st.integers(1, 3), min_size=1, max_size=6),
    st.integers(-30, 30),
    st.sampled_from([1e-6, 1e-3, 0.7, 1e5]),
)
def test_products_give_back_their_factors_on_any_scale(powers, exponent, unit):
    places = sorted(powers)
    factors = "".join(f"(x/{unit} - {place})^{powers[place]}" for place in places)
    found = find_roots(f"1e{exponent}{factors}", (-1000 * unit, 1001 * unit), seed=1)
    np.testing.assert_allclose(found.x / unit, places, atol=1e-9)
    assert [root.multiplicity for root in found] == [powers[place] for place in places]


def test_zeros_that_are_not_isolated_are_told_but_not_listed():
    found = find_roots("max(x, 0) (x - 2)", (-1, 3), seed=1)
    assert found.x.tolist() == [2]
    np.testing.assert_allclose(found.stretches, [[-1, 0]], atol=1e-3)
    assert "from about -1 to" in found.notes[0]
    circle = find_roots("x^2 + y^2 - 1; (x^2 + y^2 - 1)(x + 3)", (-2, 2), seed=1)
    assert not circle
    np.testing.assert_allclose(circle.stretches, [[[-1, -1], [1, 1]]], atol=0.01)


def test_an_unfinished_search_says_so():
    endless = find_roots("sin(1/x)", (0, 1), max_roots=50, seed=1)
    short = find_roots("sin(x); sin(y)", (1, 100), steps=10_000, seed=1)
    assert len(endless) == 50
    assert 0 < len(short) < 31**2
    for found in (endless, short):
        assert found.settled is False
        assert "still turning up" in found.notes[-1]


def test_a_seed_fixes_the_result():
    one, same, other = (find_roots("x^3 - x", (-2, 2), seed=seed) for seed in (5, 5, 6))
    assert one.roots == same.roots != other.roots


def test_a_callable_is_compiled_with_its_helpers_and_its_present_data():
    def helper(x):
        return math.log(x)

    for level in (0.0, 1.0):
        found = find_roots(lambda x: helper(x) - level, (-3, 5), seed=1)  # noqa: B023
        assert found.compiled
        np.testing.assert_allclose(found.x, [math.exp(level)], rtol=1e-15)
    found = find_roots(lambda v: (v[0] ** 2 - 1, v[1] - v[0]), [(-2, 2), (0, 2)], seed=1)
    assert found.compiled
    assert found.x.tolist() == [[1, 1]]


def test_other_callables_work_too_and_stay_in_the_domain():
    seen = []

    def logged(x):
        seen.append(x)
        return math.log(x) * (x**0.5 - 2)

    found = find_roots(logged, (-3, 4), seed=1, steps=4000)
    assert not found.compiled
    assert found.x.tolist() == [1, 4]
    assert -3 <= min(seen) < max(seen) <= 4
    assert len(seen) < 20_000
    assert find_roots(lambda x: x**0.5 - 1, (-3, 3), seed=1).x.tolist() == [1]  # complex below 0


def test_a_callable_that_numba_would_get_wrong_is_not_compiled():
    large = 10**10
    found = find_roots(lambda x: x - large * large / 1e20, (-2, 2), seed=1, steps=4000)
    assert not found.compiled
    assert found.x.tolist() == [1]


def test_noise_does_not_multiply_roots():
    coefficients = np.poly(np.arange(1.0, 16))

    def horner(x):
        total = 0.0
        for coefficient in coefficients:
            total = total * x + coefficient
        return total

    found = find_roots(horner, (0, 16), seed=1)
    assert score(Case(horner, (0, 16), range(1, 16), accuracy=1e-3), found.x) == (15, 0)
    assert all(abs(root.x - k) <= root.error for k, root in enumerate(found, 1))


def test_a_fault_in_a_callable_reaches_the_caller():
    calls = iter(range(20_000))
    with pytest.raises(StopIteration):
        find_roots(lambda x: x + 0 * next(calls), (-1, 1), seed=1)


@pytest.mark.parametrize(
    ("f", "domain", "options", "message"),
    [
        ("x", (1, 0), {}, "must be below"),
        ("x", (0, math.inf), {}, "not a finite number"),
        ("x", (0, 1, 2), {}, "a lower and an upper end"),
        ("x", (0, None), {}, "not a real number"),
        ("x", (1, 1 + 1e-14), {}, "past the limits"),
        ("x + y", (0, 1), {}, "1 equation and 2 unknowns"),
        ("", (0, 1), {}, "0 equations"),
        (3, (0, 1), {}, "must be an expression"),
        ("sqrt(-1 - x^2)", (0, 1), {}, "no finite, real value"),
        (lambda x, y: (x, y), [(0, 1)] * 2, {}, "one argument, the array"),
        (lambda v: v[0], [(0, 1)] * 2, {}, "must return 2 numbers"),
        (lambda x: None, (0, 1), {}, "must return one number"),
        ("x", (0, 1), {"method": "newton"}, "choose from"),
        ("x", (0, 1), {"xi": 1}, "xi: belongs to"),
        ("1", (0, 1), {"variables": ["=a"]}, "is no name"),
        ("x", (0, 1), {"beta": 0}, "above 0"),
        ("x", (0, 1), {"steps": 2.5}, "whole number"),
        ("x", (0, 1), {"seed": -1}, "seed"),
        ("x", (0, 1), {"starts": [2]}, "outside the domain"),
        ("x", (0, 1), {"method": 2, "steps": 1e9}, "can be kept"),
        ("log(x)", (-1, 1), {"method": 1, "starts": [-0.5]}, "starts: f has no finite"),
        ("x; y", (0, 1), {"method": 3}, "one equation"),
    ],
)
def test_bad_input_is_named(f, domain, options, message):
    with pytest.raises(InputError, match=message):
        find_roots(f, domain, **options)


def test_the_command_prints_json():
    done = parflat("roots", "x*(x-1)*(x+1)", "--domain", -2, 2, "--format", "json", "--seed", 1)
    report = json.loads(done.stdout)
    assert [root["x"] for root in report["roots"]] == [-1, 0, 1]
    assert [root["sigma"] for root in report["roots"]] == [
        root.sigma for root in find_roots("x*(x-1)*(x+1)", (-2, 2), seed=1)
    ]
    assert {root["beta"] for root in report["roots"]} == {report["beta"]}
    assert done.stderr == "3 roots from 131,072 steps, seed 1.\n"


@pytest.mark.parametrize(
    "words",
    [
        ["-x^2+1", "--domain", "-pi", "pi"],
        ["--domain", "-3π/2", "−(-2)", "X² = 1"],
        ["-(1-x*x)", "--domain", "[-2,", "max(1,2)]"],
    ],
)
def test_values_may_start_with_a_minus(words, capsys):
    assert main(["roots", *words, "--seed", "1", "--format", "csv"]) == 0
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    assert [float(row["x"]) for row in rows] == [-1, 1]


def test_the_command_answers_whether_points_are_roots(capsys):
    words = ["beta - 2a", "a^2 = 1", "--variables", "beta", "a", "--domain", "-3", "3", "0", "2"]
    assert main(["roots", *words, "--is-root", "2", "1", "-2", "1", "--seed", "1"]) == 0
    heading, row, yes, no = capsys.readouterr().out.splitlines()
    assert (heading.split()[:2], row.split()[:2]) == (["beta_", "a"], ["2", "1"])
    assert yes == "2, 1 is a root."
    assert no == "-2, 1 is not among the roots; the nearest is (2, 1)."


def test_the_plot_shows_the_roots_and_their_regions(capsys):
    found = find_roots("tan(x)", (-5, 5), seed=1)
    above, below = found.plot().axes
    np.testing.assert_array_equal(above.lines[-1].get_xdata(), found.x)
    widths = [patch.get_width() for patch in below.patches[1:]]
    np.testing.assert_allclose(widths, [2 * root.sigma for root in found])
    for number, f in enumerate(["x^2 + 1", "x; y", "x; y; z^2 + 1"]):
        assert (
            main(["roots", f, "--domain", "-1", "1", "--plot", f"{number}.svg", "--seed", "1"]) == 0
        )
        assert "<svg" in Path(f"{number}.svg").read_text()
    assert main(["roots", "x", "--domain", "-1", "1", "--plot", "a.txt"]) == 2
    assert "a figure's name ends in" in capsys.readouterr().err
