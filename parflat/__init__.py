"""Flat-histogram Monte Carlo: densities of states with error bars, on any number of MPI ranks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from parflat.errors import (
    InputError,
    Interrupted,
    NoCoexistenceError,
    NotConvergedError,
    ParflatError,
)

if TYPE_CHECKING:
    from parflat.job import Job
    from parflat.jobfile import read_job
    from parflat.pictures.page import report
    from parflat.pictures.plot import plot
    from parflat.pictures.scaling import plot_scaling
    from parflat.result import Result
    from parflat.roots import find_roots
    from parflat.runner import check, run
    from parflat.storage.results import load
    from parflat.studies import trajectories
    from parflat.thermo.coexistence import coexistence
    from parflat.thermo.estimates import scaling, transitions
    from parflat.thermo.finite_size import binder_crossing, by_size, extrapolate
    from parflat.thermo.peaks import peaks
    from parflat.thermo.sources import density, merge
    from parflat.thermo.tables import analyze, distribution, microcanonical

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Interrupted",
    "Job",
    "NoCoexistenceError",
    "NotConvergedError",
    "ParflatError",
    "Result",
    "analyze",
    "binder_crossing",
    "by_size",
    "check",
    "coexistence",
    "density",
    "distribution",
    "extrapolate",
    "find_roots",
    "load",
    "merge",
    "microcanonical",
    "peaks",
    "plot",
    "plot_scaling",
    "read_job",
    "report",
    "run",
    "scaling",
    "trajectories",
    "transitions",
]

# Imported on first use, so that reading a file does not wait for numba.
_HOMES = {
    "Job": "job",
    "find_roots": "roots",
    "read_job": "jobfile",
    "Result": "result",
    "run": "runner",
    "check": "runner",
    "trajectories": "studies",
    "load": "storage.results",
    "density": "thermo.sources",
    "merge": "thermo.sources",
    "analyze": "thermo.tables",
    "distribution": "thermo.tables",
    "microcanonical": "thermo.tables",
    "peaks": "thermo.peaks",
    "coexistence": "thermo.coexistence",
    "transitions": "thermo.estimates",
    "scaling": "thermo.estimates",
    "binder_crossing": "thermo.finite_size",
    "by_size": "thermo.finite_size",
    "extrapolate": "thermo.finite_size",
    "plot": "pictures.plot",
    "plot_scaling": "pictures.scaling",
    "report": "pictures.page",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'parflat' has no attribute {name!r}")
    return getattr(import_module(f"parflat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
