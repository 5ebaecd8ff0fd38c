"""All the roots of a function or a system in a box, by a biased random walk."""

from parflat.roots.finder import find_roots
from parflat.roots.result import Root, Roots

__all__ = ["Root", "Roots", "find_roots"]
