"""The messaging tables: bodies and receipts, and the `messages` view that lists them."""

import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from dag import codec, signed
from dag.blob import Blob
from dag.cid import CID
from dag.event import Event, Receipt
from dag.signed import Signed
from node import ids, transfers, units
from node.content import Content, Opened
from node.context import Context
from node.errors import BadInput, NotFound
from node.services.devices import AskSibling
from node.services.messaging import EVENT, MARK, AskAttachment, CheckFiles, short
from node.services.transfer import Scrub
from node.state.directory import Party

INLINE = 4 << 20  # bytes of files that go inside their message
BACKWARDS = "ORDER BY signed DESC, height DESC, event DESC"

_AT_ONCE = 500
_COLUMNS = "number, event, party, author, time, signed, unread, void, cancelled, height"
_PLACE = "(signed, height, event)"  # in a conversation
_IN_ORDER = "ORDER BY signed, height, event"


class Row(NamedTuple):
    number: int  # in order of arrival
    event: CID
    party: int  # the conversation
    author: int | None  # None for ourselves
    time: int
    signed: bool  # false if it is in our journal of a stock agent, which only we hold
    unread: bool
    void: bool  # it has no effect, and so is in no listing
    cancelled: bool  # the owner stopped it, on any device
    height: int = 0

    @property
    def place(self) -> tuple[bool, int, CID]:
        return self.signed, self.height, self.event


class Fresh(NamedTuple):
    """A message whose event is stored, and whose content has come."""

    event: Signed[Event]
    opened: Opened
    author: Party | None
    unread: bool
    void: bool


class Body(Struct):
    content: Content
    blobs: list[Blob]


class History:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._db = ctx.db

    def rows(self, condition: str, *values: object, by: str | None = None) -> Iterator[Row]:
        """`by` names the index to use, where SQLite would choose one that reads a whole conversation."""
        source = f"messages INDEXED BY messages_{by}" if by else "messages"
        for number, event, *rest in self._db.execute(
            f"SELECT {_COLUMNS} FROM {source} WHERE {condition}", values
        ):
            yield Row(number, CID(event), *rest)

    def get(self, event: CID) -> Row | None:
        return next(self.rows("event = ?", event), None)

    def before(self, party: Party, row: Row | None = None) -> Iterator[Row]:
        """A conversation's messages, backwards from its end or from before one of them."""
        bound, place = (f"AND {_PLACE} < (?, ?, ?)", row.place) if row else ("", ())
        return self.rows(f"party = ? AND NOT void {bound} {BACKWARDS}", party.id, *place)

    def said_since(self, party: Party, time: float, row: Row | None) -> Iterator[Row]:
        """Like `before`. Claimed times need not be in order, so past the first older one an index finds the rest."""
        for older in self.before(party, row):
            if older.time < time:
                rest = f"party = ? AND time >= ? AND NOT void AND {_PLACE} < (?, ?, ?) {BACKWARDS}"
                yield from self.rows(rest, party.id, time, *older.place, by="by_time")
                return
            yield older

    def received_since(self, time: float, row: Row | None) -> Iterator[Row]:
        """Likewise what came from anyone, backwards in order of arrival."""
        received = "author IS NOT NULL AND NOT void AND number < ? ORDER BY number DESC"
        for older in self.rows(received, row.number if row else sys.maxsize):
            if older.time < time:
                yield from self.rows(f"time >= ? AND {received}", time, older.number, by="received")
                return
            yield older

    def after(self, party: Party, row: Row) -> Iterator[Row]:
        return self.rows(f"party = ? AND NOT void AND {_PLACE} > (?, ?, ?) {_IN_ORDER}", party.id, *row.place)

    def unread(self, party: Party | None = None) -> int:
        """How many are, in one conversation or in all. Triggers keep the counts."""
        condition, values = ("WHERE party = ?", [party.id]) if party else ("", [])
        return int(
            self._db.execute(f"SELECT total(count) FROM unread_counts {condition}", values).fetchone()[0]
        )

    def unread_in(self, party: Party) -> Iterator[Row]:
        return self.rows(f"party = ? AND unread AND NOT void {_IN_ORDER}", party.id)

    def find(self, typed: str) -> Row:
        """By a CID, its short form, or the start of either."""
        start = ids.start_of(typed)
        if len(start) < ids.MIN_TYPED or not re.fullmatch("[a-z2-7]+", start):
            hint = "Use an id that `inbox`, `log` or `outbox` shows."
            raise (NotFound if len(start) >= ids.MIN_TYPED else BadInput)(
                f"{typed[:70]!r} is no message's id.", hint
            )
        near = self.rows("short >= ?1 AND short < ?1 || '~'", start[:10])
        found = [row for row in near if ids.is_named(row.event, typed)]
        if len(found) > 1:
            raise BadInput(f"More than one message's id starts with {typed}.", "Give more of it.")
        if not found:
            raise NotFound(f"There is no message {typed[:70]}.", "`inbox --all` and `log WHO` show ids.")
        return found[0]

    def add(self, messages: Sequence[Fresh], party: Party, signed: bool) -> None:
        """List messages of one conversation. The caller has noted the change."""
        self._hold([(fresh.event.cid, fresh.opened) for fresh in messages])
        rows = []
        for event, _, author, unread, void in messages:
            place = self._ctx.dag.place(event.cid)
            assert place
            whose = (event.cid.raw, party.id, author and author.id)
            rows.append((*whose, event.body.time, signed, unread, void, short(event.cid), place.height))
        self._db.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", rows)
        self._db.executemany("DELETE FROM wanted WHERE event = ?", [row[:1] for row in rows])

    def _hold(self, contents: list[tuple[CID, Opened]]) -> None:
        chunks, bodies = self._ctx.chunks, []
        for event, opened in contents:
            blobs = opened.blobs or [chunks.add(event.raw, data) for data in opened.data]
            bodies.append((event, Body(opened.content, blobs)))
            for blob in opened.blobs:
                chunks.hold(event.raw, blob, reuse=False)
                self._db.execute("INSERT OR IGNORE INTO arriving VALUES (?)", (event,))
        self._keep(bodies)

    def correct(self, event: CID, opened: Opened) -> None:
        """An event does not commit to its blobs, so those that were named first give way to a better witness's."""
        if self.is_arriving(event) and opened.blobs != self.blobs(event):
            self.begin_again(event, opened)

    def begin_again(self, event: CID, opened: Opened) -> None:
        self._drop_files(event)
        self._hold([(event, opened)])
        self._ctx.changes.note(EVENT, event.raw)

    def _drop_files(self, event: CID) -> None:
        self._db.execute("DELETE FROM arriving WHERE event = ?", (event,))
        transfers.stop(self._ctx, event.raw)
        self._ctx.chunks.release(event.raw)
        self._ctx.timers.set(Scrub())

    def void_or_late(self, party: Party) -> Iterator[Row]:
        yield from self.rows("party = ? AND void", party.id, by="void")
        yield from self.rows("+party = ? AND event IN (SELECT event FROM late)", party.id)

    def set_void(self, event: CID, void: bool) -> bool:
        """Whether that changed anything."""
        query = "UPDATE messages SET void = ?1 WHERE event = ?2 AND void != ?1"
        return bool(self._db.execute(query, (void, event)).rowcount)

    def withdraw(self, event: CID) -> None:
        """Stop sending a void message, for which no receipt would come."""
        for delivery in self._ctx.outbox.of(str(event)):
            if delivery.due is not None:
                self._ctx.outbox.withdraw(delivery.letter, delivery.party)

    def withdraw_from(self, group: Party, member: Party) -> None:
        """Send one who has gone no more of a group's messages."""
        for delivery in self._ctx.outbox.unreceipted(member.id):
            if (row := self.get(CID.parse(delivery.letter))) and row.party == group.id:
                self._ctx.outbox.withdraw(delivery.letter, member.id)

    def want_content(self, event: CID, group: Party) -> None:
        """An event came without its content, which may be for us. Each member will be asked for it, once."""
        self._db.execute("INSERT OR IGNORE INTO wanted VALUES (?, ?)", (event, group.id))

    def wanted_content(self, party: Party, peer: Party, limit: int) -> list[CID]:
        query = """SELECT event FROM wanted WHERE party = ?
                   AND NOT EXISTS (SELECT 1 FROM asked WHERE event = wanted.event AND peer = ?) LIMIT ?"""
        return [CID(event) for (event,) in self._db.execute(query, (party.id, peer.id, limit))]

    def asked_for_content(self, events: list[CID], peer: Party) -> bool:
        """A member has sent these events bare, and so has no content to give. Whether that is news."""
        query = "INSERT OR IGNORE INTO asked SELECT event, ? FROM wanted WHERE event = ?"
        return self._db.executemany(query, [(peer.id, event) for event in events]).rowcount > 0

    def _keep(self, bodies: list[tuple[CID, Body]]) -> None:
        rows = [(event.raw, self._ctx.sealer.seal(codec.encode(body), event.raw)) for event, body in bodies]
        self._db.executemany("INSERT OR REPLACE INTO bodies VALUES (?, ?)", rows)

    def _body(self, event: CID) -> Body:
        (sealed,) = self._db.execute("SELECT content FROM bodies WHERE event = ?", (event,)).fetchone()
        return self.unseal(event.raw, sealed)

    def unseal(self, event: bytes, sealed: bytes) -> Body:
        return codec.load(self._ctx.sealer.open(sealed, event), Body)

    def content(self, event: CID) -> Content:
        return self._body(event).content

    def blobs(self, event: CID) -> list[Blob]:
        return self._body(event).blobs

    def data(self, event: CID) -> list[bytes]:
        return [self._ctx.chunks.span(event.raw, blob).read() for blob in self.blobs(event)]

    def opened(self, event: CID, inline: int = INLINE) -> Opened:
        """As it is to be sent: with its files if they are at hand and no more than `inline` bytes."""
        return self._open(event, self._body(event), inline)

    def _open(self, event: CID, body: Body, inline: int) -> Opened:
        if body.blobs and sum(blob.size for blob in body.blobs) <= inline and self.has_files(event):
            return Opened(body.content, self.data(event))
        return Opened(body.content, [], body.blobs)

    def is_owed(self, event: CID, peer: Party) -> bool:
        """Whether a peer may have a message's content: it is theirs or for them, and we have not withdrawn it."""
        return bool(self.owed(event, peer, inline=0))

    def owed(self, event: CID, peer: Party, inline: int = INLINE) -> Opened | None:
        """It, `opened`, if it `is_owed`."""
        query = "SELECT author, cancelled, content FROM messages JOIN bodies USING (event) WHERE event = ?"
        if not (row := self._db.execute(query, (event.raw,)).fetchone()):
            return None
        author, cancelled, sealed = row
        body = self.unseal(event.raw, sealed)
        if body.content.text is None or not (peer.did in body.content.to or author == peer.id):
            return None
        sent = {delivery.status for delivery in self._ctx.outbox.of(str(event)) if delivery.party == peer.id}
        withdrawn = sent <= {"cancelled", "refused"} if sent else cancelled
        return None if withdrawn else self._open(event, body, inline)

    def recipients(self, event: CID) -> list[str]:
        """None, of a message that we do not hold."""
        row = self._db.execute("SELECT content FROM bodies WHERE event = ?", (event.raw,)).fetchone()
        return self.unseal(event.raw, row[0]).content.to if row else []

    def is_arriving(self, event: CID) -> bool:
        return bool(self._db.execute("SELECT 1 FROM arriving WHERE event = ?", (event,)).fetchone())

    def has_files(self, event: CID) -> bool:
        return not self.is_arriving(event) and self._ctx.chunks.is_whole(event.raw)

    def standing(self, events: Sequence[CID], *, whole: bool) -> list[Row]:
        """Of many messages, those that are not void, and have all their files; or else those that lack some."""
        lacks = """EXISTS (SELECT 1 FROM arriving WHERE event = messages.event)
                   OR EXISTS (SELECT 1 FROM holds WHERE holder = messages.event AND NOT have)"""
        rows: list[Row] = []
        for places, some in _in_batches(events):
            rows += self.rows(
                f"event IN ({places}) AND NOT void AND ({lacks}) != ? ORDER BY number", *some, whole
            )
        return rows

    def vouch(self, event: CID) -> None:
        """One of our devices has found that a message's blobs are the files that it commits to."""
        if self._db.execute("DELETE FROM arriving WHERE event = ?", (event,)).rowcount:
            for blob in self.blobs(event):
                self._ctx.chunks.hold(event.raw, blob, reuse=True)
            self._ctx.changes.note(EVENT, event.raw)

    def expect_files(self, row: Row, source: Party) -> None:
        """Fetch what is still to come of a message, unless it is more than the owner takes unasked."""
        ctx, holder = self._ctx, row.event.raw
        if self.has_files(row.event) or row.void or transfers.is_under_way(ctx, holder):
            return
        if ctx.chunks.progress(holder).lack <= units.size(ctx.settings.get("attachments.fetch")):
            self.pull_files(row, source)

    def pull_files(self, row: Row, source: Party) -> None:
        holder = row.event.raw
        ask = AskSibling(holder) if source.state == "devices" else AskAttachment(str(row.event))
        transfers.start(self._ctx, holder, source, ask, then=CheckFiles(holder, source.id != row.author))

    def forget(self, event: CID) -> None:
        """The row stays, so that a repeat or a sync cannot bring the content back."""
        if (content := self.content(event)).text is not None:
            self._keep([(event, Body(content.forgotten(), []))])
            self._ctx.changes.note(EVENT, event.raw)
            self._drop_files(event)
        self.mark_read(event)

    def mark_read(self, *events: CID) -> None:
        """In few statements, as SQLite walks its whole savepoint journal after each that fires a trigger."""
        with self._ctx.changes.gathered():
            for places, some in _in_batches(events):
                query = (
                    f"UPDATE messages SET unread = 0 WHERE event IN ({places}) AND +unread RETURNING event"
                )
                for (event,) in self._db.execute(query, some).fetchall():
                    self._ctx.changes.note(MARK, event)

    def mark_cancelled(self, event: CID) -> None:
        transfers.stop(self._ctx, event.raw)
        self._mark(event, "UPDATE messages SET cancelled = 1 WHERE event = ? AND NOT cancelled", event)

    def _mark(self, event: CID, statement: str, *values: object, by: str = "") -> bool:
        """A receipt is an item of its own, or each of a group's would carry all those before it."""
        if changed := bool(self._db.execute(statement, values).rowcount):
            self._ctx.changes.note(MARK, event.raw + by.encode())
        return changed

    def receipts(self, event: CID) -> list[Signed[Receipt]]:
        rows = self._db.execute("SELECT block FROM receipts WHERE event = ? ORDER BY by", (event,))
        return [signed.load(block, Receipt) for (block,) in rows]

    def keep_receipt(self, receipt: Signed[Receipt]) -> bool:
        """The first from each recipient is the one that is kept. Whether this was it."""
        row = (receipt.body.event, receipt.body.by, receipt.block)
        query = "INSERT OR IGNORE INTO receipts VALUES (?, ?, ?)"
        return self._mark(receipt.body.event, query, *row, by=receipt.body.by)

    def own_receipts(self, events: Sequence[CID]) -> dict[CID, bytes]:
        """Ours for events that we hold: each signed once, and the same each time after that."""
        me, receipts = self._ctx.me, dict[CID, bytes]()
        for places, some in _in_batches(events):
            query = f"SELECT block FROM receipts WHERE event IN ({places}) AND by = ?"
            kept = (signed.load(block, Receipt) for (block,) in self._db.execute(query, (*some, me.did)))
            receipts |= {receipt.body.event: receipt.block for receipt in kept if receipt.key == me.device}
        did, signer, now = me.did, me.signer, int(self._ctx.now)
        made = [signed.sign(Receipt(event, did, now), signer) for event in events if event not in receipts]
        for receipt in made:
            self.keep_receipt(receipt)
            receipts[receipt.body.event] = receipt.block
        return receipts


def _in_batches(events: Sequence[CID]) -> Iterator[tuple[str, list[bytes]]]:
    """The places and the values for `event IN (...)`."""
    for start in range(0, len(events), _AT_ONCE):
        some = [event.raw for event in events[start : start + _AT_ONCE]]
        yield ", ".join("?" * len(some)), some
