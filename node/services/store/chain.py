"""The store's events in the DAG: one space, with a topic for each device that wrote before it had heard of another.

An event whose parents have not come waits in a table of ours, not in the DAG's pool. Only the owner's devices
send these, none sends one twice, and the version that it signs stands meanwhile; so none may be dropped.
"""

from typing import Any

from dag import signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Genesis
from dag.signed import Signed
from dag.store import Fork, Topic
from node.context import Context
from node.services.store.change import KIND

SPACE = TOPIC = "store"


class Chain:
    """Implements the DAG's `Rules`. They have nothing left to do, since `take` checks all beforehand."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.me = ctx.me

    def write(self, body: dict[str, Any]) -> Signed[Event]:
        """Sign and store this device's next event, in the lowest topic, which all devices soon share."""
        ctx, me = self._ctx, self.me
        (lowest,) = ctx.db.execute("SELECT min(cid) FROM topics WHERE space = ?", (SPACE,)).fetchone()
        if not (topic := lowest and ctx.dag.topic(CID(lowest))):
            genesis = Genesis(TOPIC, me.did, (me.did,), ctx.random(32), {})
            topic = ctx.dag.add_topic(signed.sign(genesis, me.signer), SPACE)
        event = ctx.dag.compose(topic, me.signer, me.did, KIND, body, ctx.now)
        ctx.dag.add(event, self)
        return event

    def event(self, cid: CID) -> Signed[Event]:
        early = self._ctx.db.execute("SELECT block FROM store_early WHERE event = ?", (cid,)).fetchone()
        return signed.load(early[0], Event) if early else self._ctx.dag[cid]

    def genesis_for(self, event: Signed[Event]) -> bytes | None:
        """A topic travels with each device's first event in it."""
        topic = self._ctx.dag.topic(event.body.topic) if event.body.seq == 1 else None
        return topic.genesis.block if topic else None

    def take(self, event: Signed[Event], genesis: bytes | None) -> None:
        """Store another device's event, and then all that waited for it."""
        self._require_ours(event.key, event.body.author)
        if event.body.seq == 1:
            self._take_topic(signed.verify(genesis or b"", Genesis), event)
        ready = [event]
        while ready:
            each = ready.pop()
            if lacking := next((cid for cid in each.body.parents if not self._ctx.dag.place(cid)), None):
                self._wait(each, lacking)
                continue
            try:
                self._ctx.dag.add(each, self)
            except Invalid:  # whether it fits is known only now, and the order of arrival must decide nothing
                self._wait(each, each.cid)
                continue
            query = "DELETE FROM store_early WHERE needs = ? RETURNING block"
            ready += [
                signed.load(block, Event) for (block,) in self._ctx.db.execute(query, (each.cid,)).fetchall()
            ]

    def _wait(self, event: Signed[Event], needs: CID) -> None:
        self._ctx.db.execute(
            "INSERT OR REPLACE INTO store_early VALUES (?, ?, ?)", (event.cid, needs, event.block)
        )

    def _take_topic(self, genesis: Signed[Genesis], first: Signed[Event]) -> None:
        self._require_ours(genesis.key, genesis.body.creator)
        if (genesis.cid, genesis.body.kind, genesis.body.members) != (
            first.body.topic,
            TOPIC,
            (first.body.author,),
        ):
            raise Invalid("a version's topic is not this person's store")
        self._ctx.dag.add_topic(genesis, SPACE)

    def _require_ours(self, key: bytes, author: str) -> None:
        log = self._ctx.me.card.log  # which the same page may just have extended
        if author != log.did or key not in log.devices or log.devices[key].state == "void":
            raise Invalid("a version is not signed by a device of this person's")

    def admit(self, topic: Topic, event: Signed[Event]) -> None:
        if topic.space != SPACE:
            raise Invalid("the event is not in a store")

    def apply(self, topic: Topic, event: Signed[Event], extra: bytes | None) -> None: ...

    def forked(self, topic: Topic, fork: Fork) -> None:
        """A copied home. Both sides stand, and conflict where they differ."""
