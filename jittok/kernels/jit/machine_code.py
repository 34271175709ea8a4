"""The kernel cache: one file of object code for each kernel and key, and loading it into this process.

Numba's own cache misses a change in another file, writes its index without a lock, and needs all of Numba
imported to load anything.
"""

import ctypes
import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jittok.storage import DiskCache, package_digest

EXTERNAL_NAMES = ["PyLong_AsVoidPtr"]
BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")

_KERNEL_IMPORT = re.compile(rb"^from jittok\.kernels\.(?!jit\b)([\w.]+) import", re.MULTILINE)
_CACHE = DiskCache("kernels", most_entries=4096)

_addresses: dict[Callable[..., int], int] = {}
_lock = threading.RLock()


def entry_address(function: Callable[..., int]) -> int:
    """The address of `int64 entry(int64 *frame)` for a kernel."""
    if function not in _addresses:
        with _lock:
            if function not in _addresses:
                _addresses[function] = _load(function)
    return _addresses[function]


@cache
def source_digest(module_name: str) -> bytes:
    """A digest of a module's source, and of the kernel modules that it imports."""
    source = Path(str(sys.modules[module_name].__file__)).read_bytes()
    imported = (source_digest(f"jittok.kernels.{name.decode()}") for name in _KERNEL_IMPORT.findall(source))
    return hashlib.sha256(b"".join([source, *imported, package_digest("kernels/jit")])).digest()


def target_machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, codemodel="jitdefault", jit=True)


def _load(function: Callable[..., int]) -> int:
    import llvmlite.binding as llvm

    symbol = f"{function.__module__}.{function.__name__}"
    code = _object_code(function, symbol)
    for name in EXTERNAL_NAMES:
        llvm.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(symbol)


def _object_code(function: Callable[..., int], symbol: str) -> bytes:
    key = hashlib.sha256(source_digest(function.__module__) + _environment()).digest()
    name = f"{function.__name__}-{key.hex()[:24]}.o"
    if stored := _CACHE.read(name):
        return bytes(stored)

    _announce_compilation()
    from jittok.kernels.jit import compiler

    code = compiler.object_code(function, symbol)
    _CACHE.write(name, code)
    return code


@cache
def _announce_compilation() -> None:
    print("jittok: compiling kernels for this machine; later runs reuse them", file=sys.stderr)


@cache
def _environment() -> bytes:
    """Everything but our own source that decides what code a kernel compiles to."""
    import llvmlite

    numba = find_spec("numba")  # Its version is read as a file, since importing it takes 0.2 s.
    numba_version = Path(str(numba and numba.origin)).with_name("_version.py").read_bytes()
    facts = (llvmlite.__version__, sys.implementation.cache_tag, sys.platform, processor(), BOUNDS_CHECKED)
    return numba_version + repr(facts).encode()


@cache
def processor() -> tuple[str, str]:
    """The name and the features of the processor that kernels are compiled for."""
    import llvmlite.binding as llvm

    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    host_features = "" if name == "generic" else llvm.get_host_cpu_features().flatten()
    return name, os.environ.get("NUMBA_CPU_FEATURES", host_features)


@cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


if hasattr(os, "register_at_fork"):  # A child must not inherit half of a compilation.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
