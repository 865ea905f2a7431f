"""A message of ours once it is in the outbox: seeing it off, saying how far it has got, and stopping it."""

import asyncio
import contextlib
import math
from collections.abc import Coroutine, Iterable, Iterator
from functools import partial
from typing import Any

from dag.cid import CID
from node.actions import Listing, listing
from node.context import Context, Later, Task
from node.errors import BadInput, NodeError, Unreachable
from node.services.messaging import Cancel, ListOutbox, Notarize, Send, Sent, Undelivered, short, stamps
from node.services.messaging.history import History
from node.services.mirror import Mirror
from node.services.post import PATIENCE, Flush
from node.state.directory import Party
from node.state.outbox import Status
from node.units import show_duration, when

WAIT = 60  # seconds for a receipt, unless told
LOOK_EVERY = 3  # seconds; if another process is the one to send a message, nobody tells us
HANDED_AT_ONCE = 64  # recipients; each takes a lock file and a socket, of which a process may have only 256


def follow(
    ctx: Context, party: Party, parties: list[int], queued: Iterable[tuple[Send, CID, bool]]
) -> list[Later[Sent]]:
    """What is left of sends to a party whose events are now queued for `parties`; each with whether it is stamped."""
    if not (ctx.node.is_online and parties):
        return [Later(partial(_hand_over, action, event, parties, stamp)) for action, event, stamp in queued]
    for each in parties:
        ctx.outbox.hurry(each)  # so that they do not overtake what waits for another try
    only = party.name if party.stored_card else None
    return [
        Later(partial(_see_off, action, event, stamp, None if stamp else only))
        for action, event, stamp in queued
    ]


def follow_repeat(ctx: Context, action: Send, event: CID) -> Later[Sent]:
    """Likewise of one whose key shows that it was queued before."""
    parties = sorted({d.party for d in ctx.outbox.of(str(event)) if d.due is not None})
    return Later(partial(_hand_over, action, event, parties, stamps.is_wanted(ctx, event)))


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
    news: asyncio.Queue[Status | None] = asyncio.Queue()
    with task.node.following(str(event), news.put_nowait):
        if stamp:
            await _attempt([_notarize(task)], action.timeout)
        while loop.time() < deadline:
            alarm = loop.call_at(min(deadline, loop.time() + LOOK_EVERY), news.put_nowait, None)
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
    since = math.ceil(action.since.timestamp()) if action.since else 0  # times are shown in whole seconds

    def undelivered() -> Iterator[Undelivered]:
        for d in ctx.outbox.unreceipted(None, since, action.limit + 1 if action.limit else -1):
            party, next_try = ctx.directory[d.party], when(d.due) if d.due else None
            yield Undelivered(d.letter, party.did, party.name, d.status, d.reason, when(d.created), next_try)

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
