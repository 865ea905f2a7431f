"""The key log: which devices speak for a person.

A log is a set of entries that name their parents. Two copies merge by union, and what the log says is a
function of the set alone:

1. The first root is the key in the person's did:key. An entry is signed by a root: the first, or the
   successor in a hand-over among its ancestors. A hand-over is signed by its successor too.
2. A hand-over voids every entry of the old root that is not its ancestor.
3. A device that a standing entry revokes is revoked, whatever adds it before or after.
4. Two hand-overs by one root, neither before the other, are rivals. A log that has followed one keeps
   to it when it merges. One that meets both at once is `contested`, and only what both agree on stands.
5. Of the entries that do not stand only the first few are kept, so a thief with an old root can neither
   fill a log nor swell it.
"""

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from typing import Annotated, Literal, NamedTuple, Self

import msgspec
from msgspec import Meta

from dag import signed
from dag.bases import from_base58
from dag.cid import CID
from dag.errors import Invalid
from dag.signed import Body, Bytes32, Count, Did, Signed
from identity.did import did_key, key_of
from identity.keys import PublicKey, SecretKey

MAX_ENTRIES = 256
MAX_BYTES = 128 << 10  # of all the entries together
MAX_VOID = 16  # entries that are kept although they do not stand
MAX_CHANGES = 32  # devices that one entry adds, or revokes

_DID_KEY, _ED25519 = "did:key:z", b"\xed\x01"
_LIMITS = f"a key log holds from 1 to {MAX_ENTRIES} entries, in at most {MAX_BYTES} bytes"


class DeviceKeys(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    sign: Bytes32  # Ed25519; this key is the device's name
    agree: Bytes32  # X25519


class KeyEntry(Body, frozen=True):
    """One step, which may do several things at once: a restore adds a device and revokes another."""

    TYPE = "key"

    did: Did
    parents: Annotated[tuple[CID, ...], Meta(max_length=MAX_ENTRIES)]
    time: Count
    add: Annotated[tuple[DeviceKeys, ...], Meta(max_length=MAX_CHANGES)]
    revoke: Annotated[tuple[Bytes32, ...], Meta(max_length=MAX_CHANGES)]
    recovery: Bytes32 | None  # an X25519 key, to which the mirror's keys are wrapped from now on
    successor: Bytes32 | None  # the new root

    def __post_init__(self) -> None:
        if list(self.parents) != sorted(set(self.parents)):
            raise ValueError("parents must be sorted and distinct")

    def signers(self) -> int:
        return 2 if self.successor else 1


class Device(NamedTuple):
    keys: DeviceKeys
    state: Literal["live", "revoked", "void"]  # void: added only by an entry that does not stand


class KeyLog:
    """A checked, immutable log."""

    def __init__(self, did: str, entries: Iterable[Signed[KeyEntry]] = ()) -> None:
        first = _first_root(did)
        self.did = did
        self.entries = _in_order({entry.cid: entry for entry in entries})
        self._past: dict[CID, frozenset[CID]] = {}
        for entry in self.entries.values():
            self._check(entry, first)

        self.root = first
        self._rivals: list[Signed[KeyEntry]] = []
        self._hand_overs: list[Signed[KeyEntry]] = []
        standing = self._follow_roots()
        self.contested = bool(self._rivals)

        named = {parent for entry in standing for parent in self._past[entry.cid]}
        self.heads = tuple(sorted(entry.cid for entry in standing if entry.cid not in named))
        self.recovery: bytes | None = None
        for entry in standing:
            if entry.body.recovery or entry.body.successor:  # the old key goes with the old phrase
                self.recovery = entry.body.recovery
        revoked = {key for entry in standing for key in entry.body.revoke}
        self.devices = {k.sign: Device(k, "void") for e in self.entries.values() for k in e.body.add}
        for keys in (keys for entry in standing for keys in entry.body.add):
            self.devices[keys.sign] = Device(keys, "revoked" if keys.sign in revoked else "live")
        self._needed = named.union(self.heads, *({e.cid} | self._past[e.cid] for e in self._rivals))

    @classmethod
    def start(cls, root: SecretKey, device: DeviceKeys, recovery: PublicKey, time: float) -> "KeyLog":
        return cls(did_key(root.public)).extend(root, time, add=[device], recovery=recovery)

    @classmethod
    def verify(cls, blocks: Sequence[bytes]) -> "KeyLog":
        """Read a log from outside."""
        if not _fits(blocks):
            raise Invalid(_LIMITS)
        entries = [signed.verify(block, KeyEntry) for block in blocks]
        key_of(entries[0].body.did)
        return cls(entries[0].body.did, entries)._trimmed()

    @classmethod
    def load(cls, blocks: Sequence[bytes]) -> Self:
        """Read a log from our own store."""
        entries = [signed.load(block, KeyEntry) for block in blocks]
        return cls(entries[0].body.did, entries)

    @property
    def blocks(self) -> list[bytes]:
        return [entry.block for entry in self.entries.values()]

    def is_live(self, device: bytes) -> bool:
        return device in self.devices and self.devices[device].state == "live"

    def extend(
        self,
        root: SecretKey,
        time: float,
        *,
        add: Sequence[DeviceKeys] = (),
        revoke: Sequence[bytes] = (),
        recovery: PublicKey | None = None,
        successor: SecretKey | None = None,
    ) -> "KeyLog":
        if self.contested:
            raise Invalid("the key log is contested, so no new entry can stand")
        if root.public.raw != self.root:
            raise Invalid("this is not the current root key of the identity")
        new_keys = (recovery.raw if recovery else None, successor.public.raw if successor else None)
        body = KeyEntry(self.did, self.heads, int(time), tuple(add), tuple(revoke), *new_keys)
        return self._with([signed.sign(body, root, *filter(None, [successor]))])

    def merge(self, other: "KeyLog") -> "KeyLog":
        """The union, less any rival of a hand-over that this log has followed. `self` if nothing is new."""
        if other.did != self.did:
            raise Invalid("the key log is another person's")
        news = [entry for cid, entry in other.entries.items() if cid not in self.entries]
        rivals = {entry.cid for entry in news if self._defies(entry, other._past[entry.cid])}
        news = [e for e in news if e.cid not in rivals and rivals.isdisjoint(other._past[e.cid])]
        return self._with(news) if news else self

    def _defies(self, entry: Signed[KeyEntry], past: frozenset[CID]) -> bool:
        return bool(entry.body.successor) and any(ours.cid not in past for ours in self._hand_overs)

    def _with(self, news: list[Signed[KeyEntry]]) -> "KeyLog":
        log = KeyLog(self.did, [*self.entries.values(), *news])._trimmed()
        return self if log.entries.keys() == self.entries.keys() else log

    def _trimmed(self) -> "KeyLog":
        """Parents come first in `entries`, so the first few void ones lack none of theirs."""
        needed = [entry for cid, entry in self.entries.items() if cid in self._needed]
        void = [entry for cid, entry in self.entries.items() if cid not in self._needed]
        for kept in (needed + void[:MAX_VOID], needed):
            if _fits([entry.block for entry in kept]):
                return self if len(kept) == len(self.entries) else KeyLog(self.did, kept)
        raise Invalid(_LIMITS)

    def _check(self, entry: Signed[KeyEntry], first_root: bytes) -> None:
        body = entry.body
        past = self._past[entry.cid] = frozenset(body.parents).union(*(self._past[p] for p in body.parents))
        if body.did != self.did:
            raise Invalid("the key log holds an entry about someone else")
        if entry.key != first_root and all(self.entries[cid].body.successor != entry.key for cid in past):
            raise Invalid("an entry of the key log is not signed by a root")
        if body.successor and entry.keys[1] != body.successor:
            raise Invalid("a hand-over is not signed by its successor")

    def _follow_roots(self) -> list[Signed[KeyEntry]]:
        """Go from root to root, and return the entries that stand, oldest first."""
        standing: list[Signed[KeyEntry]] = []
        later = list(self.entries.values())
        while True:
            reign = [entry for entry in later if entry.key == self.root]
            offers = {entry.cid for entry in reign if entry.body.successor}
            first = [self.entries[cid] for cid in offers if offers.isdisjoint(self._past[cid])]
            standing += [e for e in reign if all(e.cid in self._past[h.cid] for h in first)]
            if len(first) != 1:
                self._rivals = first
                return standing
            (hand_over,) = first
            standing.append(hand_over)
            self._hand_overs.append(hand_over)
            self.root = hand_over.keys[1]
            later = [entry for entry in later if hand_over.cid in self._past[entry.cid]]


def _first_root(did: str) -> bytes:
    """Not tested as a point, which costs as much as a signature: `verify` does that, where a log comes in."""
    key = from_base58(did.removeprefix(_DID_KEY)) if did.startswith(_DID_KEY) else b""
    if len(key) != 34 or not key.startswith(_ED25519):
        raise Invalid("a person's DID is the did:key of an Ed25519 key")
    return key[2:]


def _fits(blocks: Sequence[bytes]) -> bool:
    return 0 < len(blocks) <= MAX_ENTRIES and sum(map(len, blocks)) <= MAX_BYTES


def _in_order(entries: dict[CID, Signed[KeyEntry]]) -> dict[CID, Signed[KeyEntry]]:
    """By height and then by CID, as events are ordered."""
    if not any(entry.body.parents for entry in entries.values()):  # most logs are one entry
        return {cid: entries[cid] for cid in sorted(entries)}
    heights: dict[CID, int] = {}
    for cid in TopologicalSorter({cid: e.body.parents for cid, e in entries.items()}).static_order():
        if cid not in entries:
            raise Invalid("the key log lacks an entry that another names")
        heights[cid] = 1 + max((heights[parent] for parent in entries[cid].body.parents), default=0)
    return {cid: entries[cid] for cid in sorted(entries, key=lambda cid: (heights[cid], cid.raw))}
