"""Positions in a periodic cube, and the loop over pairs.

A coordinate is a 32-bit integer that spans the cube, so a difference wraps round to the nearest
image by itself, and a step is undone exactly. A cluster or a chain has a cube too large to feel.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from parflat.arrays import Floats
from parflat.models.contract import Rng
from parflat.models.particles.potential import CLOSEST, Radial, fast

Point = tuple[Any, Any, Any]

SPAN = 2**32


def padded(count: int) -> int:
    """To whole blocks, which the processor takes without a scalar remainder."""
    return 16 if count <= 16 else -(-count // 32) * 32


def point(at: Any, index: int) -> Point:
    place = np.uint64(index)
    return at[0, place], at[1, place], at[2, place]


def put(at: Any, index: int, where: Point) -> None:
    place = np.uint64(index)
    at[0, place], at[1, place], at[2, place] = where


def shifted(where: Point, x: Any, y: Any, z: Any) -> Point:
    return np.int32(where[0] + x), np.int32(where[1] + y), np.int32(where[2] + z)


def _apart(one: Point, other: Point) -> Point:
    x, y, z = shifted(one, -other[0], -other[1], -other[2])
    return np.float32(x), np.float32(y), np.float32(z)


class Space(NamedTuple):
    side: float

    @property
    def unit(self) -> float:
        return self.side / SPAN

    def whole(self, positions: Floats) -> Any:
        """[3, particle], from positions [particle, 3]."""
        return np.rint(positions.T / self.unit).astype(np.int64).astype(np.int32)

    def kick(self) -> Callable[[Rng, float], tuple[int, int, int]]:
        unit = self.unit

        def kick(rng: Rng, step: float) -> tuple[int, int, int]:
            """Uniform in a cube."""
            reach = step / unit
            x, y = int(rng.uniform(-reach, reach)), int(rng.uniform(-reach, reach))
            return x, y, int(rng.uniform(-reach, reach))

        return kick

    def offset(self) -> Callable[[Point, Point], Point]:
        unit = np.float32(self.unit)

        def offset(one: Point, other: Point) -> Point:
            x, y, z = _apart(one, other)
            return x * unit, y * unit, z * unit

        return offset

    def pair_sum(self, radial: Radial, room: int) -> Callable[[Any, int, int, Point], float]:
        """For arrays `at`[3, room]."""
        area, is_short = np.float32(self.unit**2), room <= 32

        @fast
        def pair_sum(at: Any, count: int, skipped: int, where: Point) -> float:
            """Between a point and the first `count` particles, but for one."""
            total = np.float32(0)
            for other in range(room if is_short else (count + 31) & -32):
                x, y, z = _apart(point(at, other), where)
                term = np.float32(radial(max((x * x + y * y + z * z) * area, CLOSEST)))
                counts = (np.int32(other) < np.int32(count)) & (
                    np.int32(other) != np.int32(skipped)
                )
                total += term if counts else np.float32(0)
            return np.float64(total)

        return pair_sum
