"""Durations, dates and sizes, as people type them and as we print them."""

import re
from datetime import UTC, datetime

from node.errors import BadInput

MINUTE, HOUR, DAY = 60, 3_600, 86_400
LATEST = 253_402_300_799  # the last second of the year 9999

_SECONDS = {"": 1, "s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}
_SPELLED = "(?:sec(?:ond)?|min(?:ute)?|hour|day|week|year)s?"  # no month, which has no one length
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_BYTES |= {"ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_AMOUNT = r"\s*([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*"


def duration(text: str) -> float:
    """Seconds, from `90s`, `15m`, `12h`, `3d`, `2w`, `1y`, `10 days` or a bare number."""
    match = re.fullmatch(_AMOUNT + rf"({_SPELLED}|[smhdwy]?)\s*", text.lower())
    if not match:
        raise BadInput(f"{text!r} is not a duration.", "Write it like 90s, 15m, 12h, 3d or 2w.")
    return float(match[1]) * _SECONDS[match[2][:1]]


def size(text: str) -> int:
    """Bytes, from `500`, `64kB`, `16MiB` or `2G`."""
    match = re.fullmatch(_AMOUNT + r"([kmgt]i?|)b?\s*", text.lower())
    if not match:
        raise BadInput(f"{text!r} is not a size.", "Write it like 64kB, 16MiB or 2GB.")
    return int(float(match[1]) * _BYTES[match[2]])


def moment(text: str, now: float, *, past: bool = False) -> datetime:
    """A date (in local time unless it names a zone), or a duration from `now`, forward or back.

    Going forward, a day with no time means its end.
    """
    text = text.strip()
    try:
        if re.match("[0-9]{4}-", text):
            whole_day = not past and len(text) == len("2027-01-31")
            return datetime.fromisoformat(f"{text}T23:59:59" if whole_day else text.upper()).astimezone(UTC)
        if text.isdigit():  # seconds, or a year?
            raise ValueError
        return when(now - duration(text) if past else now + duration(text))
    except (BadInput, ValueError, OverflowError):
        hint = "Write it like 90s, 12h, 3d, 2027-01-31 or 2027-01-31T09:00Z."
        raise BadInput(f"{text!r} is not a duration or a date.", hint) from None


def when(seconds: float) -> datetime:
    """A Unix time as a date, in whole seconds. Other people's clocks may say anything, so it is clamped."""
    return datetime.fromtimestamp(int(min(max(seconds, 0), LATEST)), UTC)


def show_size(count: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return counted(count, "byte")


def show_duration(seconds: float) -> str:
    for unit, scale in (("day", DAY), ("hour", HOUR), ("minute", MINUTE)):
        if seconds >= 2 * scale:
            return counted(round(seconds / scale), unit)
    return counted(round(seconds), "second")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def show_moment(moment: datetime) -> str:
    """In the local time zone."""
    try:
        return f"{moment.astimezone():%Y-%m-%d %H:%M}"
    except (OverflowError, ValueError):  # someone else's clock, at the end of time
        return f"{moment:%Y-%m-%d %H:%M}"
