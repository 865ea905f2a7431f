"""CIDs and the bases in which they are spelled, with `multiformats` as the oracle."""

import base64

import multiformats
import pytest
from hypothesis import given
from hypothesis import strategies as st
from multiformats import multibase, multihash, varint

from dag import bases
from dag.cid import CID, DAG_CBOR, RAW, read_varint, split
from dag.errors import Invalid

OURS = CID.of(b"block")
V0 = CID(OURS.raw[2:])


@given(st.binary(), st.sampled_from([DAG_CBOR, RAW]))
def test_the_oracle_names_a_block_alike(block, codec):
    ours, theirs = (
        CID.of(block, codec),
        multiformats.CID("base32", 1, codec, multihash.digest(block, "sha2-256")),
    )
    assert (ours.raw, str(ours)) == (bytes(theirs), str(theirs))
    assert ours.names(block)
    assert not ours.names(block + b"\0")


@given(
    st.binary(min_size=1, max_size=40),
    st.sampled_from(["raw", "dag-pb", "dag-json"]),
    st.sampled_from(["identity", "sha2-256", "sha2-512"]),
    st.sampled_from(["base32", "base32upper", "base58btc"]),
)
def test_other_peoples_cids_are_read(block, codec, function, base):
    theirs = multiformats.CID(base, 1, codec, multihash.digest(block, function))
    ours = CID.parse(str(theirs))
    assert split(ours.raw) == (
        1,
        theirs.codec.code,
        theirs.hashfun.code,
        theirs.raw_digest,
        len(bytes(theirs)),
    )
    if function == "sha2-512":
        with pytest.raises(Invalid, match="cannot be checked"):
            ours.names(block)
    else:
        assert ours.names(block)


def test_version_0():
    assert str(V0) == str(multiformats.CID.decode(V0.raw))
    assert CID.parse(str(V0)) == V0 != OURS


@pytest.mark.parametrize(
    "text",
    [
        *["", "b", "z", "Qm", "bé", "f" + OURS.raw.hex(), "z" + "2" * 100_000],
        *[str(OURS)[:-1], str(OURS) + "a", str(OURS) + "=", f" {OURS}", str(V0)[:-1]],
        str(OURS)[:-1] + chr(ord(str(OURS)[-1]) + 1),  # the same bytes, with a spare bit set
        *[multibase.encode(V0.raw, base) for base in ("base32", "base58btc")],
    ],
    ids=lambda text: text[:70],
)
def test_what_is_not_a_cid(text):
    with pytest.raises(Invalid, match="not a CID"):
        CID.parse(text)


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        OURS.raw[:-1],
        OURS.raw + b"\0",
        b"\2" + OURS.raw[1:],
        b"\x81\0" + OURS.raw[1:],
        b"\1U\0\x80\2" + bytes(256),
    ],
)
def test_malformed_bytes(raw):
    with pytest.raises(Invalid):
        CID(raw)


@given(st.integers(0, 2**63 - 1))
def test_varints(number):
    data = varint.encode(number)
    assert read_varint(b"x" + data + b"y", 1) == (number, 1 + len(data))
    for bad in (data[:-1], data[:-1] + bytes([data[-1] | 0x80, 0])):
        with pytest.raises(Invalid):
            read_varint(bad, 0)


@given(st.integers(0, 3), st.binary(min_size=1))
def test_bases(zeros, data):
    data = bytes(zeros) + data
    assert "z" + bases.to_base58(data) == multibase.encode(data, "base58btc")
    assert bases.from_base58(bases.to_base58(data)) == data
    assert "u" + bases.to_base64url(data) == multibase.encode(data, "base64url")
    for text in (base64.b64encode(data).decode(), base64.urlsafe_b64encode(data).decode()):
        assert bases.from_base64(text) == bases.from_base64(text.rstrip("=")) == data
    assert bases.from_exact_base64(bases.to_base64(data)) == data


@pytest.mark.parametrize(
    ("read", "text"),
    [
        *[(bases.from_base58, text) for text in ("0", "l", "é", "2" * (bases.MAX_BASE58 + 1))],
        *[(bases.from_base64, text) for text in ("A", "AA AA", "AA==AA", "é")],
        *[(bases.from_exact_base64, text) for text in ("AA", "AB==", "-w==", "AA===")],
    ],
    ids=lambda value: ascii(value)[:22],
)
def test_bad_digits(read, text):
    with pytest.raises(Invalid):
        read(text)
