"""Answering requests about mirrors.

Mirrors never stand in the way of mail. Their requests and bytes are charged to a rate of their own, wait for a room of
their own, and take at most half of the relay's capacity.
"""

import os
import time
from collections.abc import AsyncIterator

from dag import codec
from dag.errors import Invalid
from identity.did import key_of
from identity.keylog import KeyLog
from relay import wire
from relay.core import ROOM_WAIT, Core
from relay.limits import SMALL, Rate, Room
from relay.lines import Exchange
from relay.mirror_wire import (
    BINARY,
    KEYS,
    MAX_OBJECT,
    MAX_REQUEST,
    MAX_SKEW,
    OVERHEAD,
    MirrorRequest,
    Objects,
    unframe,
)
from relay.storage import mirrors
from relay.storage.mirrors import Visit
from relay.wire import Refused

IN_MEMORY = 32 << 20  # bytes of objects on their way in or out, of which one client may hold an eighth
ENTRY_COST = 0.25  # in requests, of checking one entry of a key log


class Mirroring:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.rate = Rate(core.settings.rate, time.monotonic)
        self._room = Room(IN_MEMORY, IN_MEMORY // 8, ROOM_WAIT)

    async def serve(self, body: AsyncIterator[bytes], size: int | None, line: Exchange) -> None:
        async with self._room.hold(line.client, min(size or MAX_REQUEST, MAX_REQUEST)):
            data = b"".join([chunk async for chunk in body])
            self.rate.spend(line.client, len(data) / SMALL)
            signed, payload = unframe(data)
            request = signed.body
            visit = self._visit(request, signed.key)
            answer = await self._answer(request, visit, payload, line.client)
            del data, payload
        await (self._read(request, visit, line) if answer is None else self._send(answer, line))

    def _visit(self, request: MirrorRequest, key: bytes) -> Visit:
        now = int(time.time())
        if request.relay not in self._core.keys.dids:
            raise Refused(wire.DENIED, "the request is meant for another relay")
        if abs(request.time - now) > MAX_SKEW:
            raise Refused(wire.EXPIRED, f"the request's time is more than {MAX_SKEW} s from the relay's")
        if request.did:
            key_of(request.did)
        return Visit(key, request.did, now, os.urandom(8).hex())

    async def _answer(self, request: MirrorRequest, visit: Visit, payload: bytes, client: str) -> object:
        """None where objects are asked for, which need room of their own."""
        core = self._core
        if request.op == "append":
            return await self._append(request, visit, payload)
        if request.op == "clear":
            freed = await core.storage.load(mirrors.clear, visit, request.mark)
            core.mirror_bytes -= freed
            return {}
        if request.op == "read":
            return None
        if payload or request.op == "open":
            await self._show(request, visit, payload, client)
        return await core.storage.run(mirrors.page, visit, request.after, core.settings.limits.mirror_quota)

    async def _show(self, request: MirrorRequest, visit: Visit, payload: bytes, client: str) -> None:
        """In a job of its own, so that a revocation is kept even if whoever brings it is then refused."""
        core = self._core
        blocks = codec.decode_as(payload, list[bytes], limit=2 * SMALL + SMALL // 2)
        self.rate.spend(client, ENTRY_COST * len(blocks))
        log = await core.compute(64 * len(payload), lambda: KeyLog.verify(blocks))
        if log.did != request.did:
            raise Invalid("the key log is not that of the identity which the request names")
        opening = request.op == "open" and core.settings.limits.mirror_quota > 0
        await core.storage.run(mirrors.show, visit, log, opening=opening and self._has_room(len(payload)))

    async def _append(self, request: MirrorRequest, visit: Visit, data: bytes) -> object:
        core = self._core
        if len(request.names) != 1 or not data:
            raise Invalid("an append has one name and a payload")
        if len(data) > MAX_OBJECT:
            raise Refused(wire.TOO_LARGE, f"an object holds at most {MAX_OBJECT} bytes")
        (name,) = request.names
        if not self._has_room(len(data) + OVERHEAD, keys=name.startswith(KEYS)):
            raise Refused(wire.OVER_QUOTA, "the relay has no more room for mirrors", 60)
        quota = core.settings.limits.mirror_quota
        entry, added = await core.storage.run(mirrors.append, visit, name, data, quota)
        core.mirror_bytes += added
        return entry

    def _has_room(self, size: int, *, keys: bool = False) -> bool:
        core, capacity = self._core, self._core.settings.capacity
        share = capacity // 2 - (0 if keys else capacity // 64)  # the last of it is kept for keys
        return core.mirror_bytes + size <= min(share, capacity - core.stored_bytes)

    async def _read(self, request: MirrorRequest, visit: Visit, line: Exchange) -> None:
        if not request.names:
            raise Invalid("a read names at least one object")
        mirror, names, size = await self._core.storage.run(mirrors.measure, visit, request.names)
        async with self._room.hold(line.client, size):
            await self._write(
                codec.encode(Objects(await self._core.storage.run(mirrors.read, mirror, names))), line
            )

    async def _send(self, answer: object, line: Exchange) -> None:
        data = codec.encode(answer)
        async with self._room.hold(line.client, len(data)):
            await self._write(data, line)

    async def _write(self, data: bytes, line: Exchange) -> None:
        self.rate.spend(line.client, len(data) / SMALL)
        await line.send(data, BINARY)
