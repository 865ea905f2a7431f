"""Moving bytes to and from clients who may be slow, silent or gone.

A client is given up on when nothing moves for `patience` seconds, or the pace falls below `MIN_RATE`.
"""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from aiohttp import WSCloseCode, WSMsgType, web
from aiohttp.http import HttpProcessingError

from relay.connection import MIN_RATE, extended
from relay.limits import SMALL
from relay.wire import ENVELOPE, MALFORMED, TOO_LARGE, TOO_SLOW, Refused

MAX_FRAME = 256 << 10  # bytes in a WebSocket message from a client; larger forwards go by POST
HEADERS = {"Access-Control-Allow-Origin": "*", "X-Content-Type-Options": "nosniff", "Server": "passepartout"}


async def chunks(request: web.BaseRequest, limit: int, patience: float) -> AsyncIterator[bytes]:
    """A request's body, as it comes."""
    due, size = time.monotonic() + patience, 0
    while not request.content.at_eof() and max(size, request.content_length or 0) <= limit:
        try:
            if not (chunk := request.content.read_nowait()):
                async with asyncio.timeout(due - time.monotonic()):
                    chunk = await request.content.readany()
        except TimeoutError:
            raise Refused(TOO_SLOW, "the request came too slowly") from None
        except (web.RequestPayloadError, HttpProcessingError):
            raise Refused(MALFORMED, "the request's body is not well-formed HTTP") from None
        except OSError as error:  # whatever ended the connection, which must not pass for our disk
            raise ConnectionResetError from error
        size += len(chunk)
        due = extended(due, len(chunk), time.monotonic(), patience)
        if size <= limit:
            yield chunk
    if max(size, request.content_length or 0) > limit:
        raise Refused(TOO_LARGE, f"the message is larger than the {limit} bytes that the relay takes")


class _Line:
    def __init__(self, request: web.BaseRequest, client: str, patience: float) -> None:
        self._request, self._patience = request, patience
        self.client = client
        self.feeds: dict[str, asyncio.Task[None]] | None = None

    def hang_up(self) -> None:
        if transport := self._request.transport:
            transport.abort()

    async def _watched(self, writing: Awaitable[object]) -> None:
        """Wait for a write, hanging up if the client stops reading."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def check(before: float) -> None:
            nonlocal timer
            left = transport.get_write_buffer_size() if (transport := self._request.transport) else 0
            if before - left < MIN_RATE * self._patience:
                self.hang_up()
            else:
                timer = loop.call_later(self._patience, check, left)

        timer = loop.call_later(self._patience, check, float("inf"))
        try:
            await writing
        finally:
            timer.cancel()


class Exchange(_Line):
    """An HTTP request. `response` is set once it has been answered."""

    response: web.StreamResponse | None = None

    async def send(self, data: bytes, content_type: str = ENVELOPE) -> None:
        await self.pour(len(data), lambda count, start: data[start : start + count], content_type)

    async def pour(self, size: int, read: Callable[[int, int], bytes], content_type: str) -> None:
        """Answer with what `read(count, start)` gives, a part at a time."""
        self.response = web.StreamResponse(headers=HEADERS | {"Content-Type": content_type})
        self.response.content_length = size
        await self.response.prepare(self._request)
        for start in range(0, size, 4 * SMALL):
            await self._watched(self.response.write(read(4 * SMALL, start)))


class Socket(_Line):
    """A WebSocket. A quiet client is pinged, and dropped if it stays quiet."""

    def __init__(self, request: web.BaseRequest, client: str, patience: float) -> None:
        super().__init__(request, client, patience)
        self.feeds = {}
        self.response = web.WebSocketResponse(
            autoping=False,
            compress=False,
            max_msg_size=MAX_FRAME + 1,  # aiohttp refuses a message of exactly this size
            timeout=1,
            writer_limit=sys.maxsize,  # `_write` does the waiting
        )
        self._sending = asyncio.Lock()
        self._kind = WSMsgType.TEXT  # we answer in the kind of frame that the client last used

    async def send(self, data: bytes) -> None:
        await self._write(data, self._kind)

    async def frames(self) -> AsyncIterator[bytes | None]:
        """Each message that comes, until the socket closes; None for a ping or a pong."""
        pinged = False
        while True:
            try:
                frame = await self.response.receive(self._patience)
            except TimeoutError:
                if self._sending.locked():  # it is busy reading, and `_watched` has an eye on that
                    pinged = False
                elif pinged:
                    self.hang_up()
                    return
                else:
                    pinged = True
                    await self._write(b"", WSMsgType.PING)
                continue
            pinged = False
            if frame.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                self._kind = frame.type
                yield frame.data.encode() if frame.type is WSMsgType.TEXT else bytes(frame.data)
            elif frame.type in (WSMsgType.PING, WSMsgType.PONG):
                if frame.type is WSMsgType.PING:
                    await self._write(bytes(frame.data), WSMsgType.PONG)
                yield None
            else:
                return

    async def close(self) -> None:
        feeds = list((self.feeds or {}).values())
        for feed in feeds:
            feed.cancel()
        await asyncio.gather(*feeds, return_exceptions=True)
        try:
            await asyncio.wait_for(self.response.close(code=WSCloseCode.GOING_AWAY, drain=False), 1)
        except (TimeoutError, ConnectionError):
            self.hang_up()
        if (transport := self._request.transport) and transport.get_write_buffer_size():
            self.hang_up()  # a closed transport keeps what is unsent for as long as nobody reads it

    async def _write(self, data: bytes, kind: WSMsgType) -> None:
        async with self._sending:
            await self.response.send_frame(data, kind)
            if self._request.protocol.writing_paused:
                # aiohttp's writers all wait on one future, so cancelling this wait would cancel the next too.
                await asyncio.shield(self._watched(self._request.writer.drain()))
