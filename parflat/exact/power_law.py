"""Straight lines in log-log."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from parflat.arrays import Floats


@dataclass(frozen=True)
class PowerLaw:
    """value = amplitude × size^exponent. With a single size, nothing is known and all is NaN."""

    exponent: float
    exponent_error: float
    amplitude: float
    local_exponents: Floats  # between successive sizes
    local_exponent_errors: Floats


def fit_power_law(sizes: ArrayLike, values: ArrayLike, errors: ArrayLike = 0.0) -> PowerLaw:
    """Unweighted least squares.

    The exponent's error comes from the scatter about the line, or from the values' `errors` if
    those give more. Neither shows how far the exponent will drift at larger sizes.
    """
    x, y = np.log(np.asarray(sizes, float)), np.log(np.asarray(values, float))
    noise = np.asarray(errors, float) / np.asarray(values, float)
    steps = np.diff(x)
    local = np.diff(y) / steps, np.hypot(noise[1:], noise[:-1]) / np.abs(steps)
    if len(x) < 2:
        return PowerLaw(math.nan, math.nan, math.nan, *local)
    lever = (x - x.mean()) / (len(x) * x.var())
    exponent = float(lever @ y)
    residuals = y - exponent * x
    scatter = len(x) * residuals.var() / (len(x) - 2) if len(x) > 2 else 0.0
    variance = max(scatter * (lever @ lever), lever**2 @ noise**2)
    return PowerLaw(exponent, math.sqrt(variance), math.exp(residuals.mean()), *local)
