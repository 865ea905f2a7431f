"""Sharing from Python: `Sharing` for grants and the audit, and `PeerStore` for someone else's store."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any, BinaryIO

from node import streams
from node.actions import Listing
from node.client import GLANCE, Client
from node.errors import BadInput, Denied, NodeError, NotFound, Unreachable
from node.services.post import Sync
from node.services.store import Entry, Page, Removed, Written, sharing
from node.services.transfer import Abandon
from node.store import paths
from node.store.client import Advance, AnyStore, Queued, unwatched


class Sharing:
    """Grants on our store, and those that we hold on other people's.

    given = await Sharing(alice).grant("bob", "/photos", ["read"])
    """

    def __init__(self, client: Client) -> None:
        self._call = client.call

    async def grant(
        self,
        who: str,
        prefix: str,
        can: Sequence[str] = ("read",),
        *,
        expires: datetime | None = None,
        owner: str | None = None,
    ) -> sharing.GrantInfo:
        """With an `owner`, narrow and pass on a grant that we hold on their store."""
        if owner is not None:
            await self._call(Sync(hurry=False, patience=GLANCE))
        rights = can.split(",") if isinstance(can, str) else list(can)
        return await self._call(sharing.Give(who, prefix, rights, expires, owner))

    async def revoke(self, grant_id: str) -> sharing.Revoked:
        return await self._call(sharing.Revoke(grant_id))

    async def grants(self, *, ended: bool = False) -> list[sharing.GrantInfo]:
        """Those that we gave, and those that were passed on from them."""
        return (await self._call(sharing.ListGiven(ended))).items

    async def shared(self, owner: str | None = None, *, ended: bool = False) -> list[sharing.GrantInfo]:
        """Sync, and give the grants that we hold."""
        await self._call(Sync(hurry=False, patience=GLANCE))
        return (await self._call(sharing.ListShared(owner, ended))).items

    async def audit(
        self, *, limit: int | None = None, since: datetime | None = None
    ) -> Listing[sharing.Visit]:
        """Oldest first; a limit keeps the newest."""
        return await self._call(sharing.ReadAudit(limit, since))


class PeerStore(AnyStore):
    """Someone else's store, as far as their grants allow.

        photo = await PeerStore(bob, "alice").get("/photos/1.jpg")

    `timeout` is for each answer, and for each further piece of a file. With `queue` nothing waits: a read raises
    `Queued` and a write is `queued`. Either way, doing the same work again goes on from what has come.
    """

    reads_are_checked = True  # each block is checked against the entry's CID as it comes into the home

    def __init__(
        self, client: Client, who: str, *, timeout: float | None = None, queue: bool = False
    ) -> None:
        self._call = client.call
        self._who = who
        self._how = sharing.Asking(timeout=timeout or sharing.PATIENCE, queue=queue)
        self._starting = asyncio.Lock()
        self._readable: list[str] | None = None
        self._asked: set[tuple[str, str, str]] = set()
        self._used: list[str] = []  # the requests whose answers a rerun would need again
        self._is_unfinished = False

    async def _start(self) -> list[str]:
        """Take the mail once, for grants and answers that wait in it. Gives the prefixes that we may read."""
        async with self._starting:
            if self._readable is None:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._how.timeout):
                        await self._call(Sync(hurry=False, patience=GLANCE))
                held = (await self._call(sharing.ListShared(self._who))).items
                self._readable = sorted({grant.prefix for grant in held if "read" in grant.can})
        return self._readable

    async def _ask(self, action: sharing.AskToRead | sharing.AskToWrite) -> sharing.Reply:
        """Asking the same twice is the start of a rerun."""
        asked = ("write", action.path, "")
        if isinstance(action, sharing.AskToRead):
            asked = ("list" if action.limit else "get", action.path, action.after or "")
        if asked in self._asked:
            self._asked, self._used, self._is_unfinished, self._readable = set(), [], False, None
        self._asked.add(asked)
        await self._start()
        try:
            reply = await self._call(action)
        except Unreachable:
            await self._leave_unfinished()
            raise
        if reply.page or reply.entry or (reply.written and self._how.queue):
            self._used.append(reply.request)
        if self._is_unfinished or not (reply.page or reply.entry or reply.written or reply.removed):
            await self._leave_unfinished()
        return reply

    async def _leave_unfinished(self) -> None:
        used, self._used, self._is_unfinished = self._used, [], True
        if used:
            await self._call(sharing.KeepAnswers(used))

    def _queued(self) -> Queued:
        hint = f"Run the same command again once {self._who} has been online."
        return Queued(f"The request waits for {self._who}.", hint)

    async def page(
        self, prefix: str, where: Sequence[str], since: datetime | None, after: str | None, limit: int
    ) -> Page:
        """Above our grants, it is the pages of all the prefixes that they let us read."""
        prefix, readable = paths.prefix(prefix), await self._start()
        tops = [prefix]
        if not any(paths.covers(each, prefix) for each in readable):
            inner = [each for each in readable if paths.covers(prefix, each)]
            tops = [a for a in inner if not any(a != b and paths.covers(b, a) for b in inner)] or tops
        asks = (
            sharing.AskToRead(self._who, top, self._how, limit, list(where), since, after) for top in tops
        )
        replies = [await self._ask(ask) for ask in asks]
        if len(pages := [reply.page for reply in replies if reply.page]) < len(tops):
            raise self._queued()
        end = min((page.after for page in pages if page.after is not None), default=None)
        entries = [entry for page in pages for entry in page.entries if end is None or entry.path <= end]
        entries.sort(key=lambda entry: entry.path)
        return Page(entries[:limit], entries[limit - 1].path if len(entries) > limit else end)

    async def stat(self, path: str, version: str | None = None) -> Entry:
        if version is not None:
            raise BadInput("A grant does not open a store's history.", "Leave out --version.")
        if entry := (await self._ask(sharing.AskToRead(self._who, paths.path(path), self._how))).entry:
            return entry
        raise self._queued()

    async def read(self, entry: Entry, start: int = 0, advance: Advance = unwatched) -> AsyncIterator[bytes]:
        """All of the file comes into the home first, which is what `advance` follows."""
        file = (self._who, entry.path, entry.cid, entry.size)
        have: int | None = 0

        async def piece(offset: int, length: int) -> bytes:
            return await self._call(sharing.ReadFetched(*file, offset, length))

        if (
            self._how.queue
            and entry.size <= sharing.MAX_INLINE
            and ("get", entry.path, "") not in self._asked
        ):
            await self.stat(
                entry.path
            )  # its answer brings the content, and many can wait where few blocks can
        try:
            while (
                have := await self._call(sharing.Fetch(*file, entry.version, have or 0, self._how))
            ) is not None:
                advance(have)
                if self._how.queue:
                    raise self._queued()
        except (Queued, Unreachable):
            await self._leave_unfinished()
            raise
        advance(entry.size)
        pieces = streams.download(piece, entry.size, start)
        async with contextlib.aclosing(pieces):  # type: ignore[type-var]
            async for data in pieces:
                yield data
        await self._call(sharing.Release(*file))

    async def write(self, path: str, stream: BinaryIO, advance: Advance = unwatched) -> Written:
        path, uploads = paths.path(path), set()
        await self._start()  # a wrong name fails before the upload

        async def call(action: Any) -> Any:
            uploads.add(action.upload)
            return await self._call(action)

        try:
            uploaded = await streams.upload(call, stream)
        except (NodeError, OSError):  # half a file must not keep a full disk full
            for upload in uploads:
                with contextlib.suppress(NodeError):
                    await self._call(Abandon(upload))
            raise
        asking = asyncio.ensure_future(self._ask(sharing.AskToWrite(self._who, path, self._how, uploaded)))
        try:
            while not (await asyncio.wait([asking], timeout=0.5))[0]:
                advance(min(uploaded.size, await self._call(sharing.CountSent(self._who, path))))
        finally:
            asking.cancel()
        advance(uploaded.size)
        return asking.result().written or Written(path, None, uploaded.size, status="queued")

    async def remove(self, path: str, *, recursive: bool = False, purge: bool = False) -> Removed:
        if purge:
            raise Denied("Only a store's owner can purge.", "Leave out --purge.")
        total = Removed(paths.prefix(path) if recursive else paths.path(path), 0)
        while True:
            try:
                reply = await self._ask(sharing.AskToWrite(self._who, total.path, self._how, None, recursive))
            except NotFound:
                if not total.paths:
                    raise
                return total
            if not reply.removed:
                return Removed(total.path, total.paths, "queued")
            total.paths += reply.removed.paths
            if not reply.more:
                return total
