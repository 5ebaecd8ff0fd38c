import csv
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import parflat
from truth import enumerated, ising, table

from parflat import exact
from parflat.cli import main


def counts(*shape, coupling=1):
    dos = exact.ising(shape, coupling)
    return dict(zip(dos.energy.tolist(), dos.count, strict=True))


@pytest.mark.parametrize("side", [4, 5, 16])
def test_tables(side):
    assert counts(side, side) == table(f"ising_{side}x{side}")


@pytest.mark.parametrize("coupling", [1, -0.5])
@pytest.mark.parametrize(
    "shape", [(2,), (7,), (12,), (1, 1), (1, 6), (2, 2), (2, 7), (3, 3), (3, 4), (5, 3), (3, 6)]
)
def test_enumeration(shape, coupling):
    assert counts(*shape, coupling=coupling) == enumerated(ising(*shape, J=coupling))


@settings(max_examples=25)
@given(st.integers(3, 24), st.integers(3, 24))
def test_sum_rules(m, n):
    dos, sites = counts(m, n), m * n
    moments = [sum(int(e) ** k * count for e, count in dos.items()) for k in range(3)]
    assert moments == [2**sites, 0, 2 * sites * 2**sites]
    assert dos[-2 * sites] == 2
    assert dos[8 - 2 * sites] == 2 * sites
    assert max(dos) == 2 * sites - 2 * (m % 2) * n - 2 * (n % 2) * m


def test_the_command_prints_csv():
    done = parflat("exact", "ising", "--shape", 4, 4, "--format", "csv")
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert {int(row["energy"]): int(row["count"]) for row in rows} == table("ising_4x4")
    assert float(rows[0]["ln_g"]) == math.log(2)


def test_counts_print_in_full(capsys):
    assert main(["exact", "ising", "--shape", "15000", "--format", "json"]) == 0
    assert sum(json.loads(capsys.readouterr().out)["count"]) == 2**15000


@pytest.mark.parametrize("shape", [["0", "4"], ["4", "4", "4"], ["9999", "9999"], ["x"]])
def test_impossible_shapes_are_refused(shape, capsys):
    assert main(["exact", "ising", "--shape", *shape]) == 2
    assert "shape" in capsys.readouterr().err
