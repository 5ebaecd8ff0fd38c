"""One writer per output. The kernel holds the lock, so it dies with the run that took it."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from parflat.errors import InputError

PATIENCE = 2.0  # seconds; a run that was just killed, or `parflat status`, lets go within this


def companion(path: Path, suffix: str) -> Path:
    """A file beside the output. MPI-IO takes no colon in a name."""
    return path.with_name(f"{path.name.replace(':', '_')}.{suffix}")


def _try_lock(file: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _acquire(lock: Path) -> IO[bytes] | None:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        file = lock.open("ab")
        # The last holder unlinks the file, and a lock on an unlinked file guards nothing.
        if _try_lock(file, fcntl.LOCK_EX) and os.fstat(file.fileno()).st_nlink:
            return file
        file.close()
        time.sleep(0.05)
    return None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the right to write `path`."""
    lock = companion(path, "lock")
    try:
        if path.exists():
            path.open("r+b").close()  # renaming would get round a write protection
        companion(path, "partial").exists()  # raises if that name is too long
        file = _acquire(lock)
    except OSError as error:
        raise InputError(
            f"output: cannot write {path}: {error.strerror}; "
            "name a file in an existing, writable folder"
        ) from None
    if file is None:
        raise InputError(f"output: another run is writing {path}; wait for it or choose another")
    with file:
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


def is_being_written(path: Path) -> bool:
    try:
        with companion(path.resolve(), "lock").open("rb") as file:
            return not _try_lock(file, fcntl.LOCK_SH)
    except OSError:
        return False
