"""The actions behind a screen of conversations: the list, pages, search, deliveries and the DAG."""

import contextlib
import sqlite3

import pytest

from dag.database import migrate
from node import BadInput, NotFound
from node.services.contacts import Block
from node.services.messaging import CreateGroup, File, Forget, MarkRead, RemoveMembers, paging, sending
from node.services.messaging.browse import ListChats, ReadGraph, ReadPage, Search, TraceDelivery
from node.services.messaging.schema import SCHEMA
from tests.node.people import queue, settle


async def write(person, who, texts):
    """In one transaction, which is quicker than sending each."""
    return await person.inside(lambda ctx: [str(queue(ctx, who, text)) for text in texts])


def ids(messages):
    return [message.id for message in messages]


async def unread(person):
    counts = {chat.name: chat.unread for chat in (await person.call(ListChats())).items}
    assert await person.sql("SELECT count(*) FROM messages WHERE unread AND NOT void") == [
        (sum(counts.values()),)
    ]
    assert (await person.status()).unread == sum(counts.values())
    return counts


async def test_pages_graph_and_search_follow_the_log_through_ties(alice, bob, monkeypatch):
    await write(alice, "bob", [f"Ａlice {n}" for n in range(4)])
    await write(bob, "alice", [f"bob {n}" for n in range(3)])  # at the same heights
    await settle(alice, bob)
    log = ids(await bob.log("alice"))

    newest = await bob.call(ReadPage("alice", limit=2))
    assert (ids(newest.messages), newest.earlier, newest.later) == (log[-2:], True, False)
    for at, middle in enumerate(log):
        page = await bob.call(ReadPage("alice", middle, limit=2))
        assert ids(page.messages) == log[max(at - 2, 0) : at + 3]
        assert (page.earlier, page.later) == (at > 2, at < 4)
        graph = await bob.call(ReadGraph("alice", middle, limit=2))
        assert (ids(graph.items), graph.cut) == (log[max(at - 2, 0) : at], at > 2)

    monkeypatch.setattr(paging, "MAX_SEARCHED", 2)
    steps = [await bob.call(Search("alice", "ALICE"))]
    while steps[-1].next:
        steps.append(await bob.call(Search("alice", "ALICE", steps[-1].next)))
    assert [found.text for step in steps for found in step.messages] == [f"Ａlice {n}" for n in (3, 2, 1, 0)]
    assert len(steps) == 4


@pytest.mark.long
async def test_the_list_counts_what_is_unread_through_reading_forgetting_and_voiding(alice, bob):
    await alice.call(CreateGroup("club", ["bob"]))
    await settle(alice, bob)
    first, second, _, _ = await write(bob, "alice", "abcd")
    await bob.send("club", "", files=[File("plan.txt", b"x")])
    await settle(alice, bob)
    club, pair = (await alice.call(ListChats())).items
    assert (club.last.text, pair.last.text, await unread(alice)) == ("plan.txt", "d", {"club": 1, "bob": 4})
    assert [chat.name for chat in (await alice.call(ListChats("LU"))).items] == ["club"]

    await alice.call(MarkRead([first, first]))
    assert (await alice.call(ReadPage("bob"))).first_unread == second
    await alice.call(Forget(second))
    assert await unread(alice) == {"club": 1, "bob": 2}
    await alice.call(MarkRead([], who="bob"))
    assert await unread(alice) == {"club": 1, "bob": 0}

    await alice.call(RemoveMembers("club", ["bob"]))
    await bob.send("club", "crossed with the removal")
    await settle(alice, bob)
    assert await unread(alice) == {"club": 1, "bob": 0}
    graph = (await bob.call(ReadGraph("club"))).items
    assert sorted((each.kind, each.about, each.void, bool(each.message)) for each in graph) == [
        ("add", ["bob"], False, False),
        ("message", [], False, True),
        ("message", [], True, False),
        ("remove", ["bob"], False, False),
    ]
    await alice.call(Block("bob"))
    assert (await alice.call(ListChats("bob"))).items[0].state == "blocked"


@pytest.mark.long
async def test_nothing_of_one_conversation_shows_in_another(alice, bob, monkeypatch):
    await alice.call(CreateGroup("club", ["bob"]))
    secret = await alice.send("bob", "between us " * 500)
    await settle(alice, bob)
    await bob.send("alice", "indeed", reply_to=secret.id)
    with monkeypatch.context() as lying:
        find, club = sending.History.find, await bob.inside(lambda ctx: ctx.directory.require("club").id)
        lying.setattr(sending.History, "find", lambda self, typed: find(self, typed)._replace(party=club))
        await bob.send("club", "as you said", reply_to=secret.id)
    await settle(alice, bob)

    long, reply = (await alice.call(ReadPage("bob"))).messages
    assert (long.clipped, len(long.text), reply.quoted.id) == (True, paging.MAX_SHOWN, secret.id)
    (forged,) = (await alice.call(ReadPage("club"))).messages
    assert (forged.reply_to, forged.quoted) == (secret.id, None)
    for action in (ReadPage("club", secret.id), Search("club", "x", secret.id), TraceDelivery(reply.id)):
        with pytest.raises(BadInput):
            await alice.call(action)
    for before in (secret.id, "nonsense"):
        with pytest.raises(NotFound):
            await alice.call(ReadGraph("club", before))


@pytest.mark.long
async def test_a_trace_tells_the_members_apart(town, relay, alice, bob):
    await alice.befriend(await town.person("carol", relay))
    await alice.call(CreateGroup("club", ["bob", "carol"]))
    sent = await alice.send("club", "hello")
    await settle(alice, bob)
    trace = await alice.call(TraceDelivery(sent.id))
    assert [(each.name, each.status) for each in trace] == [("bob", "delivered"), ("carol", "relayed")]


@pytest.mark.long
async def test_the_graph_marks_both_sides_of_a_fork(town, alice, bob):
    await alice.send("bob", "one")
    backup = await town.copy(alice, "backup")
    await alice.send("bob", "two")
    await backup.send("bob", "two again")
    await settle(alice, bob)
    graph = (await bob.call(ReadGraph("alice"))).items
    assert {each.message.text: each.forked for each in graph} == {
        "one": False,
        "two": True,
        "two again": True,
    }


@pytest.mark.long
async def test_a_screenful_costs_the_same_with_a_long_unread_history(alice, bob):
    async def steps():
        counted = []
        middle = (await bob.log("alice"))[-10].id
        await bob.inside(lambda ctx: ctx.db.set_progress_handler(lambda: counted.append(1), 1))
        for around in (None, middle):
            await bob.call(ReadPage("alice", around, limit=5))
            await bob.call(ReadGraph("alice", around, limit=5))
            await bob.call(Search("alice", "history", around, limit=5))
        await bob.call(ListChats())
        await bob.status()
        await bob.inside(lambda ctx: ctx.db.set_progress_handler(None, 1))
        return len(counted)

    costs = []
    for count in (20, 300):
        await write(alice, "bob", ["history"] * count)
        await settle(alice, bob)
        costs.append(await steps())
    assert await unread(bob) == {"alice": 320}
    assert costs[1] < costs[0] * 1.02


def test_an_older_home_starts_with_the_right_unread_counts():
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        migrate(db, "messaging", SCHEMA[:1])
        rows = [(1, True, False), (1, True, False), (1, False, False), (1, True, True), (2, True, False)]
        db.executemany("INSERT INTO messages VALUES (NULL, randomblob(8), ?, 1, 0, 1, ?, ?, '', 1, 0)", rows)
        migrate(db, "messaging", SCHEMA)
        assert db.execute("SELECT * FROM unread_counts").fetchall() == [(1, 2), (2, 1)]
        db.execute("UPDATE messages SET void = NOT void WHERE party = 1")
        assert db.execute("SELECT * FROM unread_counts").fetchall() == [(1, 1), (2, 1)]
