"""T_c and latent heat of the 10-state Potts model. First: sbatch jobs/tc_potts.sbatch"""

import math
from pathlib import Path

import numpy as np

import parflat

EXACT = {"T_c": 1 / math.log(1 + math.sqrt(10)), "Latent heat": 0.696049}

runs = sorted(Path().glob("tc_potts-L*.h5"))
found = parflat.scaling(runs, ratio=10)  # ten ordered phases coexist with the disordered one
for side, size in found.sizes.items():
    temperature, heat = (size.estimates[n] for n in ("equal_weight_temperature", "latent_heat"))
    print(f"L = {side}: T = {temperature}, latent heat = {heat}")
# With that ratio the temperature converges exponentially, so the largest size beats any power law.
critical = found.sizes[max(found.sizes)].estimates["equal_weight_temperature"]
best = {"T_c": critical, "Latent heat": found.limits["latent_heat"][1].value}
for name, exact in EXACT.items():
    print(f"{name} = {best[name]}, {best[name].value / exact - 1:+.3%} from the exact {exact:.6f}")
parflat.plot(runs, ["distribution", "heat_capacity", "energy"], np.linspace(0.69, 0.72)).savefig(
    "tc_potts.png", dpi=150
)
parflat.plot_scaling(found).savefig("tc_potts_limits.png", dpi=150)
