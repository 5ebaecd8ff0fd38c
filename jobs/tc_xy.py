"""The Kosterlitz-Thouless temperature from the helicity modulus. First: sbatch jobs/tc_xy.sbatch

At T_KT, and only there, πΥ / 2T = 1 + 1 / (2 ln L + c) for one constant c: Weber and Minnhagen,
Phys. Rev. B 37, 5986 (1988). So 1 / (πΥ / 2T - 1) - 2 ln L is the same for all sizes.
"""

from pathlib import Path

import numpy as np

import parflat

ACCEPTED = 0.893
TEMPERATURES = np.linspace(0.87, 0.92, 51)

runs = sorted(Path().glob("tc_xy-L*.h5"))
sizes = parflat.by_size(runs)
tables = [parflat.analyze(found, TEMPERATURES) for found in sizes.values()]
modulus, error = (
    np.array([table[f"helicity_modulus{ending}"].mean(axis=1) for table in tables])
    for ending in ("", "_error")  # x and y are correlated, so the mean keeps the error of one
)
ln_side = np.log(list(sizes))


def transition(modulus):
    """Where the fitted slope of c against ln L passes through 0."""
    c = 1 / (np.pi * modulus / (2 * TEMPERATURES) - 1) - 2 * ln_side[:, None]
    slope = np.polyfit(ln_side, c, 1)[0]
    first = np.flatnonzero((slope[:-1] < 0) & (slope[1:] >= 0))[0]  # further on, c has poles
    return np.interp(0, slope[first : first + 2], TEMPERATURES[first : first + 2])


# The sizes are independent, so shifting each by its error in turn gives that of the result.
best = transition(modulus)
shifts = [transition(modulus + error * is_shifted[:, None]) for is_shifted in np.eye(len(sizes))]
spread = np.linalg.norm(shifts - best)
print(f"T_KT = {best:.4f} ± {spread:.4f}, {best / ACCEPTED - 1:+.2%} from the accepted {ACCEPTED}")
parflat.plot(runs, ["helicity_modulus[x]", "vortex_density", "heat_capacity"], [0.85, 1.3]).savefig(
    "tc_xy.png", dpi=150
)
