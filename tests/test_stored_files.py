"""Files that earlier releases wrote open whole, and their samples go on counting."""

import json
import math
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import h5py
import numpy as np
import pytest
from truth import assert_close, assert_same_run, counts, ising

import parflat
from parflat import exact
from parflat.engine import launch
from parflat.engine.window import Window
from parflat.sampling.general.sampler import GeneralSampler
from parflat.sampling.vector.exact_sampler import ExactSampler
from parflat.sampling.vector.magnets.sampler import MagnetSampler
from parflat.sampling.vector.sampler import DiscreteSampler
from parflat.storage.records import from_tree, read_tree, to_tree, write_tree

STORED = Path(__file__).parent / "stored"
FILES = sorted(STORED.glob("format-*/*.h5"))
FINISHED = [path for path in FILES if path.stem.endswith("finished")]
SITES = {"windows": 16, "alloy": 12, "heisenberg": 6, "joint": 6, "own": 10}


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def copied(stored):
    """The job of a stored run, with a copy of that run as its output."""
    shutil.copytree(stored.parent, ".", ignore=shutil.ignore_patterns("*.h5"), dirs_exist_ok=True)
    job = stored.stem.partition("-")[0]
    shutil.copy(stored, f"{job}.h5")
    return f"{job}.toml"


def exact_ln_g(job, dos):
    if job == "joint.toml":
        spins = np.array(list(product([1, -1], repeat=6)))
        found = Counter(zip(-(spins * np.roll(spins, 1, 1)).sum(1), spins.sum(1), strict=True))
        return np.log([found[level] for level in zip(dos.energy, dos.order, strict=True)])
    if job == "heisenberg.toml":  # the energy is a sum of five uniform numbers
        x = (np.clip([dos.bin_low, dos.bin_high], -5, 5) + 5) / 2
        below = sum((-1) ** k * math.comb(5, k) * np.maximum(x - k, 0) ** 5 for k in range(6)) / 120
        return np.log(below[1] - below[0]) + 6 * math.log(4 * math.pi)
    levels = exact.enumerate_states(job, values=[0, 1] if job == "own.toml" else None)
    inside = (dos.bin_low[:, None] < levels.energy) & (
        levels.energy <= dos.bin_high[:, None] + 1e-9
    )
    return np.log(inside @ np.array(levels.count, float))


def assert_right(job, result):
    assert_close([result.ln_g], [result.ln_g_error], exact_ln_g(job, result.dos))


@pytest.mark.parametrize("stored", FILES, ids=name_of)
def test_a_stored_file_opens_whole(stored):
    result = parflat.load(stored)
    loaded = to_tree(result) | {"dos": vars(result.estimate), "provisional": vars(result.estimate)}

    def compare(name, item):
        if not name.startswith("checkpoint"):
            value = loaded
            for part in name.split("/"):
                value = value[part]
            expected = dict(item.attrs) if isinstance(item, h5py.Group) else {}
            assert all(value[key] == attr for key, attr in expected.items() if key != "crc32")
            if isinstance(item, h5py.Dataset):
                np.testing.assert_array_equal(value, item[()])

    with h5py.File(stored) as file:
        file.visititems(compare)
        assert (result.steps, result.status) == (file.attrs["steps"], file.attrs["status"])
        assert result.job.seed == json.loads(file.attrs["job"])["seed"]
    assert result.model.sites == SITES[stored.stem.partition("-")[0]]
    assert np.isfinite(parflat.analyze(result, [3], provisional=True)["energy"]).all()


@pytest.mark.parametrize("stored", FINISHED, ids=name_of)
def test_a_finished_job_is_left_alone(stored):
    job = copied(stored)
    assert_same_run(parflat.run(job), parflat.load(stored))
    assert Path(job).with_suffix(".h5").read_bytes() == stored.read_bytes()


@pytest.mark.parametrize("moved", [False, True], ids=["same kernel", "kernel replaced"])
@pytest.mark.parametrize("stored", FILES, ids=name_of)
def test_a_stored_run_goes_on(stored, moved, monkeypatch):
    if moved:
        monkeypatch.setattr(ExactSampler, "REVISION", -1)
        monkeypatch.setattr(GeneralSampler, "REVISION", -1)
    job, before = copied(stored), parflat.load(stored)
    target = 0.85 * before.estimate.error if before.learning_steps else before.job.stop.error
    after = parflat.run(job, {"stop.error": target})
    assert_right(job, after)
    assert after.steps > before.steps
    if before.learning_steps:  # samples from before that fade in any run
        assert after.dos.error <= target
        assert (after.dos.histogram >= before.estimate.histogram).all()
        assert after.dos.histogram.sum() > before.estimate.histogram.sum()
    assert_same_run(parflat.load(after.job.output), after)


def test_samples_count_when_the_model_moves_to_another_kernel(monkeypatch):
    job = copied(stored := STORED / "format-1/windows-finished.h5")
    monkeypatch.setattr(DiscreteSampler, "accepts", classmethod(lambda *given: False))
    before = parflat.load(stored)
    barely = parflat.run(job, {"stop.error": None, "stop.steps": before.steps + 1000})
    assert barely.kernel == "general"
    np.testing.assert_array_equal(barely.ln_g, before.ln_g)  # nothing is lost in the meantime
    steps = {"stop.error": None, "stop.steps": before.steps + 3e7}
    after = parflat.run(job, steps)
    assert_right(job, after)
    alone = parflat.run(job, {"stop.error": None, "stop.steps": 3e7, "output": "alone.h5"})
    assert after.dos.error < min(before.dos.error, 0.8 * alone.dos.error)
    shutil.copy(stored, "unbroken.h5")
    assert_same_run(after, parflat.run(job, steps | {"output": "unbroken.h5"}))
    assert np.isfinite(parflat.analyze(after, [2])["binder"]).all()
    assert parflat.merge([after, replace(before, job=before.job.model_copy(update={"seed": 2}))])


@pytest.mark.parametrize("name", ["alloy", "heisenberg", "joint", "own"])
def test_inherited_samples_lower_the_error(name, monkeypatch):
    monkeypatch.setattr(GeneralSampler, "REVISION", -1)
    monkeypatch.setattr(MagnetSampler, "accepts", classmethod(lambda *given: False))
    stored = STORED / f"format-1/{name}-finished.h5"
    steps = {"stop.error": None, "stop.steps": 1.3 * parflat.load(stored).steps}
    kept = parflat.run(copied(stored), steps)
    monkeypatch.setattr(launch, "inheritance_of", lambda stored: None)
    assert kept.dos.error < 0.75 * parflat.run(copied(stored), steps).dos.error  # 0.48 on average


def test_a_model_moves_to_the_vector_kernel_with_its_samples(monkeypatch):
    job = {"seed": 1, "output": "run.h5", "model": ising(4, 4), "stop": {"steps": 2e7}}
    with monkeypatch.context() as patch:
        patch.setattr(DiscreteSampler, "accepts", classmethod(lambda *given: False))
        before = parflat.run(job)
    after = parflat.run(job, {"stop.steps": 3e7})
    alone = parflat.run(job, {"stop.steps": 1e7, "output": "alone.h5"})
    assert (after.kernel, after.job.method.lanes) == ("vector", 64)
    assert after.dos.error < min(before.dos.error, alone.dos.error)
    assert_close([after.ln_g], [after.ln_g_error], np.log(list(counts(ising(4, 4)).values())))


def test_a_stored_model_that_has_changed_is_refused():
    job = copied(STORED / "format-1/own-interrupted.h5")
    Path("own.py").write_text(Path("own.py").read_text().replace("1.0 *", "2.0 *"))
    Path("own.py").write_text(Path("own.py").read_text().replace("site, (2.0", "site, 2 * (2.0"))
    with pytest.raises(parflat.InputError, match="gives the stored states other values"):
        parflat.run(job)


def test_a_record_can_gain_and_lose_fields():
    @dataclass
    class Before:
        kept: np.ndarray
        dropped: int

    @dataclass
    class After:
        added: range = range(3)
        kept: np.ndarray = None

    with h5py.File("record.h5", "w") as file:
        write_tree(file, to_tree(Before(np.arange(4), 7)))
        file["a note of the user's"] = [1, 2]
        after = from_tree(After, read_tree(file))
    assert (after.added, after.kept.tolist()) == (range(3), [0, 1, 2, 3])


def test_walkers_are_restored_by_name(monkeypatch):
    job = {"seed": 5, "output": "run.h5", "model": ising(6, 6), "stop": {"steps": 4e7}}
    unbroken = parflat.run(job, {"output": "unbroken.h5"})
    arrays = Window.arrays
    with monkeypatch.context() as patch:
        reordered = lambda window: {"dropped": np.ones(3)} | dict(reversed(arrays(window).items()))  # noqa: E731
        patch.setattr(Window, "arrays", reordered)
        parflat.run(job, {"stop.steps": 1e7})
    monkeypatch.setattr(Window, "arrays", lambda window: {"added": np.zeros(5)} | arrays(window))
    assert_same_run(parflat.run(job), unbroken)
