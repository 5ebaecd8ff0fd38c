"""The rules by which a window's working ln g is updated, and nothing else."""
