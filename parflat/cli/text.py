"""Tables and phrases for people to read, and tables for programs."""

import csv
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

FORMATS = ("table", "csv", "json")


def print_table(columns: Mapping[str, Sequence[Any]], style: str = "table") -> None:
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    if style == "json":
        print(json.dumps(columns))
    elif style == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
    else:
        cells = [[str(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
