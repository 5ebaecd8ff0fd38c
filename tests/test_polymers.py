"""Lattice polymers: against enumeration, and their keys."""

from pathlib import Path

import numpy as np
import pytest
from chains import PROTEINS, enumerated, polymer
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import parflat as command
from processes import write_job
from truth import assert_close, assert_converged_to, assert_same_run, sampler_for

import parflat
from parflat.models.polymers import moves
from parflat.models.polymers.contacts import from_file
from parflat.sampling.general.kernels import Pull

SHORT = {2: "HPHHPHHHPHHPH", 3: "HHPHHHPHHH"}
MIXES = [None, {"pull": 1}, {"pivot": 1}, {"pivot": 1, "rebridge": 9}]


def assert_enumerated(sequence, dimensions, error=0.01, **keys):
    contacts = tuple(keys.get("contacts", {"HH": -1}).items())
    energy, count, distance = enumerated(sequence, dimensions, contacts)
    job = {"seed": 1, "model": polymer(sequence, dimensions, **keys), "stop": {"error": error}}
    result = parflat.run(job, {"stop.steps": 2e9})
    np.testing.assert_array_equal(result.energy, energy)
    assert_converged_to([result], np.log(count / count.sum()))
    measured = result.observables["end_to_end"]
    assert_close([measured.mean], [measured.error], distance)


def test_the_enumeration_counts_the_known_walks():
    assert 4 * enumerated("H" * 13, 2)[1].sum() == 324_932
    assert 6 * enumerated("H" * 10, 3)[1].sum() == 1_853_886


@pytest.mark.parametrize("mix", MIXES, ids=str)
@pytest.mark.parametrize("dimensions", [2, pytest.param(3, marks=pytest.mark.long)])
def test_each_mix_of_moves_matches_enumeration(dimensions, mix):
    assert_enumerated(SHORT[dimensions], dimensions, moves=mix)


@pytest.mark.long
@pytest.mark.parametrize(
    ("sequence", "dimensions"), [(PROTEINS["2D 20"][1], 2), ("HHHPHPHPPHPHPH", 3)]
)
def test_the_longest_chains_that_can_be_enumerated(sequence, dimensions):
    assert_enumerated(sequence, dimensions, error=0.02)


def test_any_contact_matrix():
    assert_enumerated("ABCABBACCAB", 2, contacts={"AA": -2, "AB": 1, "BC": -1})


@pytest.mark.long
def test_pulls_without_their_hastings_ratio_fail_and_are_caught(monkeypatch):
    plans = moves.plans

    def lopsided(axes):
        pull = plans(axes)["pull"]
        return plans(axes) | {"pull": lambda chain, rng: (pull(chain, rng)[0], 0.0)}

    monkeypatch.setattr("parflat.models.polymers.model.plans", lopsided)
    with pytest.raises(AssertionError, match="off by more"):
        assert_enumerated(SHORT[2], 2, moves={"pull": 1})
    with pytest.raises(parflat.InputError, match="breaks detailed balance"):
        parflat.check({"model": polymer(SHORT[2], 2)})


@settings(max_examples=12)
@given(st.text("ABC", min_size=3, max_size=64), st.integers(0, 99))
def test_any_walked_chain_is_whole_and_has_its_energy(sequence, seed):
    table = {"AA": -1.0, "AB": -0.3, "CC": 0.4}
    shared = sampler_for(polymer(sequence, 2, contacts=table)).shared
    state, words = (
        shared.state.copy(),
        np.random.default_rng(seed).integers(2**63, size=4).view("u8"),
    )
    tracked = shared.temper(state, words, np.zeros(3), Pull(True, 2.0), 20_000, 1, 0).values[0]
    at = shared.packing.presented(state)
    apart = np.abs(at[:, None] - at).sum(axis=2)
    assert (np.diag(apart, 1) == 1).all() and np.count_nonzero(apart == 0) == len(at)
    touching = np.argwhere(np.triu(apart == 1, 2))
    energy = sum(table.get("".join(sorted(sequence[i] + sequence[j])), 0) for i, j in touching)
    assert (tracked, shared.kernels.evaluate(state)[0]) == pytest.approx((energy, energy), abs=1e-9)
    measured = [f(shared.packing.view(state)) for f in shared.contract.observables.values()]
    expected = at.var(axis=0).sum() ** 0.5, np.linalg.norm(at[-1]), len(touching)
    assert measured == pytest.approx(expected)


def test_a_new_sequence_or_matrix_compiles_nothing():
    models = polymer("HPH", 2), polymer("(AB)30", 2, contacts={"AB": 0.5}, moves={"pull": 1})
    assert len({sampler_for(model).shared.kernels.walk.__qualname__ for model in models}) == 1


def test_a_protein_under_mpi_from_job_to_picture():
    from ase.io import read

    job = write_job({"seed": 1, "model": polymer("(HP)2PH2PHP2HPH2P2HPH", 2), "stop.error": 0.05})
    assert command("run", job, "--set", "stop.steps=1e6", ranks=2).returncode == 0
    assert command("run", job, ranks=2).returncode == 0
    result = parflat.load("job.h5")
    assert result.energy[0] == result.best.energy == -9
    assert_same_run(
        result, parflat.run(job, {"output": "b.h5", "parallel": dict(result.job.parallel)})
    )
    assert all(word in command("status", "job.h5").stdout for word in ("accepted", "rebridge"))
    assert command("export", "job.h5", "--structure", "best.xyz").returncode == 0
    atoms = read("best.xyz")
    assert "".join(atoms.get_chemical_symbols()) == PROTEINS["2D 20"][1]
    np.testing.assert_array_equal(atoms.positions[:, :2], result.best.state)
    assert 'alt="structure"' in parflat.report(result)


MATRICES = [
    "A C\n-1 0.5\n0.5 2",
    "Contact energies\r\n\r\n;Ala;Cys\r\nALA;-1;0,5\r\nCYS;0,5;2\r\n",
    "residue,c,a\na,0.5,-1\nc,2,0.5",
    "# lower\n  A C\nA -1\nC 0.5 2",
    ",A,C\nA,-1,0.5\nC,,2",
]


@pytest.mark.parametrize("text", MATRICES)
def test_a_matrix_as_people_save_it(text):
    Path("m.txt").write_bytes(text.encode())
    assert from_file(Path("m.txt")) == {"AA": -1, "AC": 0.5, "CC": 2}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sequence": "HP"}, "needs 3 to 4,096"),
        ({"sequence": "((H999)999)999"}, "needs 3 to 4,096"),
        ({"sequence": "HP?H"}, "needs a letter"),
        ({"sequence": "ACDE"}, "need contacts"),
        ({"dimensions": 4}, "should be 2 or 3"),
        ({"moves": {"rebridge": 1}}, "add pull or pivot"),
        ({"moves": {"crank": 1}}, "has no crank"),
        ({"contacts": {"HP": 1, "p-h": 2}}, "two energies"),
        ({"contacts": {"HHH": 1}}, "no pair"),
        ({"contact_matrix": "lopsided.txt"}, "HP has two energies"),
        ({"contact_matrix": "short.txt"}, "needs 2 rows"),
        ({"contact_matrix": "other.txt"}, "no row for H"),
    ],
)
def test_wrong_keys_are_refused(keys, message):
    for name, text in {
        "lopsided": "H P\n1 2\n3 4",
        "short": "H P\n1 2",
        "other": MATRICES[0],
    }.items():
        Path(f"{name}.txt").write_text(text)
    with pytest.raises(parflat.InputError, match=message):
        parflat.run({"model": polymer("HPPH", 2) | keys})
