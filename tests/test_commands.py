"""The command line on one process."""

import os
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from crystals import alloy
from processes import PARFLAT, execute, messages, parflat, started, wait_for, write_job
from truth import ising, potts, runs

from parflat import load
from parflat.cli import main
from parflat.reporting.advice import advice, seconds_left


def test_a_run_prints_its_error_against_the_exact_answer():
    done = parflat("run", write_job({"model": ising(8, 8)}), "--set", "method.name=CMC")
    assert done.returncode == 0
    assert "CMC" in done.stderr
    assert "\r" not in done.stderr and "\x1b" not in done.stderr
    assert 0 < float(re.search(r"against exact counts: (\S+)", done.stdout)[1]) < 0.05
    assert load("job.h5").converged


def test_an_unconverged_run_says_so():
    done = parflat("run", write_job({"model": ising(16, 16), "stop.steps": 1e6}))
    assert done.returncode == 0
    assert "NOT CONVERGED" in done.stdout
    assert "exact" not in done.stdout


def test_a_run_needs_no_mpi_library():
    broken = os.environ | {"MPI4PY_LIBMPI": "no-such-library"}
    job = write_job({"model": ising(4, 4), "parallel.windows": 2})
    assert parflat("run", job, env=broken).returncode == 0
    done = parflat("run", job, env=broken | {"PMI_SIZE": "2"})
    assert done.returncode == 2
    assert "no MPI library loads" in done.stderr


@pytest.mark.parametrize("cpu", ["haswell", "generic"])
@pytest.mark.parametrize(
    "model",
    [
        potts(3, 4, 4),
        pytest.param(alloy(3, 1, (3, 3, 2)), marks=pytest.mark.long),
        pytest.param({"name": "heisenberg", "shape": [4, 4], "dm": 0.3}, marks=pytest.mark.long),
    ],
    ids=["potts", "alloy", "magnet"],
)
def test_narrower_vector_units_give_the_same_bits(cpu, model):
    if cpu == "haswell" and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU cannot run AVX2 code")
    narrow = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
    settings = {"stop.steps": 5e7}
    parflat("run", write_job({"seed": 0, "model": model, **settings}), env=narrow)
    there, here = load("job.h5").estimate, runs(model, settings, seeds=1)[0].estimate
    assert len(here.ln_g) > 20
    np.testing.assert_array_equal(there.ln_g, here.ln_g)


def test_a_second_run_compiles_nothing(tmp_path):
    cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    job = write_job({"model": ising(4, 4)})
    assert "data saved" in parflat("run", job, env=cache).stdout
    again = parflat("run", job, "--set", "model.shape=[5,7]", "--set", "output=b.h5", env=cache)
    assert "data loaded" in again.stdout and "data saved" not in again.stdout


def test_reading_a_run_imports_neither_numba_nor_mpi():
    stored = Path(__file__).parent / "stored" / "format-1.h5"
    code = "import sys, parflat.cli as c; c.main(sys.argv[1:]); print(*sys.modules)"
    modules = execute([sys.executable, "-c", code, "status", str(stored)]).stdout.split()
    assert "h5py" in modules
    assert not {"numba", "mpi4py", "matplotlib"} & set(modules)


def test_status_follows_a_run_from_start_to_kill():
    job = write_job({"model": ising(16, 16), "parallel.windows": 2, "stop.error": 1e-4})
    with started([*PARFLAT, "run", job]) as process:
        wait_for(lambda: Path("job.h5").exists() and load("job.h5").learning_steps)
        report = parflat("status", "job.h5").stdout
        assert "Status: running" in report
        row = r"1/t +100% +[\d.]+ +[\d.]+% +(?:\d+%|-) +\d+ +[\d.e-]+ +[\d.]+%\n"
        assert len(re.findall(row, report)) == 2
        assert re.search(r"Time left: [\d.]+ (min|h)", report)
        assert "Limited by statistics" in report
        second = parflat("run", job)
        assert second.returncode == 2 and "another run is writing" in second.stderr
        process.send_signal(signal.SIGKILL)
    assert "Status: killed" in parflat("status", "job.h5").stdout


def test_the_wall_time_limit_saves_and_exits_with_75():
    job = write_job({"model": ising(256, 256), "stop.walltime": "1s"})
    done = parflat("run", job)
    assert done.returncode == 75
    assert "wall-time limit" in messages(done.stderr)[0]
    assert load("job.h5").status == "interrupted"


def test_advice_names_what_limits_the_run():
    (healthy,) = runs(ising(8, 8), {"parallel.windows": 2}, seeds=1)

    def advice_if(limit="", **windows):
        changes = {name: np.array(values) for name, values in windows.items()}
        limited = replace(healthy, evidence=replace(healthy.evidence, limit=limit))
        return advice(replace(limited, windows=replace(healthy.windows, **changes)))

    assert "statistics" in advice(healthy)
    assert "round trips in window 1" in advice_if(crossed=[True, False])
    assert "parallel.overlap" in advice_if(exchange_rate=[0.001, np.nan])
    assert "coverage: window 0" in advice_if("coverage", coverage=[0.9, 1])
    assert "rugged" in advice_if("arrivals")
    assert "equilibration" in advice(replace(healthy, learning_steps=0))
    assert "idle ranks" in advice(replace(healthy, ranks=3))


def test_time_left_follows_from_the_error():
    (result,) = runs(ising(4, 4), {"stop.steps": 1e8}, seeds=1)
    (halfway,) = runs(ising(4, 4), {"stop.steps": 1e8, "stop.error": result.dos.error / 2}, seeds=1)
    job = halfway.job.model_copy(
        update={"stop": halfway.job.stop.model_copy(update={"steps": None})}
    )
    assert seconds_left(replace(halfway, job=job, steps_per_second=1)) == pytest.approx(
        3 * result.steps
    )


@pytest.mark.parametrize(
    "arguments",
    [[], ["fly"], ["status", "none.h5"], ["slurm", "none.toml"], ["slurm", "a", "--set", "b"]],
)
def test_wrong_arguments_get_one_line(arguments, capsys):
    assert main(arguments) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
