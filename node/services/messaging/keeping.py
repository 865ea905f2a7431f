"""Messages as items (`node.items`): topics, events with their content, and what has become of each.

Every merge moves one way: bare to opened to forgotten, unread to read, late to in time, and untimed to the
earliest time.
"""

import msgspec
from msgspec import Struct

from dag import codec, signed
from dag.blob import Blob
from dag.checkpoint import Stamp, check_stamp
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Genesis, Receipt
from node.content import KIND, MAX_ENCODED, Content, Opened
from node.context import Context
from node.items import Dumped
from node.proof.format import leaf
from node.services.messaging import EVENT, STAMP, TOPIC
from node.services.messaging.conversation import HEARD, JOURNAL, Conversation
from node.services.messaging.group import GROUP, Group, conversation_with
from node.services.messaging.history import History
from node.state.directory import Party

_CID = len(CID.of(b"").raw)


class _Topic(Struct):
    block: bytes
    party: str


class _Event(Struct):
    block: bytes
    late: bool
    content: Content | None = None
    blobs: list[Blob] = []
    arriving: bool = False
    unread: bool = False
    wire_id: str | None = None  # what a stock agent called it
    key: str | None = None  # its idempotency key


class _Mark(Struct):
    event: CID
    unread: bool
    cancelled: bool
    receipts: list[bytes]


class _Stamp(Struct):
    subject: CID
    notary: tuple[bytes, bytes] | None  # the salt, and the stamp as JSON
    tokens: list[tuple[str, bytes, bytes]]  # each authority's URL, salt and reply


class _Keeper:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.history = History(ctx)

    def _party_of(self, space: str) -> Party:
        kind, _, number = space.partition("/")
        return self.ctx.directory[int(number)] if kind == JOURNAL else self._party(space)

    def _party(self, did: str) -> Party:
        if not (party := self.ctx.directory.get(did)):
            raise Invalid("it belongs to a conversation with someone unknown")
        return party

    def _conversation(self, party: Party, kind: str) -> Conversation:
        return conversation_with(self.ctx, party._replace(stored_card=None) if kind == JOURNAL else party)


class Topics(_Keeper):
    def dump(self, key: bytes) -> Dumped | None:
        topic = self.ctx.dag.topic(CID(key))
        return topic and Dumped(_Topic(topic.genesis.block, self._party_of(topic.space).did))

    def merge(self, value: bytes) -> None:
        item = codec.decode_as(value, _Topic)
        genesis = signed.verify(item.block, Genesis)
        if self.ctx.dag.topic(genesis.cid):
            return
        if genesis.body.kind == GROUP:
            Group.found(self.ctx, genesis)
            return
        conversation = self._conversation(self._party(item.party), genesis.body.kind)
        if genesis.body.kind == JOURNAL:
            self.ctx.dag.add_topic(genesis, conversation.space)
            self.ctx.changes.note(TOPIC, genesis.cid.raw)
        else:
            conversation.take_topic(item.block)


class Events(_Keeper):
    _last: tuple[CID, int, Conversation] | None = None  # good for its topic until something else changes

    def salvage(self, key: bytes) -> Dumped:
        query = "SELECT block, EXISTS (SELECT 1 FROM late WHERE event = cid) FROM events WHERE cid = ?"
        if not (row := self.ctx.db.execute(query, (key,)).fetchone()):
            raise KeyError(CID(key))
        if not CID(key).names(row[0]):
            raise Invalid("a stored event is damaged")
        return Dumped(_Event(row[0], bool(row[1])))

    def dump(self, key: bytes) -> Dumped:
        item = self.salvage(key).value
        query = """SELECT content, unread, event IN arriving, (SELECT wire_id FROM heard WHERE event = ?1),
                          (SELECT key FROM idempotency_keys WHERE event = ?1)
                   FROM messages JOIN bodies USING (event) WHERE event = ?1"""
        if row := self.ctx.db.execute(query, (key,)).fetchone():
            sealed, unread, arriving, item.wire_id, item.key = row
            body = self.history.unseal(key, sealed)  # files go as blobs, however small
            item.content, item.blobs = body.content, body.blobs
            item.arriving, item.unread = bool(arriving), bool(unread)
        return Dumped(item, key if item.blobs and not item.arriving else None)

    def merge(self, value: bytes) -> None:
        item, history, execute = (
            codec.decode_as(value, _Event, limit=MAX_ENCODED),
            self.history,
            self.ctx.db.execute,
        )
        event = signed.verify(item.block, Event)
        conversation, content = self._conversation_of(event.body.topic), item.content
        opened = Opened(content, [], item.blobs) if content else None
        if opened and opened.content.text is not None:
            # Our record of what a stock agent said commits to its content as a message does.
            is_record = event.body.kind == HEARD and not conversation.is_shared
            opened.check(msgspec.structs.replace(event.body, kind=KIND) if is_record else event.body)
        # Each of our devices records for itself what a stock agent said, and one record is enough.
        heard = (conversation.party.id, item.wire_id, event.cid)
        if item.wire_id and not execute("INSERT OR IGNORE INTO heard VALUES (?, ?, ?)", heard).rowcount:
            opened = opened if history.get(event.cid) else None
        is_new = not history.get(event.cid)
        conversation.restore(event, opened, late=item.late, unread=item.unread)
        if (
            item.key
            and execute(
                "INSERT OR IGNORE INTO idempotency_keys VALUES (?, ?)", (item.key, event.cid)
            ).rowcount
        ):
            self.ctx.changes.note(EVENT, event.cid.raw)
        is_done = is_new and content and content.text is not None and not item.blobs
        if opened and not is_done and (row := history.get(event.cid)):
            if item.blobs and not item.arriving:
                history.correct(event.cid, opened)
            if opened.content.text is None:
                history.forget(event.cid)
                self.ctx.outbox.cancel(str(event.cid))
            elif not item.arriving and item.blobs == history.blobs(event.cid):
                history.vouch(event.cid)
            elif row.author:
                history.expect_files(row, self.ctx.directory[row.author])
            if not item.unread:
                history.mark_read(event.cid)
        self._last = (event.body.topic, self.ctx.changes.latest(), conversation)

    def _conversation_of(self, cid: CID) -> Conversation:
        if self._last and self._last[:2] == (cid, self.ctx.changes.latest()):
            return self._last[2]
        if not (topic := self.ctx.dag.topic(cid)):
            raise Invalid("the event belongs to an unknown topic")
        return self._conversation(self._party_of(topic.space), topic.genesis.body.kind)


class Marks(_Keeper):
    def dump(self, key: bytes) -> Dumped | None:
        """The key is an event's CID, and then the DID of one recipient if it is for their receipt alone."""
        event, by = key[:_CID], key[_CID:].decode()
        query = f"""SELECT unread, cancelled, block FROM messages
                    LEFT JOIN receipts ON receipts.event = ?1 AND by {"=" if by else "!="} ?2
                    WHERE messages.event = ?1 ORDER BY by"""
        if not (rows := self.ctx.db.execute(query, (event, by)).fetchall()):
            return None
        (unread, cancelled, _), receipts = rows[0], [block for _, _, block in rows if block]
        return Dumped(_Mark(CID(event), bool(unread), bool(cancelled), receipts))

    def merge(self, value: bytes) -> None:
        item, history, outbox = codec.decode_as(value, _Mark), self.history, self.ctx.outbox
        if not item.unread and (row := history.get(item.event)) and row.unread:
            history.mark_read(item.event)
        if item.cancelled:
            outbox.cancel(str(item.event))
            history.mark_cancelled(item.event)
        for receipt in (signed.verify(block, Receipt) for block in item.receipts):
            if receipt.body.event != item.event:
                raise Invalid("a receipt is for another event")
            history.keep_receipt(receipt)
            party = self.ctx.directory.get(receipt.body.by)
            for delivery in outbox.of(str(item.event), party.id) if party else ():
                outbox.answered(delivery.letter, delivery.party, delivery.device, "receipt")


class Stamps(_Keeper):
    def dump(self, key: bytes) -> Dumped:
        tokens = self.ctx.db.execute(
            "SELECT url, salt, reply FROM tokens WHERE subject = ? ORDER BY rowid", (key,)
        )
        return Dumped(_Stamp(CID(key), self._notary(CID(key)), tokens.fetchall()))

    def merge(self, value: bytes) -> None:
        item, db = codec.decode_as(value, _Stamp), self.ctx.db
        before, ours = db.total_changes, self._notary(item.subject)
        if item.notary and item.notary != ours:
            rank = _time(item.subject, *item.notary), item.notary
            if not ours or rank < (_time(item.subject, *ours), ours):
                db.execute("INSERT OR REPLACE INTO stamps VALUES (?, ?, ?)", (item.subject, *item.notary))
        db.executemany(
            "INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?)", [(item.subject, *t) for t in item.tokens]
        )
        if db.total_changes != before:
            self.ctx.changes.note(STAMP, item.subject.raw)

    def _notary(self, subject: CID) -> tuple[bytes, bytes] | None:
        query = "SELECT salt, stamp FROM stamps WHERE subject = ? AND stamp NOT NULL"
        found: tuple[bytes, bytes] | None = self.ctx.db.execute(query, (subject,)).fetchone()
        return found


def _time(subject: CID, salt: bytes, stamp: bytes) -> int:
    try:
        return min(
            each.time for each in check_stamp(msgspec.json.decode(stamp, type=Stamp), leaf(salt, subject))
        )
    except msgspec.DecodeError:
        raise Invalid("a stamp is malformed") from None
