"""From a density of states to thermodynamics, transitions and their error bars. Needs no MPI."""
