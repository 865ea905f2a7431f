"""The C examples as jobs, against bare wasmtime with the same guards and against native code.

CPU time, the best of several rounds taken in turns. A job's time is that of the node, the fork server and the worker
together, less that of an engine that is started and given next to nothing to do.
"""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import wasmtime

from bench.meters import best
from bench.table import Row, alone
from node.compute import Engine, Limits, sandbox
from tests.compute.jobs import ECHO, EXAMPLES, compile_c, job, run

TRIVIAL_JOBS, MOST = 200, 1.15
INPUTS = {"heat": b"200 12000 0.2", "ising": b"64 40000 2.3"}
FUEL = 10**12


def measure(full: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, echo, rounds = Path(name), job(ECHO), 9 if full else 5
        idle = partial(_jobs, folder, [(echo, b"")])
        start, many = best(idle, partial(_jobs, folder, [(echo, b"")] * (1 + TRIVIAL_JOBS)), rounds=rounds)
        yield Row("Starting an engine", start * 1e3, "CPU ms")
        yield Row("A trivial job in a warm one", (many - start) / TRIVIAL_JOBS * 1e3, "CPU ms")
        for example, stdin in INPUTS.items():
            source = EXAMPLES / f"{example}.c"
            module = compile_c(source, folder)
            as_a_job = partial(_jobs, folder, [(echo, b""), (module, stdin)])
            as_a_job()  # which compiles it
            start, ours, bare, native = best(
                idle, as_a_job, _bare(folder, module, stdin), _native(folder, source, stdin), rounds=rounds
            )
            beside = "native code; bare wasmtime"
            yield Row(f"{example}.c as a job", ours - start, "CPU s", native, bare, beside, within=MOST)


def _jobs(folder: Path, jobs: list[tuple[bytes, bytes]]) -> None:
    async def session() -> None:
        engine = Engine(folder / "cache")
        for module, stdin in jobs:
            outcome = await run(engine, module, stdin, fuel=FUEL)
            assert outcome.status == "ok", outcome
        await engine.close()

    asyncio.run(session())


def _bare(folder: Path, module: bytes, stdin: bytes) -> Callable[[], object]:
    """In this process, already compiled, with wasmtime's own memory and WASI."""
    engine = wasmtime.Engine(sandbox.configuration())
    compiled, linker = wasmtime.Module(engine, module), wasmtime.Linker(engine)
    linker.define_wasi()
    (folder / "stdin").write_bytes(stdin)

    def once() -> None:
        store, streams = wasmtime.Store(engine), wasmtime.WasiConfig()
        streams.stdin_file = folder / "stdin"
        store.set_wasi(streams)
        store.set_fuel(FUEL)
        store.set_limits(memory_size=Limits().memory)
        linker.instantiate(store, compiled).exports(store)["_start"](store)

    return once


def _native(folder: Path, source: Path, stdin: bytes) -> Callable[[], object]:
    compiler = ["cc"] if shutil.which("cc") else [sys.executable, "-m", "ziglang", "cc"]
    subprocess.run([*compiler, "-O2", source, "-lm", "-o", folder / "native"], check=True)
    return partial(subprocess.run, [folder / "native"], input=stdin, capture_output=True, check=True)


if __name__ == "__main__":
    alone(measure)
