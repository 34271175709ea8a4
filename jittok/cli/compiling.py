"""The `compile` command, which fills the kernel cache ahead of time."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import click

import jittok.kernels
from jittok.cli import options
from jittok.cli.output import notice, report
from jittok.errors import InvalidValueError, StorageError
from jittok.kernels.jit import machine_code
from jittok.kernels.jit.calls import JIT_DISABLED, Kernel
from jittok.kernels.jit.processors import baseline_target, own_target
from jittok.storage import cache_folder, replacing

_NOT_THE_ENGINE = ("jit", "public")
"""The compiler itself, and the dispatchers that Numba compiles along with a user's own code."""


@click.command("compile")
@click.option(
    "--target", metavar="BASELINE", help="Such as x86-64-v3 or armv8-a. By default, this processor."
)
@click.option("--progress/--no-progress", default=True, help="Name each kernel on stderr.")
@options.in_json
def compile_kernels(target: str | None, progress: bool, in_json: bool) -> None:
    """Compile every kernel now, so that no later call waits.

    The code for a baseline serves every processor that has its features.
    """
    if JIT_DISABLED:
        raise InvalidValueError("NUMBA_DISABLE_JIT is set, so nothing can be compiled. Unset it.")
    chosen = own_target() if target is None else baseline_target(target)
    folder, kernels = cache_folder("kernels"), every_kernel()
    missing = [function for function in kernels if not machine_code.is_stored(function, chosen)]
    if missing:
        _check_writable(folder)
    for number, function in enumerate(missing, 1):
        if progress:
            notice(f"compiling {number} of {len(missing)}: {machine_code.symbol_of(function)}")
        machine_code.object_code(function, chosen)
        if not machine_code.is_stored(function, chosen):
            raise StorageError(f"{folder} did not keep the code. If its disk is full, make room.")
    facts = {"target": target or chosen.name, "kernels": len(kernels), "compiled": len(missing)}
    report(facts | {"folder": str(folder)}, in_json)


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        with replacing(folder / ".probe"):
            pass
        (folder / ".probe").unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"{folder} cannot be written: {error.strerror}. Set XDG_CACHE_HOME to a folder that can."
        ) from error


def every_kernel() -> list[Callable[..., int]]:
    root = Path(jittok.kernels.__file__).parent
    names = (path.relative_to(root).with_suffix("").parts for path in sorted(root.rglob("[!_.]*.py")))
    modules = (
        import_module(".".join(["jittok.kernels", *name])) for name in names if name[0] not in _NOT_THE_ENGINE
    )
    found = (value for module in modules for value in vars(module).values() if isinstance(value, Kernel))
    return list(dict.fromkeys(kernel.function for kernel in found))


COMMANDS = [compile_kernels]
