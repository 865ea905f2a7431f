"""Answering a peer's request. Each is judged, then done, then recorded and answered, in one transaction.

What the gate bars to the asker is left out of listings and removals as if it were not there. A write that any of
our devices has done is only answered again.
"""

import hashlib

import msgspec

from node import transfers
from node.context import Context
from node.errors import BadInput, NotFound
from node.services.store import Entry
from node.services.store.sharing import (
    MAX_INLINE,
    MAX_PAGE,
    Answer,
    AskShared,
    Operation,
    Request,
    receiving,
    wire,
)
from node.services.store.sharing.audit import Audit, Record
from node.services.store.sharing.judging import Permit, barred, judge
from node.services.store.shelf import Asked, Shelf, holder
from node.store import paths
from node.units import when

MAX_BARRED = 20  # pages in a row that may hold nothing for the asker


def serve(ctx: Context, action: Request) -> None:
    audit, record = Audit(ctx), Record.of(ctx.now, ctx.peer.did, action.facts(ctx))
    audit.catch_up()
    permit = judge(ctx, action.invocation, action.proofs, record, fetch=False)
    if not permit:
        answer = Answer("denied", record.reason)
    elif wire.RIGHT[permit.operation] == "write" and (earlier := audit.settled(record.request, record.who)):
        ctx.answer(receiving.answer_for(earlier))
        return
    else:
        answer = receiving.attempt(ctx, record, lambda: _do(ctx, permit, record, action.data))
    audit.add(record)
    if record.outcome != "receiving":
        ctx.answer(answer)
    if permit and permit.operation == "get" and permit.arguments.ahead and (record.size or 0) > MAX_INLINE:
        transfers.send_ahead(ctx, holder(_entry(ctx, "get", record.path)), [ctx.peer])


def _do(ctx: Context, permit: Permit, record: Record, content: bytes | None) -> Answer:
    asked = permit.arguments
    if permit.operation == "put":
        return receiving.put(ctx, permit, record, content)
    if permit.operation == "remove":
        return _remove(ctx, asked, record)
    if permit.operation == "list":
        listed = _visible(ctx, "list", asked)
        record.size, shown = len(listed.entries), [entry.version for entry in listed.entries]
        answer = Answer(result=msgspec.to_builtins(listed))
    else:
        entry = _entry(ctx, "get", asked.path)
        is_inline = entry.size <= MAX_INLINE and ctx.chunks.is_whole(holder(entry))
        record.size, shown = entry.size, [entry.version]
        answer = Answer(result=msgspec.to_builtins(entry), data=Shelf(ctx).read(entry) if is_inline else None)
    record.seen = hashlib.sha256(" ".join(shown).encode()).digest()[:16]
    return answer


def _entry(ctx: Context, operation: Operation, path: str) -> Entry:
    if entry := path != paths.ROOT and Shelf(ctx).find(path):
        return entry
    is_folder = _visible(ctx, operation, wire.Arguments(path, limit=1)).entries
    raise NotFound("", code="is_folder" if is_folder else "not_found")


def _visible(ctx: Context, operation: Operation, asked: wire.Arguments) -> wire.Listed:
    """One page. Where it says to go on from is a path too, so that is never a barred one."""
    shelf, after = Shelf(ctx), asked.after
    for _ in range(MAX_BARRED):
        page = shelf.page(asked.path, asked.where, when(asked.since), after, asked.limit)
        entries = [entry for entry in page.entries if not barred(ctx, operation, entry.path)]
        if page.after is None or not (folder := barred(ctx, operation, page.after)):
            return wire.Listed(entries, page.after is not None, page.after)
        if entries:
            return wire.Listed(entries, True, entries[-1].path)
        is_inside = len(asked.path) < len(folder) < len(page.after)
        after = max(page.after, folder + "/\U0010ffff") if is_inside else page.after
    raise BadInput("That prefix takes too long to list.")


def _remove(ctx: Context, asked: wire.Arguments, record: Record) -> Answer:
    found = wire.Listed([] if asked.recursive else [_entry(ctx, "remove", asked.path)], more=False)
    if asked.recursive:
        found = _visible(ctx, "remove", wire.Arguments(asked.path, limit=MAX_PAGE))
    if not found.entries:
        raise NotFound("")
    shelf = Shelf(ctx)
    for entry in found.entries:
        shelf.remove(entry.path, Asked(record.who, record.request))
        receiving.supersede(ctx, entry.path)
    record.size = len(found.entries)
    record.changed = wire.Changed(len(found.entries), found.more)
    return receiving.answer_for(record)


def serve_block(ctx: Context, action: AskShared) -> None:
    """Every block is judged afresh, so a revocation stops a transfer. The audit has one record for them all."""
    record = Record.of(ctx.now, ctx.peer.did, action.facts(ctx))
    if not (permit := judge(ctx, action.invocation, action.proofs, record, fetch=True)):
        transfers.decline(ctx, action, f"{wire.DENIED}{record.reason}"[:300])
    elif entry := _version(ctx, permit.arguments):
        record.size = entry.size
        transfers.serve(ctx, action, holder(entry))
    else:
        record.outcome = "not_found"
        transfers.decline(ctx, action, "They no longer have it.")
    Audit(ctx).add(record)


def _version(ctx: Context, asked: wire.Arguments) -> Entry | None:
    """Only by its whole id, which nobody can guess: a grant does not open the history."""
    try:
        entry = Shelf(ctx).stat(asked.path, asked.version)
    except (NotFound, BadInput):
        return None
    return entry if entry.version == asked.version else None
