"""The owner's settings: what there is to set, and what has been."""

import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from node import units
from node.errors import BadInput

MAX_VALUE = 4_096  # characters


def _duration(text: str) -> str:
    if not 1 <= units.duration(text) <= 3_650 * units.DAY:
        raise BadInput(f"{text} is out of range.", "Use from 1s to 10y.")
    return text


def _switch(text: str) -> str:
    if text.lower() in ("true", "on", "yes", "1"):
        return "true"
    if text.lower() in ("false", "off", "no", "0"):
        return "false"
    raise BadInput(f"{text!r} is neither on nor off.", "Use true or false.")


def _size(text: str) -> str:
    units.size(text)
    return text


def _url(text: str) -> str:
    if text and not text.startswith(("http://", "https://")):
        raise BadInput(f"{text!r} is not a URL.", "Start it with https:// or http://.")
    return text


class Setting(NamedTuple):
    default: str
    check: Callable[[str], str]
    help: str


SETTINGS = {
    "attachments.fetch": Setting("256MB", _size, "Larger attachments are fetched only by `show --save`."),
    "group.audit": Setting(
        "1h", _duration, "How long after news in a group to compare it with other members."
    ),
    "mirror": Setting("true", _switch, "Keep an encrypted copy of all that you have at your relays."),
    "notarize": Setting("false", _switch, "Have every message that you send timed by your relay."),
    "outbox.expiry": Setting("30d", _duration, "How long to keep trying to deliver a message."),
    "outbox.resend": Setting("1h", _duration, "How long to wait for a receipt before sending again."),
    "requests": Setting("true", _switch, "Let strangers with no invitation ask to become contacts."),
    "llm.url": Setting("", _url, "An OpenAI-compatible endpoint, for added services that use a model."),
    "llm.model": Setting("", str, "The model to ask for there."),
}


class Settings:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, key: str) -> str:
        row = self._db.execute("SELECT value FROM settings WHERE key = ?", (key,)).fetchone()
        return str(row[0]) if row else _setting(key).default

    def chosen_at(self, key: str) -> float:
        return float(self._db.execute("SELECT total(time) FROM settings WHERE key = ?", (key,)).fetchone()[0])

    def set(self, key: str, value: str, time: float = 0) -> None:
        if len(value) > MAX_VALUE:
            raise BadInput("That value is too long.", f"A setting holds at most {MAX_VALUE} characters.")
        self._db.execute(
            "INSERT OR REPLACE INTO settings VALUES (?, ?, ?)",
            (key, _setting(key).check(value.strip()), time),
        )

    def seconds(self, key: str) -> float:
        return units.duration(self.get(key))

    def is_on(self, key: str) -> bool:
        return self.get(key) == "true"


def _setting(key: str) -> Setting:
    if key not in SETTINGS:
        raise BadInput(f"There is no setting {key[:100]!r}.", f"There are: {', '.join(SETTINGS)}.")
    return SETTINGS[key]
