"""No errand does more work in a larger home, unless its job is larger. Work is counted, not timed."""

import contextlib
from functools import partial

import pytest

from dag import sync
from node import items
from node.sealing import Sealer
from node.services import messaging
from node.services.messaging import reading, repair
from node.units import DAY
from tests.node.people import settle
from tests.scale.counting import counting
from tests.scale.errands import ERRANDS, acknowledge, members_of
from tests.scale.homes import Size, populate
from tests.voting.coop import introduce, newcomer

pytestmark = pytest.mark.long

NOISE = 300  # steps or calls, as ids and the order of mail are random
VOTING = ("community", "as a member")  # how the names of its errands start


@pytest.fixture
def home(town, relay):
    async def make(size):
        owner = await town.person(f"owner-{'-'.join(map(str, size))}", relay)
        return owner, await populate(owner, size, apart=DAY // 4)

    return make


async def work(home, errands):
    """For each errand, and each way of counting."""
    found = {}
    for errand in errands:
        async with contextlib.aclosing(errand.steps(*home)) as steps:
            await anext(steps)
            async with counting(home[0]) as counts:
                await anext(steps, None)
        found |= {(errand.name, kind): count for kind, count in counts.items()}
    return found


def grown(small, large):
    return {name: (small[name], count) for name, count in large.items() if count > small[name] * 1.05 + NOISE}


async def test_a_longer_history_adds_no_work(home):
    errands = [errand for errand in ERRANDS.values() if not errand.name.startswith(VOTING)]
    short, long = [await work(await home(Size(count, 4, 4)), errands) for count in (600, 3_000)]
    assert grown(short, long) == {}


async def test_more_contacts_add_work_only_to_what_concerns_them_all(home):
    errands = [errand for errand in ERRANDS.values() if not errand.grows_with]
    few, many = [await work(await home(Size(300, count, 3)), errands) for count in (3, 30)]
    assert grown(few, many) == {}


async def test_each_member_adds_as_much_work_as_the_last(home):
    """A group's errands count at their best of two, as a busy machine can make a node send again."""
    errands = [errand for errand in ERRANDS.values() if errand.grows_with == "members"]

    async def steps(count):
        both = await home(Size(10, count, count))
        again = await work(both, [errand for errand in errands if errand.name.startswith("group")])
        found = await work(both, errands)
        return {name: min(n, again.get(name, n)) for name, n in found.items() if name[1] == "steps"}

    few, more, most = [await steps(count) for count in (4, 14, 24)]
    first, second = ({name: b[name] - a[name] for name in few} for a, b in ((few, more), (more, most)))
    assert grown(first, second) == {}


async def test_a_ballot_opens_no_more_in_a_larger_community(home, monkeypatch):
    async def opened(count):
        steps, labels = (
            ERRANDS["community: witness one more ballot"].steps(*await home(Size(0, count, count))),
            [],
        )
        await anext(steps)
        with monkeypatch.context() as patch:
            patch.setattr(
                Sealer, "open", lambda self, data, label: labels.append(label) or unseal(self, data, label)
            )
            await anext(steps, None)
        return len(labels)

    unseal = Sealer.open
    assert await opened(3) == await opened(9)


async def test_a_members_work_for_a_ballot_does_not_grow_with_the_community(home):
    errands = [ERRANDS["as a member: take one more ballot"]]
    few, many = [await work(await home(Size(0, count, count)), errands) for count in (4, 24)]
    assert grown(few, many) == {}


async def test_past_votes_add_no_work_to_a_ballot(home):
    both, (whole, one) = (
        await home(Size(0, 6, 7)),
        [e for e in ERRANDS.values() if e.name.startswith("community")],
    )
    early = await work(both, [one, whole])
    await work(both, [one, whole] * 3)
    assert grown(early, await work(both, [one, whole])) == {}


async def test_mail_that_waits_for_receipts_adds_no_work_to_sending(home):
    owner, _ = both = await home(Size(10, 4, 4))
    errands = [ERRANDS[name] for name in ("take a message, and read the inbox", "sync, with nothing to do")]
    errands += [ERRANDS["send"], ERRANDS["group: send"]]
    for _ in range(10):
        await owner.send("club", "Anyone?")
    early = await work(both, errands)
    for _ in range(50):
        await owner.send("club", "Anyone?")
    assert grown(early, await work(both, errands)) == {}


async def test_the_head_of_a_long_outbox_is_listed_with_no_more_work(home):
    owner, _ = both = await home(Size(10, 4, 4))
    sent = [await owner.send("club", "Anyone?") for _ in range(2)]
    early = await work(both, [ERRANDS["outbox"]])
    sent += [await owner.send("club", "Anyone?") for _ in range(20)]
    assert grown(early, await work(both, [ERRANDS["outbox"]])) == {}
    whole = (await owner.call(messaging.ListOutbox())).items
    assert [each.id for each in whole] == [each.id for each in sent for _ in range(3)]
    for since in {each.time for each in whole}:
        found, wanted = (
            await owner.call(messaging.ListOutbox(4, since)),
            [e for e in whole if e.time >= since],
        )
        assert (found.items, found.cut) == (wanted[:4], len(wanted) > 4)


async def test_the_inbox_since_a_time_does_not_look_into_each_conversation(home):
    errands = [ERRANDS["inbox --all --since, with nothing so new"]]
    few, many = [await work(await home(Size(300, count, 3)), errands) for count in (3, 80)]
    assert grown(few, many) == {}


async def test_each_receipt_is_carried_once(home):
    """To other devices, the mirror and an archive."""
    owner, puppets = await home(Size(0, 8, 9))
    sent = [await owner.send("club", text) for text in ("One", "Two")]
    before = await owner.inside(lambda ctx: ctx.changes.latest())
    await acknowledge(await members_of(owner, puppets), owner, *sent)
    await owner.sync()
    carried = b"".join(item.value for item in (await owner.inside(lambda ctx: items.page(ctx, before))).items)
    assert [carried.count(block) for (block,) in await owner.sql("SELECT block FROM receipts")] == [1] * 16


async def test_a_listing_is_the_same_in_slices_and_whatever_times_are_claimed(home, monkeypatch):
    owner, _ = await home(Size(60, 2, 3))
    await owner.sql("UPDATE messages SET time = 1000 * (number * 7 % 11), unread = author NOT NULL")
    monkeypatch.setattr(reading, "SLICE", 4)
    log, inbox = await owner.log("p0"), (await owner.call(messaging.Inbox(all=True))).items
    assert (len(log), len(inbox)) == (44, 29)
    assert await owner.log("p0", grep="message 1") == [each for each in log if "Message 1" in each.text]
    assert (await owner.inside(lambda ctx: ctx.dispatch(messaging.Log("p0")))).items == log
    assert (await owner.call(messaging.Inbox())).items == inbox
    for since in {each.time for each in log}:
        for whole, action in ((log, messaging.Log("p0")), (inbox, messaging.Inbox(all=True))):
            action.since, action.limit, wanted = since, 9, [each for each in whole if each.time >= since]
            found = await owner.call(action)
            assert (found.items, found.cut) == (wanted[-9:], len(wanted) > 9)


async def test_a_populated_home_is_one_that_a_node_would_accept(town, relay, home):
    """Its items pass all the checks of a merge, and come to the same listings."""
    owner, _ = await home(Size(410, 3, 4))
    other = await town.link(owner, owner.folder.name, "other", relay)
    for _ in range(2):
        await owner.sync()
        await other.sync()
    assert await other.sql("SELECT reason FROM rejections") == []
    for query in (
        "SELECT event, time, signed, unread, void, short, height FROM messages ORDER BY event",
        "SELECT * FROM receipts ORDER BY event, by",
        "SELECT tip, is_head FROM branches ORDER BY tip",
    ):
        assert await other.sql(query) == await owner.sql(query)


async def test_a_page_is_merged_under_one_savepoint_unless_an_item_fails(town, relay, home):
    owner, _ = await home(Size(40, 2, 3))
    other = await town.link(owner, owner.folder.name, "other", relay)
    page = (await owner.inside(lambda ctx: items.page(ctx, 0))).items

    def merge(some, ctx):
        ctx.db.set_trace_callback((statements := []).append)
        faults = items.merge(ctx, some).faults
        ctx.db.set_trace_callback(None)
        return len(faults), statements.count("SAVEPOINT step")

    bad = items.Item(messaging.EVENT, b"\xf6", None, [])
    assert (await other.inside(partial(merge, [*page[:50], bad, *page[50:]])))[0] == 1
    listed = "SELECT event, unread FROM messages ORDER BY event"
    assert await other.sql(listed) == await owner.sql(listed)
    assert await other.inside(partial(merge, page)) == (0, 1)


async def test_a_long_gap_in_a_group_is_not_filled_by_every_member(town, relay, alice, monkeypatch):
    late, *others = people = [await newcomer(town, relay, f"m{number}") for number in range(5)]
    for person in people:
        await introduce(alice, person)
    await alice.call(messaging.CreateGroup("club", [person.folder.name for person in people]))
    await settle(alice, *people)
    for number in range(8):
        await alice.send("club", str(number))
    await settle(alice, *others)
    await late.lose_mail()
    monkeypatch.setattr(sync, "PAGE_EVENTS", 2)
    monkeypatch.setattr(repair, "FOLLOWED", 1)

    pages = "SELECT count(*) FROM decisions WHERE json_extract(json, '$.action') = 'sync.page'"
    ((before,),) = await late.sql(pages)
    await late.call(messaging.ResumeMessages())
    await settle(alice, *people)
    assert await late.history("club") == await alice.history("club")
    assert await late.sql(pages) <= [(before + 5 + 4,)]  # a first page from each, and the rest from one
