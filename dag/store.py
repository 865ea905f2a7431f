"""The events that a node holds, in the caller's SQLite transaction.

- A **space** is the set of topics that are ordered and synced together: one topic, or every topic of a
  conversation. An event's parents lie in its space.
- The store is closed under parents. An event that comes early waits in the pool.
- An event's **height** is one more than its highest parent's. Sorting by height, then by CID, gives a
  causal order, and the same one on every node.
- A **chain** is one device's events in one topic. Its **tip** is an event that none follows. A chain with
  two tips has **forked**: both branches are kept, and two events with one number are the proof.
"""

import sqlite3
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from dag import signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import MAX_HEADS, Event, Genesis
from dag.pool import Pool
from dag.signed import Signed, Signer

SCHEMA = (
    """
    CREATE TABLE topics (cid BLOB PRIMARY KEY, space TEXT NOT NULL, block BLOB NOT NULL);
    CREATE INDEX topics_by_space ON topics (space, cid);
    CREATE TABLE chains (
        id INTEGER PRIMARY KEY, space TEXT NOT NULL, topic BLOB NOT NULL REFERENCES topics,
        device BLOB NOT NULL, author TEXT NOT NULL, UNIQUE (topic, device));
    CREATE INDEX chains_by_space ON chains (space);
    CREATE TABLE events (
        cid BLOB NOT NULL UNIQUE, chain INTEGER NOT NULL, seq INTEGER NOT NULL, prev BLOB,
        height INTEGER NOT NULL, block BLOB NOT NULL);
    CREATE INDEX events_by_chain ON events (chain, height);
    CREATE TABLE tips (
        chain INTEGER NOT NULL, cid BLOB NOT NULL, is_head INTEGER NOT NULL, PRIMARY KEY (chain, cid)
    ) WITHOUT ROWID;
    CREATE TABLE forks (
        chain INTEGER NOT NULL, one BLOB NOT NULL, other BLOB NOT NULL, PRIMARY KEY (chain, other));
    CREATE TABLE pool (
        id INTEGER PRIMARY KEY, cid BLOB NOT NULL UNIQUE, space TEXT NOT NULL, needs BLOB NOT NULL,
        size INTEGER NOT NULL, block BLOB NOT NULL, extra BLOB);
    CREATE INDEX pool_by_need ON pool (needs);
    CREATE INDEX pool_by_space ON pool (space, id, size);
    """,
)


class Topic(NamedTuple):
    cid: CID
    space: str
    genesis: Signed[Genesis]


class Place(NamedTuple):
    """Where a stored event stands."""

    space: str
    chain: int
    seq: int
    height: int


class Tip(NamedTuple):
    topic: CID
    device: bytes
    seq: int
    cid: CID


class Fork(NamedTuple):
    """Two events that one device signed under one number. They convince anyone, with nothing else."""

    one: Signed[Event]
    other: Signed[Event]


class Rules(Protocol):
    """What the owner of a topic tells the store, and hears from it."""

    def admit(self, topic: Topic, event: Signed[Event]) -> None:
        """Raise `Invalid` unless the event may stand. Asked once its parents are in."""

    def apply(self, topic: Topic, event: Signed[Event], extra: bytes | None) -> None:
        """The event is now stored. `extra` is what came with it. A repeat is applied again if it has some."""

    def forked(self, topic: Topic, fork: Fork) -> None: ...


class Store:
    """Make one for each transaction: it remembers topics and chains, which a rollback would undo."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.pool = Pool(db)
        self._topics: dict[CID, Topic] = {}
        self._chains: dict[tuple[CID, bytes], int] = {}

    def add_topic(self, genesis: Signed[Genesis], space: str) -> Topic:
        self.db.execute("INSERT OR IGNORE INTO topics VALUES (?, ?, ?)", (genesis.cid, space, genesis.block))
        return Topic(genesis.cid, space, genesis)

    def topic(self, cid: CID) -> Topic | None:
        if cid not in self._topics:
            row = self.db.execute("SELECT space, block FROM topics WHERE cid = ?", (cid,)).fetchone()
            if not row:
                return None
            self._topics[cid] = Topic(cid, row[0], signed.load(row[1], Genesis))
        return self._topics[cid]

    def topics(self, space: str) -> list[Topic]:
        """In the order of their CIDs."""
        rows = self.db.execute("SELECT block FROM topics WHERE space = ? ORDER BY cid", (space,))
        return [Topic(g.cid, space, g) for g in (signed.load(block, Genesis) for (block,) in rows)]

    def get(self, cid: CID) -> Signed[Event] | None:
        row = self.db.execute("SELECT block FROM events WHERE cid = ?", (cid,)).fetchone()
        return signed.load(row[0], Event) if row else None

    def __getitem__(self, cid: CID) -> Signed[Event]:
        if event := self.get(cid):
            return event
        raise KeyError(cid)

    def place(self, cid: CID) -> Place | None:
        query = "SELECT space, chain, seq, height FROM events JOIN chains ON id = chain WHERE cid = ?"
        row = self.db.execute(query, (cid.raw,)).fetchone()
        return Place(*row) if row else None

    def order(self, space: str) -> list[CID]:
        """Every event of a space, in the order that all nodes agree on."""
        query = "SELECT cid FROM chains JOIN events ON chain = id WHERE space = ? ORDER BY height, cid"
        return [CID(cid) for (cid,) in self.db.execute(query, (space,))]

    def tips(self, space: str, *, heads_only: bool = False) -> list[Tip]:
        """Highest first. A head is a tip that no event of any chain has seen."""
        rows = self.db.execute(
            """SELECT topic, device, seq, cid FROM chains JOIN tips ON tips.chain = id JOIN events USING (cid)
               WHERE space = ? AND is_head >= ? ORDER BY height DESC, cid DESC""",
            (space, heads_only),
        )
        return [Tip(CID(topic), device, seq, CID(cid)) for topic, device, seq, cid in rows]

    def forks(self) -> list[Fork]:
        rows = self.db.execute("SELECT one, other FROM forks ORDER BY rowid").fetchall()
        return [Fork(self[CID(one)], self[CID(other)]) for one, other in rows]

    def compose(
        self, topic: Topic, device: Signer, author: str, kind: str, body: dict[str, Any], time: float
    ) -> Signed[Event]:
        """Sign this device's next event, after all that the store holds. `add` it in the same transaction."""
        own = (tip for tip in self.tips(topic.space) if tip[:2] == (topic.cid, device.public.raw))
        last = next(own, None)
        heads = [tip.cid for tip in self.tips(topic.space, heads_only=True) if tip != last][:MAX_HEADS]
        seq, prev = (last.seq + 1, last.cid) if last else (1, None)
        return signed.sign(
            Event(topic.cid, author, seq, prev, tuple(sorted(heads)), kind, int(time), body), device
        )

    def add(self, event: Signed[Event], rules: Rules, extra: bytes | None = None) -> bool:
        """Store an event, and then all that waited for it. False if it must itself wait in the pool."""
        if not self._link(event, rules, extra):
            return False
        ready = deque(self.pool.release(event.cid))
        while ready:
            waiter, extra = ready.popleft()
            try:
                if self._link(waiter, rules, extra):
                    ready += self.pool.release(waiter.cid)
            except Invalid:
                continue  # its sender is no longer here to be told, and `event` is not to blame
        return True

    def _link(self, event: Signed[Event], rules: Rules, extra: bytes | None) -> bool:
        topic = self.topic(event.body.topic)
        if not topic:
            raise Invalid("the event belongs to an unknown topic")
        if self.place(event.cid):
            if extra is not None:
                rules.apply(topic, event, extra)
            return True
        parents = []
        for cid in event.body.parents:
            if not (parent := self.place(cid)):
                self.pool.hold(topic.space, event, cid, extra)
                return False
            parents.append(parent)
        self._check_parents(topic, event, parents)
        rules.admit(topic, event)
        fork = self._insert(topic, event, parents)
        rules.apply(topic, event, extra)
        if fork:
            rules.forked(topic, fork)
        return True

    def _check_parents(self, topic: Topic, event: Signed[Event], parents: list[Place]) -> None:
        if any(parent.space != topic.space for parent in parents):
            raise Invalid("the event names a parent from elsewhere")
        if event.body.prev and parents[0][1:3] != (self._chain(topic, event), event.body.seq - 1):
            raise Invalid("the event does not follow its device's previous one")

    def _chain(self, topic: Topic, event: Signed[Event]) -> int | None:
        name = (topic.cid, event.key)
        if name not in self._chains:
            row = self.db.execute("SELECT id FROM chains WHERE topic = ? AND device = ?", name).fetchone()
            if not row:
                return None
            self._chains[name] = row[0]
        return self._chains[name]

    def _insert(self, topic: Topic, event: Signed[Event], parents: list[Place]) -> Fork | None:
        execute, body, cid = self.db.execute, event.body, event.cid.raw
        prev = body.prev.raw if body.prev else None
        chain, fork = self._chain(topic, event), None
        if chain is None:
            row = (topic.space, topic.cid, event.key, body.author)
            chain = execute("INSERT INTO chains VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        elif not execute("DELETE FROM tips WHERE chain = ? AND cid = ?", (chain, prev)).rowcount:
            (rival,) = execute(
                "SELECT cid FROM events WHERE chain = ? AND prev IS ?", (chain, prev)
            ).fetchone()
            execute("INSERT INTO forks VALUES (?, ?, ?)", (chain, rival, cid))
            fork = Fork(self[CID(rival)], event)
        height = 1 + max((parent.height for parent in parents), default=0)
        execute(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", (cid, chain, body.seq, prev, height, event.block)
        )
        execute("INSERT INTO tips VALUES (?, ?, 1)", (chain, cid))
        for head, place in zip(body.heads, parents[len(parents) - len(body.heads) :], strict=True):
            execute("UPDATE tips SET is_head = 0 WHERE chain = ? AND cid = ?", (place.chain, head.raw))
        return fork

    def lineage(self, ends: Iterable[CID]) -> set[bytes]:
        """The raw CIDs of these events and of all before them on their own chains."""
        found: set[bytes] = set()
        for end in ends:
            cid: bytes | None = end.raw
            while cid and cid not in found:
                row = self.db.execute("SELECT prev FROM events WHERE cid = ?", (cid,)).fetchone()
                if not row:
                    break
                found.add(cid)
                (cid,) = row
        return found
