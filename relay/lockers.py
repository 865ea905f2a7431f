"""The relay's side of `locker_wire`. A locker is a nameless temporary file of this process, and is in no backup."""

import asyncio
import contextlib
import os
import tempfile
from collections import Counter
from collections.abc import AsyncIterator
from functools import partial
from typing import IO, NamedTuple

from dag.errors import Invalid
from relay import locker_wire, wire
from relay.core import Core
from relay.limits import SMALL
from relay.lines import Exchange
from relay.storage import accounts
from relay.wire import Refused

MAX_LOCKERS, MAX_EACH = 128, 8  # in all, and for one account; those still being filled count
KEPT_FOR = 600  # seconds


class _Locker(NamedTuple):
    account: str
    file: IO[bytes]
    size: int
    expiry: asyncio.TimerHandle


class Lockers:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._full: dict[str, _Locker] = {}
        self._used = Counter[str]()
        self.limit = min(locker_wire.MAX_SIZE, core.settings.max_message, core.settings.quota)

    async def leave(self, body: AsyncIterator[bytes], client: str) -> None:
        core = self._core
        label, start = await _labelled(body)
        if not (account := await core.storage.run(accounts.holder, accounts.id_of(label.next))):
            raise Refused(wire.UNKNOWN_RECIPIENT, "the relay holds no mailbox for this recipient")
        if self._used[account] >= MAX_EACH or self._used.total() >= MAX_LOCKERS:
            raise Refused(wire.OVER_QUOTA, "no locker is free", 5)
        with contextlib.ExitStack() as undo:
            self._used[account] += 1
            undo.callback(self._free, account)
            folder = None if core.settings.db else core.settings.data
            file = undo.enter_context(tempfile.TemporaryFile(dir=folder))
            file.write(start)
            async for chunk in body:
                core.rate.spend(client, len(chunk) / SMALL)
                file.write(chunk)
            file.flush()
            undo.pop_all()
        self._empty(label.name)
        expiry = asyncio.get_running_loop().call_later(KEPT_FOR, self._empty, label.name)
        self._full[label.name] = _Locker(account, file, file.tell(), expiry)

    async def take(self, name: str, line: Exchange) -> None:
        """It is emptied once it has been sent, so a reader who is cut off can come again."""
        async with self._core.outgoing.hold(line.client, self._find(name).size):
            locker = self._find(name)  # it may have expired while we waited for room
            self._core.rate.spend(line.client, locker.size // SMALL)
            with os.fdopen(os.dup(locker.file.fileno()), "rb") as file:  # and it may expire as it is sent
                await line.pour(locker.size, partial(os.pread, file.fileno()), locker_wire.MEDIA_TYPE)
        self._empty(name)

    def close(self) -> None:
        for name in list(self._full):
            self._empty(name)

    def _find(self, name: str) -> _Locker:
        if name not in self._full:
            raise Refused(wire.NOT_FOUND, "that locker is empty")
        return self._full[name]

    def _empty(self, name: str) -> None:
        if locker := self._full.pop(name, None):
            locker.expiry.cancel()
            locker.file.close()
            self._free(locker.account)

    def _free(self, account: str) -> None:
        self._used -= Counter([account])


async def _labelled(body: AsyncIterator[bytes]) -> tuple[locker_wire.Label, bytes]:
    """The label, and the bytes that came with it."""
    head = b""
    async for chunk in body:
        head += chunk
        if (end := head.find(b"\n", 0, SMALL)) >= 0:
            return wire.read_json(head[:end], locker_wire.Label, "the locker's label"), head[end + 1 :]
        if len(head) >= SMALL:
            break
    raise Invalid("the request does not start with a line that labels the locker")
