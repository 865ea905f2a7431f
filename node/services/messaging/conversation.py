"""One conversation's rules: which topics are its own, who may write in them, and what an event then does.

With a person, a conversation is every topic that either of the pair has started. With a stock agent, which
signs no events, it is a journal that only we write: our messages, and our record of theirs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dag import signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Genesis
from dag.signed import Signed
from dag.store import Fork, Topic
from identity.keylog import KeyLog
from node.content import KIND, Opened
from node.context import Context
from node.services.messaging import StartRepair, TakeReceipts
from node.services.messaging.history import History
from node.state.directory import Party

PAIR, JOURNAL, HEARD = "conversation", "journal", "heard"

MAX_TOPICS = 64  # between one pair
RECEIPTS_AT_ONCE = 500


class Conversation:
    """Implements the store's `Rules`, for the length of one action."""

    def __init__(self, ctx: Context, party: Party) -> None:
        self.ctx = ctx
        self.party = party
        self.me = ctx.me
        self.history = History(ctx)
        self.space = party.did if party.card else f"journal/{party.id}"
        self._owed: dict[tuple[str, bytes], list[bytes]] = {}  # receipts, by the author and device they go to

    def members(self) -> list[str]:
        return sorted([self.me.did, self.party.did])

    def recipients(self) -> list[Party]:
        return [self.party]

    def person(self, did: str) -> Party | None:
        return self.party if did == self.party.did else None

    def log_of(self, did: str) -> KeyLog:
        person = self.person(did)
        card = self.me.card if did == self.me.did else person and person.card
        if not card:
            raise Invalid("the event's author is not a member of the conversation")
        return card.log

    # Writing

    def topic(self) -> Topic:
        """The one in which to write. Both sides choose the lowest, so they soon share one."""
        if topics := self.ctx.dag.topics(self.space):
            return topics[0]
        kind = PAIR if self.party.card else JOURNAL
        genesis = Genesis(kind, self.me.did, tuple(self.members()), self.ctx.random(32), {})
        return self.ctx.dag.add_topic(signed.sign(genesis, self.me.signer), self.space)

    def write(
        self, kind: str, body: dict[str, Any], opened: Opened | None = None, time: float | None = None
    ) -> Signed[Event]:
        event = self.ctx.dag.compose(
            self.topic(), self.me.signer, self.me.did, kind, body, time or self.ctx.now
        )
        self.ctx.dag.add(event, self, opened.encode() if opened else None)
        return event

    # Taking other people's events

    @contextmanager
    def taking_from(self, peer: Party) -> Iterator[None]:
        """When the block ends, send the receipts that are owed, and ask `peer` about any gap."""
        yield
        for (did, device), receipts in self._owed.items():
            author = self.person(did)
            assert author
            live = device if self.log_of(did).is_live(device) else None
            for start in range(0, len(receipts), RECEIPTS_AT_ONCE):
                self.ctx.post(author, TakeReceipts(receipts[start : start + RECEIPTS_AT_ONCE]), device=live)
        self._owed.clear()
        if self.ctx.dag.pool.missing(self.space):
            self.ctx.timers.set(StartRepair(self.party.id, peer.id))

    def take_topic(self, block: bytes) -> None:
        if self.ctx.dag.topic(CID.of(block)):
            return
        genesis = signed.verify(block, Genesis)
        if genesis.body.kind != PAIR or list(genesis.body.members) != self.members():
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
            self.check_recipients(event.body.author, opened.content.to)
        self.ctx.dag.add(event, self, opened.encode() if opened else None)

    def check_recipients(self, author: str, to: list[str]) -> None:
        if sorted([author, *to]) != self.members():
            raise Invalid("the message is addressed to someone else")

    # What the store asks and tells

    def admit(self, topic: Topic, event: Signed[Event]) -> None:
        if event.key not in self.log_of(event.body.author).devices:
            raise Invalid("the event is not signed by a device of its author")

    def apply(self, topic: Topic, event: Signed[Event], extra: bytes | None) -> None:
        if extra is None or event.body.kind not in (KIND, HEARD):
            return
        row = self.history.get(event.cid)
        void = row.void if row else not self.has_effect(event)
        author = self.party if event.body.kind == HEARD else self.person(event.body.author)
        if not row:
            shared = topic.genesis.body.kind != JOURNAL
            self.history.add(
                event, Opened.decode(extra), self.party.id, author and author.id, signed=shared, void=void
            )
        if author and event.body.kind == KIND and not void:
            self._owed.setdefault((author.did, event.key), []).append(self.history.own_receipt(event.cid))

    def has_effect(self, event: Signed[Event]) -> bool:
        return self.log_of(event.body.author).is_live(event.key)

    def forked(self, topic: Topic, fork: Fork) -> None:
        """The store has kept the proof, and `status` explains it."""
