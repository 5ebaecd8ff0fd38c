"""T_c and latent heat of the 10-state Potts model. First: sbatch jobs/tc_potts.sbatch"""

import math
from pathlib import Path

import numpy as np

import parflat

EXACT = {"equal_weight_temperature": 1 / math.log(1 + math.sqrt(10)), "latent_heat": 0.696049}

runs = sorted(Path().glob("tc_potts-L*.h5"))
found = parflat.scaling(runs, ratio=10)  # ten ordered phases coexist with the disordered one
for name, exact in EXACT.items():
    for side, size in found.sizes.items():
        print(f"L = {side}: {name} = {size.estimates[name]}")
    limit = found.limits[name][1].value
    print(f"L = ∞: {limit}, {limit.value / exact - 1:+.3%} from the exact {exact:.6f}")
parflat.plot(runs, ["distribution", "heat_capacity", "energy"], np.linspace(0.69, 0.72)).savefig(
    "tc_potts.png", dpi=150
)
parflat.plot_scaling(found).savefig("tc_potts_limits.png", dpi=150)
