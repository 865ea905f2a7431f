"""From a user's file to what a provider is sent. What is sure to fail is refused here, before it is ordered."""

import re
from pathlib import PurePath

from node.compute.job import MAX_MODULE, Program
from node.errors import BadInput
from node.units import show_size

_MODULE, _COMPONENT = b"\0asm\1\0\0\0", b"\0asm\x0d\0\1\0"
_BUILD = "Build it as a WASI preview 1 command, as in `zig cc --target=wasm32-wasi -O2 job.c -o job.wasm`."


def prepare(name: str, data: bytes) -> Program:
    """`name` says what kind of file this is. This blocks, and for long the first time that it is given Python."""
    if len(data) > MAX_MODULE:
        raise _bad(f"{name} is over {show_size(MAX_MODULE)}.", "Pass its data as input, or strip it.")
    suffix = PurePath(name).suffix.lower()
    if suffix == ".py":
        from node.compute.python import prepare_script

        return Program(*prepare_script(name, data))
    if data.startswith(b"\0asm") or suffix == ".wasm":
        return Program(_checked(name, data))
    if suffix == ".wat":
        return Program(_checked(name, _assembled(name, data)))
    raise _bad(f"{name} is not a .wasm, .wat or .py file.", _BUILD)


def _assembled(name: str, data: bytes) -> bytes:
    import wasmtime

    try:
        return bytes(wasmtime.wat2wasm(data.decode("utf-8-sig")))
    except UnicodeError:
        raise _bad(f"{name} is not UTF-8 text.", "Save it as UTF-8.") from None
    except wasmtime.WasmtimeError as error:
        where = re.search(r"<anon>:(\d+):(\d+)", str(error))
        place = f"{name}, line {where[1]}, column {where[2]}" if where else name
        cause = str(error).partition("\n")[0]
        raise _bad(f"{place}: {cause}.", "Mend the WebAssembly text there.") from None


def _checked(name: str, module: bytes) -> bytes:
    """Validating takes time in proportion to size, and runs nothing. Imports are checked when the job starts."""
    import wasmtime

    from node.compute import sandbox

    if module.startswith(_COMPONENT):
        raise _bad(f"{name} is a component, not a module.", _BUILD)
    if not module.startswith(_MODULE):
        raise _bad(f"{name} is not WebAssembly.", _BUILD)
    config = sandbox.configuration()
    config.parallel_compilation = False  # leave no threads in the caller's process
    try:
        wasmtime.Module.validate(wasmtime.Engine(config), module)
    except wasmtime.WasmtimeError as error:
        raise _bad(f"{name}: {sandbox.invalid(error).detail}", _BUILD) from None
    return module


def _bad(message: str, hint: str) -> BadInput:
    return BadInput(message, hint, code="bad_job")
