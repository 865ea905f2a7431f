"""Replicas converge, in explicit pages, and move nothing twice."""

import random

import pytest

from dag import codec, pool, signed, sync
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event
from tests.dag.replicas import FOREIGN, SIBLING, SPACE, TOPIC, A, B, Replica, chain, event, key, scatter


def moved(pages):
    return [block for page in pages for block in page.events]


def blocks(events):
    return [each.block for each in events]


def is_quiet(pages):
    return [(page.events, page.more) for page in pages] == [([], None)]


@pytest.mark.parametrize(
    "seed", [*range(20), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(20, 120))]
)
def test_replicas_converge(monkeypatch, seed):
    rng, forking = random.Random(seed), seed % 3 > 0
    monkeypatch.setattr(sync, "PAGE_EVENTS", rng.choice([1, 2, 5, 1_000]))
    monkeypatch.setattr(pool, "MAX_EVENTS", rng.choice([1, 2_000]))
    replicas, written = scatter(rng, 30, forking=forking)
    for ours, theirs in [(0, 1), (0, 2), (2, 0), (1, 2)]:
        ours, theirs = replicas[ours], replicas[theirs]
        had = set(ours.order)
        pages = ours.pull(theirs)
        assert set(ours.order) >= set(theirs.order)
        assert all(len(page.events) <= sync.PAGE_EVENTS for page in pages)
        if not forking:
            assert had.isdisjoint(map(CID.of, moved(pages)))
    for replica in replicas:
        assert replica.order == Replica(written).order
        assert all(is_quiet(replica.pull(other)) for other in replicas)


@pytest.mark.parametrize("count", [0, 1, 4, 5, 8, 9])
def test_paging_is_explicit(monkeypatch, count):
    monkeypatch.setattr(sync, "PAGE_EVENTS", 4)
    events = [event(key(str(n))) for n in range(count)]  # all at one height, so the cursor needs its CID
    pages = Replica().pull(Replica(events))
    assert moved(pages) == blocks(sorted(events, key=lambda each: each.cid))
    assert [bool(page.more) for page in pages] == [True] * max(0, (count - 1) // 4) + [False]


def test_a_page_ends_with_the_event_that_passes_its_size():
    pages = Replica().pull(Replica(chain(A, 7, text="x" * (sync.PAGE_BYTES // 3))))
    assert [len(page.events) for page in pages] == [3, 3, 1]


def test_a_page_that_its_carrier_cuts_goes_on_from_there():
    events = chain(A, 5)
    ours, theirs = Replica(), Replica(events)
    page = sync.answer(theirs.store, SPACE, sync.ask(ours.store, SPACE)).cut(theirs.store, 2)
    ours.take(*(signed.load(block, Event) for block in page.events))
    rest = sync.answer(theirs.store, SPACE, sync.follow(ours.store, SPACE, page))
    assert (page.events, rest.events) == (blocks(events[:2]), blocks(events[2:]))


def test_one_who_is_ahead_is_sent_nothing():
    events = chain(A, 5)
    assert is_quiet(Replica(events).pull(Replica(events[:2])))


@pytest.mark.parametrize("shared", [0, 5])
@pytest.mark.parametrize("lengths", [(1, 1), (7, 7), (1, 10), (10, 1), (7, 10), (10, 7)])
def test_a_fork_longer_than_a_page_is_fetched_and_then_never_again(monkeypatch, shared, lengths):
    monkeypatch.setattr(sync, "PAGE_EVENTS", 3)
    trunk = chain(A, shared)
    left, right = (
        chain(A, n, trunk[-1] if trunk else None, text=side) for n, side in zip(lengths, "lr", strict=True)
    )
    ours, theirs = Replica(trunk + left), Replica(trunk + right)
    ours.pull(theirs)
    assert is_quiet(ours.pull(theirs))
    assert moved(theirs.pull(ours)) == blocks(left)
    assert ours.order == theirs.order
    assert len(ours.order) == shared + sum(lengths)
    assert len(ours.heard_forks) == len(theirs.heard_forks) == 1
    assert is_quiet(theirs.pull(ours))
    news = [event(A, left[-1]), event(A, right[-1])]
    theirs.take(*news)
    assert sorted(moved(ours.pull(theirs))) == sorted(blocks(news))


def test_an_old_fork_does_not_make_an_answer_cost_the_whole_history():
    def steps(length):
        events = [event(A, text="a fork"), *chain(A, length)]
        theirs, request, count = Replica(events), sync.ask(Replica(events[:-1]).store, SPACE), []
        theirs.db.set_progress_handler(lambda: count.append(1), 1)
        assert sync.answer(theirs.store, SPACE, request).events == [events[-1].block]
        return len(count)

    assert steps(300) < 1.5 * steps(10)


def test_events_that_appear_behind_the_cursor_still_arrive(monkeypatch):
    monkeypatch.setattr(sync, "PAGE_EVENTS", 2)
    ours, theirs, late = Replica(), Replica(chain(A, 8)), chain(B, 3, topic=SIBLING)

    def write_meanwhile():
        if late:
            theirs.take(late.pop(0))
            theirs.write(A)

    ours.pull(theirs, between=write_meanwhile)
    assert ours.order == theirs.order
    assert len(ours.order) == 14


def test_an_event_is_fetched_by_its_cid_but_only_from_this_space():
    events, abroad = chain(A, 3), event(B, topic=FOREIGN)
    pages = Replica(events).pull(Replica([*events, abroad]), want=[events[1].cid, abroad.cid, CID.of(b"")])
    assert (len(pages), moved(pages)) == (1, [events[1].block])
    assert abroad.cid.raw not in codec.encode(pages[0].tips)


def test_gaps_that_nobody_can_fill_do_not_crowd_out_a_fork(monkeypatch):
    monkeypatch.setattr(sync, "MAX_WANT", 2)
    orphans = [chain(key(str(n)), 2)[1] for n in range(30)]
    ours, rival = Replica([*chain(A, 3), *orphans]), event(A, text="a fork")
    ours.pull(Replica([rival]))
    assert rival.cid in ours.order


def test_a_peer_that_promises_and_sends_nothing_is_asked_once_more_at_most():
    store, tip = Replica().store, (TOPIC.cid, A.public.raw, 1, CID.of(b""))
    request = sync.follow(store, SPACE, sync.Page([], [tip], [], (1, b"")))
    assert request.want == [tip[-1]]
    assert sync.follow(store, SPACE, sync.Page([], [tip], request.want, (2, b""))) is None


@pytest.mark.parametrize(
    "change",
    [
        {"tips": [[TOPIC.cid, bytes(32), 1, TOPIC.cid]] * (sync.MAX_TIPS + 1)},
        {"want": [TOPIC.cid] * (sync.MAX_WANT + 1)},
        {"after": [2**63, b""]},
        {"after": [-1, b""]},
    ],
)
def test_a_request_beyond_the_limits_is_refused(change):
    with pytest.raises(Invalid, match="malformed request"):
        codec.decode_as(codec.encode({"tips": [], "want": [], "after": None} | change), sync.Request)
