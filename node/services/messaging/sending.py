"""Sending: the event, its content and its place in the outbox commit together, and only then does it leave."""

import asyncio
import contextlib
import math
import re
from collections.abc import Coroutine, Iterator
from functools import partial
from itertools import takewhile
from typing import Any

from dag.blob import CHUNK
from dag.cid import CID
from dag.errors import Invalid
from identity.didcomm import routes
from node import transfers
from node.actions import Listing, listing
from node.content import KIND, MAX_FILES, MAX_LABEL, MAX_TEXT, Content, Opened
from node.context import Context, Later, Task
from node.errors import BadInput, Denied, NodeError, Unreachable
from node.services.contacts import Accept
from node.services.messaging import Cancel, ListOutbox, Notarize, Send, Sent, Undelivered, short, stamps, wire
from node.services.messaging.group import Group, conversation_with
from node.services.messaging.history import INLINE, History, Row
from node.services.mirror import Mirror
from node.services.post import PATIENCE, Flush
from node.state.directory import Party
from node.state.outbox import Status
from node.units import show_duration, show_size, when

WAIT = 60  # seconds for a receipt, unless told
MAX_WIRE = 64 << 20  # bytes in one forward, whatever a relay would take
AHEAD_FOR = 4  # recipients, up to which the first chunks of large files are sent unasked
HANDED_AT_ONCE = 64  # recipients; each takes a lock file and a socket, of which a process may have only 256

_DRAFT = b"draft"  # holds a message's files until its event has a CID
_HEADERS = 32 << 10  # bytes allowed for addresses, the card and the envelopes' own fields
_GROWTH = (4 / 3) ** 3  # signing, encrypting and forwarding each put it in base64


def send(ctx: Context, action: Send) -> Later[Sent]:
    event = _queue(ctx, action)
    for uploaded in filter(None, (file.uploaded for file in action.files)):
        ctx.uploads.drop(uploaded.upload)
    deliveries = ctx.outbox.of(str(event))
    parties = sorted({d.party for d in deliveries if d.due is not None})
    stamp = stamps.is_wanted(ctx, event)
    is_new = deliveries and all(d.status == "queued" for d in deliveries)  # and no repeat, by its key
    if not (ctx.node.is_online and is_new):
        return Later(partial(_hand_over, action, event, parties, stamp))
    for party in parties:
        ctx.outbox.hurry(party)  # so that it does not overtake what waits for another try
    row = History(ctx).get(event)
    is_simple = row and parties == [row.party] and deliveries[0].device and not stamp
    return Later(
        partial(_see_off, action, event, stamp, ctx.directory[parties[0]].name if is_simple else None)
    )


async def _hand_over(action: Send, event: CID, parties: list[int], stamp: bool, task: Task) -> Sent:
    """Try now what `sync` would try later."""
    started = task.node.world.clock()
    room = asyncio.Semaphore(HANDED_AT_ONCE)

    async def flush(party: int) -> None:
        async with room:
            await task.upkeep(Flush(party, patience=PATIENCE))

    await _attempt([*map(flush, parties), *([_notarize(task)] if stamp else [])], action.timeout)
    sent = await task.transact(lambda ctx: _sent(ctx, event))
    if not action.wait:
        return sent
    left = max((action.timeout or WAIT) - (task.node.world.clock() - started), 0.1)
    if settled := await task.until(lambda ctx: _settled(ctx, event), left):
        return settled
    raise _no_receipt(action, sent)


async def _see_off(action: Send, event: CID, stamp: bool, only: str | None, task: Task) -> Sent:
    """Under `serve` the outbox is sent unasked, so there is only news of this letter to wait for.

    If it is for `only` one person's node, good news is the whole answer, and the home need not be read again.
    """
    loop, found = asyncio.get_running_loop(), _settled if action.wait else _tried
    deadline = loop.time() + min(action.timeout or WAIT, math.inf if action.wait else PATIENCE)
    news = asyncio.Queue[Status | None]()
    with task.node.following(str(event), news.put_nowait):
        if stamp:
            await _attempt([_notarize(task)], action.timeout)
        while loop.time() < deadline:
            # Another process may be the one to send it, and then nobody tells us.
            alarm = loop.call_at(min(deadline, loop.time() + 1), news.put_nowait, None)
            heard = {await news.get(), *(news.get_nowait() for _ in range(news.qsize()))}
            alarm.cancel()
            if only and "delivered" in heard:
                return Sent(str(event), "delivered", only, None, None)
            if only and heard == {"relayed"}:
                if not action.wait:
                    return Sent(str(event), "relayed", only, None, None)
            elif sent := await task.transact(lambda ctx: found(ctx, event)):
                return sent
    sent = await task.transact(lambda ctx: _sent(ctx, event))
    if action.wait and sent.status in ("queued", "relayed"):
        raise _no_receipt(action, sent)
    return sent


async def _attempt(errands: list[Coroutine[Any, Any, Any]], timeout: float | None) -> None:
    """The message is safe already, so no failure here is the caller's."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            for outcome in await asyncio.gather(*errands, return_exceptions=True):
                if isinstance(outcome, BaseException) and not isinstance(outcome, NodeError):
                    raise outcome


def _no_receipt(action: Send, sent: Sent) -> Unreachable:
    waited = show_duration(action.timeout or WAIT)
    message = f"No receipt for {short(sent.id)} came in {waited}. {sent.reason or ''}".strip()
    hint = "It stays in your outbox and is tried again: do not send it twice."
    return Unreachable(message, hint, code="timeout")


async def _notarize(task: Task) -> None:
    """Nobody else holds the stamp, so it goes to the mirror now, and not at the next `sync`."""
    await task.upkeep(Notarize())
    if not task.node.is_online:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                await task.upkeep(Mirror())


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
    earlier_blocks = list(_withdrawn(ctx, party))[::-1]
    blobs = [
        ctx.uploads.finish(file.uploaded.upload, file.size)
        if file.uploaded
        else ctx.chunks.add(_DRAFT, file.data)
        for file in action.files
    ]
    opened = Opened(content, [], blobs)
    event = conversation.write(KIND, {"fields": content.commitments()}, opened)
    if blobs:
        history.vouch(event.cid)
        ctx.chunks.release(_DRAFT)
        opened = history.opened(event.cid, _inline(ctx, action, conversation.is_shared, recipients))

    genesis = conversation.topic().genesis.block if conversation.is_shared else None
    message = wire.write(event, opened, genesis, earlier_blocks, bool(conversation.group))
    message.thid = _thread(ctx, answered) if answered and not genesis else None
    _check_fits(ctx, len(message.encode()), recipients)

    reached = [each for each in recipients if each.state != "blocked"]
    ctx.outbox.put(message, reached, "receipt")
    if opened.blobs and len(reached) <= AHEAD_FOR:
        transfers.send_ahead(ctx, event.cid.raw, reached)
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
    if any(file.uploaded and not re.fullmatch("[0-9a-f]{64}", file.sha256) for file in action.files):
        raise BadInput("An uploaded file lacks its SHA-256.", "Give it in lower-case hex.")


def _recipient(ctx: Context, who: str) -> Party:
    if who.startswith("did:") and not ctx.directory.find(who):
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


def _inline(ctx: Context, action: Send, is_shared: bool, recipients: list[Party]) -> int:
    """How many bytes of files may go inside the message. A stock agent can take them in no other way."""
    size = sum(file.size for file in action.files)
    if not size:
        return 0
    limit = _limit(ctx, recipients)
    if is_shared and _room(limit) >= CHUNK:
        return min(INLINE, max(_room(limit) - len(action.text.encode()), 0))
    if size > _room(MAX_WIRE):
        raise _too_large(size, limit)
    return size


def _check_fits(ctx: Context, size: int, recipients: list[Party]) -> None:
    """Refuse now what a relay would refuse later."""
    ours = min(filter(None, [MAX_WIRE, *(relay.max_message for relay in ctx.relays.listed())]))
    if size * _GROWTH + _HEADERS > ours and size * _GROWTH > (limit := _limit(ctx, recipients)):
        raise _too_large(size * 3 // 4, limit)


def _limit(ctx: Context, recipients: list[Party]) -> int:
    """The largest forward that can reach them all. Only our own relays' limits are known in advance."""
    known = {relay.endpoint.rstrip("/"): relay.max_message for relay in ctx.relays.listed()}
    limits = [MAX_WIRE]
    for party in recipients:
        for address in [a.did for a in party.card.addresses.values()] if party.card else [party.did]:
            with contextlib.suppress(Invalid):
                urls = [route.url.rstrip("/") for route in routes(ctx.node.keys.resolver, address)]
                limits.append(max((known.get(url) or MAX_WIRE for url in urls), default=MAX_WIRE))
    return min(limits)


def _room(limit: int) -> int:
    """How many bytes of files fit in a forward of `limit` bytes."""
    return max(int((limit - _HEADERS) / _GROWTH * 3 / 4), 0)


def _too_large(size: int, limit: int) -> BadInput:
    message = f"The message is about {show_size(size)}, and there is room for {show_size(_room(limit))}."
    return BadInput(message, "Send fewer or smaller files.", code="too_large")


def status_of(ctx: Context, event: CID) -> tuple[str, str | None]:
    """How far a message of ours has got, and why no further. Only the device that sends it knows it all."""
    if delivery := ctx.outbox.verdict(str(event)):
        return delivery.status, delivery.reason
    history = History(ctx)
    row, receipts = history.get(event), {receipt.body.by for receipt in history.receipts(event)}
    assert row
    if ctx.node.keys.holds(ctx.dag[event].key) or receipts >= set(history.content(event).to):
        return "delivered", None  # or nobody is left to get it
    return "cancelled" if row.cancelled else "relayed", "It was sent from another device of yours."


def _sent(ctx: Context, event: CID) -> Sent:
    row, (status, reason) = History(ctx).get(event), status_of(ctx, event)
    assert row
    notarized = bool(stamps.get(ctx, event)) if stamps.is_wanted(ctx, event) else None
    return Sent(str(event), status, ctx.directory[row.party].name, reason, notarized)


def _tried(ctx: Context, event: CID) -> Sent | None:
    untried = (
        d.status == "queued" and d.due is not None and d.due <= ctx.now for d in ctx.outbox.of(str(event))
    )
    return None if any(untried) else _sent(ctx, event)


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
    History(ctx).mark_cancelled(row.event)
    return _sent(ctx, row.event)
