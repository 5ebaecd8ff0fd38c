"""Tests that run on every rank. test_mpirun.py launches them under pytest-mpi."""

import time

import numpy as np
import pytest
from truth import assert_exact_within_errors, assert_same_run, ising, label, potts, runs

import parflat
from parflat.engine import tuning
from parflat.sampling.walker import Walker

pytestmark = pytest.mark.mpi(min_size=2)


@pytest.fixture
def mpi():
    from mpi4py import MPI

    return MPI


@pytest.fixture
def output(mpi, tmp_path):
    folder = tmp_path / "a: 'b'"  # MPI-IO gives a colon a meaning of its own
    folder.mkdir()
    return mpi.COMM_WORLD.bcast(str(folder / "run: 1.h5"))


@pytest.mark.parametrize(
    "settings",
    [
        {"parallel.windows": 1},
        {"parallel.windows": 4},
        {"parallel.windows": 2, "parallel.walkers_per_window": 2, "method.name": "multicanonical"},
        {"parallel.windows": 1, "parallel.walkers_per_window": 3},
        {"parallel.windows": 3, "parallel.walkers_per_window": 2, "method.name": "cmc"},
        {"parallel.windows": 2, "parallel.walkers_per_window": 3, "method.seed_weights": False},
    ],
    ids=label,
)
def test_the_same_bits_as_on_one_process(mpi, output, settings):
    job = {"seed": 3, "model": potts(3, 4, 4)}
    together = parflat.run(job, settings | {"output": output})
    assert together.ranks == mpi.COMM_WORLD.size
    assert_same_run(together, parflat.run(job, settings, comm=mpi.COMM_SELF))
    assert_same_run(together, parflat.load(output))


def test_real_couplings_give_the_same_bits_in_widened_windows(mpi):
    job = {"seed": 3, "model": ising(6, 6, h=0.137, J=-1), "parallel": {"windows": 3}}
    together = parflat.run(job, {"stop.steps": 1e8})
    assert together.kernel == "vector"
    assert_same_run(together, parflat.run(job, {"stop.steps": 1e8}, comm=mpi.COMM_SELF))


def test_a_magnet_gives_the_same_bits(mpi, output):
    layout = {"windows": 2, "walkers_per_window": 2}
    job = {"seed": 3, "model": {"name": "xy", "shape": [6, 6]}, "parallel": layout}
    parflat.run(job, {"stop.steps": 5e6, "output": output})
    together = parflat.run(job, {"stop.steps": 5e7, "output": output})
    assert_same_run(together, parflat.run(job, {"stop.steps": 5e7}, comm=mpi.COMM_SELF))


def test_windows_move_alike_on_any_ranks(mpi, output, monkeypatch):
    monkeypatch.setattr(tuning, "WORTH_MOVING", 0)
    job = {"seed": 3, "model": ising(12, 12), "parallel": {"windows": 5}, "stop": {"error": 0.05}}
    together = parflat.run(job, {"output": output})
    assert np.ptp(together.windows.high - together.windows.low) > 20
    assert_same_run(together, parflat.run(job, comm=mpi.COMM_SELF))


def test_resuming_on_other_numbers_of_ranks(mpi, output):
    world = mpi.COMM_WORLD
    job = {"seed": 3, "model": ising(6, 6), "parallel": {"windows": 2, "walkers_per_window": 2}}
    for turn, size in enumerate([world.size, 1, 2, world.size]):
        steps = {"stop.steps": 3e6 * 4**turn}
        part = world.Split(world.rank < size)
        if world.rank < size:
            resumed = parflat.run(job, steps | {"output": output}, comm=part)
        part.Free()
        world.Barrier()
    assert_same_run(resumed, parflat.run(job, steps, comm=mpi.COMM_SELF))


@pytest.mark.parametrize("side", [2, 8])
def test_by_default_each_rank_has_a_walker(mpi, side):
    results = runs(ising(side, side), {}, seeds=2)
    layout, size = results[0].job.parallel, mpi.COMM_WORLD.size
    assert (layout.windows, layout.walkers_per_window) == ((1, size) if side == 2 else (size, 1))
    assert_exact_within_errors(ising(side, side), results)


def test_all_ranks_end_together_when_one_is_slow(mpi, monkeypatch):
    advance = Walker.advance

    def slowly(*arguments):
        time.sleep(0.01 * (mpi.COMM_WORLD.rank == 1))
        return advance(*arguments)

    monkeypatch.setattr(Walker, "advance", slowly)
    result = parflat.run({"model": ising(8, 8)})
    assert (
        mpi.COMM_WORLD.allgather((result.steps, result.job.seed))
        == [(result.steps, result.job.seed)] * result.ranks
    )


def test_every_rank_raises_on_a_wrong_job(mpi):
    with pytest.raises(parflat.InputError, match="at most 7 levels"):
        parflat.run({"model": ising(3, 3), "parallel": {"windows": 8}})
