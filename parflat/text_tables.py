"""Splitting tables of numbers into cells, however people saved or typed them."""

import csv
import re
import unicodedata
from pathlib import Path

from parflat.errors import InputError

MAX_BYTES = 2**28
COMMENT = "#|%|//"

Row = tuple[int, list[str]]  # a line's number and its cells


def read_lines(path: Path, context: str = "") -> list[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{context}{path} is over {MAX_BYTES >> 20} MB")
        return path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"{context}cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{context}{path} is not UTF-8 text; save it as UTF-8") from None


def cells(line: str) -> list[str]:
    line = re.split(COMMENT, unicodedata.normalize("NFKC", line))[0].replace("−", "-").strip()
    # Beside another separator a comma is a decimal mark, as in `1;2;0,5` or `1 2 0,5`.
    if re.search(r"[;\t|]|^[^,]*\d\s+-?\d", line):
        line = re.sub(r"[;\t|]", " ", re.sub(r"(?<=\d),(?=\d)", ".", line))
    parts = next(csv.reader([line], skipinitialspace=True), []) if '"' in line else line.split(",")
    return [word for part in parts for word in part.replace('"', " ").split()]


def split_lines(lines: list[str]) -> list[Row]:
    """The lines that hold anything."""
    return [(number, found) for number, line in enumerate(lines, 1) if (found := cells(line))]
