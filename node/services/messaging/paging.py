"""Conversations, a screenful at a time. Every query starts from a place in an index, and stops at a limit."""

from collections.abc import Iterator

import msgspec

from dag.cid import CID
from dag.errors import Invalid
from node import names, transfers
from node.actions import Listing, listing
from node.context import Context
from node.errors import BadInput
from node.services.messaging import members, reading, stamps
from node.services.messaging.browse import (
    Chat,
    Coming,
    Found,
    Glimpse,
    ListChats,
    Page,
    Progress,
    ReadPage,
    Search,
    Shown,
    TraceDelivery,
)
from node.services.messaging.group import Group
from node.services.messaging.history import BACKWARDS, History, Row
from node.services.messaging.outgoing import status_of
from node.state.directory import Party
from node.units import when

MAX_SHOWN, MAX_GLIMPSED = 4_000, 160  # characters of a message
LEAD = 30  # characters kept before a match
MAX_SEARCHED, MAX_SEARCHED_TEXT = 1_000, 8 << 20  # messages and characters in one transaction


def chats(ctx: Context, action: ListChats) -> Listing[Chat]:
    """By order of arrival, since a claimed time could keep its sender at the top for ever."""
    query = f"""SELECT id, (SELECT number FROM messages WHERE party = parties.id AND NOT void {BACKWARDS}) AS last
                FROM parties WHERE instr(folded, ?)
                AND (state IN ('contact', 'group') OR state IN ('blocked', 'known') AND last)
                ORDER BY last DESC, since DESC, folded LIMIT ?"""
    history, found = History(ctx), ctx.db.execute(query, (names.fold(action.named), action.limit + 1))
    return listing(
        (
            _chat(ctx, ctx.directory[party], next(history.rows("number = ?", last), None))
            for party, last in found
        ),
        action.limit,
    )


def page(ctx: Context, action: ReadPage) -> Page:
    history, party = History(ctx), ctx.directory.require(action.who)
    middle = _within(history, party, action.around)
    above = listing(history.before(party, middle), action.limit, reverse=True)
    below = listing(history.after(party, middle) if middle else [], action.limit)
    rows = [*above.items, *([middle] if middle and not middle.void else []), *below.items]
    unread = next(history.unread_in(party), None)
    return Page(
        _chat(ctx, party, next(history.before(party), None)),
        members.describe(Group(ctx, party)) if party.state == "group" else None,
        [_shown(ctx, row) for row in rows],
        above.cut,
        below.cut,
        str(unread.event) if unread else None,
    )


def search(ctx: Context, action: Search) -> Found:
    history, party = History(ctx), ctx.directory.require(action.who)
    rows = history.before(party, _within(history, party, action.before))
    sought, found, read = reading.fold(action.text), list[Glimpse](), 0
    for count, row in enumerate(rows, 1):
        for text in reading.searchable(history.content(row.event)):
            read += len(text)
            if (at := reading.fold(text).find(sought)) >= 0:
                start = max(min(at, len(text)) - LEAD, 0)  # folding can shift it a little
                found.append(_glimpse(ctx, row, "…" * bool(start) + text[start:]))
                break
        if len(found) == action.limit or count == MAX_SEARCHED or read > MAX_SEARCHED_TEXT:
            return Found(found, str(row.event) if next(rows, None) else None)
    return Found(found, None)


def trace(ctx: Context, action: TraceDelivery) -> list[Progress]:
    history = History(ctx)
    row = history.find(action.id)
    if row.author is not None:
        raise BadInput("That message is not yours.", "Only its sender learns who has it.")
    receipted = {receipt.body.by for receipt in history.receipts(row.event)}
    deliveries = ctx.outbox.verdicts(str(row.event))

    def each() -> Iterator[Progress]:
        for did in history.content(row.event).to:
            party = ctx.directory.get(did)
            name = party.name if party else did
            if did in receipted:
                yield Progress(did, name, "delivered", None)
            elif party and (delivery := deliveries.get(party.id)):
                yield Progress(did, name, delivery.status, delivery.reason)
            elif ctx.node.keys.holds(ctx.dag[row.event].key):
                yield Progress(did, name, "cancelled", "They are blocked, or out of the group.")
            else:
                yield Progress(did, name, *status_of(ctx, row.event))

    return sorted(each(), key=lambda progress: names.fold(progress.name))


def glimpse(ctx: Context, row: Row) -> Glimpse:
    content = History(ctx).content(row.event)
    if content.text is None:
        return _glimpse(ctx, row, None)
    return _glimpse(ctx, row, content.text.strip() or ", ".join(file.name for file in content.files))


def _glimpse(ctx: Context, row: Row, text: str | None) -> Glimpse:
    author = ctx.me if row.author is None else ctx.directory[row.author]
    start = text and text[:MAX_GLIMPSED] + "…" * (len(text) > MAX_GLIMPSED)
    return Glimpse(str(row.event), author.name, row.author is None, start, when(row.time))


def _within(history: History, party: Party, typed: str | None) -> Row | None:
    row = history.find(typed) if typed else None
    if row and row.party != party.id:
        raise BadInput(f"That message is not in your conversation with {party.name}.", "Give one that is.")
    return row


def _chat(ctx: Context, party: Party, last: Row | None) -> Chat:
    return Chat(party.did, party.name, party.state, History(ctx).unread(party), last and glimpse(ctx, last))


def _shown(ctx: Context, row: Row) -> Shown:
    shown = Shown(**msgspec.structs.asdict(reading.message(ctx, row)))
    if shown.text and len(shown.text) > MAX_SHOWN:
        shown.text, shown.clipped = shown.text[:MAX_SHOWN], True
    if stamps.is_wanted(ctx, row.event):
        shown.notarized = bool(stamps.get(ctx, row.event))
    if shown.reply_to:
        shown.quoted = _quoted(ctx, row, shown.reply_to)
    if shown.arriving:
        state, fetching = transfers.state(ctx, row.event.raw), transfers.is_under_way(ctx, row.event.raw)
        size = sum(file.size for file in shown.files)
        shown.coming = Coming(min(state.have, size), size, fetching or state.whole, state.trouble)
    return shown


def _quoted(ctx: Context, row: Row, reply_to: str) -> Glimpse | None:
    """A sender can name anything, and must not make another conversation's words appear in this one."""
    try:
        answered = History(ctx).get(CID.parse(reply_to))
    except Invalid:
        return None
    return glimpse(ctx, answered) if answered and answered.party == row.party and not answered.void else None
