"""parflat's folder in the user's cache. Nothing in it is needed."""

import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# What reading a missing or damaged archive may raise.
UNREADABLE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


def folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "parflat"


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`."""
    draft = path.with_name(f"{secrets.token_hex(8)}.{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
