import base64
import json
from hashlib import sha256

import pytest

from dag import merkle
from dag.errors import Invalid

LEAVES = [b"leaf %d" % index for index in range(40)]
HASHES = merkle.append(0, LEAVES, {})


def defined_root(leaves):
    """The tree hash, straight from its definition."""
    if len(leaves) < 2:
        return sha256(b"\0" + leaves[0] if leaves else b"").digest()
    split = max(2**power for power in range(10) if 2**power < len(leaves))
    return sha256(b"\1" + defined_root(leaves[:split]) + defined_root(leaves[split:])).digest()


ROOTS = [defined_root(LEAVES[:size]) for size in range(len(LEAVES) + 1)]


def only(positions):
    return {position: HASHES[position] for position in positions}


def flipped(value):
    return bytes([value[0] ^ 1]) + value[1:]


def corruptions(proof):
    for at, value in enumerate(proof):
        yield [*proof[:at], flipped(value), *proof[at + 1 :]]
        yield [*proof[:at], value + b"\0", *proof[at + 1 :]]
        yield [*proof[:at], *proof[at + 1 :]]
        yield [*proof[:at], value, *proof[at:]]
    yield [*proof, bytes(32)]


def passes(check, *arguments):
    try:
        check(*arguments)
    except Invalid:
        return False
    return True


@pytest.mark.parametrize("step", [1, 2, 3, 7, 16])
def test_roots_match_the_definition_however_leaves_are_batched(step):
    stored = {}
    for size in range(0, len(LEAVES), step):
        edge = {position: stored[position] for position in merkle.root_needs(size)}
        assert merkle.root(size, edge) == ROOTS[size]
        made = merkle.append(size, LEAVES[size : size + step], edge)
        assert not made.keys() & stored.keys()
        stored |= made
    assert stored == HASHES
    assert list(stored) == list(range(merkle.stored_count(len(LEAVES))))


def test_every_inclusion_proof_holds_and_no_corrupted_one_does():
    for size in range(1, len(LEAVES) + 1):
        for index in range(size):
            leaf, root = merkle.leaf_hash(LEAVES[index]), ROOTS[size]
            path = merkle.prove_inclusion(index, size, only(merkle.inclusion_needs(index, size)))
            merkle.check_inclusion(leaf, index, size, path, root)
            wrong = [(leaf, index, size, changed, root) for changed in corruptions(path)]
            wrong += [(leaf, other, size, path, root) for other in range(-1, size + 1) if other != index]
            wrong += [(flipped(leaf), index, size, path, root), (leaf, index, size, path, flipped(root))]
            assert not any(passes(merkle.check_inclusion, *arguments) for arguments in wrong)


def test_every_consistency_proof_holds_and_no_corrupted_one_does():
    for size in range(1, len(LEAVES) + 1):
        for old in range(1, size + 1):
            before, after = ROOTS[old], ROOTS[size]
            proof = merkle.prove_consistency(old, size, only(merkle.consistency_needs(old, size)))
            merkle.check_consistency(old, before, size, after, proof)
            wrong = [(old, before, size, after, changed) for changed in corruptions(proof)]
            wrong += [(old, flipped(before), size, after, proof), (old, before, size, flipped(after), proof)]
            assert not any(passes(merkle.check_consistency, *arguments) for arguments in wrong)


def test_a_huge_log_is_read_logarithmically():
    size = 2**62 - 1
    assert len(merkle.root_needs(size)) == 62
    for index in (0, 1, size // 3, size - 1):
        assert len(merkle.inclusion_needs(index, size)) <= 2 * 62
        assert len(merkle.consistency_needs(index + 1, size)) <= 2 * 62


def test_asking_for_an_impossible_proof_is_our_mistake():
    with pytest.raises(ValueError, match="no leaf 3"):
        merkle.prove_inclusion(3, 3, HASHES)
    with pytest.raises(ValueError, match="no proof"):
        merkle.prove_consistency(0, 3, HASHES)


@pytest.mark.parametrize(
    ("kind", "check", "fields"),
    [
        ("inclusion", merkle.check_inclusion, ["leafHash", "leafIdx", "treeSize", "proof", "root"]),
        ("consistency", merkle.check_consistency, ["size1", "root1", "size2", "root2", "proof"]),
    ],
)
def test_outside_vectors(vectors, kind, check, fields):
    def read(value):
        if isinstance(value, str):
            return base64.b64decode(value)
        return value if isinstance(value, int) else [read(each) for each in value or []]

    files = list((vectors / "dag" / "rfc6962" / kind).rglob("*.json"))
    assert len(files) == 98
    for file in files:
        case = json.loads(file.read_text())
        assert passes(check, *(read(case[field]) for field in fields)) != case["wantErr"], file
