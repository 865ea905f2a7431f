from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from dag import bases
from dag.errors import Invalid


def both_ways(function, value):
    """What the standard library gives, and what the library for bulk data does."""
    for bulk in (10**9, 0):
        with mock.patch.object(bases, "BULK", bulk):
            try:
                yield function(value)
            except Invalid:
                yield Invalid


@given(st.binary())
def test_long_and_short_data_are_written_alike(data):
    for write in (bases.to_base64, bases.to_base64url):
        (text,) = set(both_ways(write, data))
        assert set(both_ways(bases.from_base64, text)) == {data}


@given(st.text("AQgw9+/-_= \né", max_size=12))
def test_long_and_short_text_is_refused_alike(text):
    assert len(set(both_ways(bases.from_base64, text))) == 1
