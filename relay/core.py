"""What the parts of one relay process share."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from relay.keys import Keys
from relay.limits import SMALL, Rate, Room
from relay.report import Report
from relay.settings import Settings
from relay.storage import Storage, accounts, mail, mirrors

T = TypeVar("T")

OUTGOING = 64 << 20  # bytes of mail on its way to readers, of which one client may hold a quarter
ROOM_WAIT = 10.0  # seconds
EXPIRED_AT_ONCE = 1000


class Core:
    def __init__(self, settings: Settings, storage: Storage, keys: Keys) -> None:
        self.settings, self.storage, self.keys = settings, storage, keys
        self.report = Report()
        self.rate = Rate(settings.rate, time.monotonic)
        self.outgoing = Room(OUTGOING, OUTGOING // 4, ROOM_WAIT)
        self.heavy = asyncio.Lock()  # held while a large message is in memory many times over
        # Counted at each sweep, and added to in between. Other processes' additions show at the next.
        self.accounts = self.stored_bytes = self.mirror_bytes = 0

    async def compute(self, size: int, work: Callable[[], T]) -> T:
        """Do work on this many bytes, off the event loop if others would notice the pause."""
        return await asyncio.to_thread(work) if size > 16 * SMALL else work()

    async def sweep(self) -> None:
        """Delete what has expired, and count what is left."""
        while count := await self.storage.run(mail.expire, int(time.time()), EXPIRED_AT_ONCE):
            self.report.expired.inc(count)
        while await self.storage.load(mirrors.expire, int(time.time()) - self.settings.mirror_retention):
            self.report.mirrors_expired.inc()
        await self.count()

    async def count(self) -> None:
        totals = await self.storage.survey(accounts.totals)
        self.accounts, self.stored_bytes = totals.accounts, totals.bytes
        self.mirror_bytes = totals.mirror_bytes
        self.report.mirrors.set(totals.mirrors)
        self.report.mirror_bytes.set(totals.mirror_bytes)
        self.report.accounts.set(totals.accounts)
        self.report.waiting.set(totals.messages)
        self.report.waiting_bytes.set(totals.bytes)
