"""The C examples as jobs, against bare wasmtime with the same guards and against native code.

CPU time, the best of several rounds taken in turns. A job's time is that of the node, the fork server and the worker
together, less that of an engine that is started and given next to nothing to do.
"""

import asyncio
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import wasmtime

from node.compute import Engine, Limits, sandbox
from tests.compute.jobs import ECHO, EXAMPLES, compile_c, job, run

ROUNDS, TRIVIAL_JOBS, MOST = 5, 200, 1.15
INPUTS = {"heat": b"200 12000 0.2", "ising": b"64 40000 2.3"}
FUEL = 10**12


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder, echo = Path(name), job(ECHO)
        idle = partial(_jobs, folder, [(echo, b"")])
        start, many = _best(idle, partial(_jobs, folder, [(echo, b"")] * (1 + TRIVIAL_JOBS)))
        print(
            f"starting an engine {start * 1e3:.0f} ms; a warm trivial job {(many - start) / TRIVIAL_JOBS * 1e3:.1f} ms"
        )
        ratios = []
        for example, stdin in INPUTS.items():
            source = EXAMPLES / f"{example}.c"
            module = compile_c(source, folder)
            start, ours, bare, native = _best(
                idle,
                partial(_jobs, folder, [(echo, b""), (module, stdin)]),
                _bare(folder, module, stdin),
                _native(folder, source, stdin),
            )
            ours -= start
            ratios.append(ours / bare)
            print(
                f"{example:6}{ours:6.2f} s   {ours / bare:.2f}x bare wasmtime (at most {MOST})"
                f"   {ours / native:.1f}x native"
            )
    return int(max(ratios) > MOST)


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


def _best(*ways: Callable[[], object]) -> list[float]:
    rounds = [[_cpu_seconds(way) for way in ways] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def _cpu_seconds(way: Callable[[], object]) -> float:
    def used() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    before = used()
    way()
    return used() - before


if __name__ == "__main__":
    sys.exit(main())
