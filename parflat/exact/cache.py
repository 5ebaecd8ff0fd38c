"""Counts that took long, kept on disk."""

import io
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from parflat.cache import UNREADABLE, drafted, folder


def _path(name: str) -> Path:
    return folder() / f"{name}.npz"


def recall(name: str) -> list[int] | None:
    """None if the entry is missing, or damaged: a zip file carries checksums."""
    with suppress(*UNREADABLE), zipfile.ZipFile(_path(name)) as archive:
        rows = np.load(io.BytesIO(archive.read("counts.npy")))
        return [int.from_bytes(row, "little") for row in rows]
    return None


def keep(name: str, counts: list[int]) -> None:
    path, width = _path(name), max(counts).bit_length() // 8 + 1
    rows = np.empty((len(counts), width), np.uint8)
    for row, count in zip(rows, counts, strict=True):
        row[:] = np.frombuffer(count.to_bytes(width, "little"), np.uint8)
    try:
        with drafted(path) as draft:
            np.savez(draft, counts=rows)
    except OSError as error:
        warnings.warn(f"the counts were not saved in {path}: {error.strerror}", stacklevel=1)
