"""One conversation's rules: which topics are its own, who may write in them, and what an event then does.

With a person, a conversation is every topic that either of the pair has started. With a stock agent, which
signs no events, it is a journal that only we write: our messages, and our record of theirs. `group` builds
on this.

Whether an event may be *stored* never changes once it is true, so all replicas come to hold the same ones.
Whether it has *effect* can change: an event of a revoked device is void, unless a `cut` by a live device of
the same person names it, or one after it, as the last good one.
"""

from collections.abc import Iterator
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
from node.services.messaging import Repair, TakeReceipts
from node.services.messaging.history import REVOKED, History
from node.state.directory import Party

PAIR, JOURNAL = "conversation", "journal"  # kinds of topic
HEARD, CUT = "heard", "cut"  # kinds of event, beside messages

MAX_TOPICS = 64  # between one pair
RECEIPTS_AT_ONCE = 500

Last = Annotated[list[CID], Meta(max_length=1_024)]


class Cut(Struct):
    device: Bytes32
    last: Last


class Conversation:
    """Implements the store's `Rules`, for the length of one action."""

    group: str | None = None  # how other members name it; a pair needs no name

    def __init__(self, ctx: Context, party: Party) -> None:
        self.ctx = ctx
        self.party = party
        self.me = ctx.me
        self.history = History(ctx)
        self.is_shared = bool(party.card) or party.state == "group"
        self.space = party.did if self.is_shared else f"journal/{party.id}"
        self._owed: dict[tuple[str, bytes], list[bytes]] = {}  # receipts, by the author and device they go to
        self._lineages: dict[tuple[CID, ...], set[bytes]] = {}

    def recipients(self) -> list[Party]:
        return [self.party]

    def person(self, did: str) -> Party | None:
        """Anyone but ourselves who may ever have written here."""
        return self.party if did == self.party.did else None

    def log_of(self, did: str) -> KeyLog:
        person = self.person(did)
        card = self.me.card if did == self.me.did else person and person.card
        if not card:
            raise Invalid("the event's author is not a member of the conversation")
        return card.log

    def horizon(self, peer: Party) -> int | None:
        """The height up to which a peer may sync, or None for all of it."""
        return None

    def cards_for(self, events: list[bytes]) -> list[bytes]:
        """The cards that another member may need to check these events."""
        return []

    # Writing

    def topic(self) -> Topic:
        """The one in which to write. Both sides choose the lowest, so they soon share one."""
        if topics := self.ctx.dag.topics(self.space):
            return topics[0]
        genesis = Genesis(
            PAIR if self.is_shared else JOURNAL, self.me.did, self._pair(), self.ctx.random(32), {}
        )
        return self.ctx.dag.add_topic(signed.sign(genesis, self.me.signer), self.space)

    def write(
        self, kind: str, body: dict[str, Any], opened: Opened | None = None, time: float | None = None
    ) -> Signed[Event]:
        event = self.ctx.dag.compose(
            self.topic(), self.me.signer, self.me.did, kind, body, time or self.ctx.now
        )
        self.ctx.dag.add(event, self, opened.encode() if opened else None)
        return event

    def _pair(self) -> tuple[str, ...]:
        return tuple(sorted([self.me.did, self.party.did]))

    # Taking other people's events

    @contextmanager
    def taking_from(self, peer: Party) -> Iterator[None]:
        """When the block ends, send the receipts that are owed, and ask `peer` about any gap."""
        yield
        for (did, device), receipts in self._owed.items():
            author = self.person(did)
            if author and author.state != "blocked":
                live = device if self.log_of(did).is_live(device) else None
                for start in range(0, len(receipts), RECEIPTS_AT_ONCE):
                    self.ctx.post(
                        author, TakeReceipts(receipts[start : start + RECEIPTS_AT_ONCE]), device=live
                    )
        self._owed.clear()
        if self.ctx.dag.pool.missing(self.space):
            self.ctx.timers.set(Repair(self.party.id, peer.id, while_gap=True))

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
        self.ctx.dag.add_topic(genesis, self.space)

    def take(self, event: Signed[Event], opened: Opened | None = None) -> None:
        topic = self.ctx.dag.topic(event.body.topic)
        if not topic or topic.space != self.space:
            raise Invalid("the event belongs to another conversation")
        if opened:
            opened.check(event.body)
            if not self.is_for_us(event.body.author, opened.content.to):
                raise Invalid("the message is addressed to someone else")
        self.ctx.dag.add(event, self, opened.encode() if opened else None)

    def is_for_us(self, author: str, to: list[str]) -> bool:
        return tuple(sorted([author, *to])) == self._pair()

    # What the store asks and tells

    def admit(self, topic: Topic, event: Signed[Event]) -> None:
        if event.key not in self.log_of(event.body.author).devices:
            raise Invalid("the event is not signed by a device of its author")
        if event.body.kind == CUT:
            codec.convert(event.body.body, Cut)

    def apply(self, topic: Topic, event: Signed[Event], extra: bytes | None) -> None:
        kind = event.body.kind
        if kind == CUT:
            self._apply_cut(event)
        elif kind in (KIND, HEARD) and extra is not None:
            if not self.history.get(event.cid):
                author = self.party if kind == HEARD else self.person(event.body.author)
                self.history.add(
                    event, Opened.decode(extra), self.party, author, self.is_shared, self.void(event)
                )
            self.acknowledge(event)

    def forked(self, topic: Topic, fork: Fork) -> None:
        """The store keeps the proof, and `status` explains it. A sync shows the author both branches too."""
        if author := self.person(fork.one.body.author):
            self.ctx.timers.set(Repair(self.party.id, author.id))

    def acknowledge(self, event: Signed[Event]) -> None:
        row = self.history.get(event.cid)
        if row and not row.void and event.body.author != self.me.did:
            self._owed.setdefault((event.body.author, event.key), []).append(
                self.history.own_receipt(event.cid)
            )

    # What has effect

    def void(self, event: Signed[Event]) -> int:
        """The reasons for which an event has no effect, as bits."""
        if self.log_of(event.body.author).is_live(event.key):
            return 0
        query = "SELECT last FROM cuts WHERE space = ? AND author = ? AND device = ?"
        cuts = self.ctx.db.execute(query, (self.space, event.body.author, event.key))
        return 0 if self.leads_to(event.cid, [CID(last) for (last,) in cuts]) else REVOKED

    def leads_to(self, event: CID, last: list[CID]) -> bool:
        """Whether an event is one of `last`, or comes before one on its own chain."""
        ends = tuple(cid for cid in last if self.ctx.dag.place(cid))
        if ends not in self._lineages:
            self._lineages[ends] = self.ctx.dag.lineage(ends)
        return event.raw in self._lineages[ends]

    def _apply_cut(self, event: Signed[Event]) -> None:
        cut, author = codec.convert(event.body.body, Cut), event.body.author
        if self.void(event) & REVOKED or self.log_of(author).is_live(cut.device):
            return
        rows = [(self.space, author, cut.device, last) for last in cut.last]
        self.ctx.db.executemany("INSERT OR IGNORE INTO cuts VALUES (?, ?, ?, ?)", rows)
        self.judge_device(author, cut.device)

    def judge_device(self, author: str, device: bytes) -> None:
        """After a cut. Between two people, what has been shown stays shown: nobody can unsay it so."""
        for event in self.history.events(self.party, self.person(author)):
            if (
                event.key == device
                and not self.void(event)
                and self.history.set_void(event.cid, REVOKED, False)
            ):
                self.acknowledge(event)
