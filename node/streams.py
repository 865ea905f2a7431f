"""Files of any size through a client, a few pieces at a time."""

import asyncio
import hashlib
import os
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, BinaryIO

from node.actions import Action
from node.services.messaging import File
from node.services.transfer import PIECE, Upload, Uploaded

DIRECT = 1 << 20  # bytes that go in an action itself, with no upload
AHEAD = 6  # pieces under way at once, as each spends most of its time waiting for a commit

Call = Callable[[Action[Any]], Awaitable[Any]]


async def upload(
    call: Call, stream: BinaryIO, seen: Callable[[bytes], object] | None = None, first: bytes = b""
) -> Uploaded:
    """Hand over all that is left of a buffered stream. `seen` is shown each piece, in order.

    `first` is a whole piece that has been read from it already.
    """
    uploaded, pending = Uploaded(os.urandom(16).hex(), 0), deque[asyncio.Future[Any]]()
    try:
        while (data := first or await asyncio.to_thread(stream.read, PIECE)) or not uploaded.size:
            first = b""
            pending.append(asyncio.ensure_future(call(Upload(uploaded.upload, uploaded.size, data))))
            uploaded.size += len(data)
            if seen:
                seen(data)
            if len(data) < PIECE:
                break
            if len(pending) >= AHEAD:
                await pending.popleft()
        while pending:
            await pending.popleft()
    finally:
        await asyncio.gather(*pending, return_exceptions=True)
    return uploaded


async def attachment(
    call: Call, name: str, stream: BinaryIO, progress: Callable[[int], object] | None = None
) -> File:
    """A small file as it is; a larger one uploaded."""
    import mimetypes

    name = os.fsencode(name).decode(errors="replace")
    guess, packing = mimetypes.guess_type(name)
    file, digest, done = (
        File(name, stream.read(PIECE), (not packing and guess) or "application/octet-stream"),
        hashlib.sha256(),
        0,
    )
    if len(file.data) < PIECE:
        return file

    def seen(piece: bytes) -> None:
        nonlocal done
        digest.update(piece)
        done += len(piece)
        if progress:
            progress(done)

    uploaded = await upload(call, stream, seen, first=file.data)
    return File(name, b"", file.type, uploaded, digest.hexdigest())


async def download(
    read: Callable[[int, int], Coroutine[Any, Any, bytes]], size: int, start: int = 0
) -> AsyncIterator[bytes]:
    """The bytes from `start` on, by `read(offset, size)`."""
    pending = deque[asyncio.Task[bytes]]()
    try:
        for offset in range(start, size, PIECE):
            pending.append(asyncio.create_task(read(offset, min(PIECE, size - offset))))
            if len(pending) >= AHEAD:
                yield await pending.popleft()
        while pending:
            yield await pending.popleft()
    finally:
        await asyncio.gather(*pending, return_exceptions=True)
