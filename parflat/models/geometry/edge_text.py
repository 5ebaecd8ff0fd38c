"""The layouts in which instances are published: lists of `i j J`, and square matrices."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from parflat.arrays import Floats, Ints
from parflat.errors import InputError
from parflat.text_tables import Row, is_number, is_remark, numeral, read_lines, split_lines

MAX_LABEL = 10**15  # so that a float holds it exactly
_SECOND_TITLES = {"j", "v", "target", "to", "col", "column"}
_SITE_TITLES = {"i", "u", "source", "from", "row", *_SECOND_TITLES}
_WEIGHT_TITLES = {"w", "weight", "coupling", "jij", "j_ij", "qij", "q_ij", "q", "value", "bias"}
# Further columns, which only vector spins read.
TENSOR_TITLES = (*(f"j{a}{b}" for a in "xyz" for b in "xyz"), "dmx", "dmy", "dmz")


@dataclass(frozen=True)
class Entries:
    """The numbers of a file, before it is known whether they are for spins or for a QUBO."""

    lines: Ints  # [entry]
    pairs: Ints  # [entry, 2]: labels
    values: Floats  # [entry]
    count: int | None = None  # of sites, if the file gives it
    is_matrix: bool = False  # written out in full
    variables: str | None = None  # "spin" or "binary", if the file says
    halved: bool | None = None  # it lists half of a symmetric matrix, if the file says
    extras: Floats | None = None  # [entry, TENSOR_TITLES]


def refusal(path: Path, reason: str, line: int | None = None) -> InputError:
    return InputError(f"model.couplings: {path}{f', line {line}:' if line else ''} {reason}")


def _numbers(path: Path, rows: list[Row], width: int, form: str) -> Floats:
    table = np.full((len(rows), width), np.nan)
    for numbers, (line, found) in zip(table, rows, strict=True):
        if len(found) == width:
            numbers[:] = [float(numeral(cell) or "nan") for cell in found]
        if not np.isfinite(numbers).all():
            shown = " ".join(found)[:40]
            raise refusal(path, f"expected {width} numbers, {form}, not `{shown}`", line)
    return table


def _labels(path: Path, numbers: Floats, lines: Ints) -> Ints:
    wrong = ((numbers != np.rint(numbers)) | (numbers < 0) | (numbers > MAX_LABEL)).any(axis=1)
    if wrong.any():
        raise refusal(path, "sites are whole numbers from 0 to 10^15", lines[wrong.argmax()])
    return numbers.astype(np.int64)


def _listed(path: Path, rows: list[Row]) -> Entries:
    width = 2 if all(len(found) == 2 for _, found in rows[:2]) else 3
    table, lines = _numbers(path, rows, width, "`i j J`"), np.array([line for line, _ in rows])
    pairs = _labels(path, table[:, :2], lines)
    if width == 2 and (own := pairs[:, 0] == pairs[:, 1]).any():
        raise refusal(path, "a field needs its strength, as in `i i h`", lines[own.argmax()])
    return Entries(lines, pairs, table[:, 2] if width == 3 else np.ones(len(rows)))


def _columns(line: list[str]) -> list[int] | None:
    """Where the two sites and the weight stand, if the line is a header that names them."""
    titles = [title.lower() for title in line]
    named = [place for place, title in enumerate(titles) if title in _SITE_TITLES | _WEIGHT_TITLES]
    if len(named) != 3:
        return None
    weights = [place for place in named if titles[place] in _WEIGHT_TITLES]
    is_first = titles[named[1]] == "i" or [titles[p] for p in named] == ["j", "j", "i"]
    weight = weights[0] if weights else named[0 if is_first else 2]
    sites = [place for place in named if place != weight]
    return [*sorted(sites, key=lambda place: titles[place] in _SECOND_TITLES), weight]


def _extras(path: Path, header: Row, rows: list[Row]) -> Floats | None:
    line, titles = header[0], [title.lower().replace("_", "") for title in header[1]]
    if unclear := {"dx", "dy", "dz"} & set(titles):
        reason = "could be a DM vector or a distance; call it DMx, DMy, DMz, or else rx, ry, rz"
        raise refusal(path, f"the column {min(unclear)} {reason}", line)
    if not (places := [place for place, title in enumerate(titles) if title in TENSOR_TITLES]):
        return None
    named = [titles[place] for place in places]
    if len(set(named)) < len(named):
        raise refusal(path, "names a column twice", line)
    cells = [(n, [found[p] for p in places if p < len(found)]) for n, found in rows]
    extras = np.zeros((len(rows), len(TENSOR_TITLES)))
    extras[:, list(map(TENSOR_TITLES.index, named))] = _numbers(
        path, cells, len(places), f"`{' '.join(header[1][p] for p in places)}`"
    )
    return extras


def _data(path: Path, rows: list[Row]) -> tuple[list[Row], Row | None]:
    """The rows below any titles, and any header that named their columns, now in order."""
    columns, width, header = None, 0, None
    for start, (line, found) in enumerate(rows):
        if columns and len(found) == width and all(is_number(found[c]) for c in columns[:2]):
            pass  # whatever words the other columns hold
        elif is_remark(found, 3):
            if named := _columns(found):
                columns, width, header = named, len(found), (line, found)
            continue
        if columns is None:
            return rows[start:], None
        if all(len(c) <= max(columns) for _, c in rows[start:]):
            raise refusal(path, "names a column of couplings but has none", line)
        fits = range(max(columns) + 1, width + 1)
        picked = [(n, [c[i] for i in columns] if len(c) in fits else c) for n, c in rows[start:]]
        return picked, header
    raise refusal(path, "has no lines of the form `i j J`")


def _matrix(path: Path, rows: list[Row]) -> Entries | None:
    """A square table. A row of labels may stand above it, and then a column of them beside it."""
    size, top = len(rows), [cell for cell in rows[0][1] if cell]
    widths = [len(found) for _, found in rows[1:]]
    width = max(set(widths), key=widths.count) if 1 < size <= 10**4 else 0
    side = width == size == len(top) + 1 and top == [found[0] for _, found in rows[1:]]
    if side or (width == size - 1 > 3 and top == list(map(str, range(width)))):
        numbers = _numbers(path, [(rows[0][0], top)], size - 1, "the labels")
        labels = _labels(path, numbers, np.array([rows[0][0]]))[0]
        rows = [(line, found[side:]) for line, found in rows[1:]]
    elif width == size > 1 and (size > 3 or all(len(found) == size for _, found in rows)):
        labels = np.arange(size)
    else:
        return None
    table = _numbers(path, rows, len(rows), "a row of the matrix")
    is_usual = (table == table.T).all() or not (
        np.triu(table, 1).any() and np.tril(table, -1).any()
    )
    if len(rows) <= 3 and not (is_usual or side):
        return None
    at = np.argwhere((table != 0) | np.eye(len(table), dtype=bool))
    lines = np.array([line for line, _ in rows])[at[:, 0]]
    return Entries(lines, labels[at], table[tuple(at.T)], is_matrix=True)


def _list_or_matrix(path: Path, rows: list[Row]) -> Entries:
    if (width := max(len(found) for _, found in rows[:2])) > 3:
        if matrix := _matrix(path, rows):
            return matrix
        if len(rows[0][1]) == width == len(rows[-1][1]):
            raise refusal(
                path,
                f"has {len(rows)} rows of {width} numbers, so it is no square matrix; for a list "
                "of bonds, name the columns i, j and J in a header",
            )
    if len(rows) > 3 or not (matrix := _matrix(path, rows)):
        return _listed(path, rows)
    try:
        listed = _listed(path, rows)
    except InputError:
        return matrix
    if len(np.unique(np.sort(listed.pairs), axis=0)) < len(rows):
        return matrix
    if width == 3:
        raise refusal(
            path,
            "could be a 3×3 matrix or three lines of `i j J`; write it as such lines, under the "
            "header `i j J`",
        )
    return listed


def _counts(path: Path, rows: list[Row], is_market: bool) -> list[int]:
    """The numbers of a first line `sites`, `sites bonds` or Matrix Market's `sites sites bonds`."""
    (line, first), following = rows[0], len(rows) - 1
    if not following or not all(re.fullmatch(r"[0-9]{1,15}(\.0*)?", cell) for cell in first):
        return []
    numbers = [int(float(cell)) for cell in first]
    if len(first) == 1 or (len(first) == 2 and len(rows[1][1]) == 3):
        return numbers
    if is_market and len(first) == 3 and numbers[0] == numbers[1]:
        return numbers[1:]
    if numbers[-1] != following or following < 2 or len(first) > 3:
        return []
    labels = (float(numeral(cell) or 0) for _, found in rows[1:] for cell in found[:2])
    if numbers[0] < max(labels) or numbers[0] != numbers[-2]:
        return []
    if len(first) == 3:
        raise refusal(
            path,
            f"could be a field on site {first[0]}, or the counts of rows, columns and entries; "
            f"write {first[2]}.0e0 for a field, or `{first[0]} {first[2]}` for counts",
            line,
        )
    return numbers


def _with_counts(path: Path, entries: Entries, counts: list[int], line: int) -> Entries:
    listed, bonds = len(entries.values), np.count_nonzero(np.diff(entries.pairs))
    used = len(np.unique(entries.pairs))
    if len(counts) == 2 and counts[1] not in (listed, bonds):
        raise refusal(path, f"the header says {counts[1]} bonds, but {listed} follow", line)
    if counts == [listed] and listed > max(used, int(entries.pairs.max()) + 1):
        raise refusal(
            path,
            f"{listed} could count the sites or the lines; write both, as in `{used} {listed}`",
            line,
        )
    return replace(entries, count=counts[0])


def read_entries(path: Path, with_extras: bool = False) -> Entries:
    lines = read_lines(path, "model.couplings: ")
    # DIMACS and qbsolv start a comment with c, a bond with e or nothing, and the counts with p.
    rows = split_lines([re.sub(r"^\s*(?:c(?:\s.*)?$|e\s+(?=\d))", "", line) for line in lines])
    whole, (rows, header) = rows, _data(path, rows)
    is_named = header is not None
    above = "\n".join(lines[: rows[0][0] - 1]).lower()
    market = re.search(r"%%matrixmarket +matrix +(\w+) +\w+ +(\w+)", above)
    if market and market[1] != "coordinate":
        raise refusal(path, "is a Matrix Market array; save it in the coordinate format")
    line, counts = rows[0][0], []
    if qubo := re.search(r"^ *p\s+qubo\s+\S+\s+(\d{1,15})\s+(\d{1,15})\s+(\d{1,15})", above, re.M):
        counts = [int(qubo[1]), int(qubo[2]) + int(qubo[3])]
    elif graph := re.search(r"^ *p\s+\w+\s+(\d{1,15})\s+(\d{1,15})\s*$", above, re.M):
        counts = [int(graph[1]), int(graph[2])]
    if stated := qubo or graph:
        line = above.count("\n", 0, stated.start()) + 1
    elif not is_named:
        if [len(found) for _, found in rows[:3]] == [1, 2, 3]:  # as in the OR-Library
            if (instances := rows[0][1][0]) != "1":
                raise refusal(path, f"holds {instances} instances; give each a file of its own")
            rows = rows[1:]
        if counts := _counts(path, rows, bool(market)):
            line, rows = rows[0][0], rows[1:]
    is_list = len(counts) == 2 or (is_named and len(rows[0][1]) <= 3)
    entries = _listed(path, rows) if is_list else _list_or_matrix(path, rows)
    if header and with_extras and is_list:
        entries = replace(entries, extras=_extras(path, header, whole[-len(rows) :]))
    if counts:
        entries = _with_counts(path, entries, counts, line)
    kind = re.search(r"vartype[:=] *(spin|binary)", above)  # dimod's mark
    return replace(
        entries,
        variables="binary" if qubo else kind[1] if kind else None,
        halved=market[2] == "symmetric" if market else False if qubo or kind else None,
    )
