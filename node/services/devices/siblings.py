"""Keeping a person's devices in step: each sends each other its changes, as pages of items.

A page says which of the sender's changes it spans, and is merged only if it follows on from those that were
taken before, because items lean on earlier ones. Every page is answered with how far the reader has got. A
sender that has no page under way goes on from there, which mends any loss on either side.
"""

from dag.errors import Invalid
from node import items, transfers
from node.context import Context
from node.services.devices import AskSibling, Spread, TakeItems, Taken
from node.services.mirror import Mirror
from node.state.directory import DEVICES, Party

WINDOW = 16  # pages under way to one device


def spread(ctx: Context, action: Spread) -> None:
    ctx.timers.set(Mirror())
    party = ctx.directory[DEVICES]
    for device in party.card.addresses if party.card else ():
        _send(ctx, party, device)


def _send(ctx: Context, party: Party, device: bytes) -> None:
    execute, pair = ctx.db.execute, _pair(ctx, device)
    for (letter,) in execute("SELECT letter FROM sibling_pages WHERE device = ?", (device,)).fetchall():
        if not any(delivery.device == device for delivery in ctx.outbox.of(letter)):
            execute("DELETE FROM sibling_pages WHERE letter = ?", (letter,))
    (under_way,) = execute("SELECT count(*) FROM sibling_pages WHERE device = ?", (device,)).fetchone()
    query = "SELECT iif(?, sent, confirmed) FROM siblings WHERE me = ? AND device = ?"
    (sent,) = execute(query, (under_way, *pair)).fetchone()
    for _ in range(WINDOW - under_way):
        page = items.page(ctx, sent, except_from=device)
        if not page.items:
            break
        letter = ctx.post(
            party, TakeItems(sent, page.upto, items.encode(page.items)), until="answer", device=device
        )
        execute("INSERT INTO sibling_pages VALUES (?, ?)", (letter.id, device))
        sent = page.upto
    execute("UPDATE siblings SET sent = ? WHERE me = ? AND device = ?", (sent, *pair))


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
    ctx.answer(Taken(taken))


def note_taken(ctx: Context, action: Taken) -> None:
    _sibling(ctx)
    ctx.outbox.answered(ctx.letter.message.thid or "", DEVICES, ctx.letter.device, "answer")
    confirmed = min(action.upto, ctx.changes.latest())
    ctx.db.execute(
        "UPDATE siblings SET confirmed = ? WHERE me = ? AND device = ?",
        (confirmed, *_pair(ctx, ctx.letter.device)),
    )
    _send(ctx, ctx.peer, ctx.letter.device)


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
