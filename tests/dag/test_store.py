"""Causal order, forks, the pool, and what the store refuses."""

import random

import pytest

from dag import pool, signed
from dag.errors import Invalid
from dag.event import MAX_HEADS, Event, Genesis
from tests.dag.replicas import FOREIGN, SIBLING, SPACE, TOPIC, A, B, C, Replica, chain, event, key, scatter


def cids(events):
    return [each.cid for each in events]


@pytest.mark.parametrize("seed", range(20))
def test_any_order_of_delivery_gives_one_causal_order(seed):
    rng = random.Random(seed)
    _, written = scatter(rng, 25, forking=seed % 2)
    by_cid, heights = {each.cid: each for each in written}, {}
    for each in written:
        heights[each.cid] = 1 + max((heights[parent] for parent in each.body.parents), default=0)
    tips = by_cid.keys() - {each.body.prev for each in written}
    heads = by_cid.keys() - {parent for each in written for parent in each.body.parents}
    ends = rng.sample(written, 2)
    lineage = {end.cid for end in ends}
    for each in reversed(written):
        if each.cid in lineage and each.body.prev:
            lineage.add(each.body.prev)

    for delivery in (written, written[::-1], rng.sample(written * 2, 2 * len(written))):
        replica = Replica(delivery)
        store, applied = replica.store, [cid for cid, _ in replica.applied]
        assert replica.order == sorted(by_cid, key=lambda cid: (heights[cid], cid))
        assert sorted(applied) == sorted(by_cid)
        assert all(set(by_cid[cid].body.parents) <= set(applied[:n]) for n, cid in enumerate(applied))
        assert set(cids(store.tips(SPACE))) == tips
        assert set(cids(store.tips(SPACE, heads_only=True))) == heads
        assert store.lineage(cids(ends)) == {cid.raw for cid in lineage}
        assert len(store.forks()) == len(tips) - len({(each.body.topic, each.key) for each in written})
        assert all(a != b and (a.key, a.body.prev) == (b.key, b.body.prev) for a, b in store.forks())
        assert not store.pool.missing(SPACE)


def test_a_new_event_follows_its_own_last_and_every_other_head():
    own, other, sibling = chain(A, 2), event(B), event(A, topic=SIBLING)
    seer = event(C, heads=[other])
    new = Replica([*own, other, sibling, seer]).write(A).body
    assert (new.seq, new.prev, set(new.heads)) == (3, own[1].cid, {sibling.cid, seer.cid})


def test_more_heads_than_one_event_can_name_are_named_by_the_next():
    replica = Replica(event(key(str(n))) for n in range(MAX_HEADS + 5))
    assert [len(replica.write(A).body.heads) for _ in range(3)] == [MAX_HEADS, 5, 0]


@pytest.mark.parametrize("shared", [0, 2])
def test_a_fork_is_kept_with_its_proof(shared):
    trunk = chain(A, shared)
    left, right = (chain(A, 3, trunk[-1] if trunk else None, text=side) for side in "lr")
    replica = Replica([*trunk, *left, *right, *right])
    assert len(replica.order) == shared + 6
    assert replica.store.forks() == replica.heard_forks == [(left[0], right[0])]
    one, other = (signed.verify(each.block, Event) for each in replica.store.forks()[0])
    assert (one.key, one.body.topic, one.body.seq) == (other.key, other.body.topic, other.body.seq)
    assert set(replica.write(A).body.parents) == {left[-1].cid, right[-1].cid}
    assert len(replica.store.forks()) == 1


FIRST, ABROAD = event(A), event(B, topic=FOREIGN)
REFUSED = {
    "an unknown topic": (
        event(A, topic=signed.sign(Genesis("x", "x", (), bytes(32), {}), A)),
        "unknown topic",
    ),
    "a head from another space": (event(A, FIRST, [ABROAD]), "from elsewhere"),
    "a predecessor from another space": (event(B, ABROAD), "from elsewhere"),
    "another device's predecessor": (event(B, FIRST), "does not follow"),
    "a sibling topic's predecessor": (event(A, FIRST, topic=SIBLING), "does not follow"),
    "a skipped number": (event(A, FIRST, seq=3), "does not follow"),
    "what the rules refuse": (event(A, FIRST, kind="unwelcome"), "unwelcome"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refused_event_leaves_no_trace(name):
    bad, reason = REFUSED[name]
    replica = Replica([FIRST, ABROAD])
    before = list(replica.db.iterdump())
    with pytest.raises(Invalid, match=reason):
        replica.take(bad)
    assert list(replica.db.iterdump()) == before


@pytest.mark.parametrize("kind", ["unwelcome", "unusable"])
def test_a_bad_event_that_waited_is_dropped_and_harms_no_other(kind):
    bad, good = event(A, FIRST, kind=kind), event(B, heads=[FIRST])
    replica = Replica([bad, good, FIRST])
    assert replica.order == [FIRST.cid, good.cid]
    assert (replica.write(A).body.seq, replica.store.forks()) == (2, [])


def test_an_event_cannot_wait_its_way_into_another_space():
    replica = Replica([event(A, heads=[ABROAD]), ABROAD])
    assert (replica.order, replica.store.order("elsewhere")) == ([], [ABROAD.cid])


def test_a_topic_stays_in_its_space():
    store = Replica().store
    assert store.add_topic(TOPIC, SPACE) == store.topic(TOPIC.cid)
    with pytest.raises(Invalid, match="elsewhere"):
        store.add_topic(FOREIGN, SPACE)
    assert cids(store.topics(SPACE)) == sorted([TOPIC.cid, SIBLING.cid])


def test_a_rollback_undoes_everything():
    first, second = chain(A, 2)
    replica = Replica([second])
    store, before = replica.store, list(replica.db.iterdump())
    replica.db.execute("BEGIN")
    for each in (first, event(A, text="a fork"), event(B)):
        store.add(each, replica)
    replica.db.rollback()
    assert list(replica.db.iterdump()) == before
    store.add(first, replica)
    assert (replica.order, store.forks()) == ([first.cid, second.cid], [])


def test_what_comes_beside_an_event_waits_with_it_and_may_come_later():
    first, second, third = chain(A, 3)
    replica = Replica([third, second])
    assert replica.take(second, extra=b"2") == replica.take(second) == [False]
    assert replica.store.pool.missing(SPACE) == [first.cid]
    assert replica.take(first, first) == [True, True]
    replica.take(third, extra=b"3")
    assert replica.applied == [(first.cid, None), (second.cid, b"2"), (third.cid, None), (third.cid, b"3")]


def test_a_full_pool_is_released_without_recursion():
    events = chain(A, pool.MAX_EVENTS + 1)
    assert Replica(reversed(events)).order == cids(events)


@pytest.mark.parametrize(("limit", "value"), [("MAX_EVENTS", 3), ("MAX_BYTES", 35_000)])
def test_a_flood_drops_the_oldest_of_its_own_space_only(monkeypatch, limit, value):
    monkeypatch.setattr(pool, limit, value)
    flood, abroad = [event(key(str(n)), heads=[FIRST]) for n in range(10)], event(B, ABROAD, topic=FOREIGN)
    replica = Replica([abroad])
    replica.take(*flood, extra=bytes(10_000))
    replica.take(FIRST, ABROAD)
    assert set(replica.order) == set(cids([FIRST, *flood[-3:]]))
    assert replica.store.order("elsewhere") == [ABROAD.cid, abroad.cid]
    assert replica.take(flood[0]) == [True]
