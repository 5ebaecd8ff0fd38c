"""Contact energies, from a job's table or from a file that holds a matrix."""

from collections.abc import Mapping
from pathlib import Path

from parflat.errors import InputError
from parflat.text_tables import Row, is_number, numeral, read_lines, split_lines

Contacts = dict[str, float]  # by a pair of capital letters, in alphabetical order

_THREE = "ALA CYS ASP GLU PHE GLY HIS ILE LYS LEU MET ASN PRO GLN ARG SER THR VAL TRP TYR"
_AMINO_ACIDS = dict(zip(_THREE.split(), "ACDEFGHIKLMNPQRSTVWY", strict=True))


def letter_of(name: str) -> str | None:
    """Of a single letter, or of an amino acid's three."""
    name = _AMINO_ACIDS.get(name.upper(), name.upper())
    return name if len(name) == 1 and "A" <= name <= "Z" else None


def _add(contacts: Contacts, one: str, other: str, energy: float) -> None:
    pair = "".join(sorted(one + other))
    if contacts.setdefault(pair, energy) != energy:
        raise ValueError(f"{pair} has two energies, {contacts[pair]:g} and {energy:g}")


def from_table(table: Mapping[str, float]) -> Contacts:
    """Its keys are like HH or H-P. Raises `ValueError`."""
    contacts: Contacts = {}
    for key, energy in table.items():
        letters = [letter_of(part) for part in (key.split("-") if "-" in key else key)]
        if len(letters) != 2 or None in letters:
            raise ValueError(f"{key} is no pair of letters, such as HH or H-P")
        _add(contacts, letters[0] or "", letters[1] or "", energy)
    return dict(sorted(contacts.items()))


def _header(cells: list[str]) -> list[str] | None:
    """Its letters. The corner of a matrix may hold anything."""
    words = " ".join(cells).split()
    letters = [letter_of(word) for word in words]
    while letters and not letters[0]:
        del letters[0]
    is_header = letters and all(letters) and len(set(letters)) == len(letters)
    return [letter or "" for letter in letters] if is_header else None


def _entries(row: Row) -> tuple[str | None, list[float]]:
    line, cells = row
    words = " ".join(cells).split()
    label = None if is_number(words[0]) else letter_of(words.pop(0))
    numbers = [float(numeral(word) or "nan") for word in words]
    if not all(abs(number) < 1e100 for number in numbers):
        raise ValueError(f"line {line} needs finite numbers, after at most one letter")
    return label, numbers


def _is_data(row: Row) -> bool:
    words = " ".join(row[1]).split()
    return is_number(words[-1]) and (is_number(words[0]) or bool(letter_of(words[0])))


def _from_rows(rows: list[Row]) -> Contacts:
    headers = [place for place in range(len(rows) - 1) if _is_data(rows[place + 1])]
    if not (places := [place for place in headers if _header(rows[place][1])]):
        raise ValueError("needs a line of letters, and under it a row of energies for each")
    letters = _header(rows[places[0]][1]) or []
    body = [_entries(row) for row in rows[places[0] + 1 :] if any(map(is_number, row[1]))]
    size, lengths = len(letters), [len(numbers) for _, numbers in body]
    if lengths not in ([size] * size, [*range(1, size + 1)], [*range(size, 0, -1)]):
        raise ValueError(
            f"has {size} letters, and needs {size} rows, whole or as a triangle with its diagonal"
        )
    labels = [label or letter for (label, _), letter in zip(body, letters, strict=True)]
    if sorted(labels) != sorted(letters) or (labels != letters and min(lengths) < size):
        raise ValueError("has other letters beside its rows than above its columns")
    contacts: Contacts = {}
    for label, (_, numbers) in zip(labels, body, strict=True):
        columns = letters[-len(numbers) :] if lengths[0] == size else letters
        for letter, energy in zip(columns, numbers, strict=False):
            _add(contacts, label, letter, energy)
    return dict(sorted(contacts.items()))


def from_file(path: Path) -> Contacts:
    try:
        return _from_rows(split_lines(read_lines(path, "model.contact_matrix: ")))
    except ValueError as error:
        raise InputError(f"model.contact_matrix: {path}: {error}") from None
