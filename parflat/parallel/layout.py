"""Where the windows lie, and which rank hosts which walker."""

import math
from dataclasses import dataclass

import numpy as np


def default_split(ranks: int, levels: int, walkers: int | None) -> tuple[int, int]:
    """Windows and walkers per window that give each rank one walker, as nearly as can be."""
    # Windows narrower than the thermal fluctuations, about √levels, would hinder equilibration.
    most = max(math.isqrt(levels) // 2, 1)
    walkers = walkers or -(-ranks // most)
    return min(max(ranks // walkers, 1), most), walkers


def place_windows(
    found: range, allowed: range, count: int, overlap: float, reach: int
) -> list[range]:
    """Equal windows over the `found` levels, each sharing `overlap` of its width with the next.

    Neighbours share at least 2 × `reach` levels, so some of them hold states. The outer windows
    go on to the ends of `allowed`, where levels may still turn up.
    """
    width = len(found) / (1 + (count - 1) * (1 - overlap))
    starts = found.start + width * (1 - overlap) * np.arange(count)
    padding = max(reach - width * overlap / 2, 0) + 0.5
    firsts = np.maximum(np.floor(starts - padding), found.start).astype(int).tolist()
    stops = np.minimum(np.ceil(starts + width + padding), found.stop).astype(int).tolist()
    return [
        range(
            allowed.start if first == found.start else first,
            allowed.stop if stop == found.stop else stop,
        )
        for first, stop in zip(firsts, stops, strict=True)
    ]


@dataclass(frozen=True)
class Layout:
    """Walkers are numbered window by window, and dealt to ranks in consecutive runs."""

    windows: int
    per_window: int
    ranks: int

    @property
    def walkers(self) -> int:
        return self.windows * self.per_window

    @property
    def most_hosted(self) -> int:
        return -(-self.walkers // self.ranks)

    def host(self, walker: int) -> int:
        return walker * self.ranks // self.walkers

    def hosted(self, rank: int) -> range:
        return range(*(-(-r * self.walkers // self.ranks) for r in (rank, rank + 1)))

    def members(self, window: int) -> range:
        return range(window * self.per_window, (window + 1) * self.per_window)

    def partner(self, walker: int, round_number: int) -> int | None:
        """Who `walker` exchanges with. Even and odd pairs of windows take turns."""
        window, member = divmod(walker, self.per_window)
        side = 1 if (window + round_number) % 2 == 0 else -1
        if not 0 <= window + side < self.windows:
            return None
        # The shift lets each walker meet every walker of the next window in turn.
        return self.members(window + side)[(member + side * (round_number // 2)) % self.per_window]
