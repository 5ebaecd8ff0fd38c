"""The source of the batch scripts in jobs/. To rewrite them:  python tests/example_scripts.py"""

import contextlib
from pathlib import Path

from parflat.slurm import FIND_PARFLAT, Allocation, batch_script, header

ROOT = Path(__file__).parents[1]
STUDY = Allocation(tasks=2, seconds=3600)
RUNS = {  # the job, the allocation, the sizes and the seeds
    "long": ("long", Allocation(tasks=32), (), ()),
    "sizes": ("ising2d", Allocation(tasks=4, seconds=3600), (16, 32, 64), (1, 2)),
    "tc_ising2d": ("tc_ising2d", STUDY, (16, 24, 32, 48), ()),
    "tc_ising3d": ("tc_ising3d", STUDY, (8, 12, 16, 20), ()),
    "tc_heisenberg": ("tc_heisenberg", STUDY, (6, 8, 12, 16), ()),
    "tc_xy": ("tc_xy", STUDY, (8, 12, 16, 24, 32, 48), ()),
    "tc_potts": ("tc_potts", STUDY, (12, 16, 20, 24, 32), ()),
}
MIXING_TIME = f"""\
# Gaps and tunnelling times of large square lattices, one core for each.
# Afterwards:  python jobs/mixing_time.py tmes-L*.json
set -euo pipefail

{FIND_PARFLAT}

# The time grows as L^4.8: expect about 4 minutes at L = 48, and 6 hours at L = 128.
side=$SLURM_ARRAY_TASK_ID
output="tmes-L$side.json"
"$parflat" tmes --dim 2 --sizes "$side" --tunnelling --seed 1 --format json >"$output.part"
mv "$output.part" "$output"
"""


def scripts():
    """The text of each script, by its path."""
    with contextlib.chdir(ROOT):
        texts = {
            name: batch_script(f"jobs/{job}.toml", allocation, {}, sizes, seeds, portable=True)
            for name, (job, allocation, sizes, seeds) in RUNS.items()
        }
    directives = {"job-name": "mixing-time", "ntasks": 1, "threads-per-core": 1}
    directives |= {"time": "12:00:00", "array": "48,64,96,128"}
    texts["mixing_time"] = "\n".join([*header(directives), MIXING_TIME])
    return {ROOT / "jobs" / f"{name}.sbatch": text for name, text in texts.items()}


if __name__ == "__main__":
    for path, text in scripts().items():
        path.write_text(text)
