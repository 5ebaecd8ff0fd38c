"""Tables, for people and for programs."""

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
