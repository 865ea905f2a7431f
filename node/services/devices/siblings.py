"""Keeping a person's devices in step: each sends each other its changes, as pages of items.

A page says which of the sender's changes it spans, and is merged only if it follows on from those that were
taken before, because items lean on earlier ones. Every page is answered with how far the reader has got. A
sender that has no page under way goes on from there, which mends any loss on either side.

Pages and answers also say how large a letter their sender's relays take, and pages for it are cut to fit.
"""

from dag.errors import Invalid
from node import items, transfers
from node.context import Context
from node.services.devices import AskSibling, Spread, TakeItems, Taken
from node.services.mirror import Mirror
from node.services.transfer import Nudge
from node.state.directory import DEVICES, Party
from node.units import DAY

WINDOW = 16  # pages under way to one device

_HEADERS = 32 << 10  # bytes allowed for the card and the envelopes' own fields
_GROWTH = (4 / 3) ** 4  # the body, signing, encrypting and forwarding each put a page in base64


def spread(ctx: Context, action: Spread) -> None:
    ctx.timers.set(Mirror())
    party = ctx.directory[DEVICES]
    if ctx.db.execute("SELECT 1 FROM pulling WHERE party = ?", (DEVICES,)).fetchone():
        ctx.timers.set(Nudge(DEVICES))  # the device that was asked may have been revoked
    for device in party.card.addresses if party.card else ():
        _send(ctx, party, device)


def _send(ctx: Context, party: Party, device: bytes) -> None:
    execute, pair = ctx.db.execute, _pair(ctx, device)
    for (letter,) in execute("SELECT letter FROM sibling_pages WHERE device = ?", (device,)).fetchall():
        if not any(delivery.device == device for delivery in ctx.outbox.of(letter)):
            execute("DELETE FROM sibling_pages WHERE letter = ?", (letter,))
    (under_way,) = execute("SELECT count(*) FROM sibling_pages WHERE device = ?", (device,)).fetchone()
    query = "SELECT iif(?, sent, confirmed), max_message FROM siblings WHERE me = ? AND device = ?"
    sent, theirs = execute(query, (under_way, *pair)).fetchone()
    room = int((theirs - _HEADERS) / _GROWTH) if theirs else items.MAX_PAGE
    for _ in range(WINDOW - under_way):
        page = items.page(ctx, sent, except_from=device, room=room)
        if not page.items:
            break
        action = TakeItems(sent, page.upto, items.encode(page.items), _max_message(ctx))
        letter = ctx.post(party, action, until="answer", device=device)
        execute("INSERT INTO sibling_pages VALUES (?, ?)", (letter.id, device))
        sent = page.upto
    execute("UPDATE siblings SET sent = ? WHERE me = ? AND device = ?", (sent, *pair))
    if execute("SELECT 1 FROM sibling_pages WHERE device = ?", (device,)).fetchone():
        ctx.timers.set(Spread(), after=DAY)  # they may expire or be refused, and nothing else change


def take_items(ctx: Context, action: TakeItems) -> None:
    device, party = ctx.letter.device, _sibling(ctx)
    pair = _pair(ctx, device)
    (taken,) = ctx.db.execute("SELECT taken FROM siblings WHERE me = ? AND device = ?", pair).fetchone()
    if action.after <= taken:
        merged = items.merge(ctx, items.decode(action.items), origin=device)
        for holder in merged.unfinished:
            transfers.start(ctx, holder, party, AskSibling(holder))
        for fault in merged.faults:
            ctx.mailroom.reject(party.name, fault)
        taken = max(taken, action.upto)
        ctx.db.execute("UPDATE siblings SET taken = ? WHERE me = ? AND device = ?", (taken, *pair))
    ctx.answer(Taken(taken, _max_message(ctx)))
    _note_limit(ctx, action.max_message)


def note_taken(ctx: Context, action: Taken) -> None:
    _sibling(ctx)
    ctx.outbox.answered(ctx.letter.message.thid or "", DEVICES, ctx.letter.device, "answer")
    confirmed = min(action.upto, ctx.changes.latest())
    ctx.db.execute(
        "UPDATE siblings SET confirmed = ? WHERE me = ? AND device = ?",
        (confirmed, *_pair(ctx, ctx.letter.device)),
    )
    _note_limit(ctx, action.max_message)
    _send(ctx, ctx.peer, ctx.letter.device)


def _max_message(ctx: Context) -> int | None:
    return min(filter(None, (relay.max_message for relay in ctx.relays.listed())), default=None)


def _note_limit(ctx: Context, limit: int | None) -> None:
    query = "UPDATE siblings SET max_message = ?1 WHERE me = ?2 AND device = ?3 AND max_message IS NOT ?1"
    if ctx.db.execute(query, (limit, *_pair(ctx, ctx.letter.device))).rowcount:
        ctx.spread()


def serve_block(ctx: Context, action: AskSibling) -> None:
    _sibling(ctx)
    transfers.serve(ctx, action, action.holder)


def _sibling(ctx: Context) -> Party:
    """No policy can make a device of anyone else."""
    if ctx.peer.id != DEVICES:
        raise Invalid("only the owner's own devices may ask that")
    return ctx.peer


def _pair(ctx: Context, device: bytes) -> tuple[bytes, bytes]:
    """With a new key we are a new sender to them, and start again."""
    pair = (ctx.me.device, device)
    ctx.db.execute("INSERT OR IGNORE INTO siblings (me, device) VALUES (?, ?)", pair)
    return pair
