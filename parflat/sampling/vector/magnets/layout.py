"""A magnet's terms in single precision, laid out round each site.

Which entries vanish, equal 1 or repeat is its `Form`, for which the loops are compiled. The rest
is data, so other strengths or another size compile nothing.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parflat.arrays import Floats, Words
from parflat.models.magnets.model import Magnet

ZERO, ONE, MINUS_ONE = -1, -2, -3  # in place of a column of the table
_CONSTANTS = {0: ZERO, 1: ONE, -1: MINUS_ONE}
MOST_UNROLLED, ROW = 32, 8  # neighbours: a site with more takes several rows
RUN = 16  # cells whose like sites are visited together

Entries = tuple[int, ...]  # for each entry of a flattened tensor, its column


class Form(NamedTuple):
    components: int
    exchange: tuple[Entries, ...]  # for each neighbour in a row
    has_many_rows: bool
    field: Entries
    anisotropy: Entries

    @property
    def is_linear(self) -> bool:
        """The energy is linear in each spin, so a reflection in its local field conserves it."""
        return max(self.anisotropy) == min(self.anisotropy) == ZERO


class Layout(NamedTuple):
    form: Form
    unit: float  # of energy, in the tables
    order: Words  # [site]: the route of a sweep
    starts: Words  # [site + 1]: its rows
    near: Words  # [row, neighbour]
    exchange: NDArray[np.float32]  # [row, column]
    own: NDArray[np.float32]  # [site, column]: fields and anisotropy


def columns_of(*entries: Entries) -> int:
    return max(1 + max(map(max, entries)), 0)


def _packed(terms: Floats) -> tuple[tuple[Entries, ...], NDArray[np.float32]]:
    """From [row, tensor, entry]: the columns that are needed, and where each entry stands."""
    columns: list[NDArray[np.float32]] = []
    places = []
    for tensor in terms.astype(np.float32).transpose(1, 2, 0):
        first, found = len(columns), []
        for entry in tensor:
            if entry[0] in _CONSTANTS and not np.ptp(entry):
                found.append(_CONSTANTS[entry[0]])
                continue
            same = (c for c in range(first, len(columns)) if np.array_equal(columns[c], entry))
            found.append(next(same, len(columns)))
            columns += [entry] * (found[-1] == len(columns))
        places.append(tuple(found))
    return tuple(places), np.array(columns, np.float32).reshape(-1, len(terms)).T.copy()


def _route(magnet: Magnet) -> Words:
    """Successive sites are seldom neighbours, so that no move waits for the last."""
    graph = magnet.graph
    members = graph.shape[-1] if len(graph.shape) > 1 and graph.shape[-1] <= RUN else 1
    cell, member = np.divmod(np.arange(graph.sites), members)
    return np.lexsort((member, cell // RUN, graph.staggered)).astype(np.uint32)


def lay_out(magnet: Magnet) -> Layout:
    (starts, others, exchange), size = magnet.around, magnet.components
    degrees, own = np.diff(starts), np.c_[magnet.fields, magnet.anisotropy.reshape(-1, size**2)]
    unit = float(max(np.abs(exchange).max(), 1e-6 * np.abs(own).max()))
    most = int(degrees.max())
    width = most if most <= min(MOST_UNROLLED, 2 * degrees.mean() + 2) else min(ROW, most)
    rows = np.r_[0, np.cumsum(np.maximum(-(-degrees // width), 1))]
    places = np.arange(len(others)) + np.repeat(width * rows[:-1] - starts[:-1], degrees)
    near, terms = np.zeros(rows[-1] * width, np.uint32), np.zeros((rows[-1] * width, size**2))
    near[places], terms[places] = others, exchange.reshape(-1, size**2) / unit
    bonds, table = _packed(terms.reshape(-1, width, size**2))
    (single,), own_table = _packed(own[:, None] / unit)
    form = Form(size, bonds, most > width, single[:size], single[size:])
    return Layout(form, unit, _route(magnet), rows.astype(np.uint32), near, table, own_table)
