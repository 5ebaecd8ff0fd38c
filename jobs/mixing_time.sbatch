#!/bin/bash
# Gaps and tunnelling times of large square lattices, one core for each. Activate parflat's
# environment and submit; afterwards:  python jobs/mixing_time.py tmes-L*.json
#SBATCH --job-name=mixing-time
#SBATCH --ntasks=1
#SBATCH --time=12:00:00
#SBATCH --array=48,64,96,128
set -euo pipefail

# The time grows as L^4.8: expect about 4 minutes at L = 48, and 6 hours at L = 128.
output="tmes-L$SLURM_ARRAY_TASK_ID.json"
parflat tmes --dim 2 --sizes "$SLURM_ARRAY_TASK_ID" --tunnelling --seed 1 --format json >"$output.part"
mv "$output.part" "$output"
