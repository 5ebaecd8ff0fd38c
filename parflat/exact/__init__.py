"""Exact densities of states. Needs no MPI."""

from parflat.exact.ising import ExactDos, ising

__all__ = ["ExactDos", "ising"]
