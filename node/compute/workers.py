"""The node's side of the fork server: start it when first needed, and put one request to a new worker."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys

import msgspec

from node.compute import wire
from node.compute.job import WASMTIME, Outcome

# What an interpreter needs to find its packages. The rest of the environment may hold a passphrase.
_PASSED_ON = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")


class Lost(Exception):
    """A worker gave no reply. The text says why, as a sentence."""


class Workers:
    def __init__(self) -> None:
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._busy: set[socket.socket] = set()

    async def ask(self, request: wire.Compile | wire.Run) -> Outcome | None:
        """The worker lives only as long as this call. Raises `Lost`, or TimeoutError after the request's time."""
        try:
            with self._fork() as ours:
                self._busy.add(ours)
                try:
                    async with asyncio.timeout(request.seconds):
                        return await _exchange(ours, request)
                finally:
                    self._busy.remove(ours)
        except TimeoutError:
            raise
        except (ConnectionError, EOFError, msgspec.DecodeError):
            raise Lost(
                "The job's process ended without an answer: it was killed, or went over a limit."
            ) from None
        except OSError as error:
            raise Lost(f"No process could be started for the job: {error.strerror}.") from None

    async def close(self) -> None:
        """Return once every process is gone."""
        for ours in self._busy:
            with contextlib.suppress(OSError):
                ours.shutdown(socket.SHUT_RDWR)
        if self._server:
            (process, control), self._server = self._server, None
            control.close()
            await asyncio.to_thread(process.wait)

    def _fork(self) -> socket.socket:
        if self._server and self._server[0].poll() is not None:
            self._server[1].close()
            self._server = None
        self._server = self._server or _start_server()
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(ours)
            socket.send_fds(self._server[1], [b"!"], [theirs.fileno()])
            on_failure.pop_all()
        ours.setblocking(False)
        return ours


def _start_server() -> tuple[subprocess.Popen[bytes], socket.socket]:
    from importlib import metadata

    found = next((each.version for each in metadata.distributions(name="wasmtime")), "none")
    if (
        found != WASMTIME
    ):  # another would count fuel differently, and our honest results would look like fraud
        from node.extras import install_command

        mend = install_command(f"wasmtime=={WASMTIME}")
        raise Lost(f"Jobs need wasmtime {WASMTIME}, but {found} is installed. Run: {mend}")
    control, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "node.compute.forkserver"],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            start_new_session=True,  # Ctrl-C is for the node to act on
        )
    control.setblocking(False)
    return process, control


async def _exchange(worker: socket.socket, request: wire.Compile | wire.Run) -> Outcome | None:
    await asyncio.get_running_loop().sock_sendall(worker, wire.framed(request))
    (length,) = wire.LENGTH.unpack(await _receive(worker, wire.LENGTH.size))
    if length > wire.MAX_REPLY:
        raise EOFError
    return wire.replies.decode(await _receive(worker, length))


async def _receive(worker: socket.socket, length: int) -> memoryview:
    whole = rest = memoryview(bytearray(length))
    while rest:
        count = await asyncio.get_running_loop().sock_recv_into(worker, rest)
        if not count:
            raise EOFError
        rest = rest[count:]
    return whole
