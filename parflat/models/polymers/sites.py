"""The lattice sites that a chain occupies, and changing them.

A site is one integer, x + A y + B z. Each occupied site has a seat, and a hash table finds the seat
of a site, so neither the lattice nor the chain's wandering has a limit. Most moves only deal the
monomers out over the same seats anew, which leaves the table alone.

Monomers and seats count from 1. Seat 0 is any empty site.
"""

from typing import Any

import numpy as np

from parflat.arrays import Ints

Chain = Any  # a record with the fields of `straight`
Change = tuple[int, int, int]  # the first and last monomer to move, and how many seats move

ROOM = 64  # Arrays are a power of two times so long, so that most chains share their kernels.
SPARSE = 64  # entries of the table for each seat


def capacity(monomers: int) -> int:
    return ROOM << ((monomers - 1) // ROOM).bit_length()


def axes(dimensions: int, room: int) -> Ints:
    """1, A and B. Their high bits keep sites apart, and the low ones spread the hashes."""
    twist = round((SPARSE * room) ** (1 / dimensions)) | 1
    return np.array([(2 ** (21 * axis) if axis else 0) + twist**axis for axis in range(dimensions)])


def straight(kinds: Ints, room: int) -> dict[str, Any]:
    monomers = len(kinds)
    numbers = np.where(np.arange(room + 1) <= monomers, np.arange(room + 1), 0).astype(np.uint16)
    table = np.zeros(SPARSE * room, np.uint16)
    table[: monomers + 1] = numbers[: monomers + 1]
    return {
        "monomers": monomers,
        "site": numbers.astype(np.int64),  # [seat]
        "seat": numbers,  # [monomer]
        "sitter": numbers,  # [seat]: its monomer
        "table": table,  # the first seat with each hash
        "following": np.zeros(room + 1, np.uint16),  # [seat]: the next with its hash
    }


def scratch(room: int) -> dict[str, Any]:
    """Where a move writes what it would change. `exchange` then swaps that with the chain's."""
    seats = np.zeros(room + 1, np.uint16)
    return {"new_seat": seats, "movers": seats, "new_site": np.zeros(room + 1, np.int64)}


def _hash(chain: Chain, site: int) -> Any:
    return np.uint64(site) & np.uint64(len(chain.table) - 1)


def seat_at(chain: Chain, site: int) -> int:
    seat = chain.table[_hash(chain, site)]
    while (seat != 0) & (chain.site[seat] != site):
        seat = chain.following[seat]
    return seat


def site_of(chain: Chain, monomer: int) -> int:
    return chain.site[chain.seat[np.uint64(monomer)]]


def _link_to(chain: Chain, seat: int) -> tuple[Any, Any]:
    """The array and index that lead to a seat, or would. Seats that share a hash stay in order."""
    links, index = chain.table[:], _hash(chain, chain.site[seat])
    while links[index] > seat:
        links, index = chain.following[:], np.uint64(links[index])
    return links, index


def _resite(chain: Chain, seat: int, site: int) -> None:
    links, index = _link_to(chain, seat)
    links[index], chain.site[seat] = chain.following[seat], site
    links, index = _link_to(chain, seat)
    chain.following[seat], links[index] = links[index], seat


def exchange(chain: Chain, change: Change) -> None:
    """Make a move, or undo it."""
    first, last, movers = change
    for monomer in range(np.uint64(first), np.uint64(last + 1)):
        seat = chain.new_seat[monomer]
        chain.new_seat[monomer], chain.seat[monomer] = chain.seat[monomer], seat
        chain.sitter[seat] = monomer
    for mover in range(np.uint64(movers)):
        seat, site = chain.movers[mover], chain.new_site[mover]
        chain.new_site[mover] = chain.site[seat]
        _resite(chain, seat, site)
