"""wasmtime as the profile fixes it, and what each way of stopping means."""

import re
from dataclasses import replace

import wasmtime
from wasmtime import TrapCode

from node.compute.job import Limits, Outcome
from node.compute.memory import Memory
from node.units import show_size

WASM_STACK = 8 << 20
MAX_TABLES, MAX_TABLE_ELEMENTS, MAX_INSTANCES = 8, 250_000, 64  # a component has several instances
MAX_DETAIL = 300


def configuration() -> wasmtime.Config:
    """The features that docs/jobs.md lists, and components: nothing whose result depends on the machine."""
    config = wasmtime.Config()
    config.consume_fuel = True
    config.cranelift_nan_canonicalization = True
    config.cranelift_opt_level = "speed"
    config.memory_init_cow = False  # or the fuel for a module's data would depend on the host's page size
    config.memory_reservation = 1 << 32
    config.memory_may_move = False
    config.max_wasm_stack = WASM_STACK
    wasmtime._bindings.wasmtime_config_async_stack_size_set(
        config.ptr(), 2 * WASM_STACK
    )  # must be the larger
    config.macos_use_mach_ports = False  # they do not survive a fork
    config.wasm_threads = config.wasm_relaxed_simd = config.wasm_stack_switching = False
    config.wasm_multi_memory = config.wasm_memory64 = config.wasm_custom_page_sizes = False
    config.wasm_gc = config.wasm_exceptions = config.gc_support = False  # a heap that no limit would cover
    return config


class Sandbox:
    """Made once, before the fork. Each process then runs one job in its own copy."""

    def __init__(self) -> None:
        config = configuration()
        self.memory = Memory(config)
        self.engine = wasmtime.Engine(config)

    def judged(self, outcome: Outcome) -> Outcome:
        """Put a failure down to memory if some was refused. A job that made do without it has not failed."""
        if self.memory.host_short:
            return Outcome("timeout", detail="The machine that ran the job was short of memory.")
        if self.memory.refusals and outcome.status in ("failed", "trap", "invalid"):
            detail = f"The job asked for more than its {show_size(self.memory.limit)} of memory."
            return replace(outcome, status="out-of-memory", detail=detail)
        return outcome


def new_store(engine: wasmtime.Engine, limits: Limits) -> wasmtime.Store:
    """A store with every limit but that on bytes of memory, which `Memory` keeps."""
    store = wasmtime.Store(engine)
    store.set_fuel(limits.fuel)
    store.set_limits(
        table_elements=MAX_TABLE_ELEMENTS, tables=MAX_TABLES, instances=MAX_INSTANCES, memories=1
    )
    return store


def exited(code: int, fuel: int) -> Outcome:
    if code:
        return Outcome("failed", code, fuel=fuel, detail=f"The job exited with status {code}.")
    return Outcome("ok", fuel=fuel)


def out_of_fuel(limits: Limits) -> Outcome:
    return Outcome("out-of-fuel", fuel=limits.fuel, detail=f"The job used all of its {limits.fuel:,} fuel.")


def too_much_output(limits: Limits, fuel: int) -> Outcome:
    return Outcome(
        "too-much-output", fuel=fuel, detail=f"The job wrote more than {show_size(limits.output)}."
    )


def trapped(trap: wasmtime.Trap, store: wasmtime.Store, limits: Limits) -> Outcome:
    match trap.trap_code:
        case TrapCode.OUT_OF_FUEL:
            return out_of_fuel(limits)
        case TrapCode.STACK_OVERFLOW:
            return Outcome("stack-overflow", detail="The job's calls were nested too deeply.")
        case TrapCode.UNREACHABLE:
            fuel = limits.fuel - store.get_fuel()
        case _:
            # The count was in a register, and is lost. What the store holds leaves out any loop before the trap.
            fuel = limits.fuel
    cause = trap.message.strip().splitlines()[-1].rpartition("wasm trap: ")[2]
    name = next((frame.func_name for frame in trap.frames[:1]), None)
    return Outcome(
        "trap", fuel=fuel, detail=_sentence(f"The job trapped: {cause}" + (f", in {name}" if name else ""))
    )


def invalid(cause: object) -> Outcome:
    # wasmtime has one type of error for the module's faults and the system's. The module's own names never come last.
    if re.search(r"\(os error \d+\)\s*\Z", str(cause)):
        return Outcome("timeout", detail=_sentence(f"The engine failed: {cause}"))
    return Outcome(
        "invalid", detail=_sentence(f"The module cannot be run: {cause}".replace("Caused by:", "-"))
    )


def _sentence(text: str) -> str:
    """One short line, though the names in it are the module's own."""
    return (
        " ".join("".join(c if c.isprintable() else " " for c in text).split())[:MAX_DETAIL].rstrip(".") + "."
    )
