"""What the keys of a magnet mean, and what its observables give for known states."""

import math
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from ase.io import read, write
from hypothesis import given, settings
from hypothesis import strategies as st
from magnets import FEW_SPINS, TENSOR, heisenberg, xy
from truth import label, sampler_for

import parflat
from parflat.cli import main
from parflat.models.magnets.model import normalised


def built(model):
    return parflat.read_job({"model": model}).model.build()


def measured(magnet, state):
    """By the loops that both kernels compile, in plain Python."""
    found = {}
    for probe in magnet.probes:
        values = np.zeros((len(probe.names), 1))
        probe.measure(probe.plan, state.reshape(magnet.sites, -1, 1), values)
        found |= zip(probe.names, values[:, 0], strict=True)
    return found


def positions(model):
    lattice = parflat.read_job({"model": model}).model.geometry()
    return lattice.positions() @ lattice.cell.vectors


def planar(angles):
    return np.c_[np.cos(angles), np.sin(angles)]


@pytest.mark.parametrize("name", FEW_SPINS)
def test_each_term_is_as_the_manual_has_it(name):
    model, energy = FEW_SPINS[name]
    contract, random = built(model).as_contract(), np.random.default_rng(0)
    state = contract.initial_state(random)
    for _ in range(20):
        before = energy(*state)
        assert contract.energy(state) == pytest.approx(before) == built(model).energy(state)
        move, change = contract.moves["kick"].propose(state, random)
        contract.moves["kick"].apply(state, move)
        assert energy(*state) == pytest.approx(before + change)


@settings(max_examples=6)
@given(
    lattice=st.sampled_from(["kagome", "triangular", "honeycomb"]),
    shape=st.tuples(st.integers(1, 3), st.integers(2, 4)),
    boundary=st.sampled_from(["periodic", "open"]),
    dm=st.sampled_from([0, 0.4]),
)
def test_lanes_sum_the_energy_of_any_magnet(lattice, shape, boundary, dm):
    keys = {"lattice": lattice, "boundary": boundary, "dm": dm, "J": [-1, 0.3], "h": [0, 0.2, 0.1]}
    sampler, random = sampler_for(heisenberg(*shape, **keys)), np.random.default_rng(0)
    spins, magnet = sampler.spin_lanes(random), sampler.model
    spins[:] = states = np.array([magnet.initial_state(random) for _ in range(sampler.lanes)])
    energies = magnet.constant + spins.energies()
    np.testing.assert_allclose(energies, list(map(magnet.energy, states)), atol=2e-5)


def test_a_side_of_one_bonds_a_spin_to_itself():
    magnet = built(heisenberg(1, 3, exchange_anisotropy=[1, 2, 3]))
    state = magnet.initial_state(np.random.default_rng(0))
    assert magnet.energy(state) == pytest.approx(
        -np.sum(state * (state + np.roll(state, 1, 0)) * [1, 2, 3])
    )


@pytest.mark.parametrize(("kind", "turning"), [("bulk", [1, 2]), ("interfacial", [2, 0])])
def test_dm_favours_the_spiral_of_its_kind(kind, turning):
    """Along x: a helix in y and z, or a cycloid in z and x, with tan q = D / J."""
    q, model = 2 * math.pi / 8, heisenberg(8, 4, dm=1, dm_kind=kind)
    state = np.zeros((32, 3))
    state[:, turning] = planar(q * positions(model)[:, 0])
    assert built(model).energy(state) == pytest.approx(-32 * (1 + math.sqrt(2)))


def test_listed_bonds_replace_the_usual_ones():
    listed = [{"offset": [1, 0], "J": 2}, {"offset": [0, -1], "J": 2}]
    state = built(xy(3, 4)).initial_state(np.random.default_rng(0))
    alone, added = (built(xy(3, 4, bonds=listed, **keys)).energy(state) for keys in ({}, {"J": 1}))
    assert (alone, added) == pytest.approx(np.multiply([2, 3], built(xy(3, 4)).energy(state)))


TITLES = "i j J DMx DMy DMz " + " ".join(f"J{a}{b}" for a in "xyz" for b in "xyz")


def _row(i, j, vector, tensor):
    return " ".join(map(str, [i, j, 0.5, *vector, *np.ravel(tensor)]))


@pytest.mark.parametrize(("both_ways", "step"), [(False, 1), (True, 1), (False, -1)])
def test_an_edge_file_gives_tensors_and_dm_vectors(both_ways, step):
    vector, pairs = np.array([0.1, -0.2, 0.3]), [(7, 3), (3, 9), (9, 7)]
    rows = [_row(i, j, vector, TENSOR) for i, j in pairs]
    rows += [_row(j, i, -vector, TENSOR.T) for i, j in pairs] * both_ways
    lines = [" ".join(line.split()[::step]) for line in (TITLES, *rows)]
    Path("ring.edges").write_text("\n".join(lines))
    keys = {"exchange_anisotropy": [1, 1, 3], "anisotropy": {"K": 2, "sites": 9}, "J": 2}
    magnet = built({"name": "heisenberg", "couplings": "ring.edges", **keys})
    spin = dict(
        zip([3, 7, 9], state := magnet.initial_state(np.random.default_rng(0)), strict=True)
    )
    exchange = TENSOR + np.diag([0.5, 0.5, 1.5])
    bonds = [spin[i] @ exchange @ spin[j] + vector @ np.cross(spin[i], spin[j]) for i, j in pairs]
    assert magnet.energy(state) == pytest.approx(-2 * sum(bonds) - 2 * spin[9][2] ** 2)


@pytest.mark.parametrize(
    ("model", "text", "message"),
    [
        (heisenberg(4, h=[1, 2]), "", "model.h: needs 3 numbers"),
        (xy(4, h=[0, 0, 1]), "", "model.h: needs 2 numbers"),
        (xy(4, dm=0.3), "", "model.dm"),
        (xy(4, bonds={"offset": 1, "D": [1, 0, 0]}), "", "only Dz acts"),
        (heisenberg(4, bonds={"offset": 1, "J": [1, 2]}), "", "J needs one number, 3 for"),
        (heisenberg(4, bonds={"J": 1}), "", "joins a site to itself"),
        (heisenberg(4, bonds={"offset": 1}), "", "no bond"),
        (heisenberg(4, 4, bonds={"offset": 1, "J": 1}), "", "an offset of 2 numbers"),
        (heisenberg(4, bonds={"sites": [0, 1], "J": 1}), "", "sites from 0 to 0"),
        (heisenberg(4, bonds=[{"offset": s, "J": 1} for s in (1, -1)]), "", "repeats bond 1"),
        (heisenberg(4, anisotropy=[1, 2]), "", "needs one number, or tables"),
        (heisenberg(4, anisotropy={"K": 1, "axis": [0, 0, 0]}), "", "not 0"),
        (heisenberg(4, anisotropy={"K": 1, "sites": "Fe"}), "", "there is no site Fe"),
        (heisenberg(4, moments=[1, 2, 3]), "", "model.moments: needs a number for each"),
        (heisenberg(2, 2, lattice="honeycomb", moments={"0": 2}), "", "leaves some sites out"),
        ({"name": "heisenberg", "dm": 1}, "0 1 1", "give these as its columns"),
        ({"name": "heisenberg"}, "i j J Dx\n0 1 1 1", "call it DMx"),
        ({"name": "heisenberg"}, "i j J DMx\n0 1 1 1\n1 2 1", "line 3"),
        ({"name": "heisenberg"}, "i j J Jzz\n0 1 1 0\n1 1 1 1", "a field has no tensor"),
        ({"name": "xy"}, "i j J DMx\n0 1 1 1", "only DMz acts"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_wrong_magnet_is_refused(model, text, message):
    Path("wrong.edges").write_text(text)
    with pytest.raises(parflat.InputError, match=message):
        built(model | ({"couplings": "wrong.edges"} if text else {}))


def test_order_of_a_ferrimagnet_from_a_file():
    write("cell.xyz", Atoms("FeGdO", [[0, 0, 0], [1.5] * 3, [1.5, 0, 0]], cell=[3] * 3, pbc=True))
    model = heisenberg(2, 2, 2, structure="cell.xyz", elements=["Fe", "Gd"], J=-1)
    magnet = built(model | {"moments": {"Fe": 2, "gd": 7}, "wave_vectors": [[1, 0, 0]]})
    found = measured(magnet, np.tile([[0, 0.6, 0.8], [0, -0.6, -0.8]], (8, 1)))
    expected = {
        "abs_magnetisation": 40,
        "magnetisation_vector[y]": -24,
        "magnetisation_vector_2[z]": 32**2,
        "staggered_order": 1,
        "sublattice_magnetisation[Fe]": 2,
        "sublattice_magnetisation[Gd]": 7,
        "structure_factor[q1]": 72**2 / 16,
        "twist_curvature[z]": 8 * 1.5**2 * 0.6**2 / 27,  # per Å
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_the_120_degree_state_has_full_order():
    model = xy(3, 3, lattice="triangular", J=-1)
    found = measured(built(model), planar(4 * math.pi / 3 * positions(model)[:, 0]))
    assert (found["staggered_order"], found["abs_magnetisation"]) == pytest.approx((1, 0))


@pytest.mark.parametrize("lattice", ["cubic", "triangular", "honeycomb", "kagome"])
def test_skyrmions_and_vortices_are_counted(lattice):
    for model in (heisenberg(9, 9, lattice=lattice), xy(5, 5, lattice=lattice, boundary="open")):
        x, y = (positions(model) - positions(model).mean(axis=0) - [0.11, 0.07]).T
        state, magnet = planar(np.arctan2(y, x)), built(model)
        if model["name"] == "xy":
            assert measured(magnet, state)["vortex_density"] == 1 / magnet.sites
            continue
        polar = math.pi * np.maximum(1 - np.hypot(x, y) / 3.2, 0)  # its core points down
        state = np.c_[state * np.sin(polar)[:, None], np.cos(polar)]
        assert measured(magnet, state)["topological_charge"] == -1
        assert measured(magnet, state * [1, -1, 1])["topological_charge"] == 1
        rough = normalised(np.random.default_rng(0).normal(size=state.shape))
        assert measured(magnet, rough)["topological_charge"] % 1 == 0


@pytest.mark.parametrize(
    ("model", "absent"),
    [
        (heisenberg(4, 4, h=0.1), "twist"),
        (heisenberg(4, 4, dm=0.1), "twist"),
        (xy(4, 4, boundary="open"), "twist"),
        (heisenberg(3, 3, 3), "topological"),
    ],
    ids=label,
)
def test_what_has_no_meaning_is_not_measured(model, absent):
    assert any(name.startswith(absent) for name in built(heisenberg(4, 4)).names)
    assert not any(name.startswith(absent) for name in built(model).names)


def test_the_lowest_state_is_relaxed_and_exported(capsys):
    model = heisenberg(3, 3, lattice="triangular", J=-1, moments=2)
    result = parflat.run({"seed": 0, "output": "run.h5", "model": model, "stop": {"error": 0.1}})
    assert result.best.energy > -13.499
    assert parflat.relax("run.h5").energy == pytest.approx(-13.5, abs=1e-10)
    assert main(["export", "run.h5", "--structure", "best.xyz", "--relax"]) == 0
    assert "relaxed, at energy -13.5" in capsys.readouterr().out
    moments = read("best.xyz").get_initial_magnetic_moments()
    assert moments[0] @ moments[1] == pytest.approx(4 * -0.5, abs=1e-4)
    assert main(["report", "run.h5"]) == 0
    assert np.isfinite(parflat.analyze(result, 1)["helicity_modulus"]).all()


@pytest.mark.parametrize(
    "keys",
    [
        {"method.name": "cmc", "method.batch": 10},
        {"method.as_published": True},
        {"method.lanes": 1},
        {"method.site_order": "random"},
        {"energy.edges": [-1, 0, 2]},
        {"model.temperature": 1},
        {"order.name": "abs_magnetisation", "order.joint": True},
    ],
    ids=label,
)
def test_what_lanes_cannot_do_goes_to_the_general_kernel(keys):
    assert (sampler_for(xy(4)).NAME, sampler_for(xy(4), keys).NAME) == ("vector", "general")


def test_a_changed_model_is_not_relaxed():
    Path("pair.edges").write_text("0 1 1\n1 2 1")
    result = parflat.run({"model": {"name": "xy", "couplings": "pair.edges"}, "stop": {"steps": 1}})
    Path("pair.edges").write_text("0 1 -1\n1 2 1")
    with pytest.raises(parflat.InputError, match="the couplings changed"):
        parflat.relax(result)
