"""The passes that Numba runs on a kernel, without the work that ours do not need."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.runtime import rtsys

from .inference import TYPING
from .lowering import LeanLower


class _KernelLibrary(JITCodeLibrary):
    """A kernel's code. It is optimised as a whole, once the functions that it calls have been linked in."""

    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # the reference counter
            super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _InlinedLibrary(_KernelLibrary):
    """The code of a function that only kernels call. Numba would optimise it and make machine code that never runs."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """Numba asks this to store the function's Python globals beside its machine code, of which there is none."""
        return SimpleNamespace(set_env=lambda name, environment: None)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "fastmetrics_lowering"
    lowering_class = LeanLower

    def run_pass(self, state: Any) -> Any:
        library = _InlinedLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().run_pass(state)


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    untyped_passes.DeadBranchPrune,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    _Lowering,
    typed_passes.NoPythonBackend,
)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects, and Python's collector would search them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class LeanCompiler(CompilerBase):
    """Compiles loops and arithmetic. It has no passes for closures, comprehensions, `with` or `raise`."""

    def define_pipelines(self) -> list[Any]:
        """The only pipeline."""
        manager = PassManager("fastmetrics")
        for each in _PASSES:
            manager.add_pass(each, each.name())
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        """Compile a function."""
        self.state.typingctx = TYPING
        with _collector_paused():
            return super().compile_extra(function)
