"""An exact density of states. Its arrays hold the occupied levels, in rising order."""

import math
from dataclasses import dataclass, field

import numpy as np

from parflat.arrays import Floats


@dataclass(frozen=True)
class ExactLnG:
    energy: Floats
    ln_g: Floats
    sites: int


@dataclass(frozen=True)
class ExactDos(ExactLnG):
    count: list[int] = field(repr=False)  # Python refuses to print the longest


def from_counts(energy: Floats, counts: list[int], sites: int) -> ExactDos:
    """Levels may come in any order, and may be empty."""
    order = [level for level in np.argsort(energy).tolist() if counts[level]]
    count = [counts[level] for level in order]
    return ExactDos(energy[order] + 0.0, np.array(list(map(math.log, count))), sites, count)
