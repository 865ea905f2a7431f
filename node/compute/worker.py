"""The life of a process that compiles one module, or runs one job.

The work is done on a second thread. The first waits on the socket, and the process ends the moment that the
engine's side closes: because the job was cancelled or took too long, or because the node died.
"""

import contextlib
import math
import os
import resource
import signal
import socket
import threading
from pathlib import Path
from typing import NoReturn

import wasmtime
from wasmtime.component import Component

from node.compute import sandbox, wire
from node.compute.job import Outcome
from node.compute.python_run import run_script
from node.compute.wasi import Wasi

COMPILE_MEMORY = 4 << 30
MAX_COMPILED = 512 << 20
THREAD_STACK = 2 * sandbox.WASM_STACK  # the host needs room beyond the job's deepest call
NICENESS = 5  # the node and its owner come first


class Worker:
    """Made once, in the fork server. Each fork of it serves one request."""

    def __init__(self) -> None:
        self._box = sandbox.Sandbox()
        self._wasi = Wasi(self._box)

    def serve(self, engine_side: socket.socket) -> None:
        stream = engine_side.makefile("rb")
        (length,) = wire.LENGTH.unpack(stream.read(wire.LENGTH.size))
        request = wire.requests.decode(stream.read(length))
        signal.alarm(
            math.ceil(request.seconds) + 5
        )  # in case the node is suspended, and cannot keep the time
        os.nice(NICENESS)
        threading.stack_size(THREAD_STACK)
        threading.Thread(target=self._answer, args=(request, engine_side)).start()
        stream.read(1)

    def _answer(self, request: wire.Compile | wire.Run, engine_side: socket.socket) -> NoReturn:
        def finish(reply: Outcome | None) -> NoReturn:
            try:
                engine_side.sendall(wire.framed(reply))
            finally:
                os._exit(0)

        try:
            if isinstance(request, wire.Compile):
                finish(self._compile(request))
            gave_up = Outcome("trap", fuel=request.limits.fuel)
            self._box.memory.allow(request.limits.memory, lambda: finish(self._box.judged(gave_up)))
            finish(self._run(request))
        except Exception as error:  # ours and not the job's, so it must not pass for an answer
            finish(Outcome("timeout", detail=f"The engine failed: {error!r}."[: sandbox.MAX_DETAIL]))

    def _compile(self, request: wire.Compile) -> Outcome | None:
        """Compiling burns no fuel, so the system's limits bound it."""
        _lower(resource.RLIMIT_DATA, COMPILE_MEMORY)
        _lower(resource.RLIMIT_CPU, wire.COMPILE_SECONDS)
        _lower(resource.RLIMIT_FSIZE, MAX_COMPILED)
        if not request.module.startswith(b"\0asm"):
            return sandbox.invalid("it is not WebAssembly")
        kind = Component if request.component else wasmtime.Module
        try:
            code = kind(self._box.engine, request.module).serialize()
        except wasmtime.WasmtimeError as error:
            return sandbox.invalid(error)
        with Path(os.fsdecode(request.compiled)).open("wb") as file:
            file.write(code)
            file.flush()
            os.fsync(
                file.fileno()
            )  # machine code is trusted when it is read, so half of it must never be found
        return None

    def _run(self, request: wire.Run) -> Outcome | None:
        engine, kind = self._box.engine, wasmtime.Module if request.script is None else Component
        try:
            with Path(os.fsdecode(request.compiled)).open("rb") as file:  # wasmtime takes only UTF-8 names
                code = kind.deserialize_file(engine, f"/dev/fd/{file.fileno()}")
        except (wasmtime.WasmtimeError, FileNotFoundError):
            return None
        _lower(resource.RLIMIT_FSIZE, 0)
        if isinstance(code, wasmtime.Module):
            return self._box.judged(self._wasi.run(code, request.stdin, request.limits))
        return self._box.judged(
            run_script(engine, code, request.script or b"", request.stdin, request.limits)
        )


def _lower(limit: int, most: int) -> None:
    now, _ = resource.getrlimit(limit)
    if now == resource.RLIM_INFINITY or now > most:
        with contextlib.suppress(ValueError):  # macOS will not limit data
            resource.setrlimit(limit, (most, most))
