"""The policy in force, and the hash-chained log of what it decided.

Each entry is JSON, and its hash is SHA-256 over the hash before it and those bytes. Changing, dropping or
reordering an entry breaks the chain. Whoever can write the home can also forge a whole new chain, so a head
hash is evidence only once it has been noted somewhere else.

The log prunes itself as it grows, from its start. The chain then goes on from the hash of the last entry that was
dropped, and holds only if one of its own entries names that hash. So no cut can be made without showing.
"""

import contextlib
import functools
import hashlib
import sqlite3
from collections.abc import Generator, Iterator
from itertools import islice
from typing import Literal, NamedTuple

import msgspec

from node.gate import Decision, Policy, Request, Snapshot, default_policy_text
from node.gate.tree import Tree

MAX_SNAPSHOT = 2_000_000  # bytes
ALWAYS_KEPT = 50_000  # of the latest entries, however old: the gate learns from them, and a clock can jump
PRUNE_EVERY, PRUNED_AT_ONCE = 1_000, 5_000  # entries
PRUNE, RETENTION = "gate.prune", "retention"  # the action and the layer of the entry that records a cut

_KEPT = 8  # policies in force that a process remembers
_LAST = "FROM policies LEFT JOIN policy_tree ON policy = id ORDER BY id DESC LIMIT 1"
_START = hashlib.sha256(b"passepartout/1/decisions").digest()


class InForce(NamedTuple):
    policy: Policy
    digest: str


class Entry(msgspec.Struct):
    v: Literal[1]
    time: float
    principal: str
    action: str
    facts: dict[str, str | int | bool]
    permit: bool
    layer: str
    domain: str | None
    rule: str | None
    reason: str | None  # for a denial
    policy: str


class Checked(NamedTuple):
    seq: int  # of the last entry that holds
    hash: bytes
    is_whole: bool
    pruned: int


class _Link(NamedTuple):
    seq: int
    entry: bytes
    hash: bytes


def entry(time: float, request: Request, decision: Decision, policy: str) -> Entry:
    asked = (request.principal, request.action, dict(request.facts))
    reason = None if decision.permit else decision.reason
    return Entry(
        1, time, *asked, decision.permit, decision.layer, decision.domain, decision.rule, reason, policy
    )


@functools.lru_cache(maxsize=4)
def compiled(text: bytes | None) -> InForce:
    text = default_policy_text().encode() if text is None else text
    return InForce(Policy.parse(text), hashlib.sha256(text).hexdigest()[:16])


_in_force: dict[tuple[bytes | None, ...], InForce] = {}  # by the digests of the policy and the snapshot


class Decisions:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def in_force(self) -> InForce:
        """The policy that the owner last adopted, or else the shipped policy. Never the editable file."""
        digests = self._db.execute(
            f"SELECT (SELECT coalesce(digest, text) {_LAST}), (SELECT digest FROM snapshot)"
        ).fetchone()
        if not (found := _in_force.get(key := tuple(digests))):
            if len(_in_force) >= _KEPT:
                _in_force.clear()
            found = _in_force[key] = self._load()
        return found

    def _load(self) -> InForce:
        """From the tree that was stored on adoption, so that a long policy is not read again by each command."""
        row = self._db.execute(f"SELECT digest, tree {_LAST}").fetchone()
        tree = Tree.unpack(row[1]) if row and row[1] else None
        policy, digest = (Policy(tree), row[0].hex()[:16]) if tree else compiled(self.text())
        if data := self.last_snapshot()[1]:
            policy = policy.given(msgspec.json.decode(data, type=Snapshot))
        return InForce(policy, digest)

    def text(self) -> bytes:
        """Of the policy in force."""
        return self.last_adopted()[1] or default_policy_text().encode()

    def last_adopted(self) -> tuple[float, bytes]:
        query = "SELECT adopted, text FROM policies ORDER BY id DESC LIMIT 1"
        time, text = self._db.execute(query).fetchone() or (0.0, b"")
        return time, text

    def adopt(self, text: bytes, now: float) -> None:
        checked = hashlib.sha256(text).digest(), compiled(text).policy.tree.pack()
        number = self._db.execute("INSERT INTO policies VALUES (NULL, ?, ?)", (now, text)).lastrowid
        self._db.execute("DELETE FROM policy_tree")
        self._db.execute("INSERT INTO policy_tree VALUES (?, ?, ?)", (number, *checked))

    def last_snapshot(self) -> tuple[float, bytes]:
        """When the gate's `Snapshot` was approved, and its JSON."""
        time, data = self._db.execute("SELECT approved, data FROM snapshot").fetchone() or (0.0, b"")
        return time, data

    def approve(self, data: bytes, now: float) -> None:
        row = (now, hashlib.sha256(data).digest(), data)
        self._db.execute("INSERT OR REPLACE INTO snapshot VALUES (1, ?, ?, ?)", row)

    def append(self, entries: list[Entry]) -> None:
        if self._write(entries) % PRUNE_EVERY < len(entries):
            self.prune(entries[-1].time)

    def _write(self, entries: list[Entry]) -> int:
        """Gives the number of the last."""
        query = "SELECT seq, hash FROM decisions ORDER BY seq DESC LIMIT 1"
        seq, link = self._db.execute(query).fetchone() or (0, _START)
        for data in map(msgspec.json.encode, entries):
            link = hashlib.sha256(link + data).digest()
            self._db.execute("INSERT INTO decisions VALUES (NULL, ?, ?)", (data, link))
        return int(seq) + len(entries)

    def last_seq(self) -> int:
        query = "SELECT total(seq) FROM sqlite_sequence WHERE name = 'decisions'"
        return int(self._db.execute(query).fetchone()[0])

    def newest_first(
        self, before: int | None = None, *, of: str | None = None, denied: bool = False, routine: bool = True
    ) -> Iterator[tuple[int, Entry, bytes]]:
        """`routine` is what is permitted of the owner's reading and the node's own upkeep."""
        which = "denied" if denied else "1" if routine else "notable"
        if of is not None:
            which += " AND principal = :of" + " AND principal GLOB 'agent:*'" * of.startswith("agent:")
        query = f"SELECT seq, entry, hash FROM decisions WHERE seq < :before AND {which} ORDER BY seq DESC"
        for seq, data, link in self._db.execute(query, {"before": before or 2**63 - 1, "of": of}):
            yield seq, msgspec.json.decode(data, type=Entry), link

    def check(self) -> Checked:
        """Call it within a transaction, so that the log stands still."""
        chain = self._chain()
        start = end = next(chain)
        accounted = not start.seq
        for end in chain:
            accounted = accounted or (PRUNE.encode() in end.entry and _cut_at(end.entry) == _facts(start))
        (last,) = self._db.execute("SELECT coalesce(max(seq), 0) FROM decisions").fetchone()
        end = end if accounted else start
        return Checked(end.seq, end.hash, accounted and end.seq == last, start.seq)

    def prune(self, now: float) -> int:
        """Drop some entries that are past their retention, with the policies that only they cite, and say how many.

        A break in the chain is never dropped.
        """
        from node.state.settings import FOREVER, Settings  # which the hook does not otherwise wait for

        if (settings := Settings(self._db)).get("gate.retention") == FOREVER:
            return 0
        oldest = now - settings.seconds("gate.retention")
        room = max(0, self.last_seq() - ALWAYS_KEPT)
        with contextlib.closing(self._chain()) as chain:
            start = end = next(chain)
            for link in islice(chain, PRUNED_AT_ONCE):
                if link.seq > room or msgspec.json.decode(link.entry, type=Entry).time >= oldest:
                    break
                end = link
        if end.seq > start.seq:
            self._db.execute("DELETE FROM decisions WHERE seq <= ?", (end.seq,))
            self._db.execute("INSERT OR REPLACE INTO pruned VALUES (1, ?, ?)", (end.seq, end.hash))
            in_force_then = "SELECT max(id) FROM policies WHERE adopted <= ?"
            then = msgspec.json.decode(end.entry, type=Entry).time
            self._db.execute(f"DELETE FROM policies WHERE id < ({in_force_then})", (then,))
            why = (RETENTION, None, "gate.retention", None, self.in_force().digest)
            self._write([Entry(1, now, "system", PRUNE, _facts(end), True, *why)])
        return end.seq - start.seq

    def _chain(self) -> Generator[_Link, None, None]:
        """Where the log starts, and then each entry that follows soundly from that."""
        seq, link = self._db.execute("SELECT seq, hash FROM pruned").fetchone() or (0, _START)
        yield _Link(seq, b"", link)
        query = "SELECT seq, CAST(entry AS BLOB), hash FROM decisions ORDER BY seq"
        with contextlib.closing(self._db.execute(query)) as rows:
            for found in map(_Link._make, rows):
                seq, link = seq + 1, hashlib.sha256(link + found.entry).digest()
                if (found.seq, found.hash) != (seq, link):
                    return
                yield found


def _facts(last_dropped: _Link) -> dict[str, str | int | bool]:
    return {"through": last_dropped.seq, "hash": last_dropped.hash.hex()}


def _cut_at(data: bytes) -> dict[str, str | int | bool] | None:
    found = msgspec.json.decode(data, type=Entry)
    return found.facts if found.layer == RETENTION else None
