"""Tables from other codes, as people save them."""

import math
import sys
from pathlib import Path

import numpy as np
import pytest
from truth import table

import parflat
from parflat import InputError, exact

LEVELS = table("ising_16x16")
TEMPERATURES = [0.5, 2.3, 100]


def written(head, row, levels=LEVELS, ending="\n"):
    rows = [row(energy, count) for energy, count in levels.items()]
    Path("dos.txt").write_bytes(ending.join([*head, *rows]).encode())
    return "dos.txt"


def ln(count, offset=0):
    return math.log(count) + offset if count else 0


PADDED = {energy: LEVELS.get(energy, 0) for energy in range(-512, 513, 4)}
FORMS = {
    "counts": (["energy,count"], lambda e, n: f"{e},{n}"),
    "bare counts, some 0": ([], lambda e, n: f"{e} {n}", PADDED),
    "bare ln g": ([], lambda e, n: f"{e:8d}  {ln(n):.12f}"),
    "ln g with 0 for none": (["# E ln g"], lambda e, n: f"{e} {ln(n)}", PADDED),
    "ln g with -inf": (["E, ln g"], lambda e, n: f"{e}, {ln(n) or '-inf'}", PADDED),
    "falling": (["E\tlog(g)"], lambda e, n: f"{e}\t{ln(n)}", dict(reversed(LEVELS.items()))),
    "spreadsheet": (
        ["\ufeffIsing 16 x 16;", ";", '"Energy (J)";"LN G(E)"', ""],
        lambda e, n: f"{e};{ln(n)}".replace(".", ",").replace("-", "−"),
        LEVELS,
        "\r\n",
    ),
    "more columns": (["# i  E  H(E)  ln_g"], lambda e, n: f"{e // 4} {e} 977 {ln(n)}"),
    "swapped": (["g(E),E"], lambda e, n: f"{n},{e}"),
    "Fortran": ([], lambda e, n: f"{e:.5E} {n:.14E}".replace("E", "D")),
    "log10": (["E log10 g"], lambda e, n: f"{e} {math.log10(n)}"),
    "per site": (["E/N, ln(g)"], lambda e, n: f"{e / 256}, {ln(n)}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_thermodynamics(form):
    found = parflat.analyze(written(*FORMS[form]), TEMPERATURES, sites=256)
    truth = parflat.analyze(exact.ising([16, 16]), TEMPERATURES, sites=256)
    for name in ("energy", "heat_capacity", "free_energy", "entropy"):
        np.testing.assert_allclose(found[name], truth[name], rtol=1e-8, equal_nan=False)
        assert np.isnan(found[f"{name}_error"]).all()


def test_counts_too_large_for_a_float():
    sys.set_int_max_str_digits(0)
    sites, ways, levels = 20_000, 1, {}
    for up in range(sites + 1):
        levels[2 * up - sites], ways = ways, ways * (sites - up) // (up + 1)
    kept = {energy: count for energy, count in levels.items() if abs(energy + 9200) < 1000}
    found = parflat.analyze(written([], lambda e, n: f"{e} {n}", kept), [2, 3], sites=sites)
    assert found["free_energy"][0] == pytest.approx(-2 * math.log(2 * math.cosh(0.5)), rel=1e-12)
    assert np.isnan(found["energy"][1])


def test_a_relative_ln_g_has_an_entropy_only_once_it_is_normalised():
    path = written([], lambda e, n: f"{e} {ln(n, 5000.5)}", PADDED)
    relative = parflat.analyze(path, TEMPERATURES, sites=256)
    assert np.isnan([relative["entropy"], relative["free_energy"]]).all()
    truth = parflat.analyze(exact.ising([16, 16]), TEMPERATURES, sites=256)
    np.testing.assert_allclose(relative["heat_capacity"], truth["heat_capacity"], rtol=1e-8)
    for anchor in ({"states": 2}, {"ground_states": 2}):
        found = parflat.analyze(path, TEMPERATURES, sites=256, **anchor)
        np.testing.assert_allclose(found["entropy"], truth["entropy"], rtol=1e-7)


def test_a_table_that_is_cut_off_is_recognised():
    part = {energy: count for energy, count in LEVELS.items() if -420 <= energy <= 0}
    path = written([], lambda e, n: f"{e} {ln(n)}", part)
    assert np.isnan(parflat.analyze(path, [1, 3.5, 100])["energy"]).tolist() == [True, False, True]
    assert not np.isnan(parflat.analyze(path, 1, whole=True)["energy"])
    with pytest.raises(InputError, match="leaves out some of those states"):
        parflat.analyze(path, 3, ground_states=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "neither a parflat run nor a table"),
        ("-8 2\n0 12\n8 x", "line 3: expected 2 numbers"),
        ("E,g\nn/a,2\n0,12\n8,2", "line 2: expected 2 numbers"),
        ("(8),2\n0,12\n8,2", "line 1: expected 2 numbers"),
        ("-8 2\n0 12\n0 2", "line 3: repeats the energy of line 2"),
        ("0 -8 0.7\n1 0 2.5\n2 8 0.7", "3 columns and no header"),
        ("-8 0.125\n0 0.75\n8 0.125", "could be g or ln g"),
        ("E;g\n-32;2\n-24;32\n-12;1,728", "line 4: .* thousands separator"),
        ("E,g\n-8,2\n0,-12", "line 3: g is negative"),
        ("E,g\n-8,2\n0,inf", "line 3: inf has overflowed"),
        ("E,ln g\n-32,0\n-28,0\n-24,2.77", "lines 2 to 3: ln g is 0"),
        ("E/N,g\n-2,2\n0,12", "sites: .* energies per site"),
        ("E,g\n-8,2", "fewer than two levels"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, message):
    Path("dos.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        parflat.analyze("dos.txt", 1)


def test_columns_can_be_named():
    Path("dos.txt").write_text("0 -8 0.125\n1 0 0.75\n2 8 0.125")
    found = parflat.analyze("dos.txt", 1e9, columns=["skip", "energy", "g"])
    assert found["heat_capacity"] == pytest.approx(16e-18, rel=1e-6, abs=0)
