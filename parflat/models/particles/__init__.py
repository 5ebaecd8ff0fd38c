"""Particles with a pair potential: fluids, clusters and bead-spring chains."""
