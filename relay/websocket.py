"""The WebSocket half of `transport.Network`, apart because aiohttp is slow to import."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, WSMsgType

from relay.transport import MAX_DELIVERY, Socket, Target

CLOSE_WAIT = 1.0  # seconds


class Moved(Exception):
    """A redirect, for the caller to judge: aiohttp would follow it without asking."""

    def __init__(self, location: str) -> None:
        self.location = location


@contextlib.asynccontextmanager
async def connect(
    target: Target, address: str, tls: ssl.SSLContext | None, heartbeat: float
) -> AsyncIterator[Socket]:
    """Open a WebSocket to `target` at exactly this IP address."""
    url = f"{'wss' if tls else 'ws'}://{target._replace(host=address).authority}{target.path}"
    async with aiohttp.ClientSession(
        middlewares=[_stop_at_redirects], timeout=aiohttp.ClientTimeout(), skip_auto_headers=["User-Agent"]
    ) as session:
        try:
            opened = await session.ws_connect(
                url,
                headers={"Host": target.authority},
                ssl=tls or True,
                server_hostname=target.host if tls else None,
                heartbeat=heartbeat,
                max_msg_size=MAX_DELIVERY + 1,  # aiohttp refuses a message of exactly this size
            )
        except aiohttp.ClientConnectorCertificateError as error:
            raise error.certificate_error from None
        except aiohttp.ClientConnectorError as error:
            raise error.os_error from None
        except aiohttp.WSServerHandshakeError as error:
            raise target.unreachable(f"did not open a WebSocket (HTTP {error.status})") from None
        except aiohttp.ClientError:
            raise target.unreachable("did not open a WebSocket") from None
        try:
            yield _Socket(target, opened)
        finally:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(CLOSE_WAIT):  # aiohttp's own limit starts again at each message
                    await opened.close()


async def _stop_at_redirects(request: ClientRequest, handler: ClientHandlerType) -> ClientResponse:
    response = await handler(request)
    if 300 <= response.status < 400:
        response.close()
        raise Moved(response.headers.get("Location", ""))
    return response


class _Socket:
    def __init__(self, target: Target, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._target, self._socket = target, socket

    async def send(self, data: bytes) -> None:
        try:
            await self._socket.send_frame(data, WSMsgType.TEXT)  # envelopes are JSON
        except (OSError, aiohttp.ClientError):
            raise self._target.unreachable("closed the connection") from None

    async def receive(self) -> bytes:
        try:
            frame = await self._socket.receive()
        except (OSError, aiohttp.ClientError):  # in answering a ping
            raise self._target.unreachable("closed the connection") from None
        if frame.type is WSMsgType.TEXT:
            return str(frame.data).encode()
        if frame.type is WSMsgType.BINARY:
            return bytes(frame.data)
        silent = isinstance(self._socket.exception(), TimeoutError)
        raise self._target.unreachable("stopped answering" if silent else "closed the connection")
