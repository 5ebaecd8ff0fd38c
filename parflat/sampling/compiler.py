"""How kernels are compiled and cached. All numba options live here."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def inlined(function: Function) -> Function:
    """Compile a helper into each kernel that calls it."""
    return cast(Function, njit(error_model="numpy", forceinline=True)(function))


@cache
def _sources() -> bytes:
    package = Path(__file__).parents[1]
    files = [package / "simd.py", package / "models/rules.py", *package.glob("sampling/**/*.py")]
    return b"".join(file.read_bytes() for file in sorted(files))


def jit(function: Function, checked: bool) -> Function:
    """Compile a user's function into its callers; if `checked`, with tests of array bounds."""
    return cast(
        Function, njit(error_model="numpy", forceinline=True, boundscheck=checked)(function)
    )


def specialise(
    template: Function, variant: str, names: dict[str, Any], inline: bool = False
) -> Function:
    """Compile `template` with `names` as its globals, cached on disk under `variant`.

    numba caches no closure over compiled code, and notices edits only in the function's own file.
    A copy named after the variant and all the sources is cached, and is never stale.
    """
    copy = FunctionType(template.__code__, template.__globals__ | names, template.__name__)
    digest = hashlib.sha256(variant.encode() + _sources()).hexdigest()[:16]
    copy.__qualname__ = f"{template.__name__}_{digest}"
    return cast(Function, njit(error_model="numpy", cache=not inline, forceinline=inline)(copy))
