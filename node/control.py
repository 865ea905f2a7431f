"""The Unix socket through which commands reach a running `serve`.

A frame is four bytes of length and then msgpack. Requests carry ids, so many can be under way on one
connection. Only the home's owner can open the socket, and whoever does acts as `owner`, or as the
agent that it says it is.
"""

import asyncio
import contextlib
import itertools
import logging
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, Literal, Self, TypeVar, cast

import msgspec
from msgspec import Raw

from node.actions import Action
from node.errors import BY_STATUS, BadInput, NodeError, Unreachable
from node.home import Home

log = logging.getLogger(__name__)

R = TypeVar("R")

MAX_FRAME = 256 << 20  # bytes
MAX_UNDER_WAY = 1_024  # requests on one connection
_MAX_PATH = 100  # bytes that fit a socket's address on every system

Handle = Callable[
    [str, Raw, str | None], Awaitable[Any]
]  # an action's name, its arguments, and which agent asks


class _Request(msgspec.Struct):
    v: Literal[1]
    id: int
    action: str
    arguments: Raw
    agent: str | None = None


class _Failure(msgspec.Struct):
    status: int
    code: str
    message: str
    hint: str


class _Response(msgspec.Struct):
    id: int
    result: Raw
    error: _Failure | None


@contextlib.asynccontextmanager
async def listening(home: Home, handle: Handle) -> AsyncIterator[None]:
    """Serve requests until the block ends. The caller holds the lock that makes it the only one."""
    sessions: set[asyncio.Task[None]] = set()

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = asyncio.create_task(_session(reader, writer, handle))
        sessions.add(session)
        session.add_done_callback(sessions.discard)

    listener = socket.socket(socket.AF_UNIX)
    try:
        home.socket.unlink(missing_ok=True)
        with _address(home) as address:
            listener.bind(address)
        home.socket.chmod(0o600)  # before it listens
    except OSError as error:
        listener.close()
        raise home.trouble(error) from None
    server = await asyncio.start_unix_server(connected, sock=listener, backlog=1_024)
    try:
        yield
    finally:
        home.socket.unlink(missing_ok=True)
        server.close()
        for session in sessions:
            session.cancel()
        await asyncio.gather(*sessions, return_exceptions=True)


async def _session(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, handle: Handle) -> None:
    """When the caller hangs up, what it asked for and has not yet got is cancelled."""
    room = asyncio.Semaphore(MAX_UNDER_WAY)

    async def answer(request: _Request) -> None:
        writer.write(await _response(request, handle))
        room.release()

    try:
        async with asyncio.TaskGroup() as answers:
            while await room.acquire():
                answers.create_task(answer(msgspec.msgpack.decode(await _read(reader), type=_Request)))
                await writer.drain()
    except* (EOFError, OSError, msgspec.DecodeError):
        pass
    finally:
        writer.close()


async def _response(request: _Request, handle: Handle) -> bytes:
    try:
        return _frame(
            _Response(request.id, _raw(await handle(request.action, request.arguments, request.agent)), None)
        )
    except NodeError as error:
        failure = error
    except Exception as error:
        log.exception("A fault in %s", request.action)
        failure = NodeError(f"Something unexpected happened: {error!r}", "This is a bug: see `serve`'s log.")
    fields = (failure.status, failure.code, failure.message, failure.hint)
    return _frame(_Response(request.id, _raw(None), _Failure(*fields)))


class Remote:
    """A connection to `serve`."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[_Response]] = {}
        self._reading = asyncio.create_task(self._read_responses(reader))

    @classmethod
    async def connect(cls, home: Home) -> Self | None:
        """None if nothing is serving."""
        try:
            with _address(home) as address:
                return cls(*await asyncio.open_unix_connection(address))
        except OSError:
            return None

    @property
    def stopped(self) -> bool:
        return self._reading.done()

    async def call(self, action: Action[R], agent: str | None = None) -> R:
        request = _Request(1, next(self._ids), action.declared.name, _raw(action), agent)
        self._waiting[request.id] = answered = asyncio.get_running_loop().create_future()
        try:
            if not self.stopped:
                self._writer.write(_frame(request))
            await asyncio.wait([answered, self._reading], return_when="FIRST_COMPLETED")
        finally:
            del self._waiting[request.id]
        if not answered.done():
            hint = "It may have been done: check before you repeat it. `send --key` is always safe to repeat."
            raise Unreachable("`serve` stopped before it answered.", hint, code="serve_stopped")
        if error := answered.result().error:
            raise BY_STATUS.get(error.status, NodeError)(error.message, error.hint, code=error.code)
        return cast(R, msgspec.msgpack.decode(answered.result().result, type=action.declared.result))

    async def close(self) -> None:
        self._writer.close()
        await self._reading

    async def _read_responses(self, reader: asyncio.StreamReader) -> None:
        with contextlib.suppress(OSError, EOFError):
            while True:
                response = msgspec.msgpack.decode(await _read(reader), type=_Response)
                if waiting := self._waiting.get(response.id):
                    waiting.set_result(response)


def _raw(value: object) -> Raw:
    return Raw(msgspec.msgpack.encode(value))


def _frame(value: object) -> bytes:
    data = msgspec.msgpack.encode(value)
    if len(data) > MAX_FRAME:
        raise BadInput(f"That is more than {MAX_FRAME >> 20} MiB at once.", "Ask for less, as with --limit.")
    return len(data).to_bytes(4) + data


async def _read(reader: asyncio.StreamReader) -> bytes:
    size = int.from_bytes(await reader.readexactly(4))
    if size > MAX_FRAME:
        raise EOFError
    return await reader.readexactly(size)


@contextlib.contextmanager
def _address(home: Home) -> Iterator[str]:
    """The socket's path; or, where that is too long, a way to it through an open folder (on Linux)."""
    if len(os.fsencode(home.socket)) <= _MAX_PATH:
        yield str(home.socket)
        return
    folder = os.open(home.folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{home.socket.name}"
    finally:
        os.close(folder)
