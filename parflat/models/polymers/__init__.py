"""Self-avoiding chains on the square and the cubic lattice."""
