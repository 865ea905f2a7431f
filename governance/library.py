"""A community's blocks by CID, each read once and as what it is expected to be."""

import contextlib
from collections.abc import Callable, Container, Iterable, Iterator
from graphlib import TopologicalSorter
from itertools import islice
from typing import Any, TypeVar, cast

from dag import codec, signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event
from dag.signed import Body, Signed
from governance.charter import Part
from governance.events import Act
from governance.testimony import MAX_UNSIGNED
from identity.did import key_of
from identity.keylog import MAX_ENTRIES, MAX_VOID, KeyEntry, KeyLog

B = TypeVar("B", bound=Body)
P = TypeVar("P", bound=Part)
T = TypeVar("T")

MAX_OFFERED = 4 * MAX_ENTRIES  # entries of one key log that are looked at, the oldest first
_NAMING = CID.of(b"").raw[:4]  # how a block's own CID starts: its version, codec and hash function
_BATCH = 128
_LOGS_KEPT = 16  # versions of one person's


class Missing(Exception):
    """Nothing can be said until these blocks have come. It is no `Invalid`: what needs them may be good."""

    def __init__(self, cids: Iterable[CID]) -> None:
        self.cids = list(cids)
        super().__init__(f"{len(self.cids)} blocks are missing")


class Readings:
    """What blocks say. Their CIDs fix that, so libraries can share it, whichever of the blocks each holds."""

    def __init__(self) -> None:
        self.blocks: dict[tuple[bytes, object], Any] = {}
        self.owners: dict[CID, str | None] = {}
        self.logs: dict[str, dict[tuple[frozenset[CID], frozenset[CID]], KeyLog | None]] = {}


class Library:
    """`find` gives the very block that a CID names, or None. Signatures are checked here, whatever its source."""

    def __init__(
        self, community: CID, find: Callable[[CID], bytes | None], readings: Readings | None = None
    ) -> None:
        self.community = community
        self.find = find
        readings = readings or Readings()
        self._read, self._owners, self._logs = readings.blocks, readings.owners, readings.logs
        self._found: set[CID] = set()
        self._used: set[CID] = set()
        self._checked: dict[tuple[bytes, type[Body]], Signed[Any]] = {}  # ahead of their being read

    @contextlib.contextmanager
    def tracing(self) -> Iterator[set[CID]]:
        """The blocks that are read meanwhile: all that someone else needs to come to the same answer."""
        outer, self._used = self._used, set()
        try:
            yield self._used
        finally:
            self._used = outer | self._used

    def assume(self, cids: Iterable[CID]) -> None:
        """`find` has these, so one that has been read before need not be fetched."""
        self._found.update(cids)

    def require(self, cids: Iterable[CID]) -> None:
        """Name at once all that are missing, so that one request brings them."""
        needed = set(cids)
        if missing := [cid for cid in needed - self._found if self.find(cid) is None]:
            raise Missing(sorted(missing))
        self._found |= needed
        self._used |= needed

    def _get(self, cid: CID, shape: object, read: Callable[[bytes], T]) -> T:
        if (found := self._read.get((cid.raw, shape))) is None:
            if (block := self.find(cid)) is None:
                raise Missing([cid])
            try:
                if not cid.raw.startswith(_NAMING):  # under a second name it could be entered twice
                    raise Invalid("a block goes by another name than its own")
                found = read(block)
            except Invalid as error:
                found = Invalid(*error.args)
            self._read[cid.raw, shape] = found
            self._found.add(cid)
        elif cid not in self._found:
            self.require([cid])
        self._used.add(cid)
        if isinstance(found, Invalid):
            raise Invalid(*found.args)
        return cast(T, found)

    def _in_batches(self, cids: Iterable[CID], kind: type[Body], shape: object) -> Iterator[CID]:
        """Give each back, having checked the signatures of many at once. A batch with a bad one is left alone."""
        left = iter(cids)
        while batch := list(islice(left, _BATCH)):
            unread = (self.find(cid) for cid in batch if (cid.raw, shape) not in self._read)
            with contextlib.suppress(Invalid):
                checked = signed.verify_all(list(filter(None, unread)), kind)
                self._checked = {(each.block, kind): each for each in checked}
            yield from batch

    def _verify(self, block: bytes, kind: type[B]) -> Signed[B]:
        return self._checked.pop((block, kind), None) or signed.verify(block, kind)

    def signed(self, cid: CID, kind: type[B]) -> Signed[B]:
        found = self._get(cid, kind, lambda block: self._verify(block, kind))
        if getattr(found.body, "community", self.community) != self.community:
            raise Invalid(f"the {kind.TYPE} belongs to another community")
        return found

    def plain(self, cid: CID, kind: type[P]) -> P:
        return self._get(cid, kind, lambda block: codec.decode_as(block, kind, limit=MAX_UNSIGNED))

    def act(self, cid: CID) -> Act:
        act = self._get(cid, Act, lambda block: Act.of(self._verify(block, Event)))
        if act.event.body.topic != self.community:
            raise Invalid("the event belongs to another community")
        return act

    def acts(self, cids: Iterable[CID]) -> list[Act]:
        """Those that are sound."""
        self.require(cids := list(cids))
        found = []
        for cid in self._in_batches(cids, Event, Act):
            try:
                found.append(self.act(cid))
            except Invalid:
                continue
        return found

    def by_owner(self, entries: Iterable[CID]) -> dict[str, list[CID]]:
        """Key entries, by whom they say that they are about."""
        self.require(needed := set(entries))
        for cid in self._in_batches(needed.difference(self._owners), KeyEntry, KeyEntry):
            try:
                self._owners[cid] = self.signed(cid, KeyEntry).body.did
            except Invalid:
                self._owners[cid] = None
        owned: dict[str, list[CID]] = {}
        for cid in needed:
            if did := self._owners[cid]:
                owned.setdefault(did, []).append(cid)
        return owned

    def log(self, did: str, pinned: frozenset[CID], offered: frozenset[CID]) -> KeyLog | None:
        """What is offered is merged into what is pinned, so a thief cannot contest a pinned hand-over."""
        if (pinned, offered) not in (made := self._logs.setdefault(did, {})):
            log = self.log(did, frozenset(), pinned) if pinned else None
            if not log or offered - pinned:
                with contextlib.suppress(Invalid):
                    whole = _log_of(did, {cid: self.signed(cid, KeyEntry) for cid in pinned | offered})
                    is_short = not log and len(whole.entries) <= MAX_VOID  # so merging would trim nothing
                    log = whole if is_short else (log or KeyLog(did)).merge(whole)
            if len(made) == _LOGS_KEPT:
                del made[next(iter(made))]
            made[pinned, offered] = log
        return made[pinned, offered]


def _log_of(did: str, entries: dict[CID, Signed[KeyEntry]]) -> KeyLog:
    """Anyone can sign an entry about anyone, so one that does not belong must not spoil the rest."""
    if len(entries) <= MAX_ENTRIES:
        with contextlib.suppress(Invalid):
            return KeyLog(did, entries.values())
    first = frozenset([key_of(did).raw])
    roots: dict[CID, frozenset[bytes]] = {}  # for each sound entry, who may sign one that follows it
    graph = TopologicalSorter({cid: entry.body.parents for cid, entry in entries.items()})
    graph.prepare()
    while ready := sorted(graph.get_ready()):
        graph.done(*ready)
        for entry in (entries[cid] for cid in ready if cid in entries):
            if len(roots) < MAX_OFFERED and all(parent in roots for parent in entry.body.parents):
                signers = first.union(*(roots[parent] for parent in entry.body.parents))
                if entry.key in signers and entry.body.successor in (None, entry.keys[-1]):
                    roots[entry.cid] = signers.union(entry.keys)
    return KeyLog(did, (entries[cid] for cid in roots))


class Logs:
    """The key logs that a set of entries makes. One that is unsound, or whose parent is not there, is left out."""

    def __init__(self, library: Library, entries: Iterable[CID], pinned: Iterable[CID] = ()) -> None:
        self._library = library
        self._pinned, self._offered = library.by_owner(pinned), library.by_owner(entries)
        self._logs: dict[str, KeyLog | None] = {}

    def pinned(self, did: str) -> frozenset[CID]:
        return frozenset(self._pinned.get(did, ()))

    def of(self, did: str) -> KeyLog | None:
        if did not in self._logs:
            offered = frozenset(self._offered.get(did, ()))
            known = offered or did in self._pinned
            self._logs[did] = self._library.log(did, self.pinned(did), offered) if known else None
        return self._logs[did]

    def news(self, did: str) -> frozenset[CID]:
        """The entries of a log that are not pinned."""
        return frozenset(log.entries if (log := self.of(did)) else ()) - self.pinned(did)

    def revoking(self, among: Container[str]) -> set[str]:
        """Those with entries on offer, and a device that no longer speaks for them."""
        logs = filter(None, (self.of(did) for did in self._offered if did in among))
        return {log.did for log in logs if not all(map(log.is_live, log.devices))}

    def is_live(self, did: str, device: bytes) -> bool:
        return bool((log := self.of(did)) and log.is_live(device))

    def vouch_for(self, act: Act) -> bool:
        return self.is_live(act.author, act.event.key)
