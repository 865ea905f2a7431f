"""What letters may share on their way, what they may not, and how much work a lone one takes."""

import asyncio
from collections import defaultdict

import pytest

from dag.errors import Invalid
from identity.didcomm import protocols
from node.gate import default_policy_text
from node.services.gate import ApplyPolicy
from node.services.messaging import ListOutbox, Send, receiving, sending
from relay import web
from relay.mediation import Mediation
from relay.wire import OVER_QUOTA, Refused
from tests.node.people import settle

TEXTS = [f"number {number}" for number in range(6)]


@pytest.fixture
def seen(monkeypatch):
    """What relays were sent, with the connection on which each message came."""
    messages, handle = [], Mediation.handle

    def watching(self, opened, line):
        messages.append((line._request.transport, opened.message))
        return handle(self, opened, line)

    monkeypatch.setattr(Mediation, "handle", watching)
    return messages


def forwarded(seen):
    return [len(message.attachments) for _, message in seen if message.type == protocols.FORWARD]


async def queue(person, who):
    await person.inside(lambda ctx: sending.send_all(ctx, [Send(who, text) for text in TEXTS]))


async def test_letters_share_a_forward_only_while_the_relay_says_that_they_may(monkeypatch, alice, bob, seen):
    async def burst():
        alice.node.offers.clear()  # so that each has its own envelope
        await queue(alice, "bob")
        seen.clear()
        await alice.sync()
        return forwarded(seen)

    assert len(await burst()) <= 2  # the first may have to ask
    seen.clear()
    assert await bob.texts() == TEXTS
    await settle(bob, alice)
    assert (forwarded(seen), (await alice.call(ListOutbox())).items) == ([1], [])  # one letter of receipts

    monkeypatch.setattr(web, "_TAKEN", web.HEADERS)
    assert await burst() == [6, *[1] * 6]  # it may have kept only the first of those
    assert await burst() == [1] * 6


async def test_letters_that_are_refused_together_go_alone(monkeypatch, alice, bob):
    keep = Mediation._keep

    async def one_at_a_time(self, forward):
        if len(forward.attachments) > 1:
            raise Refused(OVER_QUOTA, "there is no room for so many")
        await keep(self, forward)

    monkeypatch.setattr(Mediation, "_keep", one_at_a_time)
    await queue(alice, "bob")
    assert ((await alice.sync()).sent, await bob.texts()) == (6, TEXTS)


async def test_a_connection_carries_forwards_for_one_address_and_nothing_else(town, relay, seen, alice, bob):
    carol = await town.person("carol", relay)
    await alice.befriend(carol)
    for who in ("bob", "carol") * 2:
        await alice.send(who, "hello")
        await alice.sync()
    carried = defaultdict(list)
    for connection, message in seen:
        carried[connection].append(message.body["next"] if message.type == protocols.FORWARD else None)
    assert all(len(set(each)) == 1 for each in carried.values())
    assert any(each[0] and len(each) > 1 for each in carried.values())


async def test_no_connection_outlives_the_policy_that_admitted_it(alice, bob, seen):
    await alice.send("bob", "before")
    await alice.call(
        ApplyPolicy(default_policy_text().replace(":HOSTS:\n", ":HOSTS: nas.example\n").encode())
    )
    await alice.send("bob", "after")
    before, after = (connection for connection, message in seen if message.type == protocols.FORWARD)
    assert before is not after


@pytest.mark.parametrize("error", [Invalid("it is bad"), KeyError()], ids=repr)
async def test_a_letter_that_fails_in_a_batch_gets_no_receipt_and_harms_no_other(
    monkeypatch, alice, bob, error
):
    take = receiving._take

    def failing_late(conversation, carried):
        taken = take(conversation, carried)
        if carried[-1].action.text == TEXTS[-1]:
            raise error
        return taken

    await queue(alice, "bob")
    await alice.sync()
    monkeypatch.setattr(receiving, "_take", failing_late)
    synced = await bob.sync()
    await alice.sync()
    assert (synced.received, len(synced.rejected), await bob.history("alice")) == (5, 1, TEXTS[:-1])
    assert await alice.sql("SELECT count(*) FROM receipts") == [(5,)]
    assert await bob.sql(
        "SELECT count(*) FROM decisions WHERE CAST(entry AS TEXT) LIKE '%message.receive%'"
    ) == [(6,)]


async def test_online_sends_keep_their_order_and_hear_how_far_they_got(alice, bob):
    async with alice._online():
        sent = await asyncio.gather(*(alice.send("bob", text) for text in TEXTS))
        assert {(each.status, each.reason) for each in sent} == {("relayed", None)}
        async with bob._online():
            assert (await alice.send("bob", "last", wait=True)).status == "delivered"
    assert await bob.history("alice") == [*TEXTS, "last"]


async def test_a_lone_message_takes_its_sender_three_commits(alice, bob):
    """One to queue it, one when the relay has it, and one for its receipt. Timers may add theirs now and then."""
    async with alice._online(), bob._online():
        counts = []
        for text in TEXTS:
            before = alice.node.revision
            await alice.send("bob", text, wait=True)
            counts.append(alice.node.revision - before)
    assert min(counts) <= 3
