#!/bin/bash
# Activate parflat's environment, then submit from the folder that holds jobs/.
#SBATCH --job-name=long
#SBATCH --ntasks=32
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --open-mode=append
#SBATCH --requeue

cancelled=
srun --kill-on-bad-exit=0 --wait=60 parflat run jobs/long.toml &
launcher=$!
trap 'kill -USR1 "$launcher"' USR1
trap 'cancelled=yes' TERM INT

# A signal makes `wait` return early, so wait until the launcher has really gone.
while kill -0 "$launcher" 2>/dev/null; do wait "$launcher"; done
wait "$launcher"
status=$?

# 75 means saved but unfinished. A cancelled job saves too, and stays cancelled.
if [ "$status" -eq 75 ] && [ -z "$cancelled" ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
