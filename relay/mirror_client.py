"""One person's mirror at one relay, as a device or the root uses it.

A request is signed with the time, and the relay's clock is the one that counts: a machine whose own is
wrong takes the relay's from its refusal. Short waits that the relay asks for are waited out here.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from email.utils import parsedate_to_datetime
from hashlib import sha256
from typing import Any, TypeVar

from dag import codec
from dag.signed import Signer
from identity.keylog import KeyLog
from relay import wire
from relay.answers import accepted, unusable
from relay.mirror_wire import (
    BINARY,
    MAX_ANSWER,
    MAX_NAMES,
    PATH,
    Entry,
    MirrorRequest,
    Objects,
    Operation,
    Page,
    frame,
)
from relay.transport import Transport, Unreachable
from relay.wire import Refused

T = TypeVar("T")

ATTEMPTS = 5
MAX_PAUSE = 30  # seconds that we wait when the relay asks us to slow down


class MirrorClient:
    """`relay` is the relay's DID. `did` is the person's, which a root may leave out."""

    def __init__(
        self,
        transport: Transport,
        url: str,
        relay: str,
        key: Signer,
        did: str | None,
        clock: Callable[[], float],
    ) -> None:
        self._transport, self._relay, self._key, self._did, self._clock = transport, relay, key, did, clock
        self._skew = 0.0
        self.url = url

    async def page(self, after: int = 0, log: KeyLog | None = None, *, opening: bool = False) -> Page:
        """The entries numbered above `after`. The relay merges `log` first; `opening` makes a mirror if need be."""
        payload = codec.encode(log.blocks) if log else b""
        page = await self._ask("open" if opening else "list", Page, payload, after=after)
        numbers = [entry.seq for entry in page.entries]
        if numbers != sorted(set(numbers)) or (numbers[0] <= after if numbers else page.more):
            raise Unreachable(f"{self.url} listed a mirror out of order")
        return page

    async def append(self, name: str, data: bytes) -> Entry:
        """Gives the entry of that name, which is an earlier one if there was one."""
        entry = await self._ask("append", Entry, data, names=(name,))
        if entry.name != name:
            raise Unreachable(f"{self.url} answered about another object")
        return entry

    async def read(self, names: Sequence[str]) -> AsyncIterator[list[tuple[str, bytes | None]]]:
        """Objects in order, about a mebibyte at a time. None stands for one that the mirror lacks."""
        done = 0
        while asked := tuple(names[done : done + MAX_NAMES]):
            batch = list(zip(asked, (await self._ask("read", Objects, names=asked)).objects, strict=False))
            done += len(batch)
            yield batch

    async def clear(self, mark: str) -> None:
        """Delete every object, unless the mirror has changed since the page that bore `mark`."""
        await self._ask("clear", dict[str, Any], mark=mark)

    async def _ask(
        self,
        op: Operation,
        shape: type[T],
        payload: bytes = b"",
        *,
        names: tuple[str, ...] = (),
        after: int = 0,
        mark: str = "",
    ) -> T:
        digest, attempts = sha256(payload).digest(), 0
        while True:
            now = max(0, int(self._clock() + self._skew))
            request = MirrorRequest(self._relay, now, op, self._did, digest, names, after, mark)
            body = frame(request, self._key, payload)
            response = await self._transport.request(
                "POST", self.url.rstrip("/") + PATH, body, BINARY, limit=MAX_ANSWER
            )
            try:
                with unusable(self.url):
                    return codec.decode_as(accepted(response), shape, limit=MAX_ANSWER)
            except Refused as refusal:
                attempts += 1
                pause = refusal.retry_after or 1
                if attempts == ATTEMPTS:
                    raise
                if refusal.code == wire.EXPIRED:
                    self._follow(response.headers.get("date", ""))
                elif refusal.code == wire.RATE_LIMITED and pause <= MAX_PAUSE:
                    await asyncio.sleep(pause)
                else:
                    raise

    def _follow(self, date: str) -> None:
        with contextlib.suppress(ValueError, OverflowError):
            self._skew = parsedate_to_datetime(date).timestamp() - self._clock()
