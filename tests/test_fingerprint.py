"""Which edits make a user's model another one, and that a CPU or a Python makes none."""

import json
import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from processes import execute, write_job

from parflat import InputError, load, merge, run
from parflat.models.custom import from_file, from_names
from parflat.models.description import changed_part
from parflat.sampling.general.fingerprint import fingerprint
from parflat.sampling.jit.reach import digest

MODEL = """\
import enum
import math
from collections import namedtuple
from fractions import Fraction
from statistics import mean

import numba
import numpy as np

import helpers

class Side(enum.Enum):
    LEFT = 1

N, FILLED, BOUNDARY, T, CUT = 12, 5, "periodic", 2.0, None
FIELD = 1
SETTINGS = {"holes": 0, "unused": __file__}
ARGON = namedtuple("Atom", "depth size")(1.65e-21, 3.4e-10)
J = np.arange(1.0, 145).reshape(N, N) ** -1.7
WALLS = np.array([np.inf, 0.3, math.sqrt(2)])
BARRED = np.array([1e30, 0.25, 0.5])
SINGLE = np.exp(np.linspace(0, 1, 50, dtype=np.float32))
MASKS = np.array([2**60, 1])
STEPS = [1, 2]
BONDS = np.array([(0, 0.5)], [("site", int), ("strength", float)])

@numba.vectorize
def well(x):
    return x * x

def initial_state(rng):
    note = f"{FILLED:>3} sites, {mean([Fraction(1, 2)])}"
    return rng.permutation(np.arange(N) < FILLED - SETTINGS["holes"])

def difference(a, b, power=2):
    return (a - b) ** power

def energy(s):
    total = FIELD * helpers.cost(s[0]) + J.T[0, 1] + ARGON.depth + Side.LEFT.value
    for i in range(N):
        total += s[i:].sum() * difference(a=s[i], b=WALLS[1])
        total += BARRED[1] * SINGLE[0]
    if BOUNDARY == "periodic" and CUT is None:
        total += well(s[-1])
        total -= MASKS[1] + BONDS[0]["strength"]
    return total

def propose(s, rng):
    site = rng.integers(N)
    return site, 0.5 * STEPS[0]

def apply(s, site):
    s[site] = not s[site]

def count(s):
    return s.sum()

def ends(s):
    return s[0]

observables = {"count": count, "ends": ends, "again": count}
observables |= {"first": lambda s: s[0], "last": lambda s: (lambda t: t[-1])(s)}
ln_total = math.log(792)
"""
HELPERS = "N = 12\ndef cost(n):\n    return N * n\n"

HARMLESS = {
    "a comment": ("def apply", "# A remark.\n\n\ndef apply"),
    "a docstring": ("def energy(s):", 'def energy(s):\n    """Total."""'),
    "layout": ("return site, 0.5 * STEPS[0]", "return (\n        site,\n  .50*STEPS[ 0 ],\n    )"),
    "lambdas on lines of their own": (', "last"', ',\n    "last"'),
    "annotations": ("(s, rng):\n    site", "(s: list, rng) -> tuple:\n    site: int"),
    "a variable's name": (
        "site = rng.integers(N)\n    return site",
        "i = rng.integers(N)\n    return i",
    ),
    "an argument's name": ("(s):\n    return s.sum()", "(state):\n    return state.sum()"),
    "njit": ("def difference", "@numba.njit\ndef difference"),
    "a script's own part": ("ln_total", "def plot(): pass\nT = 3.0\nln_total"),
    "a float for an int": ("FIELD = 1", "FIELD = 1.0"),
    "an array for a list": ("STEPS = [1, 2]", "STEPS = np.array([1, 2])"),
    "rounding": ("** -1.7", "** -1.7 * (1 + 4e-16)"),
    "rounding beside infinity": ("math.sqrt(2)", "np.nextafter(math.sqrt(2), 2)"),
    "rounding in single precision": ("MASKS =", "SINGLE[::3] *= np.float32(1 + 2e-7)\nMASKS ="),
    "another library's function": ("import mean", "import fmean as mean"),
}
HARMFUL = [
    ("energy", "s[i:]", "s[:i]"),
    ("energy", "        total += BARRED", "    total += BARRED"),
    ("energy", "        total -= MASKS", "    else:\n        total -= MASKS"),
    ("propose", "0.5 *", "-0.5 *"),
    ("difference", "(a, b, power=2):\n    return (a - b)", "(b, a, power=2):\n    return (b - a)"),
    ("difference", "power=2", "power=4"),
    ("well", "x * x", "x * x * x"),
    ("J", "** -1.7", "** -1.70001"),
    ("J", ".reshape(N, N)", ".reshape(N, N).T"),
    ("the shape of J", ".reshape(N, N)", ".reshape(6, 24)"),
    ("BOUNDARY", '5, "periodic"', '5, "open"'),
    ("CUT", "2.0, None", "2.0, 3"),
    ("ARGON[0]", "1.65e-21", "1.66e-21"),
    ("the fields of ARGON", "depth size", "size depth"),
    ("WALLS", "np.inf", "-np.inf"),
    ("BARRED", "0.25", "0.26"),
    ("BARRED", "1e30", "1e20"),
    ("SINGLE", "(0, 1, 50", "(0, 1.001, 50"),
    ("MASKS", "2**60", "2**60 + 1"),
    ("BONDS.strength", "(0, 0.5)", "(0, 0.6)"),
    ("Side.LEFT", "LEFT = 1", "LEFT = 2"),
    ("N", "N = 12\ndef", "N = 13\ndef"),
    ("FILLED", "12, 5,", "12, 6,"),
    ("SETTINGS['holes']", '"holes": 0', '"holes": 1'),
    ("initial_state", "< FILLED", "<= FILLED"),
    ("the observable again", '"again": count', '"again": ends'),
    ("the observable last", "t[-1]", "t[-2]"),
    ("ln_total", "792", "793"),
]


def fingerprint_of(folder, old="", new=""):
    assert old in MODEL + HELPERS
    Path(folder).mkdir()
    for name, text in (("model.py", MODEL), ("helpers.py", HELPERS)):
        Path(folder, name).write_text(text.replace(old, new))
    found = fingerprint(from_file(Path(folder, "model.py").resolve(), {}), np.zeros(12))
    assert not [part for part in found if "Python" in part], "bytecode was used"
    return json.loads(json.dumps(found, allow_nan=False))


@pytest.mark.parametrize("edit", HARMLESS)
def test_a_harmless_edit_leaves_the_same_model(edit):
    assert changed_part(fingerprint_of("old"), fingerprint_of("new", *HARMLESS[edit])) is None


@pytest.mark.parametrize(("part", "old", "new"), HARMFUL, ids=[edit[2] for edit in HARMFUL])
def test_a_changed_model_is_named_by_what_changed(part, old, new):
    before, after = fingerprint_of("old"), fingerprint_of("new", old, new)
    assert part in (changed_part(before, after) or "")
    assert part in (changed_part(after, before) or "")


def test_a_file_that_was_edited_after_loading_is_not_believed():
    text = "def initial_state(rng): return [0]\ndef propose(s, rng): pass\ndef apply(s, m): pass\n"
    loaded = []
    for factor in (2, 3):
        Path("model.py").write_text(f"{text}def energy(s): return {factor} * s[0]\n")
        loaded.append(from_names(runpy.run_path("model.py"), {}, "model.py"))
    Path("model.py").write_text(f"{text}def energy(s): return 4 * s[0]\n")
    assert "energy" in (changed_part(*(fingerprint(one, np.zeros(1)) for one in loaded)) or "")


def test_an_edit_inside_vectorize_gives_another_kernel():
    def kernel_name(text):
        Path("model.py").write_text(text)
        return digest({"energy": from_file(Path("model.py").resolve(), {}).energy}, {})

    Path("helpers.py").write_text(HELPERS)
    assert kernel_name(MODEL) == kernel_name(MODEL) != kernel_name(MODEL.replace("x * x", "x"))


LONG_RANGE = """\
import numpy as np
N = 24
r = np.abs(np.subtract.outer(np.arange(N), np.arange(N))) + np.eye(N)
J = (1 - np.eye(N)) * r ** -1.7
def initial_state(rng): return np.ones(N, np.int8)
def energy(s):
    e = 0.0
    for i in range(N):
        for j in range(i): e -= J[i, j] * s[i] * s[j]
    return e
def propose(s, rng):
    i = rng.integers(N); h = 0.0
    for j in range(N): h += J[i, j] * s[j]
    return i, 2 * s[i] * h
def apply(s, i): s[i] = -s[i]
"""


@pytest.mark.long
def test_a_run_resumes_and_merges_elsewhere(request):
    """With numpy's code for an older CPU, which rounds J otherwise, and under any --python."""
    Path("chain.py").write_text(LONG_RANGE)
    job = write_job({"seed": 1, "model.file": "chain.py", "stop.error": 0.2})
    first = run(job)
    features = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    older = os.environ | {"NPY_DISABLE_CPU_FEATURES": " ".join(features)}
    places = [(sys.executable, older), *((p, None) for p in request.config.getoption("--python"))]
    for seed, (python, environment) in enumerate(places, 2):
        command, before = [python, "-m", "parflat", "run", job], load("job.h5")
        extend = [f"--set=stop.error={0.9 * before.estimate.error}"]
        for settings in (extend, [f"--set=seed={seed}", f"--set=output={seed}.h5"]):
            done = execute([*command, *settings], env=environment)
            assert done.returncode == 0, done.stderr
        assert load("job.h5").steps > before.steps
        assert merge([first, load(f"{seed}.h5")]).steps > first.steps
    Path("chain.py").write_text(LONG_RANGE.replace("-1.7", "-1.7001"))
    with pytest.raises(InputError, match="has changed in J"):
        run(job)
