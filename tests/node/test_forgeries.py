"""A contact's node that lies. Nothing of a bad message is kept, and good mail behind it still arrives."""

import msgspec
import pytest

from dag import codec, signed
from dag.bases import from_base64, to_base64url
from dag.cid import CID
from dag.event import Event, Receipt
from identity.didcomm import Attachment, Message
from identity.keys import SecretKey
from node.services.messaging import TakeReceipts
from node.services.messaging.wire import Parcel
from tests.node.people import basic, post, queue, settle


class Draft:
    """A real message of Alice's, taken out of her outbox before it is packed."""

    @classmethod
    async def of(cls, alice, to, text="pay 5"):
        self = cls()
        event = await alice.inside(lambda ctx: queue(ctx, to, text))
        self.me = await alice.inside(lambda ctx: ctx.me)
        self.packer = await alice.inside(lambda ctx: ctx.me.packer())
        self.message = await alice.inside(lambda ctx: ctx.outbox.message(str(event)))
        self.parcel = codec.decode_as(from_base64(self.message.passepartout["message"]), Parcel)
        self.card = self.me.card.encode()
        await alice.inside(lambda ctx: ctx.outbox.cancel(str(event)))
        return self

    def resign(self, key=None, **changes):
        body = msgspec.structs.replace(signed.load(self.parcel.event, Event).body, **changes)
        self.parcel.event = signed.sign(body, key or self.me.signer).block

    async def send(self, person):
        address = (await person.id()).address
        self.message.sender, self.message.to = self.me.address, [address]
        self.message.passepartout = {
            "card": to_base64url(self.card),
            "message": to_base64url(codec.encode(self.parcel)),
        }
        await post(self.packer, self.packer.anoncrypt(self.packer.sign(self.message), address), address)


LIES = {
    "nothing": (lambda d: None, None),
    "other text": (lambda d: d.message.body.update(content="pay 500"), "not what its event commits to"),
    "a file added": (lambda d: d.message.attachments.append(Attachment.of_bytes(b"x")), "commits to"),
    "a salt changed": (lambda d: d.parcel.salts.update(text=bytes(32)), "commits to"),
    "a salt missing": (lambda d: d.parcel.salts.pop("reply"), "commits to"),
    "a broken signature": (lambda d: setattr(d.parcel, "event", d.parcel.event[:-8] + bytes(8)), "signature"),
    "a key outside the log": (lambda d: d.resign(SecretKey.generate("Ed25519")), "not signed by a device"),
    "another author": (lambda d: d.resign(author="did:key:z6MkOther"), "someone else's event"),
    "an unknown topic": (lambda d: d.resign(topic=CID.of(b"")), "another conversation"),
    "another kind": (lambda d: d.resign(kind="heard"), "not a message"),
    "a broken card": (lambda d: setattr(d, "card", d.card[:-1]), "DAG-CBOR"),
    "no text": (lambda d: d.message.body.update(content=5), "no text"),
}


@pytest.mark.parametrize("lie", LIES)
async def test_a_message_must_be_what_its_event_says(alice, bob, lie):
    change, reason = LIES[lie]
    draft = await Draft.of(alice, "bob")
    change(draft)
    await draft.send(bob)
    if reason is None:
        assert (await bob.rejections(), await bob.texts()) == ([], ["pay 5"])
        return
    (rejection,) = await bob.rejections()
    assert reason in rejection
    assert await bob.sql("SELECT * FROM events") == await bob.sql("SELECT * FROM topics") == []
    await alice.send("bob", "honest")
    assert await bob.texts() == ["honest"]


async def test_a_message_for_one_person_cannot_be_passed_off_to_another(town, relay, alice, bob):
    carol = await town.person("carol", relay)
    await alice.befriend(carol)
    await (await Draft.of(alice, "carol")).send(bob)
    assert await bob.rejections() == ["the topic is not a conversation between its sender and us"]


async def test_another_persons_card_proves_nothing(town, relay, alice, bob):
    mallory = await town.person("mallory", relay)
    await bob.befriend(mallory)
    draft = await Draft.of(mallory, "bob")
    draft.card = await alice.inside(lambda ctx: ctx.me.card.encode())
    await draft.send(bob)
    assert "not in its sender's key log" in (await bob.rejections())[0]


async def test_unreadable_and_anonymous_mail_holds_up_nothing(alice, bob):
    packer, address = await alice.inside(lambda ctx: ctx.me.packer()), (await bob.id()).address
    claimed = Message(**basic("trust me"), sender=(await alice.id()).address, to=[address])
    for envelope in (
        b'{"ciphertext": "x"}',
        packer.anoncrypt(b"[", address),
        packer.anoncrypt(claimed, address),
    ):
        await post(packer, envelope, address)
    await alice.send("bob", "good")
    assert (await bob.texts(), len(await bob.rejections()), await bob.lose_mail()) == (["good"], 3, 0)


async def test_only_the_recipient_can_give_a_receipt(town, relay, alice, bob):
    carol = await town.person("carol", relay)
    await alice.befriend(carol)
    sent = await alice.send("bob", "hello")

    def forge(ctx):
        for by in (carol.did, bob.did):
            receipt = signed.sign(Receipt(CID.parse(sent.id), by, 0), ctx.me.signer)
            ctx.post(ctx.directory.require("alice"), TakeReceipts([receipt.block]))

    await carol.inside(forge)
    await settle(carol, alice)
    assert ((await alice.show(sent.id)).status, await alice.sql("SELECT * FROM receipts")) == ("relayed", [])
