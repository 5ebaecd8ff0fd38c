"""The vector kernel: discrete spins on a graph, with many lanes in lockstep."""
