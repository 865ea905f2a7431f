"""`GET /api/v1/changes`: server-sent events that say that something was committed, and never what."""

import asyncio
import contextlib
from collections import Counter

from aiohttp import web

from node.context import OWNER
from node.errors import NodeError
from node.services.web import Watch
from node.web.callers import CALLER, Caller
from node.web.replies import Refused

MAX_STREAMS = 32  # for each principal
PAUSE = 0.1  # seconds after an event, in which changes gather
AGENT_PAUSE = 1.0  # the gate is asked before each of an agent's events, and logs it
HEARTBEAT = 15.0  # seconds of silence after which a proxy is shown that the stream lives


class Changes:
    def __init__(self) -> None:
        self._open = Counter[str]()

    async def stream(self, request: web.Request) -> web.StreamResponse:
        caller = request[CALLER]
        await caller.call(Watch())
        if self._open[name := caller.principal.name] >= MAX_STREAMS:
            message = f"{name} has {MAX_STREAMS} streams open already."
            raise Refused(429, "slow_down", message, "Close some.", Retry_After="5")
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        self._open[name] += 1
        try:
            with contextlib.suppress(NodeError, ConnectionError):  # asking again will say why it ended
                await _tell(caller, request, response)
        finally:
            self._open[name] -= 1
        return response


async def _tell(caller: Caller, request: web.Request, response: web.StreamResponse) -> None:
    """The first event comes at once, so that a client which looks after each event misses nothing."""
    await response.prepare(request)
    while True:
        changed = caller.node.next_change()
        await response.write(b"data: changed\n\n")
        await asyncio.sleep(PAUSE if caller.principal == OWNER else AGENT_PAUSE)
        while not (await asyncio.wait([changed], timeout=HEARTBEAT))[0]:
            caller.confirm()
            await response.write(b":\n\n")
        caller.confirm()
        if caller.principal != OWNER:
            await caller.call(Watch())
