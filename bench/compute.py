"""The C examples as jobs, against bare wasmtime with the same guards and against native code.

A job's CPU time is that of the node, the fork server and the worker together, less that of an engine that is
started and given next to nothing to do. A virtual core's speed drifts by more than the target allows, so the
examples run on one core, by turns, and the figures are those of the round whose ratio is the median.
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

from bench.meters import best, by_turns, one_core
from bench.table import Row, alone
from node.compute import Engine, Limits, sandbox
from tests.compute.jobs import ECHO, EXAMPLES, compile_c, job, run

TRIVIAL_JOBS, MOST = 200, 1.15
INPUTS = {"heat": b"200 12000 0.2", "ising": b"64 40000 2.3"}
FUEL = 10**12


def measure(full: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, echo, rounds = Path(name), job(ECHO), 11 if full else 7
        idle = partial(_jobs, folder, [(echo, b"")])
        start, many = best(idle, partial(_jobs, folder, [(echo, b"")] * (1 + TRIVIAL_JOBS)), rounds=rounds)
        yield Row("Starting an engine", start * 1e3, "CPU ms")
        yield Row("A trivial job in a warm one", (many - start) / TRIVIAL_JOBS * 1e3, "CPU ms")
        for example, stdin in INPUTS.items():
            source = EXAMPLES / f"{example}.c"
            module = compile_c(source, folder)
            as_a_job = partial(_jobs, folder, [(echo, b""), (module, stdin)])
            as_a_job()  # which compiles it
            with one_core():
                turns = by_turns(idle, as_a_job, _bare(folder, module, stdin), rounds=rounds)
                (native,) = best(_native(folder, source, stdin))
            pairs = [(whole - start, bare) for start, whole, bare in turns]
            ours, bare = sorted(pairs, key=lambda pair: pair[0] / pair[1])[rounds // 2]
            beside = "native code; bare wasmtime"
            yield Row(f"{example}.c as a job", ours, "CPU s", native, bare, beside, within=MOST)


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
