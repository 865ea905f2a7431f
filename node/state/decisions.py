"""The policy in force, and the hash-chained log of what it decided.

Each entry is JSON, and its hash is SHA-256 over the hash before it and those bytes. Changing, dropping or
reordering an entry breaks the chain. Whoever can write the home can also forge a whole new chain, so a head
hash is evidence only once it has been noted somewhere else.
"""

import functools
import hashlib
import sqlite3
from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from node.gate import Decision, Policy, Request, Snapshot, default_policy_text
from node.gate.tree import Tree

MAX_SNAPSHOT = 2_000_000  # bytes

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
        (link,) = self._db.execute("SELECT hash FROM decisions ORDER BY seq DESC LIMIT 1").fetchone() or (
            _START,
        )
        for data in map(msgspec.json.encode, entries):
            link = hashlib.sha256(link + data).digest()
            self._db.execute("INSERT INTO decisions VALUES (NULL, ?, ?)", (data, link))

    def last_seq(self) -> int:
        query = "SELECT total(seq) FROM sqlite_sequence WHERE name = 'decisions'"
        return int(self._db.execute(query).fetchone()[0])

    def newest_first(self, before: int | None = None) -> Iterator[tuple[int, Entry, bytes]]:
        query = "SELECT seq, entry, hash FROM decisions WHERE seq < ? ORDER BY seq DESC"
        for seq, data, link in self._db.execute(query, (before or 2**63 - 1,)):
            yield seq, msgspec.json.decode(data, type=Entry), link

    def check(self) -> tuple[int, bytes, bool]:
        """How many entries hold, the hash of the last of those, and whether that is all of them."""
        count, link = 0, _START
        rows = self._db.execute("SELECT seq, CAST(entry AS BLOB), hash FROM decisions ORDER BY seq")
        for seq, data, stored in rows:
            if (seq, stored) != (count + 1, hashlib.sha256(link + data).digest()):
                return count, link, False
            count, link = seq, stored
        return count, link, True
