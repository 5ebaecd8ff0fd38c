"""Two phases that coexist in a walk in an order parameter, such as vapour and liquid."""

import numpy as np

from parflat.analysis.measured import Measured, stands_out
from parflat.analysis.order_walks import OrderWalk
from parflat.analysis.two_peaks import (
    LEAST_BARRIER,
    check_ratio,
    equal_weight,
    level_peaks,
    share_below,
    tangent,
    valley_of,
)
from parflat.arrays import Floats
from parflat.errors import NoCoexistenceError


def _on_even_grid(walk: OrderWalk) -> tuple[Floats, Floats]:
    """x, and ln g per unit of it."""
    closed = np.isfinite(walk.width)
    x, ln_g = walk.x[closed], walk.ln_g[:, closed]
    if walk.width.any():
        ln_g = ln_g - np.log(walk.width[closed])
    if len(x) < 5:
        raise NoCoexistenceError(f"{walk.label} has too few levels to show two phases")
    even = np.linspace(x[0], x[-1], min(round(np.ptp(x) / np.diff(x).min()), 10 * len(x)) + 1)
    return even, np.array([np.interp(even, x, curve) for curve in ln_g])


def phases(walk: OrderWalk, ratio: float = 1.0) -> dict[str, Measured]:
    """In the field in which the lower phase weighs `ratio` times the upper.

    The two meet at the bottom of the valley between their peaks. The barrier is in k_B T, at equal
    height.
    """
    check_ratio(ratio)
    x, ln_g = _on_even_grid(walk)
    places = low, bottom, high = tangent(ln_g[0])
    slope = (ln_g[0, high] - ln_g[0, low]) / (x[high] - x[low])
    ln_p = ln_g - slope * x
    refusal = f"{walk.label} shows no coexistence: "
    valleys = barrier = np.zeros(len(ln_p))
    if ln_p[0, low] - ln_p[0, bottom] > LEAST_BARRIER:
        _, _, valleys, _, barrier = level_peaks(x, ln_p, places)
    if not stands_out(barrier):
        raise NoCoexistenceError(
            refusal + f"P({walk.name}) has one peak in any field, within its errors"
        )
    for _ in range(3):  # the valley moves with the field
        tilts = np.array(
            [equal_weight(x, *pair, ratio) for pair in zip(ln_p, valleys, strict=True)]
        )
        valleys = valley_of(x, ln_p - np.outer(tilts, x), places)
    fields = -(slope + tilts) * walk.k_T
    if not walk.is_resolved(fields[0]):
        raise NoCoexistenceError(
            refusal + "a phase reaches an end of the range, or the bins are too wide for its field"
        )
    below = np.array([np.interp(walk.x, x, share_below(x, valley)) for valley in valleys])
    sides = [walk.averages(fields, share) for share in (below, 1 - below)]
    names = ("vapour", "liquid") if walk.volume else ("lower", "upper")
    found = {
        f"{side}_{quantity}": means[quantity]
        for quantity in ("density" if walk.volume else walk.name, "energy")
        for side, means in zip(names, sides, strict=True)
    }
    if walk.volume:
        found |= {"pressure": sides[0]["pressure"], "ln_activity": fields / walk.k_T}
    found |= {walk.field_name: fields, "barrier": barrier}
    return {name: Measured(samples) for name, samples in found.items()}
