"""Messages and receipts from peers. Each is checked in full before any of it is kept."""

from dag import codec, signed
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


def receive(ctx: Context, action: Receive) -> None:
    if action.parcel is None or not ctx.letter.card:
        _journal(ctx, action)
    else:
        _take(Conversation(ctx, ctx.peer), action, *_unwrap(ctx, action))


def receive_in_group(ctx: Context, action: ReceiveInGroup) -> None:
    parcel, event = _unwrap(ctx, action)
    party = ctx.directory.get(str(event.body.topic))
    group = Group(ctx, party) if party and party.state == "group" else None
    if group and group.seat_of(event.body):
        _take(group, action, parcel, event)
        return
    # It has overtaken the news that we, or they, were added; or we are a restored home, and have lost that.
    ctx.mailroom.hold(ctx.peer.id, ctx.letter.message.id, ctx.letter.envelope, ctx.letter.arrived)
    if group:
        asking.ask(group, group.person(group.creator) or ctx.peer)
    else:
        repair.enquire(ctx, str(event.body.topic))


def _unwrap(ctx: Context, action: Receive) -> tuple[wire.Parcel, Signed[Event]]:
    parcel = codec.decode_as(action.parcel or b"", wire.Parcel)
    event = signed.verify(parcel.event, Event)
    if event.body.author != ctx.peer.did or not ctx.letter.card:
        raise Invalid("the message carries someone else's event")
    return parcel, event


def _take(conversation: Conversation, action: Receive, parcel: wire.Parcel, event: Signed[Event]) -> None:
    peer = conversation.ctx.peer
    with conversation.taking_from(peer):
        conversation.take_topic(parcel.topic)
        for earlier in (signed.verify(block, Event) for block in parcel.earlier):
            if conversation.ctx.dag.topic(earlier.body.topic):
                conversation.take(earlier)
        stored = conversation.take(event, parcel.opened(action))
    asking.ask_forkers(conversation)
    if not stored:
        asking.ask(conversation, peer)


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
    history, peer, letters = History(ctx), ctx.peer, []
    with ctx.changes.gathered():
        for receipt in signed.verify_all(action.receipts, Receipt):
            if receipt.body.by != peer.did or not _was_theirs(peer, receipt.key):
                raise Invalid("the receipt is not signed by a device of its sender")
            event = receipt.body.event
            if peer.did not in history.recipients(event):
                continue  # a home restored from a backup gets receipts for what it no longer holds
            if history.keep_receipt(receipt) and stamps.is_wanted(ctx, event):
                stamps.want(ctx, receipt.cid)
            letters.append(str(event))
    ctx.outbox.all_answered(letters, peer.id, ctx.letter.device, "receipt")


def _was_theirs(peer: Party, device: bytes) -> bool:
    """A receipt may wait in an outbox while its device is replaced."""
    card = peer.card
    return bool(card and device in card.log.devices and card.log.devices[device].state != "void")
