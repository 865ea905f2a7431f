"""docs/limits.md gives every limit, with the value that the code has."""

import re

import msgspec.inspect
import pytest

from tests.docs import manual

PAGE = "docs/limits.md"
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "minute": 60, "hour": 3_600, "day": 86_400}
POWERS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")

# Each `MAX_` that refuses nothing, by the end of its name.
NOT_LIMITS = {
    "how much is quoted or listed": """
        MAX_REASON MAX_DETAIL MAX_EXAMPLES MAX_OVERLAPS MAX_WARNINGS MAX_TROUBLES MAX_LACKS MAX_FAILING MAX_GLIMPSED
        paging.MAX_SHOWN replay.MAX_SHOWN tools.MAX_SHOWN consulting.MAX_SHOWN market_results.MAX_SHOWN MAX_MISSES
        MAX_PLACES _MAX_SAID inward.MAX_TITLE passages.MAX_TITLE saving.MAX_NAME inviting.MAX_NAME report.MAX_LINES""",
    "a cache, a batch or a pause": """
        MAX_REMEMBERED corpus.MAX_KEPT likeness.MAX_TEXT index.MAX_DEPTH database.MAX_BATCH online.MAX_AT_ONCE
        post.lines.MAX_LINES MAX_THREADS MAX_JOURNAL MAX_ORDERS MAX_LAG MAX_PAUSE timers.MAX_RETRY transfers.MAX_RETRY
        doctor.MAX_SKEW control._MAX_PATH""",
    "room around a limit that is listed": """
        cli.contacts.MAX_INVITATION session.MAX_SHEET gate_checking.MAX_INPUT gov_drafting.MAX_INPUT MAX_POLICY
        cli.sending.MAX_INPUT MAX_SNAPSHOT_FILE memex_provenance.MAX_UPDATE compute.wire.MAX_REPLY
        mirror_wire.MAX_REQUEST mirror_wire.MAX_ANSWER""",
}


def stated(words):
    """The number in "64 KiB", "10¹³" or "2⁶³ - 1", in bytes or seconds."""
    digits, power, less, unit = re.fullmatch(r"([\d,]+)([⁰¹²³⁴-⁹]*)( - 1)? ?(\w*)", words).groups()
    number = int(digits.replace(",", "")) ** int(power.translate(POWERS) or 1) - bool(less)
    return number * UNITS.get(unit.removesuffix("s"), 1)


def in_code(name):
    """A constant; or a struct's field, which stands for its upper bound, or else for its default."""
    if item := re.fullmatch(r"(.*)\[(\d)\]\.(\w+)", name):
        return getattr(manual.named(item[1])[int(item[2])], item[3])
    owner, _, member = name.rpartition(".")
    owner = manual.named(owner)
    if not isinstance(owner, type):
        return getattr(owner, member)
    (field,) = (field for field in msgspec.inspect.type_info(owner).fields if field.name == member)
    bounds = [getattr(kind, "le", None) for kind in getattr(field.type, "types", [field.type])]
    return next(filter(None, bounds), field.default)


def listed():
    return [(manual.quoted(name)[0], value) for _, value, name in manual.rows(manual.text(PAGE))]


@pytest.mark.long
def test_each_value_is_the_codes():
    wrong = [
        (name, value, in_code(name))
        for name, value in listed()
        if float(stated(value)) != float(in_code(name))
    ]
    assert wrong == []


def test_no_limit_is_left_out_or_listed_twice():
    names = [name for name, _ in listed()]
    assert len(set(names)) == len(names)
    defined = {
        f"{module}.{name}"
        for module, source in manual.sources().items()
        for targets in re.findall(r"(?m)^(\w+(?:, \w+)*)(?:: \w+)? = ", source)
        for name in re.findall(r"\b_?MAX_\w+", targets)
    }
    excused = tuple(f".{end}" for ends in NOT_LIMITS.values() for end in ends.split())
    assert sorted(name for name in defined - set(names) if not name.endswith(excused)) == []
    assert [end for end in excused if not any(name.endswith(end) for name in defined)] == []
