"""Flat-histogram Monte Carlo: densities of states with error bars, on any number of MPI ranks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from parflat.errors import InputError, Interrupted, NotConvergedError, ParflatError

if TYPE_CHECKING:
    from parflat.job import Job
    from parflat.jobfile import read_job
    from parflat.result import Result
    from parflat.runner import check, run
    from parflat.storage.results import load
    from parflat.studies import trajectories

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Interrupted",
    "Job",
    "NotConvergedError",
    "ParflatError",
    "Result",
    "check",
    "load",
    "read_job",
    "run",
    "trajectories",
]

# Imported on first use, so that reading a file does not wait for numba.
_HOMES = {
    "Job": "job",
    "read_job": "jobfile",
    "Result": "result",
    "run": "runner",
    "check": "runner",
    "trajectories": "studies",
    "load": "storage.results",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'parflat' has no attribute {name!r}")
    return getattr(import_module(f"parflat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
