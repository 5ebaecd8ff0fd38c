"""Compiled kernels, random streams and the state of a walker."""
