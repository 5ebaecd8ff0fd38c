#!/bin/bash
#SBATCH --job-name=tc_xy
#SBATCH --ntasks=2
#SBATCH --threads-per-core=1
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --open-mode=append
#SBATCH --array=0-5
#SBATCH --requeue

# The job file, as seen from the folder in which you submit.
job=jobs/tc_xy.toml
[ -e "$job" ] || job=${job##*/}

if ! parflat=$(command -v parflat); then
    echo "parflat: not found; activate its environment before you submit" >&2
    exit 2
fi

# An MPI library from pip works only with its own launcher. A site's may need srun's --mpi.
mpiexec=$(dirname "$(realpath "$parflat")")/mpiexec
if [ -x "$mpiexec" ]; then
    launch=("$mpiexec" -n "$SLURM_NTASKS")
else
    launch=(srun --kill-on-bad-exit=0 --wait=60)
fi

case "$SLURM_ARRAY_TASK_ID" in
    0) task=('--set=model.shape=[8, 8]' '--set=output="tc_xy-L8.h5"') ;;
    1) task=('--set=model.shape=[12, 12]' '--set=output="tc_xy-L12.h5"') ;;
    2) task=('--set=model.shape=[16, 16]' '--set=output="tc_xy-L16.h5"') ;;
    3) task=('--set=model.shape=[24, 24]' '--set=output="tc_xy-L24.h5"') ;;
    4) task=('--set=model.shape=[32, 32]' '--set=output="tc_xy-L32.h5"') ;;
    5) task=('--set=model.shape=[48, 48]' '--set=output="tc_xy-L48.h5"') ;;
    *) echo "no such array task" >&2; exit 2 ;;
esac

cancelled=
"${launch[@]}" "$parflat" run "$job" "${task[@]}" &
launcher=$!
trap 'kill -USR1 "$launcher"' USR1
trap 'cancelled=yes' TERM INT

# A signal makes `wait` return early, so wait until the launcher has really gone.
while kill -0 "$launcher" 2>/dev/null; do wait "$launcher"; done
wait "$launcher"
status=$?

# 75 means saved but unfinished. A cancelled job saves too, and stays cancelled.
if [ "$status" -eq 75 ] && [ -z "$cancelled" ]; then
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit "$status"
