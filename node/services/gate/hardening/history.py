"""The decision log, as requests that can be judged again."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import msgspec

from node.context import Context
from node.gate import Request
from node.gate.learning.replay import ANSWERED, Past
from node.services.gate.hardening import MAX_REPLAYED
from node.state.decisions import RETENTION, Decisions, Entry


def entry_at(db: sqlite3.Connection, seq: int) -> Entry | None:
    row = db.execute("SELECT entry FROM decisions WHERE seq = ?", (seq,)).fetchone()
    entry = msgspec.json.decode(row[0], type=Entry) if row else None
    return entry if entry and entry.layer != RETENTION else None


def request_of(ctx: Context, entry: Entry) -> Request:
    return Request(entry.action, entry.principal, _roles(ctx, entry.principal), entry.facts)


def recent(db: sqlite3.Connection) -> list[Past]:
    """Each different decision once, newest first, and without roles: the log does not hold those."""
    latest = islice(Decisions(db).newest_first(), MAX_REPLAYED)
    entries = (entry for _, entry, _ in latest if entry.layer != RETENTION)
    counts = Counter(
        (e.action, e.principal, tuple(e.facts.items()), e.permit, e.layer) for e in _attributed(entries)
    )
    return [
        Past(Request(action, principal, facts=dict(facts)), permit, layer, times)
        for (action, principal, facts, permit, layer), times in counts.items()
    ]


def with_roles(ctx: Context, log: list[Past]) -> list[Past]:
    """Each peer is given the roles that they have now."""
    roles = {name: _roles(ctx, name) for name in {past.request.principal for past in log}}
    return [
        past._replace(request=msgspec.structs.replace(past.request, roles=roles[past.request.principal]))
        for past in log
    ]


def _attributed(entries: Iterable[Entry]) -> Iterator[Entry]:
    """A "no" to a line of several requests does not say which was wrong, so each counts as unanswered."""
    for _, group in groupby(entries, lambda entry: (entry.time, entry.principal)):
        together = list(group)
        refused = [entry for entry in together if not entry.permit and entry.layer in ANSWERED]
        for entry in refused if len(refused) > 1 else ():
            entry.layer = "default"
        yield from together


def _roles(ctx: Context, principal: str) -> frozenset[str]:
    if principal == ctx.me.did:
        return frozenset({"device"})
    party = ctx.directory.get(principal) if principal.startswith("did:") else None
    return ctx.directory.roles(party) if party else frozenset()
