"""Outgoing HTTP and WebSocket connections, to addresses that other people chose.

The rules:

- A name is resolved once, each address is put to `admit`, and the connection goes to exactly the address
  that was admitted, with TLS verified against the name. A redirect starts again from the top.
- A bearer token never follows a redirect to another origin.
- No connection is used twice, so a request says nothing of the one before it; unless the caller, who knows that
  its requests belong together, gives them a `Kept` to share.
- An exchange fails when nothing moves for `timeout` seconds or it falls below `MIN_RATE`. So a large
  message crosses a slow link, and a peer that drips bytes cannot hold us for ever.
"""

import asyncio
import contextlib
import copy
import functools
import ipaddress
import os
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol, Self, TypeVar
from urllib.parse import quote, urljoin, urlsplit

import h11

T = TypeVar("T")

TIMEOUT = 20.0  # seconds without progress
MIN_RATE = 2048  # bytes a second
MAX_RESPONSE = 1 << 20  # bytes, unless the caller expects more
MAX_DELIVERY = 128 << 20  # bytes in an answer that carries mail
MAX_REDIRECTS = 3
MAX_ADDRESSES = 8  # tried for one name
KEPT_FOR = 5.0  # seconds from its opening, for which a kept connection takes more requests

_CHUNK = 1 << 14  # bytes; small, so that progress shows on a slow link
_NEXT_ADDRESS = 4.0  # seconds to wait for one address when there is another to try
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}

Admit = Callable[[str, str], Awaitable[None]]  # (URL, IP address); raises to refuse
Resolve = Callable[[str, int], Awaitable[Sequence[str]]]  # (host, port) to IP addresses


class Unreachable(Exception):
    """No usable answer came. The request may or may not have arrived."""


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # names in lower case
    body: bytes
    url: str = ""  # from which it came, after a redirect


class _Request(NamedTuple):
    method: str
    body: bytes
    content_type: str | None
    bearer: str | None
    limit: int  # bytes in the response
    timeout: float


class Socket(Protocol):
    """An open WebSocket. Both methods raise `Unreachable` once it is closed or its heartbeat has failed."""

    async def send(self, data: bytes) -> None: ...

    async def receive(self) -> bytes: ...


class Transport(Protocol):
    async def request(
        self,
        method: str,
        url: str,
        body: bytes = b"",
        content_type: str | None = None,
        *,
        limit: int = MAX_RESPONSE,
        bearer: str | None = None,
        patience: float | None = None,
    ) -> Response: ...

    def websocket(self, url: str) -> AbstractAsyncContextManager[Socket]: ...


class Target(NamedTuple):
    """A URL taken apart, in ASCII."""

    url: str
    secure: bool
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            host = parts.hostname or ""
            host = host if host.isascii() else host.encode("idna").decode()
            port = _PORTS[parts.scheme] if parts.port is None else parts.port
            path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
            path = quote(path, safe="%/?:@!$&'()*+,;=")
            plain = all(letter.isalnum() or letter in ".-_:" for letter in host)
            if host and plain and port and parts.scheme in _PORTS and parts.username is None:
                return cls(url, parts.scheme in ("https", "wss"), host, port, path)
        except (ValueError, KeyError):
            pass
        raise Unreachable(f"{url[:200]!r} is not an http, https, ws or wss URL")

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == (443 if self.secure else 80) else f"{host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self.authority}"

    def redirect(self, location: str) -> Self:
        try:
            moved = self.parse(urljoin(self.url, location))
        except ValueError:
            raise self.unreachable("redirected to something that is not a URL") from None
        if self.secure and not moved.secure:
            raise self.unreachable("redirected from TLS to plain HTTP")
        return moved

    def unreachable(self, reason: str) -> Unreachable:
        return Unreachable(f"{self.authority} {reason}")

    def failed(self, error: OSError) -> Unreachable:
        """A socket's error, in plain words."""
        match error:
            case ssl.SSLCertVerificationError():
                return self.unreachable(f"has a certificate that cannot be trusted: {error.verify_message}")
            case ssl.SSLError():
                return self.unreachable(f"failed at TLS ({error.reason})")
            case TimeoutError():
                return self.unreachable("did not answer in time")
            case ConnectionRefusedError():
                return self.unreachable("refused the connection")
            case ConnectionError() | OSError(errno=None):
                return self.unreachable("closed the connection")
        return self.unreachable(f"cannot be reached: {os.strerror(error.errno or 0).lower()}")


class Kept:
    """Holds one connection open between requests, for a few seconds. The server can tell that they belong together."""

    def __init__(self) -> None:
        self._idle: _Connection | None = None
        self._closing: asyncio.TimerHandle | None = None

    def take(self, target: Target) -> "_Connection | None":
        if not (idle := self._idle) or idle.target != target:
            return None
        self._idle = None
        return idle

    def put(self, connection: "_Connection") -> None:
        self.close()
        self._idle = connection
        self._closing = asyncio.get_running_loop().call_at(connection.expires, self.close)

    def close(self) -> None:
        if self._closing:
            self._closing.cancel()
        if self._idle:
            self._idle.close()
        self._idle = self._closing = None


class Network:
    """The real `Transport`. `tls` replaces the system's trusted certificates."""

    def __init__(
        self,
        admit: Admit,
        resolve: Resolve | None = None,
        timeout: float = TIMEOUT,
        *,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._admit = admit
        self._resolve = resolve or _system_resolve
        self._timeout = timeout
        self._tls = tls
        self._kept: Kept | None = None

    def keeping(self, kept: Kept) -> Self:
        """This network, for requests that may share a connection. Each must be harmless if it arrives twice."""
        network = copy.copy(self)
        network._kept = kept
        return network

    async def request(
        self,
        method: str,
        url: str,
        body: bytes = b"",
        content_type: str | None = None,
        *,
        limit: int = MAX_RESPONSE,
        bearer: str | None = None,
        patience: float | None = None,
    ) -> Response:
        """`patience` replaces `timeout` once connected, for a server that thinks before it answers."""
        target = first = Target.parse(url)
        for _ in range(MAX_REDIRECTS + 1):
            bearer = bearer if target.origin == first.origin else None
            request = _Request(method, body, content_type, bearer, limit, patience or self._timeout)
            response = await self._exchange(target, request)
            # The older redirects turn a POST into a GET, whose success would pass for acceptance.
            moved = response.status in (307, 308) or (method == "GET" and response.status in (301, 302, 303))
            if not moved or "location" not in response.headers:
                return response if target is first else response._replace(url=target.url)
            target = target.redirect(response.headers["location"])
        raise target.unreachable("redirected too many times")

    async def _exchange(self, target: Target, request: _Request) -> Response:
        if connection := self._kept and self._kept.take(target):
            try:
                return await connection.exchange(request, self._kept)
            except Unreachable:
                if not connection.was_dropped:  # a server may close an idle connection just as it is used
                    raise
        connection = _Connection(target, *await self._connect(target, self._open_stream))
        return await connection.exchange(request, self._kept)

    @contextlib.asynccontextmanager
    async def websocket(self, url: str) -> AsyncIterator[Socket]:
        from relay import websocket  # brings in aiohttp, which is slow to import

        async with contextlib.AsyncExitStack() as stack:

            async def dial(target: Target, address: str) -> Socket:
                opening = websocket.connect(target, address, self._context(target), self._timeout)
                return await stack.enter_async_context(opening)

            target = Target.parse(url)
            for _ in range(MAX_REDIRECTS + 1):
                try:
                    opened = await self._connect(target, dial)
                    break
                except websocket.Moved as moved:
                    target = target.redirect(moved.location)
            else:
                raise target.unreachable("redirected too many times")
            yield opened

    async def _connect(self, target: Target, dial: Callable[[Target, str], Awaitable[T]]) -> T:
        """Dial the first address that is admitted and answers."""
        addresses = await self._addresses(target)
        refusal: Exception | None = None
        failure: Unreachable | None = None
        for address in addresses:
            try:
                await self._admit(target.url, address)
            except Exception as error:
                refusal = refusal or error
                continue
            patience = self._timeout if address == addresses[-1] else min(self._timeout, _NEXT_ADDRESS)
            try:
                async with asyncio.timeout(patience):
                    return await dial(target, address)
            except OSError as error:
                failure = failure or target.failed(error)
        raise failure or refusal or target.unreachable("has no address")

    async def _addresses(self, target: Target) -> list[str]:
        with contextlib.suppress(ValueError):
            return [str(ipaddress.ip_address(target.host))]
        try:
            async with asyncio.timeout(self._timeout):
                found = await self._resolve(target.host, target.port)
        except (OSError, UnicodeError):
            raise target.unreachable("was not found: check the name and the network") from None
        return list(dict.fromkeys(found))[:MAX_ADDRESSES]

    async def _open_stream(
        self, target: Target, address: str
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        name = target.host if target.secure else None
        return await asyncio.open_connection(
            address, target.port, ssl=self._context(target), server_hostname=name
        )

    def _context(self, target: Target) -> ssl.SSLContext | None:
        return (self._tls or _system_tls()) if target.secure else None


def extended(deadline: float, moved: int, now: float, timeout: float) -> float:
    """Bytes that move buy time, but none can be saved up: a fast start does not pay for a slow drip."""
    return min(deadline + moved / MIN_RATE, now + timeout)


@functools.cache
def _system_tls() -> ssl.SSLContext:
    return ssl.create_default_context()


async def _system_resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


class _Connection:
    """A request and its response run side by side, as a refusal may come before the upload ends."""

    def __init__(self, target: Target, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.target, self._reader, self._writer = target, reader, writer
        self._http = h11.Connection(h11.CLIENT)
        self._now = asyncio.get_running_loop().time
        self.expires = self._now() + KEPT_FOR
        self.was_dropped = False  # by the server

    def close(self) -> None:
        self._writer.transport.abort()

    async def exchange(self, request: _Request, kept: Kept | None) -> Response:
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

    async def _run(self, request: _Request, *, last: bool) -> Response:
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
            for start in range(0, len(rest), _CHUNK):
                await self._writer.drain()
                self._moved(_CHUNK)
                self._writer.write(rest[start : start + _CHUNK])

    async def _download(self, limit: int) -> Response:
        status, headers, body = 0, {}, bytearray()
        while True:
            match self._http.next_event():
                case h11.NEED_DATA:
                    data = await self._reader.read(MAX_RESPONSE)
                    self._http.receive_data(data)
                    self._moved(len(data) if status else 0)
                case h11.Response() as head:
                    status = head.status_code
                    headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
                case h11.Data(data=data):
                    body += data
                    if len(body) > limit:
                        raise self.target.unreachable(f"answered with more than {limit} bytes")
                case h11.EndOfMessage():
                    return Response(status, headers, bytes(body))
                case h11.ConnectionClosed() | h11.PAUSED:
                    raise self.target.unreachable("closed the connection")

    def _moved(self, count: int) -> None:
        if count and not self._deadline.expired():
            self._due = extended(self._due, count, self._now(), self._timeout)
            self._deadline.reschedule(self._due)
