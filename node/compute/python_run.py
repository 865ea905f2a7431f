"""Runs the Python guest, which is a component, over the same `World` and at the same charges as a WASI module.

The guest comes from the requester, so it is trusted no more than any module: it may be any component at all.
`python-guest/job.wit` says what it imports and exports.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import wasmtime
from wasmtime.component import Component, Linker

from node.compute import sandbox
from node.compute.job import Limits, Outcome
from node.compute.wasi import BYTE_FUEL, CALL_FUEL, STDERR, STDOUT
from node.compute.world import EPOCH, Stop, World
from node.units import show_size

LISTED_BYTE_FUEL = 5_000  # a `list<u8>` crosses to the guest an object at a time
MAX_DRAW = 1 << 16  # the guest's C library asks for 256 bytes at once

# What wasmtime's bindings, or our own calls, raise when a component's types are not those of `job.wit`.
_MISTYPED = (TypeError, ValueError, AttributeError, AssertionError, OverflowError, NotImplementedError)


def run_script(
    engine: wasmtime.Engine, guest: Component, script: bytes, stdin: bytes, limits: Limits
) -> Outcome:
    store = sandbox.new_store(engine, limits)
    world = World(store, stdin, limits)
    try:
        run = _linker(engine, guest, world).instantiate(store, guest).get_func(store, "run")
        if run is None:
            return sandbox.invalid("it exports no function `run`")
        ending = _returned(run(store, script.decode("latin-1")), world, limits)
    except Stop as stop:
        ending = stop.outcome
    except wasmtime.WasmtimeError as error:
        ending = _stopped(error, world, limits)
    except _MISTYPED:
        ending = sandbox.invalid("it is not a Python guest")
    return replace(ending, output=bytes(world.stdout), stderr=world.stderr)


def _returned(code: object, world: World, limits: Limits) -> Outcome:
    if code is None:
        detail = f"The job asked for more than its {show_size(limits.memory)} of memory."
        return Outcome("out-of-memory", fuel=world.fuel_used, detail=detail)
    if type(code) is not int or not 0 <= code <= 0xFF:
        return sandbox.invalid("it gave no exit code")
    return sandbox.exited(code, world.fuel_used)


def _stopped(error: wasmtime.WasmtimeError, world: World, limits: Limits) -> Outcome:
    """A component's traps reach us as text. The last line is the cause; those before hold names from the guest."""
    cause = str(error).strip().rpartition("\n")[2].strip()
    if "unknown import: `" in cause:
        detail = "The script asked for a process, socket, terminal or thread, which a job cannot have."
        return Outcome("trap", fuel=world.fuel_used, detail=detail)
    _, trapped, kind = cause.partition("wasm trap: ")
    if not trapped:
        return sandbox.invalid(cause)
    if kind.startswith("all fuel consumed"):
        return sandbox.out_of_fuel(limits)
    if kind.startswith("call stack exhausted"):
        return Outcome("stack-overflow", detail="The job's calls were nested too deeply.")
    # As with a module, only `unreachable` leaves a true count of fuel behind.
    fuel = world.fuel_used if "`unreachable`" in kind else limits.fuel
    return Outcome("trap", fuel=fuel, detail=f"The Python interpreter trapped: {kind}.")


@dataclass
class Datetime:
    seconds: int
    nanoseconds: int

    @classmethod
    def at(cls, nanoseconds: int) -> "Datetime":
        return cls(*divmod(nanoseconds, 10**9))


class Calls:
    """The imports that take arguments."""

    def __init__(self, world: World) -> None:
        self._world = world

    def read(self, most: int) -> str:
        data = self._world.stdin.read(most)
        self._world.charge(len(data) * BYTE_FUEL)
        return data.decode("latin-1")

    def write(self, fd: int, data: str) -> None:
        if fd not in (STDOUT, STDERR):
            raise ValueError(fd)
        self._world.charge(len(data) * BYTE_FUEL)
        (self._world.print if fd == STDOUT else self._world.complain)(data.encode("latin-1"))

    def random(self, length: int) -> bytes:
        if not 0 <= length <= MAX_DRAW:
            raise ValueError(length)
        self._world.charge(length * LISTED_BYTE_FUEL)
        return self._world.random(length)


def _linker(engine: wasmtime.Engine, guest: Component, world: World) -> Linker:
    """Every import that is not named here traps. With no directory to start from, every path is simply missing."""
    calls = Calls(world)
    own: dict[str, Callable[..., Any]] = {"read": calls.read, "write": calls.write, "sleep": world.sleep}
    wasi: dict[str, dict[str, Callable[..., Any]]] = {
        "wasi:cli/environment": {"get-environment": list, "get-arguments": list},
        "wasi:cli/exit": {"exit": lambda status: _exit(status, world)},
        "wasi:cli/terminal-stdin": {"get-terminal-stdin": lambda: None},
        "wasi:cli/terminal-stdout": {"get-terminal-stdout": lambda: None},
        "wasi:cli/terminal-stderr": {"get-terminal-stderr": lambda: None},
        "wasi:clocks/monotonic-clock": {"now": lambda: world.elapsed() % 2**64, "resolution": lambda: 1},
        "wasi:clocks/wall-clock": {
            "now": lambda: Datetime.at(EPOCH + world.elapsed()),
            "resolution": lambda: Datetime.at(1),
        },
        "wasi:filesystem/preopens": {"get-directories": list},
        "wasi:random/random": {"get-random-bytes": calls.random},
    }
    linker = Linker(engine)
    with linker.root() as root:
        for name, function in own.items():
            root.add_func(name, _charged(function, world))
        for interface in guest.type.imports(engine):
            if functions := wasi.get(interface.partition("@")[0]):
                with root.add_instance(interface) as instance:
                    for name, function in functions.items():
                        instance.add_func(name, _charged(function, world))
    linker.define_unknown_imports_as_traps(guest)
    return linker


def _charged(function: Callable[..., Any], world: World) -> Callable[..., Any]:
    def call(_store: object, *arguments: object) -> Any:
        world.charge(CALL_FUEL)
        return function(*arguments)

    return call


def _exit(status: Any, world: World) -> None:
    """`os._exit`. WASI 0.2 tells only whether the code was zero."""
    raise Stop(sandbox.exited(0 if status.tag == "ok" else 1, world.fuel_used))
