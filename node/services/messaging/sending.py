"""Sending: the event, its content and its place in the outbox commit together, and only then does it leave."""

import asyncio
import contextlib
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from dag.cid import CID
from dag.errors import Invalid
from identity.didcomm import Message, routes
from node.actions import Action, Listing, listing
from node.content import KIND, MAX_FILES, MAX_LABEL, MAX_TEXT, Content, Opened
from node.context import Context, Task
from node.errors import BadInput, Denied, NodeError, Unreachable
from node.services.contacts import Accept
from node.services.messaging import Cancel, ListOutbox, Notarize, Send, Sent, Undelivered, short, stamps, wire
from node.services.messaging.group import Group, conversation_with
from node.services.messaging.history import History, Row
from node.services.post import PATIENCE, Flush
from node.state.directory import Party
from node.units import show_duration, show_size, when

WAIT = 60  # seconds for a receipt, unless told
MAX_WIRE = 64 << 20  # bytes in one forward, whatever a relay would take

_HEADERS = 32 << 10  # bytes allowed for addresses, the card and the envelopes' own fields
_GROWTH = (4 / 3) ** 3  # signing, encrypting and forwarding each put it in base64


async def send(task: Task, action: Send) -> Sent:
    event = await task.transact(lambda ctx: _queue(ctx, action))
    started = task.node.world.clock()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(action.timeout):
            await _hand_over(task, event)
    sent = await task.transact(lambda ctx: _sent(ctx, event))
    if not action.wait:
        return sent
    timeout = action.timeout or WAIT
    left = max(timeout - (task.node.world.clock() - started), 0.1)
    if settled := await task.until(lambda ctx: _settled(ctx, event), left):
        return settled
    message = f"No receipt for {short(sent.id)} came in {show_duration(timeout)}. {sent.reason or ''}".strip()
    raise Unreachable(
        message, "It stays in your outbox and is tried again: do not send it twice.", code="timeout"
    )


async def _hand_over(task: Task, event: CID) -> None:
    """Try now what `sync` would try later. The message is safe already, so no failure here is the caller's."""
    parties, stamp = await task.transact(
        lambda ctx: ({d.party for d in ctx.outbox.of(str(event))}, stamps.is_wanted(ctx, event))
    )
    errands: list[Action[Any]] = [Flush(party, patience=PATIENCE) for party in sorted(parties)]
    errands += [Notarize()] if stamp else []
    for outcome in await asyncio.gather(*map(task.upkeep, errands), return_exceptions=True):
        if isinstance(outcome, BaseException) and not isinstance(outcome, NodeError):
            raise outcome


def _queue(ctx: Context, action: Send) -> CID:
    _check(action)
    history, party = History(ctx), _recipient(ctx, action.who)
    if action.key and (earlier := _sent_before(ctx, action, party)):
        return earlier
    conversation = conversation_with(ctx, party)
    if isinstance(conversation, Group) and not conversation.held_by(conversation.me.did):
        raise Denied(f"You are not in {party.name}.", "Ask its creator to add you.", code="not_a_member")
    recipients = conversation.recipients()
    answered = history.find(action.reply_to) if action.reply_to else None
    if answered and answered.party != party.id:
        raise BadInput(
            f"{action.reply_to} is not in your conversation with {party.name}.", "See `log` for its ids."
        )

    to, reply = sorted(each.did for each in recipients), str(answered.event) if answered else None
    content = Content(to, action.text, reply, wire.describe(action.files), {}).salted(ctx.random)
    opened = Opened(content, [file.data for file in action.files])
    earlier_blocks = list(_withdrawn(ctx, party))[::-1]
    event = conversation.write(KIND, {"fields": content.commitments()}, opened)
    genesis = conversation.topic().genesis.block
    parcel = (
        wire.Parcel(genesis, event.block, earlier_blocks, to, reply, content.salts)
        if conversation.is_shared
        else None
    )
    message = wire.write(
        str(event.cid), event.body.time, action.text, action.files, parcel, bool(conversation.group)
    )
    message.thid = _thread(ctx, answered) if answered and not parcel else None
    _check_fits(ctx, message, recipients)

    ctx.outbox.put(message, [each for each in recipients if each.state != "blocked"], "receipt")
    if action.key:
        ctx.db.execute("INSERT INTO idempotency_keys VALUES (?, ?)", (action.key, event.cid))
    if action.notarize or (ctx.settings.is_on("notarize") and stamps.notaries(ctx)):
        stamps.require_notary(ctx)
        stamps.want(ctx, event.cid)
    return event.cid


def _check(action: Send) -> None:
    if not action.text.strip() and not action.files:
        raise BadInput("The message is empty.", "Give some text, or a file with --file.", code="empty")
    if len(action.text.encode()) > MAX_TEXT:
        raise BadInput(
            f"The text is longer than {show_size(MAX_TEXT)}.", "Send it as a file.", code="too_large"
        )
    if len(action.files) > MAX_FILES:
        raise BadInput(f"A message holds at most {MAX_FILES} files.", "Send an archive.", code="too_large")
    if any(max(len(file.name), len(file.type)) > MAX_LABEL for file in action.files):
        raise BadInput(f"A file's name or type is longer than {MAX_LABEL} characters.", "Rename it.")
    if (size := sum(len(file.data) for file in action.files)) > _room(MAX_WIRE):
        raise _too_large(size, MAX_WIRE)


def _recipient(ctx: Context, who: str) -> Party:
    if not ctx.directory.find(who) and who.startswith("did:"):
        ctx.dispatch(Accept(who))
    party = ctx.directory.require(who)
    if party.state not in ("contact", "group"):
        hint = f"`passepartout contacts accept {party.name}` makes them one."
        raise BadInput(f"{party.name} is not one of your contacts.", hint, code="not_a_contact")
    if party.card and not party.card.addresses:
        raise Unreachable(f"Every device of {party.name} has been revoked.", "Ask them for a new invitation.")
    return party


def _sent_before(ctx: Context, action: Send, party: Party) -> CID | None:
    history = History(ctx)
    row = next(history.rows("event = (SELECT event FROM idempotency_keys WHERE key = ?)", action.key), None)
    if not row:
        return None
    content = history.content(row.event)
    same = content.text is None or (content.text, content.files) == (action.text, wire.describe(action.files))
    if row.party != party.id or not same:
        raise BadInput(
            f"The key {action.key!r} was used for another message.", "Use a new key.", code="key_reused"
        )
    return row.event


def _withdrawn(ctx: Context, party: Party) -> Iterator[bytes]:
    """Our latest events that will never be delivered, newest first. They go along bare, to leave no gap."""
    recent = History(ctx).rows(
        "party = ? AND signed = 1 ORDER BY height DESC LIMIT ?", party.id, wire.MAX_EARLIER
    )
    for row in takewhile(
        lambda row: status_of(ctx, row.event)[0] in ("refused", "expired", "cancelled"), recent
    ):
        yield ctx.dag[row.event].block


def _thread(ctx: Context, answered: Row) -> str:
    """A stock agent knows its own messages by the ids that it gave them."""
    heard = ctx.db.execute("SELECT wire_id FROM heard WHERE event = ?", (answered.event,)).fetchone()
    return str(heard[0] if heard else answered.event)


def _check_fits(ctx: Context, message: Message, recipients: list[Party]) -> None:
    """Refuse now what a relay would refuse later. Only our own relays' limits are known in advance."""
    size = len(message.encode())
    known = {relay.endpoint.rstrip("/"): relay.max_message for relay in ctx.relays.listed()}
    if size * _GROWTH + _HEADERS <= min(filter(None, [MAX_WIRE, *known.values()])):
        return
    for party in recipients:
        for address in [a.did for a in party.card.addresses.values()] if party.card else [party.did]:
            try:
                urls = [route.url.rstrip("/") for route in routes(ctx.node.keys.resolver, address)]
            except Invalid:
                urls = []
            limit = min(max((known.get(url) or MAX_WIRE for url in urls), default=MAX_WIRE), MAX_WIRE)
            if size * _GROWTH > limit:
                raise _too_large(size * 3 // 4, limit)


def _room(limit: int) -> int:
    """How many bytes of files fit in a forward of `limit` bytes."""
    return max(int((limit - _HEADERS) / _GROWTH * 3 / 4), 0)


def _too_large(size: int, limit: int) -> BadInput:
    message = f"The message is about {show_size(size)}, and there is room for {show_size(_room(limit))}."
    return BadInput(message, "Send fewer or smaller files.", code="too_large")


def status_of(ctx: Context, event: CID) -> tuple[str, str | None]:
    """How far a message of ours has got, and why no further. With no record, nobody is left to get it."""
    delivery = ctx.outbox.verdict(str(event))
    return (delivery.status, delivery.reason) if delivery else ("delivered", None)


def _sent(ctx: Context, event: CID) -> Sent:
    row, (status, reason) = History(ctx).get(event), status_of(ctx, event)
    assert row
    notarized = bool(stamps.get(ctx, event)) if stamps.is_wanted(ctx, event) else None
    return Sent(str(event), status, ctx.directory[row.party].name, reason, notarized)


def _settled(ctx: Context, event: CID) -> Sent | None:
    delivery = ctx.outbox.verdict(str(event))
    return None if delivery and delivery.due is not None else _sent(ctx, event)


def list_outbox(ctx: Context, action: ListOutbox) -> Listing[Undelivered]:
    def undelivered() -> Iterator[Undelivered]:
        for d in ctx.outbox.unreceipted():
            if not action.since or when(d.created) >= action.since:
                party, next_try = ctx.directory[d.party], when(d.due) if d.due else None
                yield Undelivered(
                    d.letter, party.did, party.name, d.status, d.reason, when(d.created), next_try
                )

    return listing(undelivered(), action.limit)


def cancel(ctx: Context, action: Cancel) -> Sent:
    row = History(ctx).find(action.id)
    if not ctx.outbox.cancel(str(row.event)):
        hint = "`passepartout outbox` lists what can be."
        raise BadInput(
            f"{action.id} is not in the outbox, so it cannot be cancelled.", hint, code="not_queued"
        )
    return _sent(ctx, row.event)
