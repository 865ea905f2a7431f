"""Messages between two nodes: order, receipts, the outbox, and what happens when mail is lost."""

import asyncio
import os

import pytest

from node import BadInput, NotFound, Unreachable
from node.content import MAX_TEXT
from node.services.home import SetSetting
from node.services.messaging import Cancel, File, Inbox, ListOutbox, Notarize, short
from node.services.post import Fetch, Ping
from node.units import DAY, HOUR
from tests.node.people import settle


async def outbox(person):
    return [(each.status, each.reason) for each in (await person.call(ListOutbox())).items]


async def test_a_message_is_relayed_then_delivered(alice, bob):
    sent = await alice.send("bob", "hello")
    assert (sent.status, await outbox(alice)) == ("relayed", [("relayed", None)])
    (got,) = await bob.inbox()
    assert (got.id, got.sender, got.name, got.text, got.to) == (
        sent.id,
        alice.did,
        "alice",
        "hello",
        [bob.did],
    )
    assert await bob.inbox() == []
    await alice.sync()
    assert ((await alice.show(short(sent.id))).status, await outbox(alice)) == ("delivered", [])


async def test_both_may_start_at_once_and_still_agree_on_the_order(alice, bob):
    await alice.send("bob", "a1")
    await alice.send("bob", "a2")
    await bob.send("alice", "b1")
    await settle(alice, bob)
    await bob.send("alice", "b2")
    await settle(alice, bob)
    await alice.send("bob", "a3")
    await settle(alice, bob)
    assert len(await alice.sql("SELECT * FROM topics")) == 2
    order = await alice.history("bob")
    assert order == await bob.history("alice")
    assert (sorted(order[:2]), order[2:]) == (["a1", "b1"], ["a2", "b2", "a3"])


async def test_claimed_times_decide_nothing(town, alice, bob):
    town.skew = 5 * HOUR
    first = await alice.send("bob", "first")
    town.skew = 0
    await bob.sync()
    await bob.send("alice", "second", reply_to=short(first.id))
    await alice.sync()
    one, two = await alice.log("bob")
    assert (one.text, two.text, two.reply_to, two.parents) == ("first", "second", first.id, [first.id])
    assert one.time > two.time


async def test_a_lost_message_is_sent_again_when_its_receipt_is_overdue(town, alice, bob):
    await alice.send("bob", "hello")
    assert await bob.lose_mail() == 1
    assert await settle(alice, bob) == 0
    town.skew = HOUR + 1
    await settle(alice, bob)
    assert (await bob.texts(), await outbox(alice)) == (["hello"], [])


async def test_nothing_is_sent_again_whose_receipt_is_waiting(town, alice, bob):
    await alice.send("bob", "hello")
    await bob.sync()
    town.skew = DAY
    assert (await alice.sync()).sent == 0


async def test_a_repeat_gets_the_stored_receipt_and_is_not_shown_twice(town, alice, bob):
    await alice.send("bob", "hello")
    assert await bob.texts() == ["hello"]
    assert await alice.lose_mail() == 1
    town.skew = HOUR + 1
    await settle(alice, bob)
    assert (await bob.texts(), await outbox(alice)) == ([], [])
    assert await alice.sql("SELECT block FROM receipts") == await bob.sql("SELECT block FROM receipts")


async def test_a_gap_is_filled_from_the_sender_without_waiting_for_a_resend(alice, bob):
    await alice.send("bob", "one", files=[File("a.bin", os.urandom(700_000))])
    await alice.send("bob", "two", files=[File("b.bin", os.urandom(700_000))])
    await bob.lose_mail()
    await alice.send("bob", "three")
    assert await bob.texts() == []  # it waits for its parents
    await settle(alice, bob)
    assert (await bob.texts(), await outbox(alice)) == (["one", "two", "three"], [])


async def test_a_cancelled_message_holds_up_no_later_one_and_is_never_shown(alice, bob):
    secret = await alice.send("bob", "sent by mistake")
    await bob.lose_mail()
    assert (await alice.call(Cancel(secret.id))).status == "cancelled"
    await alice.send("bob", "meant")
    assert await bob.texts() == ["meant"]  # with Alice offline
    with pytest.raises(BadInput, match="not in the outbox"):
        await alice.call(Cancel(secret.id))


async def test_a_sync_does_not_hand_over_what_was_cancelled(alice, bob):
    secret = await alice.send("bob", "sent by mistake")
    await alice.send("bob", "lost")
    await bob.lose_mail()
    await alice.call(Cancel(secret.id))
    await alice.send("bob", "meant")
    await settle(alice, bob)
    assert await bob.texts() == ["lost", "meant"]


async def test_an_unanswered_message_expires_aloud(town, alice, bob):
    await alice.call(SetSetting("outbox.expiry", "2d"))
    await alice.send("bob", "anyone there?")
    town.skew = 3 * DAY
    await alice.sync()
    assert await outbox(alice) == [("expired", "Nobody took it in time.")]
    await settle(bob, alice)  # it was at the relay all along
    assert await outbox(alice) == []


async def test_over_quota_is_refused_aloud_and_the_sender_keeps_it(town, new_relay):
    relay = await new_relay("small", quota=60_000, max_message=50_000)
    alice, bob = await town.person("alice", relay), await town.person("bob", relay)
    await alice.befriend(bob)
    sent = [await alice.send("bob", f"{n} " + "x" * 5_000) for n in range(6)]
    assert (sent[0].status, sent[-1].status) == ("relayed", "queued")
    assert "Their relay refused it" in sent[-1].reason
    await settle(bob, alice)
    assert [text[0] for text in await bob.texts()] == list("012345")


async def test_files_arrive_whole_up_to_the_limit_that_the_error_states(town, new_relay):
    relay = await new_relay("small", max_message=1 << 20)
    alice, bob = await town.person("alice", relay), await town.person("bob", relay)
    await alice.befriend(bob)
    with pytest.raises(BadInput, match=r"there is room for 321\.4 kB"):
        await alice.send("bob", files=[File("big", bytes(340_000))])
    assert await alice.history("bob") == []
    files = [File("日本.pdf", os.urandom(321_000), "application/pdf"), File("empty", b"")]
    sent = await alice.send("bob", files=files)
    await bob.sync()
    assert await bob.files(sent.id) == files


async def test_a_limit_that_was_not_known_in_advance_ends_as_refused(town, new_relay, alice):
    bob = await town.person("bob", await new_relay("small", max_message=100_000))
    await alice.befriend(bob)
    assert (await alice.send("bob", files=[File("big", bytes(100_000))])).status == "refused"
    await alice.send("bob", "smaller")
    assert await bob.texts() == ["smaller"]


@pytest.mark.parametrize("unit", [",", '["",{', "\\"])
async def test_the_longest_text_arrives_whatever_it_looks_like(alice, bob, unit):
    text = unit * (MAX_TEXT // len(unit))
    await alice.send("bob", text)
    assert await bob.texts() == [text]


async def test_an_idempotency_key_sends_once(alice, bob):
    sent = await asyncio.gather(*(alice.send("bob", "pay", key="invoice-7") for _ in range(5)))
    assert (len({each.id for each in sent}), await bob.texts()) == (1, ["pay"])
    with pytest.raises(BadInput, match="another message"):
        await alice.send("bob", "pay more", key="invoice-7")


async def test_wait_returns_with_the_receipt_or_times_out_and_keeps_the_message(alice, bob):
    with pytest.raises(Unreachable, match="No receipt"):
        await alice.send("bob", "one", wait=True, timeout=0.2)
    async with bob._online():
        assert (await alice.send("bob", "two", wait=True)).status == "delivered"
    assert await bob.texts() == ["one", "two"]


async def test_follow_gives_each_message_once_and_keeps_one_that_was_not_handled(alice, bob):
    await alice.send("bob", "waiting")
    following = bob.follow()
    assert (await anext(following)).text == "waiting"
    await alice.send("bob", "live")
    assert (await anext(following)).text == "live"
    await following.aclose()
    assert await bob.texts() == ["live"]


async def test_listings_say_when_they_were_cut(alice, bob):
    ids = [(await alice.send("bob", f"Straße {n}")).id for n in range(4)]
    await bob.sync()

    async def texts(**arguments):
        found = await bob.call(Inbox(**arguments))
        return [message.text[-1] for message in found.items], found.cut

    assert await texts(limit=2) == (["0", "1"], True)
    assert await texts(limit=2, all=True) == (["2", "3"], True)
    assert await texts(limit=4) == (["0", "1", "2", "3"], False)
    assert await texts(after=ids[2]) == (["3"], False)
    assert [message.id for message in await bob.log("ALICE", grep="STRASSE 2")] == [ids[2]]


async def test_forgetting_erases_the_content_for_good_and_keeps_the_dag_whole(town, alice, bob):
    sent = await alice.send("bob", "ozymandias", files=[File("ramesses.txt", b"colossal wreck" * 999)])
    await bob.sync()
    await alice.lose_mail()

    async def sealed(person):
        found = await person.sql(
            "SELECT content FROM bodies UNION SELECT sealed FROM chunks UNION SELECT message FROM letters"
        )
        return [value[:64] for (value,) in found]

    secrets = {alice: await sealed(alice), bob: (await sealed(bob))}

    def traces(person):
        stored = b"".join(path.read_bytes() for path in person.folder.glob("node.db*"))
        assert not any(word in stored for word in (b"ozymandias", b"ramesses", b"colossal wreck"))
        return [secret for secret in secrets[person] if secret in stored]

    assert (len(traces(alice)), len(traces(bob))) == (3, 2)
    await bob.forget(sent.id)
    assert traces(bob) == []
    town.skew = HOUR + 1
    await alice.sync()  # sends it again
    await bob.sync()
    assert (traces(bob), await bob.history("alice")) == ([], [None])
    with pytest.raises(NotFound, match="forgotten"):
        await bob.files(sent.id)

    assert (await alice.forget(sent.id)).cancelled
    assert traces(alice) == []
    await alice.send("bob", "next")
    assert await bob.texts() == ["next"]


async def test_a_contact_cannot_fill_the_outbox_with_answers(alice, bob, monkeypatch):
    monkeypatch.setattr("node.state.outbox.MAX_ANSWERS", 5)
    await bob.inside(
        lambda ctx: [ctx.post(ctx.directory.require("alice"), Ping(), until="answer") for _ in range(20)]
    )
    await bob.sync()
    assert (await alice.call(Fetch())).received == 20
    assert await alice.sql("SELECT count(*) FROM letters") == [(5,)]


async def test_a_faulty_timer_does_not_stop_the_outbox(alice, bob, monkeypatch):
    monkeypatch.setattr("node.services.messaging.stamps.notarize", lambda *_: 1 / 0)
    await bob.send("alice", "hello")
    await alice.inside(lambda ctx: ctx.timers.set(Notarize()))
    assert (await alice.sync()).sent == 1


async def test_many_sends_at_once_form_one_chain(alice, bob):
    await asyncio.gather(*(alice.send("bob", str(n)) for n in range(120)))
    assert await bob.texts() == await alice.history("bob")
    assert ((await alice.sync()).received, await outbox(alice)) == (1, [])  # their receipts travel together
    assert await bob.sql("SELECT count(*), max(seq) FROM events") == [(120, 120)]
