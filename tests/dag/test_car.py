"""CARv1 against the specification's fixture, and damaged archives."""

import io
import json

import pytest
from multiformats import varint

from dag import car, codec
from dag.bases import from_base64
from dag.cid import CID, DAG_CBOR, RAW, split
from dag.errors import Invalid

BLOCK = codec.encode({"a": 1})
HEADER = codec.encode({"version": 1, "roots": [CID.of(BLOCK)]})
SECTION = CID.of(BLOCK).raw + BLOCK


def archive(*sections):
    return b"".join(varint.encode(len(section)) + section for section in sections)


def read(data):
    roots, blocks = car.read(io.BytesIO(data))
    return roots, list(blocks)


def from_dag_json(value):
    if "/" not in value:
        return value
    return CID.parse(value["/"]) if isinstance(value["/"], str) else value["/"]


def test_the_fixture_gives_every_stated_field(vectors):
    stated = json.loads((vectors / "dag/car/carv1-basic.json").read_text(), object_hook=from_dag_json)
    data = (vectors / "dag/car/carv1-basic.car").read_bytes()
    stream = io.BytesIO(data)
    roots, blocks = car.read(stream)
    assert {"version": 1, "roots": roots} == stated["header"]
    offset = stream.tell()
    for entry, (cid, block) in zip(stated["blocks"], blocks, strict=True):
        content, end = entry.pop("content"), stream.tell()
        layout = {
            "offset": offset,
            "length": end - offset,
            "blockOffset": end - len(block),
            "blockLength": len(block),
        }
        assert entry == {"cid": cid, **layout}
        assert data[entry["blockOffset"] : end] == block
        if split(cid.raw).codec == DAG_CBOR:
            assert codec.decode(block) == content
        elif split(cid.raw).codec == RAW:
            assert block == from_base64(content["bytes"])
        else:  # DAG-PB, which we pass on undecoded
            assert all(
                link["Hash"].raw in block and link["Name"].encode() in block for link in content["Links"]
            )
        offset = end
    assert offset == len(data)


def test_an_archive_cut_inside_a_section_is_refused():
    data = archive(HEADER, SECTION)
    assert read(data) == ([CID.of(BLOCK)], [(CID.of(BLOCK), BLOCK)])
    for size in set(range(len(data))) - {len(archive(HEADER))}:
        with pytest.raises(Invalid):
            read(data[:size])


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (archive(HEADER, SECTION[:-1] + b"\2"), "does not match"),
        (archive(HEADER, b"\x01\x55\x13\x01x"), "cannot be checked"),
        (archive(HEADER, b""), "cut short"),
        (archive(HEADER) + varint.encode(car.MAX_SECTION + 1), "larger"),
        (archive(HEADER) + b"\xff" * 20, "varint"),
        (archive(codec.encode({"version": 2})), "version"),
        (archive(codec.encode({"version": 1, "roots": ["x"]})), "roots"),
    ],
)
def test_refusals(data, reason):
    with pytest.raises(Invalid, match=reason):
        read(data)
