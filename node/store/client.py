"""The store from Python: `client.store`, and the small interface that it shares with a peer's store."""

import asyncio
import contextlib
import io
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from node import streams
from node.actions import Listing
from node.errors import BadInput, NodeError, Unreachable
from node.services import store
from node.services.post import Sync
from node.services.store import Entry, Page, Removed, Written
from node.services.transfer import PIECE, Abandon
from node.store import paths, records

if TYPE_CHECKING:
    from node.client import Client


Advance = Callable[[int], None]  # is told how many of a file's bytes have moved so far


def unwatched(done: int) -> None:
    """For when nobody shows progress."""


class Queued(Unreachable):
    """A read of a peer's store was left waiting for them, as its caller allowed. The message says what comes next."""

    code = "queued"


class AnyStore(ABC):
    """One's own store or a peer's. A subclass gives the first five methods, and calls may run side by side.

    Paths may be as people type them. Whoever writes files from entries checks their paths and their content.
    """

    reads_are_checked = False  # whether `read` can give nothing but the content that an entry's CID names

    @abstractmethod
    async def page(
        self, prefix: str, where: Sequence[str], since: datetime | None, after: str | None, limit: int
    ) -> Page:
        """At most `limit` entries, in order, from after a path. Raises `Queued` if they are yet to come."""

    @abstractmethod
    async def stat(self, path: str, version: str | None = None) -> Entry:
        """Raises `NotFound` if nothing is there, and `Queued` if the answer is yet to come."""

    @abstractmethod
    def read(self, entry: Entry, start: int = 0, advance: Advance = unwatched) -> AsyncIterator[bytes]:
        """An entry's bytes from `start` on, a few MiB at a time. Raises `Queued` if they are yet to come."""

    @abstractmethod
    async def write(self, path: str, stream: BinaryIO, advance: Advance = unwatched) -> Written:
        """Store all that is left of a buffered stream. The status is `queued` if the owner is yet to answer."""

    @abstractmethod
    async def remove(self, path: str, *, recursive: bool = False, purge: bool = False) -> Removed:
        """The status is `queued` if the owner is yet to answer."""

    async def ls(
        self,
        prefix: str = paths.ROOT,
        *,
        where: Sequence[str] = (),
        since: datetime | None = None,
        limit: int | None = None,
    ) -> Listing[Entry]:
        """What lies at and under a prefix. `where` holds conditions like `author.name=Ada`."""
        found: list[Entry] = []
        after = None
        while True:
            room = store.PAGE if limit is None else min(store.PAGE, limit + 1 - len(found))
            page = await self.page(prefix, where, since, after, room)
            found += page.entries
            if limit is not None and len(found) > limit:
                return Listing(found[:limit], cut=True)
            if page.after is None:
                return Listing(found)
            if page.after <= (after or ""):
                raise BadInput(
                    "That listing does not move on.", "The other node is at fault.", code="bad_listing"
                )
            after = page.after

    async def get(self, path: str, version: str | None = None) -> bytes:
        """The very bytes that were put, in memory. For a large file use `stat` and `read`."""
        return b"".join([piece async for piece in self.read(await self.stat(path, version))])

    async def put(self, path: str, data: bytes) -> Written:
        return await self.write(path, io.BytesIO(data))

    async def get_record(self, path: str, version: str | None = None) -> Any:
        try:
            return records.parse(await self.get(path, version))
        except records.NotARecord as why:
            raise BadInput(
                f"{path} is no record, since {why}.", "Read it with `get`.", code="not_a_record"
            ) from None

    async def put_record(self, path: str, record: object) -> Written:
        """Write any value that JSON can hold."""
        try:
            data = msgspec.json.encode(record)
        except (TypeError, ValueError, RecursionError) as error:
            raise BadInput(f"That cannot be written as JSON: {error}.", "Use plain data.") from None
        return await self.put(path, data)


class Store(AnyStore):
    """The owner's own. A write returns once it is on disk; `serve` or `sync` takes it to the mirror and other devices.

    await client.store.put_record("/notes/1", {"done": False})
    open_notes = (await client.store.ls("/notes", where=["done=false"])).items
    """

    reads_are_checked = True  # each chunk is sealed under its CID

    def __init__(self, client: "Client") -> None:
        self._call = client.call
        self.is_served = client._node is None

    async def pass_on(self, patience: float) -> None:
        """Without `serve`, spend up to some seconds taking writes to the mirror and other devices. It cannot fail."""
        if not self.is_served:
            with contextlib.suppress(TimeoutError, NodeError):  # the timers stay set
                async with asyncio.timeout(patience):
                    await self._call(Sync(hurry=False, patience=patience))

    async def page(
        self, prefix: str, where: Sequence[str], since: datetime | None, after: str | None, limit: int
    ) -> Page:
        return await self._call(store.ListPaths(paths.prefix(prefix), list(where), since, after, limit))

    async def stat(self, path: str, version: str | None = None) -> Entry:
        return await self._call(store.Stat(paths.path(path), version))

    async def read(self, entry: Entry, start: int = 0, advance: Advance = unwatched) -> AsyncIterator[bytes]:
        async def piece(offset: int, size: int) -> bytes:
            return await self._call(store.Read(entry.path, entry.version, offset, size))

        pieces = streams.download(piece, entry.size, start)
        async with contextlib.aclosing(pieces):  # type: ignore[type-var]
            async for data in pieces:
                yield data
                advance(start := start + len(data))

    async def put(self, path: str, data: bytes) -> Written:
        if len(data) > streams.DIRECT:
            return await super().put(path, data)
        return await self._call(store.Put(path, data))

    async def write(self, path: str, stream: BinaryIO, advance: Advance = unwatched) -> Written:
        path, start = paths.path(path), await asyncio.to_thread(stream.read, PIECE)
        if len(start) <= streams.DIRECT:
            written = await self.put(path, start)
            advance(len(start))
            return written
        done, uploads = 0, set()

        def seen(piece: bytes) -> None:
            nonlocal done
            advance(done := done + len(piece))

        async def call(action: Any) -> Any:
            uploads.add(action.upload)
            return await self._call(action)

        try:
            uploaded = await streams.upload(call, stream, seen, start)
            return await self._call(store.Put(path, uploaded=uploaded))
        except (NodeError, OSError):  # half a file must not keep a full disk full
            for upload in uploads:
                with contextlib.suppress(NodeError):
                    await self._call(Abandon(upload))
            raise

    async def remove(self, path: str, *, recursive: bool = False, purge: bool = False) -> Removed:
        return await self._call(store.Remove(path, recursive, purge))

    async def history(
        self, path: str, *, limit: int | None = None, since: datetime | None = None
    ) -> Listing[store.Version]:
        """Oldest first; a limit keeps the newest."""
        return await self._call(store.History(path, limit, since))

    async def conflicts(self, prefix: str = paths.ROOT) -> list[store.Conflict]:
        return (await self._call(store.ListConflicts(prefix))).items

    async def resolve(self, path: str, keep: str) -> Written:
        """Make one version, of a conflict or from the history, the only current one."""
        return await self._call(store.Resolve(path, keep))

    async def set_schema(self, prefix: str, schema: dict[str, Any] | bytes | None) -> store.SchemaSet:
        """None clears it."""
        text = msgspec.json.encode(schema) if isinstance(schema, dict) else schema
        return await self._call(store.SetSchema(prefix, text))

    async def schemas(self, prefix: str = paths.ROOT) -> list[store.Schema]:
        return await self._call(store.ListSchemas(prefix))
