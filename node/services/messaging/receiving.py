"""Messages and receipts from peers. Each is checked in full before any of it is kept."""

from collections.abc import Sequence
from typing import NamedTuple

from dag import codec, signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Receipt
from dag.signed import Signed
from node.content import Content, Opened
from node.context import Context
from node.services.messaging import Receive, ReceiveInGroup, TakeReceipts, asking, repair, stamps, wire
from node.services.messaging.conversation import HEARD, Conversation
from node.services.messaging.group import Group
from node.services.messaging.history import History
from node.state.directory import Party


class _Carried(NamedTuple):
    action: Receive
    parcel: wire.Parcel
    event: Signed[Event]


def receive(ctx: Context, action: Receive) -> None:
    if action.parcel is None or not ctx.letter.card:
        _journal(ctx, action)
    else:
        receive_all(ctx, [action])


def receive_all(ctx: Context, actions: list[Receive]) -> list[None]:
    return _take(Conversation(ctx, ctx.peer), _unwrap(ctx, actions))


def receive_in_group(ctx: Context, action: ReceiveInGroup) -> None:
    (carried,) = _unwrap(ctx, [action])
    event = carried.event.body
    group = _group(ctx, event.topic)
    if group and group.seat_of(event):
        _take(group, [carried])
        return
    # It has overtaken the news that we, or they, were added; or we are a restored home, and have lost that.
    ctx.mailroom.hold(ctx.peer.id, ctx.letter.message.id, ctx.letter.envelope, ctx.letter.arrived)
    if group:
        asking.ask(group, group.person(group.creator) or ctx.peer)
    else:
        repair.enquire(ctx, str(event.topic))


def receive_all_in_group(ctx: Context, actions: list[ReceiveInGroup]) -> list[None]:
    carried = _unwrap(ctx, actions)
    group = _group(ctx, carried[0].event.body.topic)
    if not group or not all(group.seat_of(each.event.body) for each in carried):
        raise Invalid("the messages are not all from a seat in one group")
    return _take(group, carried)


def _group(ctx: Context, topic: CID) -> Group | None:
    party = ctx.directory.get(str(topic))
    return Group(ctx, party) if party and party.state == "group" else None


def _unwrap(ctx: Context, actions: Sequence[Receive]) -> list[_Carried]:
    parcels = [codec.decode_as(action.parcel or b"", wire.Parcel) for action in actions]
    events = signed.verify_all([parcel.event for parcel in parcels], Event)
    if {event.body.author for event in events} != {ctx.peer.did} or not ctx.letter.card:
        raise Invalid("the message carries someone else's event")
    return list(map(_Carried, actions, parcels, events))


def _take(conversation: Conversation, carried: list[_Carried]) -> list[None]:
    peer, dag = conversation.ctx.peer, conversation.ctx.dag
    with conversation.taking_from(peer):
        for block in dict.fromkeys(each.parcel.topic for each in carried):
            conversation.take_topic(block)
        for block in (block for each in carried for block in each.parcel.earlier):
            if dag.topic((earlier := signed.verify(block, Event)).body.topic):
                conversation.take(earlier)
        stored = [conversation.take(event, parcel.opened(action)) for action, parcel, event in carried]
    asking.ask_forkers(conversation)
    if not all(stored):
        asking.ask(conversation, peer)
    return [None] * len(carried)


def _journal(ctx: Context, action: Receive) -> None:
    """Keep a message that came with no event, under an event of our own that says we heard it."""
    message, peer = ctx.letter.message, ctx.peer
    if ctx.db.execute(
        "SELECT 1 FROM heard WHERE party = ? AND wire_id = ?", (peer.id, message.id)
    ).fetchone():
        return
    reply = message.thid if message.thid != message.id else None
    content = Content([ctx.me.did], action.text, reply, wire.describe(action.files), {}).salted(ctx.random)
    opened = Opened(content, [file.data for file in action.files])
    time = min(message.created_time or ctx.letter.arrived, ctx.letter.arrived)
    journal = Conversation(ctx, peer._replace(stored_card=None))
    event = journal.write(HEARD, {"fields": content.commitments()}, opened, time)
    ctx.db.execute("INSERT INTO heard VALUES (?, ?, ?)", (peer.id, message.id, event.cid))


def take_receipts(ctx: Context, action: TakeReceipts) -> None:
    history, peer = History(ctx), ctx.peer
    receipts = signed.verify_all(action.receipts, Receipt)
    if not all(
        by == peer.did and _was_theirs(peer, key) for by, key in {(r.body.by, r.key) for r in receipts}
    ):
        raise Invalid("the receipt is not signed by a device of its sender")
    # A home that was restored from a backup gets receipts for what it no longer holds.
    ours = [each for each in receipts if peer.did in history.recipients(each.body.event)]
    with ctx.changes.gathered():
        for receipt in ours:
            if history.keep_receipt(receipt) and stamps.is_wanted(ctx, receipt.body.event):
                stamps.want(ctx, receipt.cid)
    ctx.outbox.all_answered([str(each.body.event) for each in ours], peer.id, ctx.letter.device, "receipt")


def _was_theirs(peer: Party, device: bytes) -> bool:
    """A receipt may wait in an outbox while its device is replaced."""
    card = peer.card
    return bool(card and device in card.log.devices and card.log.devices[device].state != "void")
