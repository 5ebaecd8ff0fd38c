"""Edge files as people save them."""

import hashlib
from itertools import product
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from truth import assert_close, assert_converged_to

import parflat
from parflat.cli import main
from parflat.exact import enumerate_states
from parflat.models.geometry.edges import read_edges

FORMS = {
    "clean": "0 1 1\n1 2 -0.5\n0 2 2\n",
    "one-based": "1 2 1\n2 3 -0.5\n1 3 2",
    "gset": "3 3\n1 2 1\n2 3 -0.5\n3 1 2\n",
    "csv": "\ufeffi,j,J\r\n0,1,1\r\n,,\r\n1,2,-0.5\r\n0,2,2\r\n",
    "quoted": '"i", "j", "J"\n"0", "1", "+1"\n"1", "2", "-5e-1"\n"0", "2", "2.0"\n',
    "semicolons": "My glass, run 2\n\nI;J;Weight\n0;1;1;\n1;2;−0,5;\n0;2;2;\n",
    "tabs": "% made by hand\n0\t1\t1 # first\n\n1\t2\t-0,5\n  0 \t2\t2\n",
    "remarks": "I,J,note,j\n0,1,a,1\n1,2,b,-0.5\n0,2,c,2\n",
    "count line": "3\n0 0 0.0\n1 1 0\n0 1 1\n1 2 -0.5\n0 2 2\n",
    "gaps": "name: my glass\n10 20 1\n20 4000000000 -5D-1\n10 4000000000 2\n",
    "both ways": "0 1 1\n1 0 1\n1 2 -0.5\n2 1 -0.5\n0 2 2\n2 0 2\n",
    "matrix": "0 1 2\n1 0 -0.5\n2 -0.5 0\n",
    "triangle": "3\n0 0 0\n1 0 0\n2 -0.5 0\n",
    "labelled matrix": ",5,6,8\n5,0,1,2\n6,1,0,-0.5\n8,2,-0.5,0\n",
    "pandas": ",source,target,weight\n0,0,1,1\n1,1,2,-0.5\n2,0,2,2\n",
    "DIMACS": "c three\np edge 3 3\ne 1 2 1\nc more\ne 2 3 -0.5\ne 1 3 2\n",
    "Matrix Market": "%%MatrixMarket matrix coordinate real symmetric\n3 3 3\n2 1 1\n"
    "3 2 -.5\n3 1 2",
    "OR-Library": "1\n3 3\n1 2 1\n2 3 -0.5\n1 3 2\n",
    "weight first": "weight,source,target\n1,0,1\n-0.5,1,2\n2,0,2\n",
}


def read(text):
    Path("graph.edges").write_bytes(text.encode())
    return read_edges(Path("graph.edges"))


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_graph(text):
    graph = read(text)
    assert graph.sites == 3
    assert graph.bonds.tolist() == [[0, 1], [0, 2], [1, 2]]
    assert graph.weights.tolist() == [1, 2, -0.5]
    # Stored runs know the graph by this hash.
    data = np.array([[0, 1], [0, 2], [1, 2]]).tobytes() + np.array([1, 2, -0.5]).tobytes()
    assert graph.fingerprint == {"the couplings": hashlib.sha256(data).hexdigest()}


def test_a_header_can_declare_free_sites_and_couplings_can_be_left_out():
    assert read("5 2\n1 2 1\n2 3 1\n").sites == 5
    assert read("0 1\n1 2\n2 3\n").weights.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no lines of the form"),
        ("0 1 1\n1 2\n", "line 2: expected 3 numbers"),
        ("0 1 one\n1 2 1\n", "line 1: expected 3 numbers"),
        ("0 1 1\n1 2 nan\n", "line 2: expected 3 numbers"),
        ("0 1 1\n1.5 2 1\n", "line 2: sites are whole numbers"),
        ("0 1 5\n1 1 1\n1 1 2\n", "line 3: repeats the field of line 2"),
        ("0 1\n1 2\n2 2\n", "line 3: a field needs its strength"),
        ("nan 1 1\n1 2 1\n", "line 1: expected 3 numbers"),
        ("0 1 1 a strong bond at the edge\n1 2 1\n", "line 1: expected 3 numbers"),
        ("i,j,J\n3,2,\n1,2,1\n1,3,1\n", "line 2: expected 3 numbers"),
        ("O 1 1\n1 2 1\n", "line 1: expected 3 numbers"),
        ("0 1 1\n1 0 2\n1 2 1\n2 1 1\n", r"line 1: J\(0, 1\) differs from J\(1, 0\)"),
        ("0 1 1\n1 0 1\n1 2 1\n2 3 1\n", "line 2: repeats the bond of line 1"),
        ("0 1 0 0\n1 0 1 0\n0 1 0 1\n0 0 0 0\n", r"line 3: J\(2, 3\) differs"),
        ("0 1 0 0\n1 0 1 0\n0 1 0\n0 0 1 0\n", "line 3: expected 4 numbers, a row of the matrix"),
        ("0 1 0 0\n1 0 1 0\n", "2 rows of 4 numbers"),
        ("0 1 2\n1 2 3\n2 3 1\n", "could be a 3×3 matrix or three lines"),
        ("3 3 2\n1 2 1\n2 3 1\n", "line 1: could be a field on site 3, or the counts"),
        ("6\n1 2 1\n1 3 1\n1 4 1\n2 3 1\n2 4 1\n3 4 1\n", "count the sites or the lines"),
        ("2\n2 1\n1 2 1\n2 1\n1 2 -1\n", "holds 2 instances"),
        ("p edge 3 3\ne 1 2\ne 2 3\n", "line 1: the header says 3 bonds, but 2 follow"),
        ("p qubo 0 2 0 1\n0 1 1\n", 'set model.name = "qubo"'),
        ("# vartype=BINARY\n0 1 1\n", 'set model.name = "qubo"'),
        ("99999999999\n0 1 1\n", "and the limit is"),
        ("0 1 1\n1 0 1\n", "line 2: repeats the bond of line 1"),
        ("3 3\n1 2 1\n2 3 1\n", "line 1: the header says 3 bonds, but 2 follow"),
        ("2 2\n1 2 1\n2 3 1\n", "declares 2 sites but uses 3"),
        ("i,j,J\n0,1,\n1,2,\n", "names a column of couplings but has none"),
        ("0 1 0\n", "every coupling"),
    ],
)
def test_a_wrong_file_is_refused_by_its_line(text, message):
    with pytest.raises(parflat.InputError, match=message):
        read(text)


def test_a_run_follows_the_content_of_the_file_and_not_its_name():
    job = {"output": "run.h5", "model": {"name": "ising", "couplings": "graph.edges"}}
    read("0 1 1\n1 2 -1\n0 2 1\n")
    first = parflat.run(job)
    Path("graph.edges").rename("moved.edges")
    assert parflat.run(job, {"model.couplings": "moved.edges"}).steps == first.steps
    read("0 1 1\n1 2 -1\n0 2 -1\n")
    with pytest.raises(parflat.InputError, match="has changed in the couplings"):
        parflat.run(job)


FIELDS = "1 1 0.5\n2 2 -1\n3 3 0.25\n1 2 1\n2 3 -2\n1 3 0.5\n"


def job_for(text, name="ising", **keys):
    Path("graph.edges").write_text(text)
    return {"seed": 1, "model": {"name": name, "couplings": "graph.edges", **keys}}


def assert_counts(job, energy):
    levels, counts = np.unique(np.round(energy, 9), return_counts=True)
    found = enumerate_states(job)
    np.testing.assert_allclose(found.energy, levels, atol=1e-9)
    assert found.count == counts.tolist()


def test_the_diagonal_holds_fields():
    assert enumerate_states(job_for(FIELDS)).energy[0] == -3.25
    zeros = "3\n0 0 0\n1 1 0\n2 2 0\n0 1 1\n1 2 -2\n0 2 0.5\n"
    assert enumerate_states(job_for(zeros)).energy[0] == -2.5
    assert enumerate_states(job_for(zeros, "potts", q=3)).energy[0] == -1
    with pytest.raises(parflat.InputError, match="field on site 1, which means nothing for Potts"):
        enumerate_states(job_for(FIELDS, "potts", q=3))
    assert read(FIELDS).fingerprint != read(FIELDS.replace("0.25", "0.75")).fingerprint


def test_sites_are_the_labels_that_occur(capsys):
    job_for("3 7 1\n7 12 1\n12 20 1\n3 20 1\n")
    Path("gaps.toml").write_text('seed = 1\n[model]\nname = "ising"\ncouplings = "graph.edges"')
    for command in ("check gaps.toml", "run gaps.toml", "status gaps.h5", "exact gaps.toml"):
        assert main(command.split()) == 0
        assert "4 sites, 4 bonds and 0 fields" in "".join(capsys.readouterr())
    found = parflat.analyze("gaps.h5", 2)
    assert_close([found["energy"]], [found["energy_error"]], -0.53634)
    with h5py.File("gaps.h5") as file:
        assert file["best/labels"][:].tolist() == [3, 7, 12, 20]
    assert read("5\n1 2 1\n2 4 1\n").origin.labels.tolist() == [1, 2, 3, 4, 5]
    assert read("3\n10 20 1\n20 40 1\n").origin.labels.tolist() == [10, 20, 40]


@st.composite
def instances(draw):
    """An upper triangle with no empty site, and labels in any order."""
    sites = draw(st.integers(4, 6))
    numbers = st.lists(st.integers(-8, 8), min_size=sites**2, max_size=sites**2)
    matrix = np.triu(np.reshape(draw(numbers), (sites, sites))) / 4
    assume(np.triu(matrix, 1).any())
    labels = st.lists(st.integers(0, 10**6), min_size=sites, max_size=sites, unique=True)
    return matrix, draw(labels)


def as_list(matrix, labels):
    pairs = np.transpose(np.triu_indices(len(matrix)))
    return "i j J\n" + "".join(f"{labels[j]} {labels[i]} {matrix[i, j]}\n" for i, j in pairs)


def as_matrix(matrix):
    return "\n".join(" ".join(map(str, row)) for row in matrix)


@settings(max_examples=30)
@given(instances(), st.sampled_from([("ising", (1, -1)), ("blume-capel", (-1, 0, 1))]))
def test_spin_energies_follow_the_definition(instance, kind):
    (matrix, labels), (name, values) = instance, kind
    upper, states = np.triu(matrix, 1), np.array(list(product(values, repeat=len(matrix))))
    bonds, fields = ((states @ upper) * states).sum(axis=1), states @ matrix.diagonal()
    for text in (as_list(matrix, labels), as_matrix(matrix), as_matrix(matrix + upper.T)):
        assert_counts(job_for(text, name), -bonds - fields)
    job = job_for(as_list(matrix, labels), name, J=2, h=0.3, sign=1)
    energy = 2 * bonds + fields - 0.3 * states.sum(axis=1)
    assert_counts(job, energy)
    model = parflat.read_job(job).model.build()
    row = labels[0] % len(states)
    by_label = dict(zip(labels, states[row], strict=True))
    state = np.array([values.index(by_label[label]) for label in model.origin.labels], np.uint8)
    assert model.energy(state) == pytest.approx(energy[row])
    assert model.as_contract().energy(state) == pytest.approx(energy[row])
    assert model.typical_energy == pytest.approx(energy.mean())


@settings(max_examples=30)
@given(instances())
def test_qubo_costs_follow_the_definition(instance):
    matrix, labels = instance
    sites, upper = len(matrix), np.triu(matrix, 1)
    x = np.array(list(product((0, 1), repeat=sites)))
    once, twice = (((x @ q) * x).sum(axis=1) for q in (matrix, matrix + upper.T))
    lines = as_list(matrix, range(sites)).removeprefix("i j J\n")
    counts = f"{sites} {sites * (sites + 1) // 2}\n"
    qbsolv = f"c made\np qubo 0 {sites} {sites} {sites * (sites - 1) // 2}\nc nodes\n{lines}"
    for text in (as_list(matrix, labels), as_matrix(matrix), qbsolv):
        assert_counts(job_for(text, "qubo"), once)
    assert_counts(job_for(as_matrix(matrix + upper.T), "qubo"), twice)
    assert_counts(job_for(counts + lines, "qubo", symmetric=False), once)
    assert_counts(job_for(counts + lines, "qubo", symmetric=True, sign=-1), -twice)
    with pytest.raises(parflat.InputError, match=r"set model\.symmetric to true or false"):
        enumerate_states(job_for(counts + lines, "qubo"))


def test_a_qubo_run_reports_in_its_own_terms():
    matrix, labels = np.triu(np.random.default_rng(1).integers(-3, 4, (7, 7))), range(70, 0, -10)
    job = job_for(as_list(matrix, labels), "qubo")
    result, truth = parflat.run(job), enumerate_states(job)
    np.testing.assert_allclose(result.energy, truth.energy, atol=1e-9)
    assert_converged_to([result], truth.ln_g)
    by_label = dict(zip(result.best.labels.tolist(), result.best.state.tolist(), strict=True))
    x = np.array([by_label[label] for label in labels])
    assert x @ matrix @ x == result.best.energy == truth.energy[0]
    hot = parflat.analyze(result, 1e9)
    assert_close([hot["ones"]], [hot["ones_error"]], 3.5)


@pytest.mark.parametrize("name", ["xy", "heisenberg"])
def test_unit_vectors_feel_site_fields(name):
    model, random = (
        parflat.read_job(job_for(FIELDS, name, h=0.1)).model.build().as_contract(),
        np.random.default_rng(0),
    )
    state = model.initial_state(random)
    for _ in range(50):
        a, b, c = state
        energy = -(a @ b - 2 * b @ c + 0.5 * a @ c) - state[:, 0] @ [0.6, -0.9, 0.35]
        assert model.energy(state) == pytest.approx(energy)
        move, change = model.moves["kick"].propose(state, random)
        model.moves["kick"].apply(state, move)
        assert model.energy(state) == pytest.approx(energy + change)


WORDS = ["0", "1", "2", "3", "-1", "0.5", "1e999", "nan", "i", "j", "J", "c", "p", "e", '"', ""]


@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=5), max_size=5), st.sampled_from(" ,;\t"))
def test_any_text_gives_a_graph_or_one_message(rows, separator):
    try:
        graph = read("\n".join(separator.join(row) for row in rows))
    except parflat.InputError as error:
        assert str(error).startswith("model.couplings: graph.edges")
    else:
        assert graph.bonds.max() < graph.sites == len(graph.origin.labels)
