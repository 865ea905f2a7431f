"""The events that a node holds, in the caller's SQLite transaction.

- A **space** is the set of topics that are ordered and synced together: one topic, or every topic of a
  conversation. An event's parents lie in its space.
- The store is closed under parents. An event that comes early waits in the pool.
- An event's **height** is one more than its highest parent's. Sorting by height, then by CID, gives a
  causal order, and the same one on every node.
- A **chain** is one device's events in one topic. Its **tip** is an event that none follows. A chain with
  two tips has **forked**: both sides are kept, and two events with one number are the proof.
- A **branch** is a straight run of a chain that ends in a tip. An event extends its predecessor's branch
  if it can, and otherwise starts one, with that predecessor as its **base**. Branches depend on the order
  of arrival and never leave the node; they let sync skip a run of any length at once.
"""

import contextlib
import functools
import heapq
import sqlite3
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from dag import signed
from dag.cid import CID
from dag.database import savepoint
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
    CREATE TABLE branches (
        id INTEGER PRIMARY KEY, chain INTEGER NOT NULL, base BLOB, tip BLOB NOT NULL, is_head INTEGER NOT NULL);
    CREATE INDEX branches_by_chain ON branches (chain);
    CREATE TABLE events (
        cid BLOB NOT NULL UNIQUE, chain INTEGER NOT NULL, branch INTEGER NOT NULL, seq INTEGER NOT NULL,
        prev BLOB, height INTEGER NOT NULL, block BLOB NOT NULL);
    CREATE UNIQUE INDEX events_by_branch ON events (branch, height);
    CREATE TABLE forks (chain INTEGER NOT NULL, one BLOB NOT NULL, other BLOB NOT NULL);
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
    branch: int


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


@functools.lru_cache(maxsize=64)
def _genesis(block: bytes) -> Signed[Genesis]:
    return signed.load(block, Genesis)


class Store:
    """Make one for each transaction: it remembers topics, which a rollback would undo."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.pool = Pool(db)
        self._topics: dict[CID, Topic] = {}

    def add_topic(self, genesis: Signed[Genesis], space: str) -> Topic:
        self.db.execute("INSERT OR IGNORE INTO topics VALUES (?, ?, ?)", (genesis.cid, space, genesis.block))
        if not self.db.execute(
            "SELECT 1 FROM topics WHERE cid = ? AND space = ?", (genesis.cid, space)
        ).fetchone():
            raise Invalid("the topic belongs elsewhere")
        return Topic(genesis.cid, space, genesis)

    def topic(self, cid: CID) -> Topic | None:
        if not (topic := self._topics.get(cid)):
            row = self.db.execute("SELECT space, block FROM topics WHERE cid = ?", (cid,)).fetchone()
            if not row:
                return None
            topic = self._topics[cid] = Topic(cid, row[0], _genesis(row[1]))
        return topic

    def topics(self, space: str) -> list[Topic]:
        """In the order of their CIDs."""
        rows = self.db.execute("SELECT block FROM topics WHERE space = ? ORDER BY cid", (space,))
        return [Topic(g.cid, space, g) for g in (_genesis(block) for (block,) in rows)]

    def get(self, cid: CID) -> Signed[Event] | None:
        row = self.db.execute("SELECT block FROM events WHERE cid = ?", (cid,)).fetchone()
        return signed.load(row[0], Event) if row else None

    def __getitem__(self, cid: CID) -> Signed[Event]:
        if event := self.get(cid):
            return event
        raise KeyError(cid)

    def place(self, cid: CID) -> Place | None:
        query = "SELECT space, chain, seq, height, branch FROM events JOIN chains ON id = chain WHERE cid = ?"
        row = self.db.execute(query, (cid.raw,)).fetchone()
        return Place(*row) if row else None

    def order(self, space: str) -> list[CID]:
        """Every event of a space, in the order that all nodes agree on."""
        query = """SELECT cid FROM chains c JOIN branches b ON b.chain = c.id JOIN events ON branch = b.id
                   WHERE space = ? ORDER BY height, cid"""
        return [CID(cid) for (cid,) in self.db.execute(query, (space,))]

    def backwards(self, space: str, before: CID | None = None) -> Iterator[tuple[int, CID]]:
        """That order from its end, or from before an event, with heights. It reads only as far as is taken."""
        place = self.place(before) if before else None
        end = (place.height, before.raw) if place and before else (sys.maxsize, b"")
        branches = "SELECT b.id FROM chains c JOIN branches b ON b.chain = c.id WHERE space = ?"
        query = "SELECT height, cid FROM events WHERE branch = ? AND height <= ? ORDER BY height DESC"
        runs = [self.db.execute(query, (branch, end[0])) for (branch,) in self.db.execute(branches, (space,))]
        return ((height, CID(cid)) for height, cid in heapq.merge(*runs, reverse=True) if (height, cid) < end)

    def tips(self, space: str, *, heads_only: bool = False) -> list[Tip]:
        """Highest first. A head is a tip that no event of any chain has seen."""
        rows = self.db.execute(
            """SELECT topic, device, seq, cid FROM chains c JOIN branches b ON b.chain = c.id JOIN events ON cid = tip
               WHERE space = ? AND is_head >= ? ORDER BY height DESC, cid DESC""",
            (space, heads_only),
        )
        return [Tip(CID(topic), device, seq, CID(cid)) for topic, device, seq, cid in rows]

    def forks(self) -> list[Fork]:
        rows = self.db.execute("SELECT one, other FROM forks ORDER BY rowid").fetchall()
        return [Fork(self[CID(one)], self[CID(other)]) for one, other in rows]

    def is_forked(self, cid: CID) -> bool:
        """Whether an event's device signed another under the same number."""
        return bool(self.db.execute("SELECT 1 FROM forks WHERE ? IN (one, other)", (cid.raw,)).fetchone())

    def compose(
        self, topic: Topic, device: Signer, author: str, kind: str, body: dict[str, Any], time: float
    ) -> Signed[Event]:
        """Sign this device's next event, after all that the store holds. `add` it in the same transaction."""
        return self.compose_run(topic, device, author, kind, [body], time)[0]

    def compose_run(
        self, topic: Topic, device: Signer, author: str, kind: str, bodies: list[dict[str, Any]], time: float
    ) -> list[Signed[Event]]:
        """Likewise several, each after the one before."""
        tips = self.tips(topic.space)
        last = next((tip for tip in tips if tip[:2] == (topic.cid, device.public.raw)), None)
        unseen = self.tips(topic.space, heads_only=True) if tips != [last] else []
        heads = tuple(sorted([tip.cid for tip in unseen if tip != last][:MAX_HEADS]))
        prev, run = last.cid if last else None, []
        for seq, body in enumerate(bodies, last.seq + 1 if last else 1):
            run.append(signed.sign(Event(topic.cid, author, seq, prev, heads, kind, int(time), body), device))
            prev, heads = run[-1].cid, ()
        return run

    def add(self, event: Signed[Event], rules: Rules, extra: bytes | None = None) -> bool:
        """Store an event, and then all that waited for it. False if it must itself wait in the pool."""
        if not self._link(event, rules, extra):
            return False
        ready = deque(self.pool.release(event.cid))
        while ready:
            waiter, extra = ready.popleft()
            # A bad one is dropped: its sender is no longer here to be told, and `event` is not to blame.
            with contextlib.suppress(Invalid), savepoint(self.db):
                if self._link(waiter, rules, extra):
                    ready += self.pool.release(waiter.cid)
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
        query = "SELECT id FROM chains WHERE topic = ? AND device = ?"
        (chain,) = self.db.execute(query, (topic.cid.raw, event.key)).fetchone() or (None,)
        if any(parent.space != topic.space for parent in parents):
            raise Invalid("the event names a parent from elsewhere")
        if event.body.prev and (parents[0].chain, parents[0].seq) != (chain, event.body.seq - 1):
            raise Invalid("the event does not follow its device's previous one")
        rules.admit(topic, event)
        fork = self._insert(topic, event, chain, parents)
        rules.apply(topic, event, extra)
        if fork:
            rules.forked(topic, fork)
        return True

    def _insert(
        self, topic: Topic, event: Signed[Event], chain: int | None, parents: list[Place]
    ) -> Fork | None:
        execute, body, cid = self.db.execute, event.body, event.cid.raw
        prev, before = (body.prev.raw, parents[0]) if body.prev else (None, None)
        extend = "UPDATE branches SET tip = ?, is_head = 1 WHERE id = ? AND tip = ?"
        fork, branch = None, before.branch if before else None
        if not (branch and execute(extend, (cid, branch, prev)).rowcount):
            if chain:
                fork = self._fork(event, chain, before)
            else:
                names = (topic.space, topic.cid, event.key, body.author)
                chain = execute("INSERT INTO chains VALUES (NULL, ?, ?, ?, ?)", names).lastrowid
            branch = execute("INSERT INTO branches VALUES (NULL, ?, ?, ?, 1)", (chain, prev, cid)).lastrowid
        height = 1 + max([parent.height for parent in parents], default=0)
        row = (cid, chain, branch, body.seq, prev, height, event.block)
        execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        for head, place in zip(body.heads, parents[1:] if before else parents, strict=True):
            execute("UPDATE branches SET is_head = 0 WHERE id = ? AND tip = ?", (place.branch, head.raw))
        return fork

    def _fork(self, event: Signed[Event], chain: int, before: Place | None) -> Fork:
        """Record an event beside its rival, the one that already follows `before` or starts the chain."""
        first = "SELECT min(id), 0 FROM branches WHERE chain = ?"
        after = (before.branch, before.height) if before else self.db.execute(first, (chain,)).fetchone()
        query = "SELECT cid FROM events WHERE branch = ? AND height > ? ORDER BY height LIMIT 1"
        (rival,) = self.db.execute(query, after).fetchone()
        self.db.execute("INSERT INTO forks VALUES (?, ?, ?)", (chain, rival, event.cid))
        return Fork(self[CID(rival)], event)

    def reach(self, ends: Iterable[Place]) -> dict[int, int]:
        """For each branch, the height up to which it lies on the way to one of these events."""
        query = "SELECT branch, height FROM branches JOIN events ON cid = base WHERE id = ?"
        reached: dict[int, int] = {}
        steps = [(end.branch, end.height) for end in ends]
        while steps:
            branch, height = steps.pop()
            if branch not in reached:
                steps += self.db.execute(query, (branch,))
            reached[branch] = max(height, reached.get(branch, 0))
        return reached

    def run(self, branch: int, above: int) -> Iterator[tuple[int, bytes, bytes]]:
        """The height, raw CID and block of a branch's events above a height, read only as they are taken."""
        query = "SELECT height, cid, block FROM events WHERE branch = ? AND height > ? ORDER BY height"
        with contextlib.closing(self.db.execute(query, (branch, above))) as rows:
            yield from rows

    def lineage(self, ends: Iterable[CID]) -> set[bytes]:
        """The raw CIDs of these events and of all before them on their own chains."""
        query = "SELECT cid FROM events WHERE branch = ? AND height <= ?"
        reached = self.reach(filter(None, map(self.place, ends)))
        return {cid for limit in reached.items() for (cid,) in self.db.execute(query, limit)}
