"""Writing the file collectively, and reading the walkers back from it.

PyPI's h5py is serial. Rank 0 therefore lays the file out, with one unfilled dataset for the
walkers; all ranks fill that through MPI-IO; and rank 0 renames the finished file into place.
"""

import io
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import h5py
import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Bytes, Floats, Ints
from parflat.errors import ParflatError
from parflat.grid import Axis, Grid
from parflat.parallel.ranks import Ranks
from parflat.result import Result
from parflat.storage.lock import companion
from parflat.storage.records import read_record, write_record
from parflat.storage.results import opened, write_result

State = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Bookmark:
    """Where the run stands, apart from its walkers."""

    rounds: int
    ticks: int
    scouted: int  # steps before the windows moved
    jumps: Ints
    spans: Ints  # [window, 2]: the start and stop of each window's levels
    next_check: int  # the rest is the state of `Convergence`
    learned_at: int
    outline: Floats
    outlined_at: int
    is_steady: bool


@dataclass(frozen=True)
class _Index:
    offsets: Ints  # [walker + 1], in bytes
    checksums: Ints  # [walker]
    arrays: str  # the names of a walker's arrays, in the order of their bytes


def _bytes(state: State) -> list[Bytes]:
    return [array.reshape(-1).view(np.uint8) for array in state.values()]


def _crc(state: State) -> int:
    crc = 0
    for part in _bytes(state):
        crc = zlib.crc32(part.data, crc)
    return crc


class _Unfailing(io.FileIO):
    """HDF5 does not recover from a failed write, so this keeps the failure from it."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        left = whole = memoryview(data).cast("B")
        try:
            while left:
                left = left[super().write(left) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.failure = error
        return size or 0


def _lay_out(path: Path, result: Result, bookmark: Bookmark, grid: Grid, index: _Index) -> int:
    """Write all but the walkers, and return the offset at which they belong."""
    path.unlink(missing_ok=True)  # a rank of a killed run may still be writing to the old one
    with _Unfailing(path, "w+") as raw, h5py.File(raw, "w", libver=("v110", "v110")) as file:
        write_result(file, result)
        write_record(file, "checkpoint", bookmark)
        write_record(file, "checkpoint/index", index)
        for number, axis in enumerate(grid.axes):
            write_record(file, f"checkpoint/axes/{number}", axis)
        options = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        options.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        walkers = file.create_dataset(
            "checkpoint/walkers", (index.offsets[-1],), np.uint8, dcpl=options, fill_time="never"
        )
        offset = int(walkers.id.get_offset())
    if raw.failure:
        raise raw.failure
    return offset


def _commit(partial: Path, path: Path) -> None:
    with partial.open("rb") as file:
        os.fsync(file.fileno())
    if path.exists():
        partial.chmod(path.stat().st_mode)
    partial.replace(path)


def save(
    path: Path,
    ranks: Ranks,
    result: Result | None,
    bookmark: Bookmark,
    grid: Grid,
    states: Sequence[State],
) -> None:
    """Collective. Replace the file whole, or leave it as it was. Rank 0 gives the `result`."""
    partial = companion(path, "partial")
    data = (np.concatenate(_bytes(state)) for state in states)  # one copy at a time
    entries = ranks.gather([(sum(a.nbytes for a in s.values()), _crc(s)) for s in states])

    def lay_out() -> list[int]:
        sizes, checksums = np.array([entry for mine in entries for entry in mine]).T
        index = _Index(np.cumsum([0, *sizes]), checksums, " ".join(states[0]))
        start = _lay_out(partial, cast(Result, result), bookmark, grid, index)
        first_walkers = np.cumsum([0, *map(len, entries)])
        return [start + int(offset) for offset in index.offsets[first_walkers]]

    @contextmanager
    def writing() -> Iterator[None]:
        try:
            yield
        except OSError as error:
            kept = "; its last checkpoint is whole" if path.exists() else ""
            raise ParflatError(f"cannot write {path}: {error.strerror}{kept}") from None

    try:
        offsets = ranks.on_root(writing()(lay_out))
        ranks.on_all(writing()(lambda: ranks.write_at(partial, offsets[ranks.rank], data)))
        ranks.on_root(writing()(lambda: _commit(partial, path)))
    finally:
        if ranks.rank == 0:
            with suppress(OSError):
                partial.unlink()


def read_bookmark(path: Path) -> tuple[Bookmark, Grid]:
    with opened(path) as file:
        bookmark = read_record(file["checkpoint"], Bookmark)
        axes = tuple(read_record(axis, Axis) for axis in file["checkpoint/axes"].values())
        return bookmark, Grid(axes, bookmark.jumps)


def restore(path: Path, walkers: Sequence[int], states: Sequence[State]) -> None:
    """Fill the arrays of the given walkers."""
    with opened(path) as file:
        index, stored = read_record(file["checkpoint/index"], _Index), file["checkpoint/walkers"]
        for walker, state in zip(walkers, states, strict=True):
            data, parts = stored[index.offsets[walker] : index.offsets[walker + 1]], _bytes(state)
            if zlib.crc32(data) != index.checksums[walker]:
                raise ValueError(f"walker {walker} fails its checksum")
            pieces = np.split(data, np.cumsum([len(part) for part in parts[:-1]]))
            for part, piece in zip(parts, pieces, strict=True):
                part[:] = piece
