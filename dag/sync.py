"""How one replica of a space pulls what it lacks from another. Neither side keeps any state.

    request = ask(ours, space)
    while request:
        page = answer(theirs, space, request)
        ... add page.events to ours ...
        request = follow(ours, space, page)

A request lists our tips. The answer holds what lies past them, parents first, a page at a time. Equal
replicas are done after one empty page.

A tip of ours that the other side has never seen is ambiguous: we may be ahead of them, or on the other
side of a fork. If it is ahead of theirs, they take the first reading and send nothing. Every page
lists their tips, so if that was wrong we see one that we lack, and `want` it by CID. Once both sides
are held, both are tips, and neither is fetched again.
"""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Annotated

import msgspec
from msgspec import Meta

from dag.cid import CID
from dag.signed import Bytes32, Count
from dag.store import Place, Store, Tip

MAX_TIPS = 4_096
MAX_WANT = 256
PAGE_EVENTS = 1_000
PAGE_BYTES = 512 << 10  # a page ends with the event that passes this

Tips = Annotated[list[tuple[CID, Bytes32, Count, CID]], Meta(max_length=MAX_TIPS)]
Wanted = Annotated[list[CID], Meta(max_length=MAX_WANT)]
Cursor = tuple[Count, bytes]  # the height and CID of the last event sent

_Row = tuple[int, bytes, bytes]  # height, CID, block


class Request(msgspec.Struct):
    tips: Tips
    want: Wanted
    after: Cursor | None


class Page(msgspec.Struct):
    events: Annotated[list[bytes], Meta(max_length=PAGE_EVENTS)]
    tips: Tips
    want: Wanted  # as it was asked
    more: Cursor | None  # where to go on, or None after the last page

    def cut(self, store: Store, count: int) -> "Page":
        """This page with only its first `count` events, for a carrier that has more to send with each."""
        last = CID.of(self.events[count - 1])
        place = store.place(last)
        assert place
        return Page(self.events[:count], self.tips, self.want, (place.height, last.raw))


def ask(store: Store, space: str, want: Iterable[CID] = ()) -> Request:
    wanted = list(dict.fromkeys([*want, *store.pool.missing(space)]))[:MAX_WANT]
    return Request(_tips(store, space), wanted, None)


def follow(store: Store, space: str, page: Page) -> Request | None:
    """The next request, once a page's events are stored; None when there is nothing more to get."""
    if page.more and page.events:
        return Request(_tips(store, space), page.want, page.more)
    request = ask(store, space, lacking(store, page.tips))
    return None if set(request.want) <= set(page.want) else request


def lacking(store: Store, tips: Tips) -> list[CID]:
    """Those of another replica's tips that we do not hold."""
    return [cid for *_, cid in tips if not store.place(cid)]


def answer(store: Store, space: str, request: Request) -> Page:
    events: list[bytes] = []
    size, last, more = 0, request.after, None
    for height, cid, block in _unseen(store, space, request):
        if len(events) == PAGE_EVENTS or size > PAGE_BYTES:
            more = last
            break
        events.append(block)
        size, last = size + len(block), (height, cid)
    return Page(events, _tips(store, space), request.want, more)


def _tips(store: Store, space: str) -> Tips:
    return [(*tip,) for tip in store.tips(space)[:MAX_TIPS]]


def _unseen(store: Store, space: str, request: Request) -> Iterator[_Row]:
    """What the asker lacks or wants, in the agreed order."""
    after = request.after or (0, b"")
    ours = {tip: place for tip in store.tips(space) if (place := store.place(tip.cid))}
    wanted = {cid: place for cid in request.want if (place := store.place(cid)) and place.space == space}
    reached = store.reach(_held(store, ours, request.tips, {place.chain for place in wanted.values()}))

    singles = sorted((place.height, cid.raw, place.branch) for cid, place in wanted.items())
    runs: list[Iterator[_Row]] = [(next(store.run(branch, height - 1)) for height, _, branch in singles)]
    for tip in ours.values():
        floor = max(reached.get(tip.branch, 0), after[0] - 1)
        if floor < tip.height:
            runs.append(store.run(tip.branch, floor))
    return (row for row, _ in groupby(heapq.merge(*runs)) if row[:2] > after)


def _held(store: Store, ours: dict[Tip, Place], theirs: Tips, doubted: set[int]) -> Iterator[Place]:
    """Events that the asker holds: their tips, and ours where they seem ahead on a chain not in doubt."""
    unknown: dict[tuple[CID, bytes], int] = {}  # for each chain, their highest number that we have not seen
    for topic, device, seq, cid in theirs:
        if place := store.place(cid):
            yield place
        else:
            unknown[topic, device] = max(seq, unknown.get((topic, device), 0))
    for tip, place in ours.items():
        if tip.seq < unknown.get((tip.topic, tip.device), 0) and place.chain not in doubted:
            yield place
