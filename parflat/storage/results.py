"""The part of the file that users read. docs/file-format.md describes it."""

import json
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from parflat.errors import InputError
from parflat.job import Job
from parflat.result import Best, Estimate, History, Observable, Result, WindowLevels, Windows
from parflat.storage.records import checksum, plain, read_record, write_record

FORMAT_VERSION = 1
_SCALARS = (
    "fingerprint",
    "status",
    "steps",
    "learning_steps",
    "seconds",
    "steps_per_second",
    "ranks",
)
_GROUPS = {"windows": Windows, "window_levels": WindowLevels, "history": History, "best": Best}


def _estimate_group(status: str) -> str:
    # A script that reads /dos must never get the numbers of a run that has not ended.
    return "dos" if status == "complete" else "provisional"


def write_result(file: h5py.File, result: Result) -> None:
    packages = ("parflat", "numpy", "numba", "scipy", "h5py", "mpi4py")
    versions = {name: sys.modules[name].__version__ for name in packages if name in sys.modules}
    header = {name: getattr(result, name) for name in _SCALARS}
    header["job"] = result.job.model_dump_json()
    file.attrs.update(
        header,
        format="parflat",
        format_version=FORMAT_VERSION,
        versions=json.dumps(versions | {"python": platform.python_version()}),
        crc32=checksum(header),
    )
    write_record(file, _estimate_group(result.status), result.estimate)
    for name in _GROUPS:
        write_record(file, name, getattr(result, name), datasets=name == "best")
    observables = file.create_group("observables")
    for name, observable in result.observables.items():
        write_record(observables, name, observable)


def is_run_file(path: Path) -> bool:
    """Whether a file is meant as a run, damaged or not."""
    return path.suffix.lower() in (".h5", ".hdf5") or h5py.is_hdf5(path)


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """A run's file, to read. Whatever is wrong with it becomes an `InputError`."""
    foreign = InputError(f"{path} is not a parflat run file, or its beginning is damaged")
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not h5py.is_hdf5(path):
        raise foreign
    try:
        # A file is replaced whole and never changed in place, so readers need no lock.
        with h5py.File(path, locking=False) as file:
            if str(file.attrs.get("format")) != "parflat":
                raise foreign
            if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this parflat reads up to "
                    f"{FORMAT_VERSION}; upgrade parflat"
                )
            yield file
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged: {str(error).splitlines()[0]}; restore it from a copy, "
            "or move it away to start afresh"
        ) from None


def load(path: str | os.PathLike[str]) -> Result:
    """Read a run, finished or not. Needs no MPI."""
    with opened(Path(path)) as file:
        header = {name: plain(file.attrs[name]) for name in (*_SCALARS, "job")}
        if checksum(header) != file.attrs["crc32"]:
            raise ValueError("its attributes fail their checksum")
        header["job"] = Job.model_validate_json(header["job"])
        return Result(
            **header,
            **{name: read_record(file[name], kind) for name, kind in _GROUPS.items()},
            observables={n: read_record(g, Observable) for n, g in file["observables"].items()},
            estimate=read_record(file[_estimate_group(header["status"])], Estimate),
        )
