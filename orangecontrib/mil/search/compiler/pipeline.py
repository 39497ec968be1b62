"""numba's compiler, less the work that it repeats and the work that plain loops do not need.

numba optimises each function three times and makes machine code of it, and does all that again
within each of its callers. Here that happens once, for a whole kernel.
"""

import gc
from typing import Any

from llvmlite import binding
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager

from orangecontrib.mil.search.compiler.arrays import direct_access
from orangecontrib.mil.search.compiler.recall import remembering

KERNEL, PART = "kernel of MIL", "part of MIL"  # the names of libraries, which the cache keeps
# Kernels have no closures, `with`, `raise`, printing or array expressions, which need the others.
PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Library(JITCodeLibrary):
    """A function's own code, as it was written out, and a list of all that it calls."""

    def __init__(self, codegen: Any, name: str, is_run: bool) -> None:
        super().__init__(codegen, name)
        self._is_run = is_run
        self.called: dict[Any, None] = {}
        self.enable_object_caching()

    def add_linking_library(self, library: Any) -> None:
        for each in library, *(library.called if library.name == PART else ()):
            self.called[each] = self.called.pop(each, None)  # it goes after all of its callers

    def add_ir_module(self, module: Any) -> None:
        parsed = binding.parse_assembly(str(module))
        parsed.data_layout = self._codegen._data_layout
        self._final_module.link_in(parsed)

    def finalize(self) -> None:
        if self.name == KERNEL:
            self._take_in([library for library in self.called if library.name != KERNEL])
            self._optimise()
            self._take_in([library for library in self.called if library.name == KERNEL])
        if self._is_run:
            self._finalize_final_module()
        self._finalized = True

    def _take_in(self, libraries: list[Any]) -> None:
        for library in libraries:  # of each, only what is called so far is taken
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)

    def _optimise(self) -> None:
        for function in self._final_module.functions:
            if function.name.startswith("_ZN7cpython"):  # it only unpacks Python's arguments
                function.add_function_attribute("optnone")
            if function.linkage == binding.Linkage.external and not function.is_declaration:
                function.add_function_attribute("noinline")
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        # Unrolling would add a tenth to the time of compiling, and no speed.
        tuning.loop_vectorization, tuning.loop_unrolling = True, False
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class Pipeline(CompilerBase):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        state = self.state
        name = PART if state.flags.forceinline else KERNEL
        state.library = _Library(state.targetctx.codegen(), name, not state.flags.no_compile)
        state.typingctx = state.targetctx.typing_context = remembering(state.typingctx)
        target, usual = state.targetctx, state.targetctx.get_function  # this function's own copy
        target.get_function = lambda *call, **more: (
            direct_access(target, *call[:2]) or usual(*call, **more)
        )

    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("plain loops")
        for each in PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        """Garbage is left until the end. Collected sooner, it would seem to be long-lived, and
        make Python walk all of Orange's objects again and again."""
        collects = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collects:
                gc.enable()
