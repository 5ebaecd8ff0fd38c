"""The job keys of a lattice polymer."""

import hashlib
import re
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import field_validator, model_validator

from parflat.errors import InputError
from parflat.keys import Strength, Text
from parflat.models.base import Beads, ModelKeys, Weights, move_weights
from parflat.models.contract import Contract
from parflat.models.description import Fingerprint
from parflat.models.polymers.contacts import from_file, from_table
from parflat.models.polymers.model import contract_of

SHORTEST, LONGEST = 3, 4096
WEIGHTS = {"pull": 0.78, "pivot": 0.02, "rebridge": 0.2}


def _written_out(text: str) -> str:
    """With repeats, as in (HP)2H3, spelt out."""
    text = re.sub(r"[\s_-]", "", text.upper())

    def repeated(match: re.Match[str]) -> str:
        return ((match[1] or match[2]) * min(int(match[3] or 1), LONGEST + 1))[: LONGEST + 1]

    before = ""
    while text != before and len(text) <= 4 * LONGEST:
        pattern = r"(?:([A-Z])(?=\d)|\(([A-Z]+)\))(\d{1,9})?"
        before, text = text, re.sub(pattern, repeated, text)
    return text


class LatticePolymer(ModelKeys):
    FILES = (*ModelKeys.FILES, "contact_matrix")

    name: str = "lattice-polymer"
    sequence: Text
    dimensions: Literal[2, 3]
    contacts: dict[str, Strength] | None = None
    contact_matrix: Text | None = None
    moves: Weights | None = None

    @field_validator("sequence")
    @classmethod
    def _check_sequence(cls, text: str) -> str:
        if not SHORTEST <= len(sequence := _written_out(text)) <= LONGEST:
            raise ValueError(f"needs {SHORTEST} to {LONGEST:,} monomers")
        if not re.fullmatch("[A-Z]+", sequence):
            raise ValueError("needs a letter for each monomer, or repeats such as (HP)2H3")
        return sequence

    @field_validator("contacts")
    @classmethod
    def _check_contacts(cls, table: dict[str, float] | None) -> dict[str, float] | None:
        return table and from_table(table)

    @model_validator(mode="after")
    def _check(self) -> Self:
        weights = move_weights(self.moves, WEIGHTS)
        if not (weights["pull"] or weights["pivot"]):
            raise ValueError("moves: rebridging never changes a chain's shape; add pull or pivot")
        if self.contacts is not None and self.contact_matrix:
            raise ValueError("contact_matrix: contacts already gives the energies; remove one")
        if self.contacts is None and not self.contact_matrix and set(self.sequence) - {"H", "P"}:
            raise ValueError("sequence: letters other than H and P need contacts or contact_matrix")
        return self

    def build(self) -> Contract:
        energies = {"HH": -1.0} if self.contacts is None else self.contacts
        letters = sorted(set(self.sequence))
        if self.contact_matrix:
            energies = from_file(Path(self.contact_matrix))
            if missing := set(letters) - set("".join(energies)):
                raise InputError(f"model.contact_matrix: has no row for {min(missing)}")
        matrix = np.array(
            [[energies.get(min(a + b, b + a), 0.0) for a in letters] for b in letters]
        )
        fingerprint: Fingerprint = {
            "the contact energies": hashlib.sha256(matrix + 0.0).hexdigest()
        }
        kinds = np.searchsorted(letters, list(self.sequence))
        weights = move_weights(self.moves, WEIGHTS)
        return contract_of(kinds, matrix, self.dimensions, weights, fingerprint)

    def title(self) -> str:
        lattice = "square" if self.dimensions == 2 else "cubic"
        chain = f"Chain of {len(self.sequence)} on the {lattice} lattice"
        return ", ".join([chain, *self.shown("temperature")])

    def beads(self, state: Any) -> Beads:
        return Beads(np.asarray(state, float), list(self.sequence), is_chain=True)
