"""All the roots of a function or a system in a box, by a biased random walk."""

from parflat.roots.result import Root, Roots
from parflat.roots.search import find_roots

__all__ = ["Root", "Roots", "find_roots"]
