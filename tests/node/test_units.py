from datetime import UTC, datetime

import pytest

from node import BadInput, units

NOW = datetime(2027, 1, 10, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "past", "meant"),
    [
        ("90s", False, datetime(2027, 1, 10, 0, 1, 30, tzinfo=UTC)),
        (" 1.5D ", True, datetime(2027, 1, 8, 12, tzinfo=UTC)),
        ("2027-01-31t09:00z", False, datetime(2027, 1, 31, 9, tzinfo=UTC)),
        ("2027-01-31", True, datetime(2027, 1, 31).astimezone()),
        ("2027-01-31", False, datetime(2027, 1, 31, 23, 59, 59).astimezone()),
    ],
)
def test_a_moment(text, past, meant):
    assert units.moment(text, NOW, past=past) == meant


@pytest.mark.parametrize(
    "text", ["", "2026", "01/02/2027", "2027-13-01", "-3d", "nan", "3 fortnights", "1 month"]
)
def test_an_ambiguous_moment_is_refused(text):
    with pytest.raises(BadInput):
        units.moment(text, NOW)


def test_a_duration_may_be_spelled_out():
    spelled = ("1 week", "7 Days", "168hours", "10080 min", "604800 secs")
    assert set(map(units.duration, spelled)) == {7 * units.DAY}


def test_sizes():
    assert [units.size(text) for text in ("500", "64kB", "16MiB", "1.5 G")] == [
        500,
        64_000,
        16 << 20,
        1_500_000_000,
    ]
