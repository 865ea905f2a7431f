"""DAG-CBOR against the IPLD fixtures and the `dag-cbor` library, and everything that must be refused."""

import json
import tracemalloc

import dag_cbor
import msgspec
import multiformats
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from tests.identity.mangling import spliced

keys = st.text("abzé水\uffff𐅑", max_size=3) | st.text("aé", min_size=11, max_size=30)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**64), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.binary()
    | st.binary(max_size=1).map(CID.of),
    lambda inner: st.lists(inner) | st.dictionaries(keys, inner),
    max_leaves=12,
)


def theirs(value):
    if isinstance(value, CID):
        return multiformats.CID.decode(value.raw)
    if isinstance(value, list):
        return [theirs(item) for item in value]
    if isinstance(value, dict):
        return {key: theirs(item) for key, item in value.items()}
    return value


def test_every_fixture_round_trips_to_its_cid(vectors):
    files = sorted((vectors / "dag/dag-cbor/fixtures").glob("*/*.dag-cbor"))
    assert len(files) == 103
    for file in files:
        block = file.read_bytes()
        value = codec.decode(block)
        assert codec.encode(value) == block
        assert str(CID.of(block)) == file.stem
        kind, _, stated = file.parent.name.partition("-")
        if kind == "cid" and stated not in ("arrayof", "mapof"):
            assert value == CID.parse(stated)
        elif kind in ("int", "float") and stated != "array_of_specials":
            assert repr(value) == repr(json.loads(stated))
        elif kind != "cid":  # some of these links use hashes that the oracle does not know
            assert theirs(value) == dag_cbor.decode(block)


def test_every_negative_fixture_is_refused(vectors):
    files = (vectors / "dag/dag-cbor/negative-fixtures").rglob("*.json")
    (case,) = [case for file in files for case in json.loads(file.read_text())]
    with pytest.raises(Invalid, match="keys repeat"):
        codec.decode(bytes.fromhex(case["hex"]))


@given(values)
def test_the_oracle_writes_the_same_bytes(value):
    block = codec.encode(value)
    assert block == dag_cbor.encode(theirs(value))
    assert codec.decode(block) == value


@settings(max_examples=300)
@given(values.map(codec.encode).flatmap(spliced))
def test_damaged_bytes_are_refused_or_mean_the_same_to_the_oracle(block):
    try:
        value = codec.decode(block)
    except Invalid:
        return
    assert codec.encode(value) == block
    if b"\xd8\x2a" not in block:
        assert dag_cbor.decode(block) == value


REFUSED = {
    "nothing": "",
    "spare bytes": "0000",
    "cut short": "8201",
    "a length beyond the end": "5b0fffffffffffffff",
    "a count beyond the end": "9b0fffffffffffffff",
    "an integer in one byte too many": "1817",
    "an integer in two": "1900ff",
    "an integer in four": "1a0000ffff",
    "an integer in eight": "1b00000000ffffffff",
    "a long negative integer": "3800",
    "a long length of bytes": "580100",
    "a long length of text": "780161",
    "a long length of a list": "9800",
    "a long length of a map": "b800",
    "a reserved length": "1c",
    "indefinite bytes": "5f4100ff",
    "indefinite text": "7f6161ff",
    "an indefinite list": "9fff",
    "an indefinite map": "bfff",
    "a lone break": "ff",
    "keys out of order": "a2616200616100",
    "keys in alphabetical order": "a262616100616200",
    "keys by characters, not bytes": "a263e6b0b40062616100",
    "a repeated key": "a2616100616100",
    "an integer key": "a10000",
    "a bytes key": "a1416100",
    "a list key": "a18000",
    "a link key": "a1d82a45000155000000",
    "bad UTF-8": "61ff",
    "a surrogate": "63eda080",
    "a float cut short": "fb3ff0",
    "text cut short": "6261",
    "a key cut short": "a16261",
    "an integer cut short": "1b01ffffffff",
    "a half float": "f93c00",
    "a single float": "fa3f800000",
    "a short float that a long integer makes up for": "82fa3f8000001a00000000",
    "NaN": "fb7ff8000000000000",
    "infinity": "fb7ff0000000000000",
    "minus infinity": "fbfff0000000000000",
    "undefined": "f7",
    "a simple value": "f0",
    "a long false": "f814",
    "a long link tag": "d9002a450001550000",
    "a link to text": "d82a6100",
    "a link without its zero": "d82a4401550000",
    "an empty link": "d82a4100",
    "a link with spare bytes": "d82a46000155000000",
    "a link to a link": "d82ad82a450001550000",
}


@pytest.mark.parametrize("name", REFUSED)
def test_each_form_that_is_not_canonical_is_refused(name):
    with pytest.raises(Invalid):
        codec.decode(bytes.fromhex(REFUSED[name]))


def test_no_other_tag_takes_effect():
    for tag in {*range(1_100), 43_000, 55_799, 2**64 - 1} - {42}:
        number = codec.encode(tag)
        for content in (b"\x00", b"\x41\x01", b"\x61(", b"\x82\x01\x02"):
            with pytest.raises(Invalid, match=f"tag {tag} is not allowed"):
                codec.decode(bytes([0xC0 | number[0]]) + number[1:] + content)


@pytest.mark.parametrize("level", [b"\x81", b"\xa1\x60"])
@pytest.mark.parametrize("core", [0, CID.of(b"")])
def test_the_limit_on_depth(level, core):
    deepest = codec.decode(level * codec.MAX_DEPTH + codec.encode(core))
    with pytest.raises(Invalid, match="deep"):
        codec.encode([deepest])
    for depth in (codec.MAX_DEPTH + 1, 100_000):
        with pytest.raises(Invalid, match="deep"):
            codec.decode(level * depth + codec.encode(core))


def test_the_limit_on_size():
    assert codec.decode(codec.encode(bytes(codec.MAX_SIZE - 5)))
    block = codec.encode(bytes(codec.MAX_SIZE - 4))
    with pytest.raises(Invalid, match="larger"):
        codec.decode(block)
    assert codec.decode(block, limit=len(block))


def test_the_limit_on_items():
    mixed = ["é" * 200, bytes(70_000), 2**40, -300, 0.5, None, CID.of(b""), {"a": 0}]  # 10 items
    fullest = mixed + [0] * (codec.MAX_ITEMS - 11)
    assert codec.decode(codec.encode(fullest)) == fullest
    with pytest.raises(Invalid, match="items"):
        codec.decode(codec.encode([*fullest, 0]))


def test_millions_of_empty_lists_are_refused_before_any_is_built():
    block = b"\x9a" + (8 << 20).to_bytes(4) + b"\x80" * (8 << 20)
    tracemalloc.start()
    try:
        with pytest.raises(Invalid, match="items"):
            codec.decode(block, limit=len(block))
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "value",
    [2**64, -(2**64) - 1, float("nan"), {1: 1}, {1}, bytearray(1), "\ud800", {"\ud800": 0}],
    ids=ascii,
)
def test_what_the_data_model_lacks_is_not_written(value):
    with pytest.raises(Invalid):
        codec.encode(value)


class Shape(msgspec.Struct, forbid_unknown_fields=True):
    data: bytes
    link: CID
    count: int


GOOD = {"data": b"x", "link": CID.of(b""), "count": 1}


@pytest.mark.parametrize(
    "change",
    [{"data": "eA=="}, {"link": str(CID.of(b""))}, {"count": True}, {"count": 1.0}, {"\x1b[2J" * 999: 0}],
)
def test_a_shape_converts_nothing_and_its_error_is_short_plain_text(change):
    assert codec.decode_as(codec.encode(Shape(**GOOD)), Shape) == Shape(**GOOD)
    with pytest.raises(Invalid, match="malformed shape") as refusal:
        codec.decode_as(codec.encode(GOOD | change), Shape)
    assert str(refusal.value).isprintable()
    assert len(str(refusal.value)) < 500


def test_what_we_wrote_loads_as_it_decodes():
    link = CID.of(b"")
    value = {"link": link, "all": [link, b"\0" * 32, "é", -(2**64), 2**64 - 1, 1.5, None, True, {}]}
    block = codec.encode(value)
    assert codec.load(block, dict) == codec.decode(block) == value
    with pytest.raises(Invalid, match="damaged"):
        codec.load(block[:-1], dict)
