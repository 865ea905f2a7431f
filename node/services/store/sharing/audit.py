"""Who asked what of our store, and what came of it. It holds paths, but no content and no CID of any.

A request has one record for each distinct answer, however often it came and to however many of our devices.
Those that the gate turns away at the door never reach a handler, so their records are made from the decision
log. Anyone can be a stranger, so strangers' are few, and stay on the device that saw them.
"""

import hashlib
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from dag import codec
from node.actions import Facts, Listing, listing
from node.context import Context
from node.items import Dumped
from node.services.store.sharing import VISIT, AskShared, Complete, ReadAudit, Request, Visit
from node.services.store.sharing.ledger import Ledger
from node.services.store.sharing.wire import Changed
from node.state.decisions import Entry
from node.store import paths
from node.units import when

MAX_STRANGERS = 1_000  # records
READERS_SLACK = 1_000  # decisions; a write at each reading would have a live page read again, for ever


class Record(Struct):
    time: float
    who: str
    request: str
    operation: str
    path: str
    outcome: str = "done"
    reason: str = ""
    size: int | None = None
    grant: str | None = None
    changed: Changed | None = None
    seen: bytes = b""  # tells apart the answers to one read

    @classmethod
    def of(cls, time: float, who: str, facts: Facts) -> "Record":
        request, operation, path = (str(facts.get(name, "")) for name in ("request", "operation", "path"))
        return cls(float(time), who, request, operation, path)

    @property
    def key(self) -> bytes:
        return hashlib.sha256(codec.encode([self.who, self.request, self.outcome, self.seen])).digest()[:20]


class Audit:
    """Also the keeper of the items. Of two records with one key, the earlier stands."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def select(self, condition: str, *values: object) -> Iterator[Record]:
        for key, sealed in self._ctx.db.execute(f"SELECT id, sealed FROM visits WHERE {condition}", values):
            yield codec.decode_as(self._ctx.sealer.open(sealed, key), Record)

    def add(self, record: Record) -> None:
        ctx, data, key = self._ctx, codec.encode(record), record.key
        if any((old.time, codec.encode(old)) <= (record.time, data) for old in self.select("id = ?", key)):
            return
        row = (key, record.request, record.time, record.who, ctx.sealer.seal(data, key))
        ctx.db.execute("INSERT OR REPLACE INTO visits VALUES (?, ?, ?, ?, ?)", row)
        if record.who != "stranger":
            ctx.changes.note(VISIT, key)

    def settled(self, request: str, who: str) -> Record | None:
        """What came of a write, if a device of ours has permitted it and seen it to its end."""
        ended = self.select("request = ? AND who = ?", request, who)
        records = [record for record in ended if record.outcome not in ("denied", "receiving")]
        return min(records, key=lambda record: record.outcome != "done", default=None)

    def catch_up(self, slack: int = 0) -> None:
        """Record what the gate has turned away at the door. With nothing to record, our place may lag by `slack`."""
        execute, doors = self._ctx.db.execute, (Request.declared.name, AskShared.declared.name)
        query = "SELECT entry FROM decisions WHERE denied AND seq > (SELECT decision FROM visits_read_to)"
        entries = [msgspec.json.decode(data, type=Entry) for (data,) in execute(query)]
        for entry in (entries := [entry for entry in entries if entry.action in doors]):
            record = Record.of(entry.time, entry.principal, entry.facts)
            record.outcome, record.reason = "denied", entry.reason or ""
            self.add(record)
        last = "(SELECT coalesce(max(seq), 0) FROM decisions)"
        query = f"UPDATE visits_read_to SET decision = {last} WHERE decision + ? < {last}"
        execute(query, (0 if entries else slack,))
        if entries:
            old = "SELECT id FROM visits WHERE who = 'stranger' ORDER BY time DESC LIMIT -1 OFFSET ?"
            execute(f"DELETE FROM visits WHERE id IN ({old})", (MAX_STRANGERS,))

    def dump(self, key: bytes) -> Dumped | None:
        return next(map(Dumped, self.select("id = ?", key)), None)

    def merge(self, value: bytes) -> None:
        self.add(record := codec.decode_as(value, Record))
        if self._ctx.db.execute("SELECT 1 FROM incoming WHERE request = ?", (record.request,)).fetchone():
            self._ctx.timers.set(Complete(record.request))  # another device may have finished it


def read(ctx: Context, action: ReadAudit) -> Listing[Visit]:
    audit, ledger = Audit(ctx), Ledger(ctx)
    audit.catch_up(READERS_SLACK)
    prefix = paths.prefix(action.prefix)
    who, since = (
        action.who and ctx.directory.require(action.who).did,
        action.since and action.since.timestamp(),
    )
    records = audit.select(
        "time >= ? AND who = coalesce(?, who) ORDER BY time DESC, rowid DESC", since or 0, who
    )
    visits = (
        Visit(
            when(each.time),
            each.who,
            ledger.name_of(each.who),
            each.operation,
            each.path,
            "deny" if each.outcome == "denied" else "permit",
            each.outcome,
            each.reason,
            each.size,
            each.grant,
            each.request,
        )
        for each in records
        if (each.outcome == "denied" or not action.denied) and paths.covers(prefix, each.path)
    )
    return listing(visits, action.limit, reverse=True)
