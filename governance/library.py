"""A community's blocks by CID, each read once and as what it is expected to be."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from dag import codec, signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event
from dag.signed import Body, Signed
from governance.charter import Part
from governance.events import Act
from governance.testimony import MAX_UNSIGNED
from identity.keylog import KeyEntry, KeyLog

B = TypeVar("B", bound=Body)
P = TypeVar("P", bound=Part)
T = TypeVar("T")


class Missing(Exception):
    """Nothing can be said until these blocks have come. It is no `Invalid`: what needs them may be good."""

    def __init__(self, cids: Iterable[CID]) -> None:
        self.cids = list(cids)
        super().__init__(f"{len(self.cids)} blocks are missing")


class Library:
    """`find` gives the very block that a CID names, or None. Signatures are checked here, whatever its source."""

    def __init__(self, community: CID, find: Callable[[CID], bytes | None]) -> None:
        self.community = community
        self.find = find
        self._read: dict[tuple[CID, object], Any] = {}
        self._used: set[CID] = set()

    @contextlib.contextmanager
    def tracing(self) -> Iterator[set[CID]]:
        """The blocks that are read meanwhile: all that someone else needs to come to the same answer."""
        outer, self._used = self._used, set()
        try:
            yield self._used
        finally:
            self._used = outer | self._used

    def require(self, cids: Iterable[CID]) -> None:
        """Name at once all that are missing, so that one request brings them."""
        if missing := [cid for cid in cids if self.find(cid) is None]:
            raise Missing(missing)

    def _get(self, cid: CID, shape: object, read: Callable[[bytes], T]) -> T:
        if (cid, shape) not in self._read:
            if (block := self.find(cid)) is None:
                raise Missing([cid])
            try:
                self._read[cid, shape] = read(block)
            except Invalid as error:
                self._read[cid, shape] = error
        self._used.add(cid)
        if isinstance(found := self._read[cid, shape], Invalid):
            raise Invalid(*found.args)
        return cast(T, found)

    def signed(self, cid: CID, kind: type[B]) -> Signed[B]:
        found = self._get(cid, kind, lambda block: signed.verify(block, kind))
        if getattr(found.body, "community", self.community) != self.community:
            raise Invalid(f"the {kind.TYPE} belongs to another community")
        return found

    def plain(self, cid: CID, kind: type[P]) -> P:
        return self._get(cid, kind, lambda block: codec.decode_as(block, kind, limit=MAX_UNSIGNED))

    def act(self, cid: CID) -> Act:
        act = self._get(cid, Act, lambda block: Act.of(signed.verify(block, Event)))
        if act.event.body.topic != self.community:
            raise Invalid("the event belongs to another community")
        return act

    def acts(self, cids: Iterable[CID]) -> list[Act]:
        """Those that are sound."""
        self.require(cids := list(cids))
        found = []
        for cid in cids:
            with contextlib.suppress(Invalid):
                found.append(self.act(cid))
        return found


class Logs:
    """The key logs that some entries make, with their ancestors. What is unsound is left out."""

    def __init__(self, library: Library, entries: Iterable[CID]) -> None:
        self._entries: dict[str, dict[CID, Signed[KeyEntry]]] = {}
        self._logs: dict[str, KeyLog | None] = {}
        seen, waiting = set[CID](), set(entries)
        while waiting:
            library.require(waiting)
            seen |= waiting
            parents = set[CID]()
            for cid in waiting:
                with contextlib.suppress(Invalid):
                    entry = library.signed(cid, KeyEntry)
                    self._entries.setdefault(entry.body.did, {})[cid] = entry
                    parents.update(entry.body.parents)
            waiting = parents - seen

    def of(self, did: str) -> KeyLog | None:
        if did not in self._logs:
            self._logs[did] = None
            with contextlib.suppress(Invalid):
                self._logs[did] = KeyLog(did, self._entries[did].values()) if did in self._entries else None
        return self._logs[did]

    def is_live(self, did: str, device: bytes) -> bool:
        return bool((log := self.of(did)) and log.is_live(device))

    def vouch_for(self, act: Act) -> bool:
        return self.is_live(act.author, act.event.key)
