"""T_c of the 3D Heisenberg model from Binder crossings. First: sbatch jobs/tc_heisenberg.sbatch"""

from pathlib import Path

import parflat

ACCEPTED = 1.4430

runs = sorted(Path().glob("tc_heisenberg-L*.h5"))
found = parflat.scaling(runs, nu=0.711, omega=0.78)
for (small, large), crossing in found.crossings.items():
    print(f"L = {small} and {large}: T = {crossing.temperature}, ν = {crossing.nu}")
best = found.limits["binder_crossing_temperature"][1].value
print(f"T_c = {best}, {best.value / ACCEPTED - 1:+.3%} from the accepted {ACCEPTED}")
parflat.plot(runs, ["heat_capacity", "connected_susceptibility", "binder"], [1.38, 1.6]).savefig(
    "tc_heisenberg.png", dpi=150
)
