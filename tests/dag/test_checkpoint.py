import base64
from hashlib import sha256

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from dag import merkle
from dag.bases import to_base64
from dag.checkpoint import MAX_TIME, Checkpoint, NotaryKey, Signer, Stamp, Witnessed, check_stamp, split_note
from dag.errors import Invalid

NOTARY = Signer("notary.example", bytes(32))
COSIGNER = Signer("cosigner.example/é", b"\1" * 32)
LEAVES = [bytes([index]) * 32 for index in range(6)]
HASHES = merkle.append(0, LEAVES, {})


def make_stamp(origin="notary.example/1f", cosigner=COSIGNER, time=1_700_000_002):
    checkpoint = Checkpoint(origin, 6, merkle.root(6, HASHES))
    body = checkpoint.body
    note = checkpoint.note(
        [NOTARY.sign(body), NOTARY.cosign(body, 1_700_000_000), cosigner.cosign(body, time)]
    )
    path = [to_base64(step) for step in merkle.prove_inclusion(2, 6, HASHES)]
    return Stamp(2, path, note, [str(NOTARY.key), str(cosigner.key)])


STAMP = make_stamp()


def assert_refused(stamp, reason=None):
    with pytest.raises(Invalid, match=reason):
        check_stamp(stamp, LEAVES[2])


def misspellings(text):
    for at, letter in enumerate(text):
        for other in {chr(ord(letter) ^ 1), letter.swapcase(), "", "\n", "-", letter * 2, " " + letter} - {
            letter
        }:
            yield text[:at] + other + text[at + 1 :]


def rearrangements(items):
    for at, item in enumerate(items):
        yield [*items[:at], *items[at + 1 :]]
        yield [*items, item]
        if at:
            yield [*items[: at - 1], item, items[at - 1], *items[at + 1 :]]


def test_a_stamp_says_who_saw_the_leaf_and_when():
    stamp = msgspec.json.decode(msgspec.json.encode(STAMP), type=Stamp)
    assert check_stamp(stamp, LEAVES[2]) == [
        Witnessed(str(NOTARY.key), 1_700_000_000),
        Witnessed(str(COSIGNER.key), 1_700_000_002),
    ]
    with pytest.raises(Invalid, match="inclusion"):
        check_stamp(stamp, LEAVES[3])


def test_a_cosignature_is_what_c2sp_describes():
    checkpoint, (_, line, _) = split_note(STAMP.checkpoint)
    dash, name, encoded = line.split()
    raw, public = base64.b64decode(encoded), NOTARY.key.public
    assert (dash, name) == ("\u2014", "notary.example")
    assert raw[:4] == sha256(b"notary.example\n\x04" + public).digest()[:4]
    assert raw[4:12] == bytes.fromhex("000000006553f100")
    signed = (
        b"cosignature/v1\ntime 1700000000\nnotary.example/1f\n6\n" + base64.b64encode(checkpoint.root) + b"\n"
    )
    Ed25519PublicKey.from_public_bytes(public).verify(raw[12:], signed)


def test_changing_any_character_fails():
    for note in misspellings(STAMP.checkpoint):
        assert_refused(replace(STAMP, checkpoint=note))
    for field in ("path", "keys"):
        items = getattr(STAMP, field)
        for at, item in enumerate(items):
            for changed in misspellings(item):
                assert_refused(replace(STAMP, **{field: [*items[:at], changed, *items[at + 1 :]]}))
    for index in (-1, 0, 1, 3, 4, 5, 6, 10, 2**64 + 2):
        assert_refused(replace(STAMP, index=index))


def test_dropping_adding_or_moving_any_line_key_or_hash_fails():
    for lines in rearrangements(STAMP.checkpoint.splitlines(keepends=True)):
        assert_refused(replace(STAMP, checkpoint="".join(lines)))
    for field in ("path", "keys"):
        for items in [[], *rearrangements(getattr(STAMP, field))]:
            assert_refused(replace(STAMP, **{field: items}))


def test_well_signed_nonsense_is_refused():
    assert_refused(make_stamp(origin="notary.example.evil/1f"), "another notary")
    assert_refused(make_stamp(cosigner=NOTARY), "twice")
    assert_refused(make_stamp(cosigner=Signer("another.name", bytes(32))), "twice")
    assert_refused(make_stamp(time=MAX_TIME + 1), "not a date")


@pytest.mark.parametrize("name", ["", "two words", "a+b", "a\nb", "a\x1b[2J", "a\u2003b", "a" * 256])
def test_names_that_a_note_cannot_hold(name):
    with pytest.raises(Invalid):
        Signer(name, bytes(32))


@given(st.text(st.characters()), st.integers(0, len(STAMP.checkpoint)))
def test_any_text_is_refused_as_invalid(text, at):
    with pytest.raises(Invalid):
        NotaryKey.parse(text)
    assert_refused(
        replace(STAMP, checkpoint=STAMP.checkpoint[:at] + (text or "\ud800") + STAMP.checkpoint[at:])
    )
