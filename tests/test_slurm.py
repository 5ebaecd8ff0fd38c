"""Batch scripts, run by bash with stand-ins for SLURM. test_cluster.py uses the real thing."""

import os
import signal
from pathlib import Path

import pytest
from processes import PATIENCE, execute, family, parflat, started, wait_for, write_job
from truth import ising

from parflat import load
from parflat.cli import main


@pytest.fixture
def slurm(tmp_path):
    """The environment of a batch job, whose `scontrol` notes what it is asked."""
    scontrol = tmp_path / "bin" / "scontrol"
    scontrol.parent.mkdir()
    scontrol.write_text('#!/bin/sh\necho "$@" >> requests\n')
    scontrol.chmod(0o755)
    path = f"{scontrol.parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "SLURM_NTASKS": "2", "SLURM_JOB_ID": "7"}


def script(*arguments):
    done = parflat("slurm", *arguments, "--launcher", "mpirun")
    assert done.returncode == 0, done.stderr
    Path("job.sh").write_text(done.stdout)
    return ["bash", str(Path("job.sh").resolve())]


def test_the_directives(capsys):
    job = write_job({"model": ising(8, 8), "parallel.windows": 6})
    options = "--nodes 2 --time 1-00:30:00 --partition p --account a_1 --memory 2G --mpi pmi2"
    assert main(["slurm", job, *options.split()]) == 0
    text = capsys.readouterr().out
    for line in ("nodes=2", "ntasks=6", "time=24:30:00", "partition=p", "account=a_1", "requeue"):
        assert f"#SBATCH --{line}\n" in text
    assert "#SBATCH --signal=B:USR1@300\n" in text
    assert "\nsrun " in text and "--mpi=pmi2" in text


@pytest.mark.parametrize(
    "options",
    [
        ["--time", "30s"],
        ["--time", "soon"],
        ["--partition", "a\nb"],
        ["--tasks", "0"],
        ["--sizes", "0"],
    ],
)
def test_wrong_options_are_refused(options, capsys):
    assert main(["slurm", write_job({"model": ising(8, 8)}), *options]) == 2
    assert capsys.readouterr().out == ""


def test_the_warning_signal_saves_and_requeues(slurm):
    command = script(write_job({"model": ising(16, 16), "stop.steps": 1e15}))
    with started(command, env=slurm) as process:
        wait_for(Path("job.h5").exists)
        process.send_signal(signal.SIGUSR1)
        process.communicate(timeout=PATIENCE)
    assert process.returncode == 75
    assert load("job.h5").status == "interrupted"
    assert Path("requests").read_text() == "requeue 7\n"


def test_a_cancelled_job_is_not_requeued(slurm):
    command = script(write_job({"model": ising(16, 16), "stop.steps": 1e15}))
    with started(command, env=slurm) as process:
        wait_for(Path("job.h5").exists)
        process.terminate()  # scancel signals the shell and the ranks
        family(process)[-1].terminate()
        process.communicate(timeout=PATIENCE)
    assert load("job.h5").status == "interrupted"
    assert not Path("requests").exists()


def test_an_array_task_with_awkward_names(slurm, monkeypatch):
    folder = Path('it\'s a "folder" $(touch x)\n#SBATCH').resolve()
    folder.mkdir()
    monkeypatch.chdir(folder)
    job = write_job({"model": ising(4, 4)}, "my `job` $HOME;é.toml")
    command = script(job, "--sizes", 4, 6, "--seeds", 1, 2, "--set", "method.name=cmc")
    assert "#SBATCH --array=0-3\n" in Path("job.sh").read_text()
    done = execute(command, cwd="/", env=slurm | {"SLURM_ARRAY_TASK_ID": "2"})
    assert done.returncode == 0, done.stderr
    output = "my `job` $HOME;é-L6-seed1.h5"
    result = load(output).job
    assert (result.model.shape, result.seed, result.method.name) == ((6, 6), 1, "cmc")
    assert {path.name for path in folder.iterdir()} == {job, "job.sh", output}
