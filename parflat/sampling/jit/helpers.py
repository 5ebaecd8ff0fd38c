"""Compiling a helper no further than its caller needs.

numba optimises each function together with all that it calls, and makes machine code of it. A loop
that lies five helpers deep would go through that five times. Only the kernel's copy runs.
"""

from functools import partial
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from parflat.sampling.jit.data import constant_array


class _ForLinking(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """The kernel's own optimisation covers it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # it keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = Linkage.available_externally  # LLVM emits no code for it
        super()._finalize_final_module()


class HelperCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing_context: Any, target: Any, library: Any, *others: Any) -> None:
        super().__init__(typing_context, target, _ForLinking(target.codegen(), "helper"), *others)
        context = self.state.targetctx  # its own copy
        context.make_constant_array = partial(constant_array, context)
