"""HTTP/1.1 on one open connection, with a deadline that only progress puts off."""

import asyncio
import contextlib
import socket
from collections.abc import Mapping
from typing import NamedTuple

import h11

from relay.target import Target

MIN_RATE = 2048  # bytes a second
KEPT_FOR = 5.0  # seconds from its opening, for which a kept connection takes more requests

_CHUNK = 1 << 14  # bytes; small, so that progress shows on a slow link
_STEP = 1 / 16  # seconds' worth that is written at once, on a link that carries more than that
_READ = 1 << 20  # bytes at once


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # names in lower case
    body: bytes
    url: str = ""  # from which it came, after a redirect


class Request(NamedTuple):
    method: str
    body: bytes
    content_type: str | None
    bearer: str | None
    limit: int  # bytes in the response
    timeout: float


class Kept:
    """Holds one connection open between requests, for a few seconds. The server can tell that they belong together."""

    def __init__(self) -> None:
        self._idle: Connection | None = None
        self._closing: asyncio.TimerHandle | None = None

    def take(self, target: Target) -> "Connection | None":
        if not (idle := self._idle) or idle.target != target:
            return None
        self._idle = None
        return idle

    def put(self, connection: "Connection") -> None:
        self.close()
        self._idle = connection
        self._closing = asyncio.get_running_loop().call_at(connection.expires, self.close)

    def close(self) -> None:
        if self._closing:
            self._closing.cancel()
        if self._idle:
            self._idle.close()
        self._idle = self._closing = None


def extended(deadline: float, moved: int, now: float, timeout: float) -> float:
    """Bytes that move buy time, but none can be saved up: a fast start does not pay for a slow drip."""
    return min(deadline + moved / MIN_RATE, now + timeout)


class Connection:
    """A request and its response run side by side, as a refusal may come before the upload ends."""

    def __init__(self, target: Target, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.target, self._reader, self._writer = target, reader, writer
        self._http = h11.Connection(h11.CLIENT)
        self._now = asyncio.get_running_loop().time
        self.expires = self._now() + KEPT_FOR
        self.was_dropped = False  # by the server

    def close(self) -> None:
        self._writer.transport.abort()

    async def exchange(self, request: Request, kept: Kept | None) -> Response:
        """Afterwards the connection is closed, or else in `kept`."""
        self._timeout, self._due = request.timeout, self._now() + request.timeout
        self._deadline = asyncio.timeout_at(self._due)
        try:
            async with self._deadline:
                response = await self._run(request, last=not kept)
        except BaseException as error:
            self.was_dropped = isinstance(error, ConnectionError) or self._reader.at_eof()
            self.close()
            if isinstance(error, h11.RemoteProtocolError):
                reason = "closed the connection" if self.was_dropped else "did not answer in HTTP"
                raise self.target.unreachable(reason) from None
            if isinstance(error, OSError):
                raise self.target.failed(error) from None
            raise
        http = self._http
        if kept and http.our_state is http.their_state is h11.DONE and http.trailing_data == (b"", False):
            http.start_next_cycle()
            kept.put(self)
        else:
            self.close()
        return response

    async def _run(self, request: Request, *, last: bool) -> Response:
        method, body = request.method, request.body
        headers = [("Host", self.target.authority), *[("Connection", "close")] * last]
        if request.content_type:
            headers.append(("Content-Type", request.content_type))
        if request.bearer:
            headers.append(("Authorization", f"Bearer {request.bearer}"))
        if body or method != "GET":
            headers.append(("Content-Length", str(len(body))))
        head = self._http.send(h11.Request(method=method, target=self.target.path, headers=headers))
        self._writer.write(head + body[:_CHUNK])
        upload = asyncio.create_task(self._upload(memoryview(body)[_CHUNK:])) if len(body) > _CHUNK else None
        try:
            response = await self._download(request.limit)
        finally:
            if upload:
                upload.cancel()
        if not last and response.status < 300 and (not upload or upload.done()):
            self._http.send_with_data_passthrough(h11.Data(body))  # which it need only count
            self._http.send(h11.EndOfMessage())
        return response

    async def _upload(self, rest: memoryview) -> None:
        with contextlib.suppress(OSError):  # the reading side reports it, unless an answer came first
            # Megabytes queued in the kernel would look like a stall while they drain.
            self._writer.transport.set_write_buffer_limits(_CHUNK)
            if option := getattr(socket, "TCP_NOTSENT_LOWAT", None):
                with contextlib.suppress(OSError):
                    self._writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, option, _CHUNK)
            began, sent, step = self._now(), 0, _CHUNK
            while sent < len(rest):
                await self._writer.drain()
                self._moved(step)
                pace = sent / (1 + self._now() - began)  # a buffer that fills at once is no fast link
                step = max(_CHUNK, int(pace * _STEP))
                self._writer.write(rest[sent : sent + step])
                sent += step

    async def _download(self, limit: int) -> Response:
        status, headers, parts, size = 0, {}, [], 0
        while True:
            match self._http.next_event():
                case h11.NEED_DATA:
                    data = await self._reader.read(_READ)
                    self._http.receive_data(data)
                    self._moved(len(data) if status else 0)
                case h11.Response() as head:
                    status = head.status_code
                    headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
                case h11.Data(data=data):
                    parts.append(data)
                    if (size := size + len(data)) > limit:
                        raise self.target.unreachable(f"answered with more than {limit} bytes")
                case h11.EndOfMessage():
                    return Response(status, headers, b"".join(parts))
                case h11.ConnectionClosed() | h11.PAUSED:
                    raise self.target.unreachable("closed the connection")

    def _moved(self, count: int) -> None:
        if count and not self._deadline.expired():
            self._due = extended(self._due, count, self._now(), self._timeout)
            self._deadline.reschedule(self._due)
