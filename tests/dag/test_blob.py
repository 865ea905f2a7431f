import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dag import blob, codec
from dag.blob import Blob
from dag.cid import CID
from dag.errors import Invalid


@pytest.fixture(autouse=True, scope="module")
def small():
    """Trees of several levels, from a few bytes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blob, "CHUNK", 4)
        patch.setattr(blob, "FANOUT", 3)
        yield


def stored(data):
    chunks = {blob.chunk(each): bytes(each) for each in blob.split(data)}
    root, branches = blob.join([blob.chunk(each) for each in blob.split(data)])
    return root, chunks | branches


@given(st.binary(max_size=150), st.data())
def test_any_range_reads_back_and_every_block_checks(data, draw):
    root, blocks = stored(data)
    assert (root.size, blob.identify(io.BytesIO(data))) == (len(data), root)
    reached, waiting = set(), [root]
    while waiting:
        reached.add(part := waiting.pop())
        waiting += blob.check(part, blocks[part])
    assert reached == blocks.keys()

    start = draw.draw(st.integers(0, len(data)))
    stop = draw.draw(st.integers(start, len(data)))
    found = list(blob.chunks(root, blocks.get, start, stop))
    first = found[0][0] if found else start
    assert b"".join(blocks[chunk] for _, chunk in found)[start - first : stop - first] == data[start:stop]


def test_a_block_of_another_content_size_or_shape_is_refused():
    root, blocks = stored(bytes(range(10)))
    long = codec.encode({"v": 1, "parts": [root.cid] * 3})
    wrong_kind = codec.encode({"v": 1, "parts": [blob.chunk(b"abcd").cid] * 2})
    for claimed, block in [
        (root, blocks[root] + b"\0"),
        (Blob(root.cid, 20), blocks[root]),
        (Blob(root.cid, 3), blocks[root]),
        (Blob(blob.chunk(b"abc").cid, 4), b"abc"),
        (Blob(CID.of(long), 5), long),
        (Blob(CID.of(long), 10), long),
        (Blob(CID.of(wrong_kind), 24), wrong_kind),
    ]:
        with pytest.raises(Invalid):
            blob.check(claimed, block)
    with pytest.raises(Invalid):
        blob.join([blob.chunk(b"ab"), blob.chunk(b"cdef")])
