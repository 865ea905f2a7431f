"""One conversation's rules: which topics are its own, who may write in them, and what an event then does.

With a person, a conversation is every topic that either of the pair has started. With a stock agent, which
signs no events, it is a journal that only we write: our messages, and our record of theirs. `group` builds
on this.

Whether an event may be *stored* never changes once it is true, so all replicas come to hold the same ones.
Whether it has *effect* can change, and is worked out afresh, after each batch, for each author whom the batch
concerns. An event that comes *late*, once we know that its device is revoked, is void, unless a `cut` by
another device of the same person names it, or one after it, as the last good one.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

from msgspec import Meta, Struct

from dag import codec, signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Genesis
from dag.signed import Bytes32, Signed
from dag.store import Fork, Topic
from identity.keylog import KeyLog
from node.content import KIND, Opened
from node.context import Context
from node.services.messaging import EVENT, TOPIC, TakeReceipts, wire
from node.services.messaging.history import Fresh, History, Row
from node.state.directory import Party

PAIR, JOURNAL = "conversation", "journal"  # kinds of topic
HEARD, CUT = "heard", "cut"  # kinds of event, beside messages

MAX_TOPICS = 64  # between one pair
MAX_LAST = 1_024  # events that a cut or a removal names: one for each branch, the highest first
RECEIPTS_AT_ONCE = 500

_AT_HAND = b""  # in place of sealed content

Last = Annotated[list[CID], Meta(max_length=MAX_LAST)]
Cuts = dict[bytes, tuple[CID, ...]]  # the last good events, by device


class Cut(Struct):
    device: Bytes32
    last: Last


class Conversation:
    """Implements the store's `Rules`, for the length of one action."""

    group: str | None = None  # how other members name it; a pair needs no name
    _at_hand: Opened

    def __init__(self, ctx: Context, party: Party) -> None:
        self.ctx = ctx
        self.party = party
        self.me = ctx.me
        self.history = History(ctx)
        self.is_shared = bool(party.card) or party.state == "group"
        self.space = party.did if self.is_shared else f"journal/{party.id}"
        self.forkers: set[str] = set()  # whom this action has found to have forked
        self._doubted: set[str] = set()  # whose events must be judged afresh
        self._fresh: dict[CID, Fresh] = {}  # messages that are still to be listed
        self._opened: dict[CID, Signed[Event]] = {}  # messages whose content has just come
        self._regained: dict[CID, Signed[Event]] = {}  # ours, that were lost or void until now
        self._in_time: CID | None = None  # an event that one of our devices had before its own was revoked
        self._unread: dict[CID, bool] = {}  # as on another device, even if we have blocked its author
        self._cuts: dict[str, Cuts] = {}
        self._reaches: dict[tuple[CID, ...], dict[int, int]] = {}

    def recipients(self) -> list[Party]:
        return [self.party]

    def person(self, did: str) -> Party | None:
        """Anyone but ourselves who may ever have written here."""
        return self.party if did == self.party.did else None

    def is_present(self, did: str) -> bool:
        return did in (self.me.did, self.party.did)

    def log_of(self, did: str) -> KeyLog:
        person = self.person(did)
        card = self.me.card if did == self.me.did else person and person.card
        if not card:
            raise Invalid("the event's author is not a member of the conversation")
        return card.log

    def horizon(self, peer: Party) -> int | None:
        """The height up to which a peer may sync, or None for all of it."""
        return None

    def joined_at(self, peer: Party) -> int:
        """The height below which nothing can be by a peer, or addressed to them."""
        return 0

    def cards_for(self, events: list[bytes]) -> list[bytes]:
        """The cards that another member may need to check these events."""
        return []

    def take_cards(self, cards: list[bytes], events: list[Signed[Event]]) -> None:
        """A pair needs none: each letter brings its sender's."""

    # Writing

    def topic(self) -> Topic:
        """The one in which to write. Both sides choose the lowest, so they soon share one."""
        if topics := self.ctx.dag.topics(self.space):
            return topics[0]
        genesis = Genesis(
            PAIR if self.is_shared else JOURNAL, self.me.did, self._pair(), self.ctx.random(32), {}
        )
        return self._add_topic(signed.sign(genesis, self.me.signer))

    def _add_topic(self, genesis: Signed[Genesis]) -> Topic:
        self.ctx.changes.note(TOPIC, genesis.cid.raw)
        return self.ctx.dag.add_topic(genesis, self.space)

    def _add(self, event: Signed[Event], opened: Opened | None) -> bool:
        """Content is sealed if it must wait in the pool, and otherwise handed to `apply` as it is."""
        dag = self.ctx.dag
        if opened and all(map(dag.place, event.body.parents)):
            self._at_hand = opened
            return dag.add(event, self, _AT_HAND)
        return dag.add(event, self, self.ctx.sealer.seal(opened.encode(), event.cid.raw) if opened else None)

    def write(
        self, kind: str, body: dict[str, Any], opened: Opened | None = None, time: float | None = None
    ) -> Signed[Event]:
        return self.write_run(kind, [body], [opened], time)[0]

    def write_run(
        self,
        kind: str,
        bodies: list[dict[str, Any]],
        contents: Sequence[Opened | None],
        time: float | None = None,
    ) -> list[Signed[Event]]:
        me = self.me
        events = self.ctx.dag.compose_run(self.topic(), me.signer, me.did, kind, bodies, time or self.ctx.now)
        with self.ctx.changes.gathered():
            for event, opened in zip(events, contents, strict=True):
                self._add(event, opened)
                self._regained.pop(event.cid, None)
            self._settle()
        return events

    def _pair(self) -> tuple[str, ...]:
        return tuple(sorted([self.me.did, self.party.did]))

    # Taking other people's events

    @contextmanager
    def taking_from(self, peer: Party) -> Iterator[None]:
        """What is taken in the block has its effects when the block ends."""
        with self.ctx.changes.gathered():
            yield
            opened = list(self._opened)
            self._settle()
        for row in self.history.standing(opened, whole=False):
            self.history.expect_files(row, peer)

    def restore(
        self, event: Signed[Event], opened: Opened | None, *, late: bool, unread: bool | None = None
    ) -> None:
        """Take an event from another device of ours, or a backup. It has sent whatever there was to send."""
        self._in_time = None if late else event.cid
        self._unread = {} if unread is None else {event.cid: unread}
        self._add(event, opened)
        if not late and self.ctx.db.execute("DELETE FROM late WHERE event = ?", (event.cid,)).rowcount:
            self._doubted.add(event.body.author)
            self.ctx.changes.note(EVENT, event.cid.raw)
        self._opened.pop(event.cid, None)
        self._regained.pop(event.cid, None)
        self._settle()

    def take_topic(self, block: bytes) -> None:
        if self.ctx.dag.topic(CID.of(block)):
            return
        genesis = signed.verify(block, Genesis)
        if (genesis.body.kind, genesis.body.members) != (PAIR, self._pair()):
            raise Invalid("the topic is not a conversation between its sender and us")
        if genesis.key not in self.log_of(genesis.body.creator).devices:
            raise Invalid("the topic is not signed by a device of its creator")
        if len(self.ctx.dag.topics(self.space)) >= MAX_TOPICS:
            raise Invalid(f"a conversation has at most {MAX_TOPICS} topics")
        self._add_topic(genesis)

    def take(self, event: Signed[Event], opened: Opened | None = None) -> bool:
        """False if it must wait for a parent."""
        topic = self.ctx.dag.topic(event.body.topic)
        if not topic or topic.space != self.space:
            raise Invalid("the event belongs to another conversation")
        if opened:
            opened.check(event.body)
            if not self.is_for_us(event.body.author, opened.content.to):
                raise Invalid("the message is addressed to someone else")
            if self._bearer(event):
                self.history.correct(event.cid, opened)
        return self._add(event, opened)

    def is_for_us(self, author: str, to: list[str]) -> bool:
        return tuple(sorted([author, *to])) == self._pair()

    # What the store asks and tells

    def admit(self, topic: Topic, event: Signed[Event]) -> None:
        log = self.log_of(event.body.author)
        if event.key not in log.devices:
            raise Invalid("the event is not signed by a device of its author")
        if event.body.kind == CUT:
            codec.convert(event.body.body, Cut)
        if not log.is_live(event.key) and event.cid != self._in_time:
            self.ctx.db.execute("INSERT INTO late VALUES (?)", (event.cid,))

    def apply(self, topic: Topic, event: Signed[Event], extra: bytes | None) -> None:
        kind, author = event.body.kind, event.body.author
        if kind == CUT:
            self.ctx.db.execute("INSERT INTO cuts VALUES (?, ?, ?)", (self.space, author, event.cid))
        if kind == CUT or any(event.cid in last for last in self._limits(author)):
            self._doubted.add(author)
        if extra is not None and kind in (KIND, HEARD):
            self._opened[event.cid] = event
            if event.cid in self._fresh or self.history.get(event.cid):
                return
            person = self.party if kind == HEARD else self.person(author)
            unread = self._unread.get(event.cid, bool(person and person.state != "blocked"))
            opened = self._content(event, extra)
            self._fresh[event.cid] = Fresh(event, opened, person, unread, self.is_void(event))
            if author == self.me.did:
                self._regained[event.cid] = event
        self.ctx.changes.note(EVENT, event.cid.raw)

    def _content(self, event: Signed[Event], extra: bytes) -> Opened:
        return (
            self._at_hand if extra == _AT_HAND else Opened.decode(self.ctx.sealer.open(extra, event.cid.raw))
        )

    def forked(self, topic: Topic, fork: Fork) -> None:
        """The store keeps the proof, and `status` explains it."""
        self.forkers.add(fork.one.body.author)

    # What has effect

    def is_void(self, event: Signed[Event]) -> bool:
        return self._is_cut_off(event, self.cuts(event.body.author))

    def cuts(self, author: str) -> Cuts:
        """Those that stand. A cut counts only while its own device is live or a cut that stands names it."""
        if author not in self._cuts:
            log, cuts = self.log_of(author), Cuts()
            pending: dict[bytes, list[Signed[Event]]] = {}
            query = "SELECT event FROM cuts WHERE space = ? AND author = ?"
            for (cid,) in self.ctx.db.execute(query, (self.space, author)).fetchall():
                if not self._is_unseated(event := self.ctx.dag[CID(cid)]):
                    pending.setdefault(event.key, []).append(event)
            while pending:
                device = min(pending, key=lambda key: (not log.is_live(key), key not in cuts, key))
                for event in [event for event in pending.pop(device) if not self._is_cut_off(event, cuts)]:
                    cut = codec.convert(event.body.body, Cut)
                    if not log.is_live(cut.device) and cut.device != device:
                        cuts[cut.device] = (*cuts.get(cut.device, ()), *cut.last)
            self._cuts[author] = cuts
        return self._cuts[author]

    def _is_cut_off(self, event: Signed[Event], cuts: Cuts) -> bool:
        return not (
            self.log_of(event.body.author).is_live(event.key)
            or self._leads_to(event.cid, cuts.get(event.key, ()))
            or self._is_spared(event, cuts)
        )

    def _is_spared(self, event: Signed[Event], cuts: Cuts) -> bool:
        """Between two people, what has been shown stays shown: nobody can unsay it by revoking a device."""
        return not self.ctx.db.execute("SELECT 1 FROM late WHERE event = ?", (event.cid,)).fetchone()

    def _is_unseated(self, event: Signed[Event]) -> bool:
        return False

    def _limits(self, author: str) -> list[tuple[CID, ...]]:
        """Every list of an author's last good events. One may name an event that is still to come."""
        return list(self.cuts(author).values())

    def _leads_to(self, event: CID, last: tuple[CID, ...]) -> bool:
        """Whether an event is one of `last`, or comes before one on its own chain."""
        place = self.ctx.dag.place(event)
        return bool(place and place.height <= self._reach(last).get(place.branch, 0))

    def _reach(self, last: tuple[CID, ...]) -> dict[int, int]:
        if last not in self._reaches:
            self._reaches[last] = self.ctx.dag.reach(filter(None, map(self.ctx.dag.place, last)))
        return self._reaches[last]

    def _settle(self) -> None:
        """Bring the listings into line with the events, and send what follows from that."""
        if self._fresh:
            self.history.add(list(self._fresh.values()), self.party, self.is_shared)
        if self._doubted:
            self._judge()
        self.acknowledge([event for event in self._opened.values() if event.body.author != self.me.did])
        for event in self._regained.values():
            self.send_again(event)
        self._doubted, self._fresh, self._opened, self._regained = set(), {}, {}, {}

    def _reconsider(self) -> None:
        self._cuts, self._reaches = {}, {}

    def _beyond_limits(self, author: str) -> Iterator[Row]:
        """The messages of an author's that may be void though they came in time. Between two people, none is."""
        return iter(())

    def _judge(self) -> None:
        """Only what is void or may be is looked at, so that this does not grow with the history."""
        self._reconsider()
        marked: dict[int | None, list[Row]] = {}
        for row in self.history.void_or_late(self.party):
            marked.setdefault(row.author, []).append(row)
        for author in sorted(self._doubted):
            ours, person = author == self.me.did, self.person(author)
            if not (ours or person):
                continue
            who = person.id if person else None
            rows = {*marked.get(who, ()), *self._beyond_limits(author)}
            for _, _, cid in sorted(row.place for row in rows if row.signed and row.author == who):
                event = self.ctx.dag[cid]
                if not self.history.set_void(event.cid, void := self.is_void(event)):
                    continue
                if not void:
                    (self._regained if ours else self._opened)[event.cid] = event
                elif ours:
                    self.history.withdraw(event.cid)

    def acknowledge(self, events: list[Signed[Event]]) -> None:
        owed: dict[tuple[str, bytes], list[bytes]] = {}  # by the author and device that they go to
        whole = self.history.standing([event.cid for event in events], whole=True)
        ours = self.history.own_receipts([row.event for row in whole]) if whole else {}
        for event in events:
            if receipt := ours.get(event.cid):
                for device in dict.fromkeys([event.key, *self._bearer(event)]):
                    owed.setdefault((event.body.author, device), []).append(receipt)
        for (did, device), receipts in owed.items():
            if (author := self.person(did)) and author.state != "blocked":
                live = device if self.log_of(did).is_live(device) else None
                for start in range(0, len(receipts), RECEIPTS_AT_ONCE):
                    batch = TakeReceipts(receipts[start : start + RECEIPTS_AT_ONCE])
                    self.ctx.post_together(author, batch, live)

    def _bearer(self, event: Signed[Event]) -> list[bytes]:
        """Another device of its author's may have brought it, and waits for a receipt too."""
        letter = self.ctx.principal.letter
        return [letter.device] if letter and letter.card and letter.card.did == event.body.author else []

    def send_again(self, event: Signed[Event]) -> None:
        """We no longer know who has this message of ours, so it goes to all whose receipt we lack."""
        row, content = self.history.get(event.cid), self.history.content(event.cid)
        topic = self.ctx.dag.topic(event.body.topic)
        if not row or row.void or row.cancelled or content.text is None or not topic:
            return
        waiting = set(content.to) - {receipt.body.by for receipt in self.history.receipts(event.cid)}
        if to := [each for each in self.recipients() if each.did in waiting and each.state != "blocked"]:
            message = wire.write(
                event, self.history.opened(event.cid), topic.genesis.block, [], bool(self.group)
            )
            self.ctx.outbox.put(message, to, "receipt")
