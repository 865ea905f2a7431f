"""Files that follow their message chunk by chunk."""

import hashlib
import random

import msgspec
import pytest

from dag.blob import CHUNK, Blob
from dag.cid import CID
from node import NotFound, Unreachable, transfers
from node.content import Opened
from node.services.home import SetSetting
from node.services.messaging import AskAttachment, Cancel, CreateGroup, File
from node.services.messaging.group import conversation_with
from node.services.messaging.history import Body, History
from node.services.messaging.repair import compare
from node.services.post import Fetch
from tests.node.people import settle

pytestmark = pytest.mark.long

DATA = random.Random(1).randbytes(5 * CHUNK + 17)


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "film.bin").write_bytes(DATA)
    return path


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(transfers, "WINDOW", 2)


async def whole(person, message, number=0):
    return b"".join([piece async for piece in person.attachment(message, number)])


async def test_it_arrives_while_its_sender_is_away(alice, bob, path):
    sent = await alice.send("bob", "look", files=[File("note", b""), path])
    await settle(bob)
    assert (await whole(bob, sent.id, 0), await whole(bob, sent.id, 1)) == (b"", DATA)
    assert (await bob.show(sent.id)).files[1].sha256 == hashlib.sha256(DATA).hexdigest()
    await settle(alice)
    assert (await alice.show(sent.id)).status == "delivered"


async def test_the_receipt_waits_for_the_last_chunk_and_a_transfer_resumes(town, alice, bob, path, narrow):
    sent = await alice.send("bob", "look", files=[path])
    await settle(bob)
    assert [(message.text, message.arriving) for message in await bob.inbox()] == [("look", True)]
    with pytest.raises(NotFound, match="not all arrived"):
        await bob.files(sent.id)
    with pytest.raises(Unreachable, match=r"1\.0 MB of 5\.2 MB has come"):
        [arrived async for arrived in bob.fetch_files(sent.id, timeout=0.2)]
    await alice.sync()
    assert (await alice.show(sent.id)).status == "relayed"
    assert await bob.lose_mail()
    town.skew += 3_601
    await settle(bob, alice)
    assert (await whole(bob, sent.id), (await alice.show(sent.id)).status) == (DATA, "delivered")


async def test_files_that_are_not_those_committed_to_get_no_receipt(alice, bob, path):
    lie = msgspec.structs.replace(await alice.attach(path), sha256="0" * 64)
    sent = await alice.send("bob", "look", files=[lie])
    await settle(bob, alice)
    assert (await alice.show(sent.id)).status == "refused"
    assert ((await bob.show(sent.id)).text, list(bob.folder.glob("chunks/*/*"))) == (None, [])


async def test_only_a_recipient_is_given_its_blocks_and_only_those(town, relay, alice, bob, path):
    carol = await town.person("carol", relay)
    await alice.befriend(carol)
    sent, other = await alice.send("bob", files=[path]), await alice.send("carol", files=[File("f", b"hers")])
    await settle(alice, bob, carol)
    block = await alice.inside(lambda ctx: next(ctx.chunks.held(CID.parse(sent.id).raw)).cid)
    for message in (sent, other):
        ask = AskAttachment(message.id, cid=str(block))
        await carol.inside(lambda ctx, ask=ask: ctx.post(ctx.directory.require("alice"), ask))
    await carol.sync()
    await alice.call(Fetch())
    answers = await alice.inside(
        lambda ctx: [ctx.outbox.message(letter) for letter in ctx.outbox.letters("")]
    )
    assert [(bool(answer.body.get("reason")), answer.attachments) for answer in answers] == [(True, [])] * 2


async def test_naming_a_stored_file_does_not_count_as_sending_it(town, relay, alice, bob, path, narrow):
    """Or a receipt would tell the sender what else the recipient has."""
    await bob.store.put("/film", DATA)
    sent = await alice.send("bob", files=[path])
    await settle(bob)
    assert (await bob.show(sent.id)).arriving


async def test_one_over_the_owners_limit_waits_to_be_asked_for(alice, bob, path):
    await bob.call(SetSetting("attachments.fetch", "1MB"))
    sent = await alice.send("bob", files=[path])
    await settle(alice, bob)
    assert ((await bob.show(sent.id)).arriving, list(bob.folder.glob("chunks/*/*"))) == (True, [])
    await anext(bob.fetch_files(sent.id))
    await settle(bob, alice)
    assert await whole(bob, sent.id) == DATA


async def test_a_cancelled_one_is_not_given_out(alice, bob, path, narrow):
    sent = await alice.send("bob", files=[path])
    await alice.call(Cancel(sent.id))
    await settle(bob, alice)
    assert (
        "no longer have it"
        in (await bob.inside(lambda ctx: transfers.state(ctx, CID.parse(sent.id).raw))).trouble
    )


async def test_in_a_group_and_on_a_second_device(town, relay, alice, bob, path, narrow):
    carol = await town.person("carol", relay)
    await alice.befriend(carol)
    await alice.call(CreateGroup("club", ["bob", "carol"]))
    phone = await town.link(bob, "bob", "phone", relay)
    await settle(alice, bob, phone, carol)
    sent = await bob.send("club", files=[path])
    await settle(alice, bob, phone, carol)
    assert [await whole(person, sent.id) for person in (alice, phone, carol)] == [DATA] * 3
    assert (await phone.show(sent.id)).status == "delivered"


async def test_a_member_cannot_destroy_a_message_by_passing_on_false_files(
    town, relay, alice, bob, monkeypatch
):
    opened = History._open
    monkeypatch.setattr(
        History, "_open", lambda history, event, body, inline: opened(history, event, body, 0)
    )
    carol = await town.person("carol", relay)
    await alice.befriend(carol)
    await alice.call(CreateGroup("club", ["bob", "carol"]))
    await settle(alice, bob, carol)
    sent = await alice.send("club", "minutes", files=[File("f", b"true")])
    await settle(carol)
    await bob.lose_mail()

    def swap(ctx):
        history, event = History(ctx), CID.parse(sent.id)
        history._keep([(event, Body(history.content(event), [ctx.chunks.add(event.raw, b"fake")]))])

    await carol.inside(swap)
    await bob.inside(lambda ctx: compare(conversation_with(ctx, ctx.directory.require("club"))))
    await settle(bob, carol)
    assert [(message.text, message.arriving) for message in await bob.log("club")] == [("minutes", True)]
    town.skew += 3_601
    await settle(alice, bob)
    assert (await whole(bob, sent.id), (await alice.show(sent.id)).status) == (b"true", "delivered")


async def test_one_block_named_at_two_sizes_is_refused(alice, bob, monkeypatch):
    def lie(history, event, inline):
        first, second = history.blobs(event)
        return Opened(history.content(event), [], [first, Blob(first.cid, second.size)])

    monkeypatch.setattr(History, "opened", lie)
    sent = await alice.send("bob", files=[File("a", b"one"), File("b", b"three")])
    await settle(bob, alice)
    assert (await alice.show(sent.id)).status == "refused"
