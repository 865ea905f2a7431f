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
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol, Self, TypeVar

from relay.connection import Connection, Kept, Request, Response
from relay.target import Target, Unreachable

__all__ = [
    "MAX_DELIVERY",
    "Admit",
    "Kept",
    "Network",
    "Response",
    "Socket",
    "Target",
    "Transport",
    "Unreachable",
]

T = TypeVar("T")

TIMEOUT = 20.0  # seconds without progress
MAX_RESPONSE = 1 << 20  # bytes, unless the caller expects more
MAX_DELIVERY = 128 << 20  # bytes in an answer that carries mail
MAX_REDIRECTS = 3
MAX_ADDRESSES = 8  # tried for one name

_NEXT_ADDRESS = 4.0  # seconds to wait for one address when there is another to try

Admit = Callable[[str, str], Awaitable[None]]  # (URL, IP address); raises to refuse
Resolve = Callable[[str, int], Awaitable[Sequence[str]]]  # (host, port) to IP addresses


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
            request = Request(method, body, content_type, bearer, limit, patience or self._timeout)
            response = await self._exchange(target, request)
            # The older redirects turn a POST into a GET, whose success would pass for acceptance.
            moved = response.status in (307, 308) or (method == "GET" and response.status in (301, 302, 303))
            if not moved or "location" not in response.headers:
                return response if target is first else response._replace(url=target.url)
            target = target.redirect(response.headers["location"])
        raise target.unreachable("redirected too many times")

    async def _exchange(self, target: Target, request: Request) -> Response:
        if connection := self._kept and self._kept.take(target):
            try:
                return await connection.exchange(request, self._kept)
            except Unreachable:
                if not connection.was_dropped:  # a server may close an idle connection just as it is used
                    raise
        connection = Connection(target, *await self._connect(target, self._open_stream))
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


@functools.cache
def _system_tls() -> ssl.SSLContext:
    return ssl.create_default_context()


async def _system_resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]
