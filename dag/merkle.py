"""The append-only Merkle log of RFC 6962.

A log stores the hash of every complete subtree, about two for each leaf, and never changes one. Each
has a position: its place in the order in which appending makes them. Any range that a proof speaks of is
tiled by at most log n complete subtrees, so roots and proofs read O(log n) stored hashes.

Nothing here reads storage. A `*_needs` function names the positions that its partner will look up, so that
the caller can fetch them in one query. The `check_*` functions need no log at all.
"""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256

from dag.errors import Invalid

HASH_SIZE = 32
MAX_SIZE = 2**63 - 1  # leaves
EMPTY_ROOT = sha256().digest()

Hashes = Mapping[int, bytes]  # stored hashes by position
_Range = tuple[int, int]  # leaves, from the first up to but not including the second


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\0" + data).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def stored_count(size: int) -> int:
    """How many hashes a log of this many leaves has stored, which is also where its next leaf goes."""
    return 2 * size - size.bit_count()


def root_needs(size: int) -> list[int]:
    """What `root` and `append` read: the complete subtrees along the right edge, largest first."""
    return _tiles((0, size))


def root(size: int, hashes: Hashes) -> bytes:
    return _range_hash((0, size), hashes) if size else EMPTY_ROOT


def append(size: int, leaves: Iterable[bytes], hashes: Hashes) -> dict[int, bytes]:
    """The hashes to store when these leaves, given as data, follow the first `size`."""
    edge = [hashes[position] for position in root_needs(size)]
    made = []
    for index, data in enumerate(leaves, size):
        made.append(leaf_hash(data))
        while index & 1:  # a right child completes its parent
            made.append(node_hash(edge.pop(), made[-1]))
            index >>= 1
        edge.append(made[-1])
    return dict(enumerate(made, stored_count(size)))


def inclusion_needs(index: int, size: int) -> list[int]:
    return [position for sibling in _siblings(index, size) for position in _tiles(sibling)]


def prove_inclusion(index: int, size: int, hashes: Hashes) -> list[bytes]:
    """The audit path of a leaf in the tree of the first `size` leaves."""
    if not 0 <= index < size:
        raise ValueError(f"no leaf {index} in a tree of {size}")
    return [_range_hash(sibling, hashes) for sibling in _siblings(index, size)]


def check_inclusion(leaf: bytes, index: int, size: int, path: Sequence[bytes], tree: bytes) -> None:
    """Raise `Invalid` unless `leaf`, a leaf hash, is at `index` in the tree whose root is `tree`."""
    if not 0 <= index < size <= MAX_SIZE:
        raise Invalid("the leaf's index is outside the log")
    siblings = _siblings(index, size)
    _check_shape([leaf, *path], len(siblings) + 1, "inclusion")
    climbed = leaf
    for (start, _), sibling in zip(siblings, path, strict=True):
        climbed = node_hash(sibling, climbed) if start < index else node_hash(climbed, sibling)
    if climbed != tree:
        raise Invalid("the inclusion proof does not lead to the log's root")


def consistency_needs(old: int, size: int) -> list[int]:
    return [position for part in _consistency_ranges(old, size) for position in _tiles(part)]


def prove_consistency(old: int, size: int, hashes: Hashes) -> list[bytes]:
    """The proof that the tree of `size` leaves extends the tree of the first `old`."""
    if not 0 < old <= size:
        raise ValueError(f"a tree of {size} has no proof of extending one of {old}")
    return [_range_hash(part, hashes) for part in _consistency_ranges(old, size)]


def check_consistency(old: int, old_tree: bytes, size: int, tree: bytes, proof: Sequence[bytes]) -> None:
    """Raise `Invalid` unless the root `tree` extends `old_tree`. No proof starts from an empty log."""
    if not 0 < old <= size <= MAX_SIZE:
        raise Invalid("the earlier log is empty, or larger than the later one")
    parts = _consistency_ranges(old, size)
    _check_shape(proof, len(parts), "consistency")
    steps = list(zip(parts, proof, strict=True))
    # Both climbs start from the subtree that ends the old tree; if it is the whole of it, it is not sent.
    before = after = steps.pop(0)[1] if parts and parts[0][1] == old else old_tree
    for (start, _), sibling in steps:
        if start < old:
            before, after = node_hash(sibling, before), node_hash(sibling, after)
        else:
            after = node_hash(after, sibling)
    if before != old_tree or after != tree:
        raise Invalid("the later log does not extend the earlier one")


def _check_shape(hashes: Sequence[bytes], count: int, kind: str) -> None:
    if len(hashes) != count or any(len(each) != HASH_SIZE for each in hashes):
        raise Invalid(f"the {kind} proof has the wrong number or size of hashes")


def _middle(start: int, end: int) -> int:
    """Where a range splits: after the largest power of two that is smaller than it."""
    return start + (1 << (end - start - 1).bit_length() - 1)


def _descend(index: int, size: int, stop: int | None = None) -> tuple[_Range, list[_Range]]:
    """Walk from the root towards a leaf, halting early at a subtree that ends at `stop`.

    Gives the subtree reached and those passed by, lowest first.
    """
    start, end, passed = 0, size, []
    while end - start > 1 and end != stop:
        middle = _middle(start, end)
        if index < middle:
            passed.append((middle, end))
            end = middle
        else:
            passed.append((start, middle))
            start = middle
    return (start, end), passed[::-1]


def _siblings(index: int, size: int) -> list[_Range]:
    return _descend(index, size)[1]


def _consistency_ranges(old: int, size: int) -> list[_Range]:
    last, passed = _descend(old - 1, size, stop=old)
    return [last, *passed] if last[0] else passed


def _tiles(leaves: _Range) -> list[int]:
    """The positions of the complete subtrees that make up one node of a tree, left to right."""
    start, end = leaves
    positions = []
    while start < end:
        level = (end - start).bit_length() - 1
        start += 1 << level
        positions.append(stored_count(start - 1) + level)  # stored `level` places after its last leaf
    return positions


def _range_hash(leaves: _Range, hashes: Hashes) -> bytes:
    *others, combined = (hashes[position] for position in _tiles(leaves))
    for left in reversed(others):
        combined = node_hash(left, combined)
    return combined
