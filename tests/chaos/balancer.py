"""A TCP load balancer on loopback, so that several relay processes can answer at one URL."""

import asyncio
import contextlib
from collections import deque


@contextlib.asynccontextmanager
async def balancing(port, backends):
    """Give each connection to the next of the ports in `backends` that takes it."""
    turn, sessions = deque(backends), set()

    async def connect(reader, writer):
        with contextlib.closing(writer):
            turn.rotate()
            for backend in list(turn):
                with contextlib.suppress(OSError):
                    answers, requests = await asyncio.open_connection("127.0.0.1", backend)
                    with contextlib.closing(requests):
                        await asyncio.gather(_pour(reader, requests), _pour(answers, writer))
                    return

    def connected(reader, writer):
        sessions.add(session := asyncio.create_task(connect(reader, writer)))
        session.add_done_callback(sessions.discard)

    server = await asyncio.start_server(connected, "127.0.0.1", port, backlog=1_024)
    try:
        yield
    finally:
        server.close()
        for session in sessions:
            session.cancel()
        await asyncio.gather(*sessions, return_exceptions=True)


async def _pour(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
