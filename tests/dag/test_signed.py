"""No change to a signed block passes, and a signer cannot make us take a malformed one."""

import pytest

from dag import codec, commitment, signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import MAX_HEADS, Event, Genesis, Receipt
from tests.frozen.examples import BOB, EVENT, PHONE, RECEIPT, SIGNED, TOPIC

each_format = pytest.mark.parametrize(("example", "signers"), SIGNED.values(), ids=list(SIGNED))


def changes(value):
    """The value with each part in turn changed, dropped or added to."""
    if isinstance(value, dict):
        yield value | {"more": 0}
        for key, item in value.items():
            yield {k: v for k, v in value.items() if k != key}
            yield from (value | {key: changed} for changed in changes(item))
    elif isinstance(value, list):
        yield [*value, value[0] if value else bytes(32)]
        for at, item in enumerate(value):
            yield value[:at] + value[at + 1 :]
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in changes(item))
    elif isinstance(value, bytes):
        yield value[:-1] + bytes([value[-1] ^ 1])
    elif isinstance(value, CID):
        yield CID.of(value.raw)
    elif value is None:
        yield from (bytes(32), CID.of(b""))
    else:
        yield value + (1 if isinstance(value, int) else "x")


def resigned(content, *signers):
    message = f"passepartout/1/{content['type']}\n".encode() + codec.encode(content)
    return codec.encode([content, [signer.sign(message) for signer in signers]])


@each_format
def test_changing_any_field_is_refused(example, signers):
    for changed in changes(codec.decode(example.block)):
        with pytest.raises(Invalid):
            signed.verify(codec.encode(changed), type(example.body))


@each_format
def test_changing_or_cutting_at_any_byte_is_refused(example, signers):
    block = example.block
    for at, byte in enumerate(block):
        for changed in (
            block[:at],
            *(block[:at] + bytes([byte ^ bit]) + block[at + 1 :] for bit in (1, 32, 128)),
        ):
            with pytest.raises(Invalid):
                signed.verify(changed, type(example.body))


@each_format
def test_one_type_does_not_pass_as_another(example, signers):
    for other in {type(each.body) for each, _ in SIGNED.values()} - {type(example.body)}:
        with pytest.raises(Invalid, match="another type"):
            signed.verify(example.block, other)
    content, _ = codec.decode(example.block)
    assert resigned(content, *signers) == example.block
    unprefixed = codec.encode([content, [signer.sign(codec.encode(content)) for signer in signers]])
    with pytest.raises(Invalid, match=r"signature on the [\w-]+ is wrong"):
        signed.verify(unprefixed, type(example.body))


@each_format
def test_every_field_is_required_and_no_other_is_allowed(example, signers):
    content, _ = codec.decode(example.block)
    body = content["body"]
    for changed in (body | {"more": 0}, *({k: v for k, v in body.items() if k != key} for key in body)):
        with pytest.raises(Invalid, match="field"):
            signed.verify(resigned(content | {"body": changed}, *signers), type(example.body))


def test_a_later_version_says_so():
    content, _ = codec.decode(RECEIPT.block)
    with pytest.raises(Invalid, match="version 2, and this release reads 1"):
        signed.verify(resigned(content | {"v": 2}, BOB), Receipt)


def test_the_number_of_signers_is_fixed():
    hand_over, (old, _) = SIGNED["hand-over"]
    for body, signers in ((RECEIPT.body, [BOB, PHONE]), (hand_over.body, [old])):
        with pytest.raises(Invalid, match="number of signatures"):
            signed.sign(body, *signers)


def test_nobody_can_make_a_second_block_from_a_signature():
    order = 2**252 + 27742317777372353535851937790883648493
    twin = (int.from_bytes(EVENT.block[-32:], "little") + order).to_bytes(32, "little")
    with pytest.raises(Invalid, match="signature"):
        signed.verify(EVENT.block[:-32] + twin, Event)


def test_a_key_for_which_anyone_can_sign_is_refused():
    neutral = b"\1" + bytes(31)
    content, _ = codec.decode(EVENT.block)
    with pytest.raises(Invalid, match="signature"):
        signed.verify(codec.encode([content | {"keys": [neutral]}, [neutral + bytes(32)]]), Event)


HEADS = sorted(CID.of(bytes([n])) for n in range(MAX_HEADS + 1))


@pytest.mark.parametrize(
    "change",
    [
        *[{"seq": 0}, {"seq": 1}, {"seq": 2**53}, {"prev": None}, {"time": -1}, {"time": 1.0}],
        *[{"heads": heads} for heads in (HEADS, HEADS[1::-1], HEADS[:1] * 2, [EVENT.body.prev])],
        *[{"kind": ""}, {"author": ""}, {"topic": TOPIC.cid.raw}, {"body": []}],
        {"body": {"text": bytes(signed.MAX_BLOCK)}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_malformed_event_is_refused_though_well_signed(change):
    content, _ = codec.decode(EVENT.block)
    with pytest.raises(Invalid, match=r"malformed event|larger"):
        signed.verify(resigned(content | {"body": content["body"] | change}, PHONE), Event)


def test_we_never_sign_what_a_reader_would_refuse():
    with pytest.raises(Invalid, match="salt"):
        signed.sign(Genesis("group", "did:example:a", (), b"short", {}), PHONE)


def test_a_commitment_binds_field_salt_and_value():
    salt, other = bytes(32), b"\1" * 32
    openings = [
        ("to", salt, "1"),
        ("text", salt, "1"),
        ("to", other, "1"),
        ("to", salt, b"1"),
        ("to", salt, 1),
    ]
    assert len({commitment.commit(*opening) for opening in openings}) == len(openings)
    assert commitment.seal("to", salt, commitment.digest(salt, "1")) == commitment.commit("to", salt, "1")


@pytest.mark.parametrize("example", [EVENT, RECEIPT])
def test_the_short_way_of_reading_takes_only_what_the_general_one_does(example):
    block, kind = example.block, example.body.TYPE
    assert signed._usual(block, kind)
    for at in range(len(block)):
        for byte in (b"", bytes([block[at] ^ 1]), bytes([block[at] ^ 0x20]), block[at : at + 1] * 2):
            if short := signed._usual(changed := block[:at] + byte + block[at + 1 :], kind):
                assert short == codec.decode_as(changed, signed._Block)


@pytest.mark.parametrize("place", range(3))
def test_one_wrong_signature_spoils_a_batch(place):
    blocks = [EVENT.block] * 3
    assert signed.verify_all(blocks, Event) == [EVENT] * 3
    blocks[place] = EVENT.block[:-2] + bytes([EVENT.block[-2] ^ 1]) + EVENT.block[-1:]
    with pytest.raises(Invalid, match="signature"):
        signed.verify_all(blocks, Event)
