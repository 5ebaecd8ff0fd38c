"""Counts that took long, kept on disk."""

import io
import os
import secrets
import warnings
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

UNREADABLE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


def _path(name: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "parflat" / f"{name}.npz"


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
    draft = path.with_name(f"{secrets.token_hex(8)}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            np.savez(draft, counts=rows)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        warnings.warn(f"the counts were not saved in {path}: {error.strerror}", stacklevel=1)
