"""numba's compiler, less the work that it repeats and the work that plain loops do not need.

numba optimises each function three times and makes machine code of it, and does all that again
within each of its callers. Here that happens once, for a whole kernel.
"""

import gc
import operator
from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager

# --- One element of a contiguous array, read or written in a fraction of numba's instructions


def direct_access(context: Any, function: Any, called: Any) -> Callable | None:
    """What writes the code for `array[i, ...]` or its assignment. None for any other call."""
    if getattr(function, "typing_key", function) not in (operator.getitem, operator.setitem):
        return None
    array, index, *value = called.args
    if not isinstance(array, types.Array) or array.layout != "C" or array.dtype == types.boolean:
        return None
    is_tuple = isinstance(index, types.BaseTuple)
    kinds = [*index] if is_tuple else [index]
    if len(kinds) != array.ndim or not all(isinstance(kind, types.Integer) for kind in kinds):
        return None
    data, shape = map(context.data_model_manager[array].get_field_position, ("data", "shape"))

    def build(builder: Any, args: Any, _location: Any = None) -> Any:
        offset = None
        for axis, kind in enumerate(kinds):
            size = builder.extract_value(args[0], [shape, axis])
            i = builder.extract_value(args[1], axis) if is_tuple else args[1]
            i = context.cast(builder, i, kind, types.intp)
            if kind.signed:  # it may count from the end
                i = builder.select(builder.icmp_signed("<", i, i.type(0)), builder.add(i, size), i)
            offset = builder.add(builder.mul(offset, size), i) if axis else i
        address = builder.gep(builder.extract_value(args[0], data), [offset])
        if not value:
            return builder.load(address)
        builder.store(context.cast(builder, args[2], value[0], array.dtype), address)
        return None

    return build


# --- Working out the types of each kind of call once. Most are sums, comparisons and indexing, for
# each of which numba would go through dozens of candidates, several times over.


@cache
def remembering(context: Any) -> Any:
    """A copy of a typing context. Other users of numba keep the original."""
    quicker = copy(context)
    quicker.resolve_function_type = _once(context.resolve_function_type)
    quicker.resolve_value_type = lambda value: _remembering(context.resolve_value_type(value))
    return quicker


def _remembering(kind: Any) -> Any:
    return _function(kind) if type(kind) is types.Function else kind


@cache
def _function(kind: Any) -> Any:
    quicker = copy(kind)
    quicker.get_call_type = _once(kind.get_call_type)
    return quicker


def _once(resolve: Callable) -> Callable:
    known = cache(lambda subject, args, named: resolve(subject, args, dict(named)))
    return lambda subject, args, named: known(subject, tuple(args), tuple(dict(named).items()))


# --- The pipeline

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
