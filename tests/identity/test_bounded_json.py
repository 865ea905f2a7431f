"""The limits on JSON hold just the same where long strings are passed over."""

import msgspec
import pytest

from dag.errors import Invalid
from identity.did import bounded_json
from identity.did.bounded_json import MAX_DEPTH, MAX_VALUES

ANY = msgspec.json.Decoder()


@pytest.mark.parametrize("text", ["x" * 70_000, "[{," * 70_000, '"[' * 35_000, "\\" * 70_000], ids=range(4))
def test_a_long_string_neither_counts_nor_hides_what_follows(text):
    def read(after):
        return bounded_json.read(b"[%b,%b]" % (msgspec.json.encode(text), after), ANY, "it")

    assert read(b"[" * (MAX_DEPTH - 1) + b"]" * (MAX_DEPTH - 1))[0] == text
    with pytest.raises(Invalid, match="deeper"):
        read(b"[" * MAX_DEPTH + b"]" * MAX_DEPTH)
    with pytest.raises(Invalid, match="values"):
        read(b",".join([b'"a"'] * (MAX_VALUES + 1)))
    with pytest.raises(Invalid, match="malformed"):
        read(b'"' + b"x" * 70_000)
