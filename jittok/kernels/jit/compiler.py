"""A kernel's Python function, through Numba and LLVM, to object code.

`numba.njit` optimizes and emits each function that it meets, and then again inside each caller. Here Numba
only lowers them, and LLVM runs once for each kernel, which keeps a first start short.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any, get_args, get_origin, get_type_hints

import llvmlite.binding as llvm
from llvmlite import ir
from numba import from_dtype
from numba.core import codegen, compiler, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, signature

from jittok.kernels.jit import frames, lowering, machine_code, vector_lowering
from jittok.kernels.jit.arrays import WORD, Access, FlatArray, from_address
from jittok.kernels.jit.calls import OUT_OF_BOUNDS, Compiled

_SCALARS = {bool: types.boolean, float: types.float64, type(None): types.none}


def object_code(function: Callable[..., int], symbol: str) -> bytes:
    """An object file that defines `int64 symbol(int64 *frame)` and nothing else."""
    with global_compiler_lock:
        lowered = _lower(function, inlined=True)
        library = _Unoptimized(cpu_target.target_context.codegen(), symbol)
        library.add_ir_module(_entry_module(library, lowered, symbol, frames.takes_object(function)))
        library.add_linking_library(lowered.library)
        library.finalize()
        module = library._final_module
        for value in (*module.functions, *module.global_variables):
            if not value.is_declaration and value.name != symbol:
                value.linkage = "internal"

        machine = machine_code.target_machine()
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        # What gains from vectors says so with a primitive; the other loops are short, and only grow.
        tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
        passes = llvm.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
        return machine.emit_object(module)


@cache
def function_type(callee: Compiled) -> Any:
    """What Numba needs to type and lower a call to a helper, a primitive or an external function."""
    declared = [_numba_type(kind) for kind in frames.fields(callee.function).values()]
    result = _numba_type(get_type_hints(callee.function)["return"])

    class Template(AbstractTemplate):
        key = callee.function

        def generic(self, given: Any, _: Any) -> Any:
            return signature(result, *(kind or own for kind, own in zip(declared, given, strict=True)))

    @lower_builtin(callee.function, types.VarArg(types.Any))
    def lower_call(context: Any, builder: Any, call: Any, values: Any) -> Any:
        name = callee.function.__name__
        if callee.style == "external":
            return lowering.call(builder, name, WORD, *values)
        if callee.style == "primitive":
            operands = [
                Access(context, builder, kind, value) if isinstance(kind, FlatArray) else value
                for kind, value in zip(call.args, values, strict=True)
            ]
            emit = getattr(vector_lowering, name, None) or getattr(lowering, name)
            return emit(builder, *operands) or context.get_dummy_value()
        context.add_linking_libs([lowered.library])
        return context.call_internal(builder, lowered.fndesc, call, values)

    if callee.style in ("inlined", "outlined"):
        lowered = _lower(callee.function, inlined=callee.style == "inlined")
    return types.Function(Template)


def _numba_type(kind: Any) -> Any:
    """None stands for an array of any type, which only a primitive may ask for."""
    if kind in frames.DTYPES:
        return FlatArray(from_dtype(frames.DTYPES[kind]))
    if get_origin(kind) is tuple:
        return types.BaseTuple.from_types([_numba_type(item) for item in get_args(kind)])
    if frames.is_record(kind):
        return types.BaseTuple.from_types([_numba_type(item) for item in frames.fields(kind).values()], kind)
    if kind == frames.AnyArray:
        return None
    return _SCALARS.get(kind, types.int64)


class _Unoptimized(codegen.JITCodeLibrary):
    """A library that only links."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _lower(function: Callable[..., Any], *, inlined: bool) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt = False
    flags.error_model = "numpy"
    flags.forceinline = inlined
    context = cpu_target.target_context
    lowered = compiler.compile_extra(
        cpu_target.typing_context,
        context,
        function,
        tuple(_numba_type(kind) for kind in frames.fields(function).values()),
        _numba_type(get_type_hints(function)["return"]),
        flags,
        locals={},
        library=_Unoptimized(context.codegen(), function.__qualname__),
    )
    if not inlined:
        lowered.library.get_function(lowered.fndesc.mangled_name).add_function_attribute("noinline")
    return lowered


def _entry_module(library: Any, lowered: Any, symbol: str, takes_object: bool) -> Any:
    """The function that reads a kernel's arguments from a frame and calls it.

    For a kernel that takes an object it is a `METH_O` method, whose `self` is the address of the frame.
    """
    context = cpu_target.target_context
    module = library.create_ir_module(symbol)
    entry = ir.Function(module, ir.FunctionType(WORD, [WORD] * (1 + takes_object)), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    address = (
        lowering.call(builder, "PyLong_AsVoidPtr", WORD, entry.args[0]) if takes_object else entry.args[0]
    )
    frame = builder.inttoptr(address, WORD.as_pointer())
    words = (builder.load(builder.gep(frame, [WORD(index)])) for index in count(1))
    arguments = [_read(context, builder, kind, words) for kind in lowered.signature.args]
    if takes_object:
        arguments[-1] = entry.args[1]
    status, result = context.call_internal_no_propagate(builder, lowered.fndesc, lowered.signature, arguments)
    builder.ret(builder.select(status.is_error, WORD(0 if takes_object else OUT_OF_BOUNDS), result))
    return module


def _read(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, FlatArray):
        return from_address(context, builder, kind, next(words), next(words))
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_read(context, builder, item, words) for item in kind])
    return builder.icmp_signed("!=", next(words), WORD(0)) if kind == types.boolean else next(words)
