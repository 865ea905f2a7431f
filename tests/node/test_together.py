"""Messages that are sent, carried and taken together fare just as each would alone."""

import asyncio
import contextlib

import pytest

from dag.database import connect
from node import BadInput, Client, Denied, HomeTrouble, NotFound, bundles
from node.gate import default_policy_text
from node.services.contacts import Accept, Remove
from node.services.gate import ApplyPolicy, ReadGateLog
from node.services.messaging import CreateGroup, File, ListOutbox, Send, receiving, sending
from node.services.oracle import Approve
from relay.server import Settings, running
from tests.node.people import Person, settle

TEXTS = [f"number {number}" for number in range(6)]
LONG = "x" * 200


def with_rule(rule):
    return ApplyPolicy(f"{default_policy_text()}\n#+begin_src lisp\n{rule}\n#+end_src\n".encode())


def forbid_long(action):
    return with_rule(f'(forbid long "Keep it short." :when (and (= action "{action}") (> size 100)))')


async def burst(person, *sends):
    return await asyncio.gather(*map(person.call, sends), return_exceptions=True)


async def post_all(person, who, texts=TEXTS):
    await person.inside(lambda ctx: sending.send_all(ctx, [Send(who, text) for text in texts]))
    await person.sync()


async def verdicts(person, action):
    return [each.decision for each in (await person.call(ReadGateLog())).items if each.action == action]


@pytest.fixture
def runs(monkeypatch):
    """How many messages each call of a handler has queued, or taken."""
    sizes, queue, take = {"queued": [], "taken": []}, sending._queue, receiving._take
    monkeypatch.setattr(sending, "_queue", lambda *a: sizes["queued"].append(len(a[-1])) or queue(*a))
    monkeypatch.setattr(receiving, "_take", lambda *a: sizes["taken"].append(len(a[-1])) or take(*a))
    return sizes


async def test_a_burst_is_queued_carried_and_taken_as_one_and_judged_one_by_one(alice, bob, runs):
    sent = await burst(alice, *(Send("bob", text) for text in TEXTS))
    assert len(await bob.mail()) == 1
    assert (await bob.sync()).received == 6
    assert runs == {"queued": [6], "taken": [6]}
    assert [(m.id, m.text) for m in await bob.inbox()] == [
        (s.id, t) for s, t in zip(sent, TEXTS, strict=True)
    ]
    assert await verdicts(alice, "message.send") == await verdicts(bob, "message.receive") == ["permit"] * 6
    await alice.sync()
    assert [(await alice.show(each.id)).status for each in sent] == ["delivered"] * 6


async def test_a_send_that_fails_takes_no_other_with_it(alice, bob):
    await alice.call(forbid_long("message.send"))
    texts = ["one", LONG, "two", " ", "three"]
    fates = await burst(
        alice, *(Send("bob", text) for text in texts), Send("nobody", "x"), Send("bob", "four")
    )
    assert [type(fate) for fate in fates[1::2]] == [Denied, BadInput, NotFound]
    assert await bob.texts() == ["one", "two", "three", "four"]
    assert sorted(await verdicts(alice, "message.send")) == ["deny", *["permit"] * 6]


async def test_one_key_sends_one_message_even_in_one_burst(alice, bob):
    before = await alice.send("bob", "old", key="a")
    sends = [Send("bob", "old", key="a"), *[Send("bob", "new", key="b")] * 2, Send("bob", "other", key="b")]
    old, new, again, other = await burst(alice, *sends)
    assert (old.id, again.id, other.code) == (before.id, new.id, "key_reused")
    assert await bob.texts() == ["old", "new"]


async def test_each_message_of_a_burst_keeps_its_own_files_reply_and_stamp(alice, bob):
    first, file = await alice.send("bob", "first"), File("a.txt", b"the same bytes")
    sent = await burst(
        alice,
        Send("bob", "plain"),
        Send("bob", "stamped", [file], notarize=True),
        Send("bob", "reply", [file, File("b.txt", b"more")], reply_to=first.id),
    )
    assert [each.notarized for each in sent] == [None, True, None]
    assert [message.reply_to for message in await bob.inbox()] == [None, None, None, first.id]
    held = [[file.data for file in await bob.files(each.id)] for each in sent]
    assert held == [[], [file.data], [file.data, b"more"]]
    assert await alice.sql("SELECT * FROM holds WHERE holder = ?", b"draft") == []


async def test_an_approval_does_not_reach_the_rest_of_a_burst(alice, bob):
    agent = Client._of(alice.node, "scribe")
    with pytest.raises(Denied):
        await agent.send("bob", "asked")
    await alice.call(Approve(1))
    fates = await burst(agent, Send("bob", "other"), Send("bob", "asked"), Send("bob", "asked"))
    assert [isinstance(fate, Denied) for fate in fates] == [True, False, True]
    assert await bob.texts() == ["asked"]


async def test_an_approved_send_keeps_its_place_in_a_burst(alice, bob):
    await alice.call(with_rule('(permit short "Short." :when (and (= action "message.send") (< size 100)))'))
    agent = Client._of(alice.node, "scribe")
    with pytest.raises(Denied):
        await agent.send("bob", LONG)
    await alice.call(Approve(1))
    await burst(agent, Send("bob", LONG), Send("bob", "second"))
    assert await bob.texts() == [LONG, "second"]


async def test_a_burst_neither_passes_nor_is_passed_by_another_action(alice, bob):
    before, _, after = await burst(alice, Send("bob", "goodbye"), Remove("bob"), Send("bob", "too late"))
    assert (before.to, after.code) == ("bob", "not_a_contact")


async def test_a_burst_outlives_its_first_caller_and_the_node(town, alice, bob):
    async with Person.at(alice.folder, town.world) as again:
        calls = [asyncio.ensure_future(again.call(Send("bob", text))) for text in TEXTS]
        await asyncio.sleep(0)
        calls[0].cancel()
    await asyncio.gather(*calls, return_exceptions=True)
    assert await alice.history("bob") == TEXTS


async def test_a_burst_that_never_got_its_turn_fails_no_later_send(alice, bob):
    await alice.sql("PRAGMA busy_timeout = 0")
    with contextlib.closing(connect(alice.node.home.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(HomeTrouble):
            await alice.call(Send("bob", "locked out"))
    await alice.call(Send("bob", "let in"))
    assert await bob.texts() == ["let in"]


async def test_a_file_that_was_sent_beside_a_failure_is_written_once(alice, bob):
    await burst(alice, Send("bob", "x", [File("a", bytes(300_000))]), Send("nobody", "x"))
    assert len([path for path in alice.node.home.chunks.rglob("*") if path.is_file()]) == 1


async def test_the_gate_refuses_one_letter_of_a_bundle_and_only_that_one(alice, bob):
    await bob.call(forbid_long("message.receive"))
    await post_all(alice, "bob", ["one", LONG, "two"])
    assert len(await bob.mail()) == 1
    synced = await bob.sync()
    assert (synced.received, len(synced.rejected)) == (2, 1)
    assert await verdicts(bob, "message.receive") == ["permit", "deny", "permit"]
    await settle(alice, bob)
    assert await bob.history("alice") == ["one", "two"]
    assert [each.status for each in (await alice.call(ListOutbox())).items] == ["refused"]


async def test_a_node_that_makes_no_offer_gets_each_message_in_its_own_envelope(monkeypatch, alice, bob):
    with monkeypatch.context() as older:
        older.setattr(bundles, "OFFER", {})
        await bob.send("alice", "from an earlier release")
    await settle(alice)
    await bob.lose_mail()
    await post_all(alice, "bob")
    assert len(await bob.mail()) == 6


async def test_a_strangers_bundle_is_held_once_and_read_whole_when_they_are_accepted(alice, bob):
    await bob.call(Remove("alice"))
    await post_all(alice, "bob")
    assert [reason.endswith("held until they are") for reason in await bob.rejections()] == [True]
    assert await bob.sql("SELECT count(*) FROM held") == [(1,)]
    assert await verdicts(bob, "message.receive") == ["deny"]
    await bob.call(Accept("alice"))
    await settle(bob, alice)
    assert (await bob.history("alice"), (await alice.call(ListOutbox())).items) == (TEXTS, [])


async def test_a_groups_messages_are_taken_together_but_share_no_envelope(alice, bob, runs):
    """One that is held would keep the text of its neighbours, even once they were forgotten."""
    await alice.call(CreateGroup("club", ["bob"]))
    await settle(alice, bob)
    await post_all(alice, "club")
    assert len(await bob.mail()) == 6
    await bob.sync()
    assert (runs["taken"], await bob.history("club")) == ([6], TEXTS)


@pytest.mark.long
async def test_each_of_a_persons_devices_gets_a_bundle(town, relay, alice, bob):
    other = await town.link(bob, "bob", "other", relay)
    await settle(bob, other, alice)
    await other.send("alice", "from my phone")
    await settle(alice, bob, other)
    await post_all(alice, "bob")
    assert [len(await device.mail()) for device in (bob, other)] == [1, 1]


async def test_a_mailbox_with_no_room_for_a_bundle_takes_what_it_can(town, new_relay, alice):
    carol = await town.person("carol", await new_relay("small", quota=400 << 10, mirror_quota=0))
    await alice.befriend(carol)
    await post_all(alice, "carol", ["y" * 120_000])
    await post_all(alice, "carol", ["x" * 1_000] * 60)
    statuses = [each.status for each in (await alice.call(ListOutbox())).items]
    assert statuses[:2] + statuses[-1:] == ["relayed", "relayed", "queued"]


@pytest.mark.long
async def test_a_bundle_that_one_relay_finds_too_large_does_not_wait_for_a_dead_one(town, new_relay, alice):
    small = await new_relay("small", max_message=64 << 10)
    async with running(Settings(data=town.folder / "dead", rate=0)) as dead:
        carol = await town.person("carol", small, dead)
        await alice.befriend(carol)
    await post_all(alice, "carol", texts := ["x" * 1_000] * 30)
    assert await carol.texts() == texts
