"""The owner's settings: what there is to set, and what has been."""

import sqlite3
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from node import units
from node.errors import BadInput

if TYPE_CHECKING:
    from node.sealing import Sealer

MAX_VALUE = 4_096  # characters
FOREVER = "forever"
LLM_KEY = "llm.key"  # the one secret: sealed, kept on this device, and never shown


def _duration(text: str) -> str:
    if not 1 <= units.duration(text) <= 3_650 * units.DAY:
        raise BadInput(f"{text} is out of range.", "Use from 1s to 10y.")
    return text


def _retention(text: str) -> str:
    return text if text == FOREVER else _duration(text)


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
    from relay.transport import Target, Unreachable

    if any(mark in text for mark in "@?#"):  # not quoted back, as it may hold a key
        raise BadInput(
            "That URL has a user, a query or a fragment.", f"Leave it out. A key goes in {LLM_KEY}."
        )
    if text and not text.startswith(("http://", "https://")):
        raise BadInput(f"{text!r} is not a URL.", "Start it with https:// or http://.")
    try:
        return text and Target.parse(text).url
    except Unreachable:
        raise BadInput(f"{text!r} is not a URL.", "Check its host and port.") from None


def _oracle(text: str) -> str:
    if text not in ("decide", "advise", "off"):
        raise BadInput(f"{text!r} is not something that the oracle can do.", "Use decide, advise or off.")
    return text


def _embeddings(text: str) -> str:
    if text in ("off", "minilm") or (
        text.isprintable() and text.startswith(("/", "server:")) and text != "server:"
    ):
        return text
    raise BadInput(
        f"{text[:100]!r} is not a model for embeddings.",
        "Use minilm, a folder's whole path, server:NAME or off.",
    )


def base_url(url: str) -> str:
    """Where a model server's API starts, whether it was given as that, as its host or as its chat endpoint."""
    url = url.rstrip("/").removesuffix("/chat/completions")
    return url if urlsplit(url).path else f"{url}/v1"


class Setting(NamedTuple):
    default: str
    check: Callable[[str], str]
    help: str


SETTINGS = {
    "attachments.fetch": Setting("256MB", _size, "Larger attachments are fetched only by `show --save`."),
    "gate.learn": Setting("true", _switch, "Run `gate learn` unasked when there is something to learn from."),
    "gate.learn.after": Setting("1h", _duration, "How long after a finding, or a question to the oracle."),
    "gate.retention": Setting("90d", _retention, "How long the gate's log keeps a decision, or forever."),
    "group.audit": Setting(
        "1h", _duration, "How long after news in a group to compare it with other members."
    ),
    "memex.embeddings": Setting("off", _embeddings, "The model for search by meaning: see `memex embed`."),
    "mirror": Setting("true", _switch, "Keep an encrypted copy of all that you have at your relays."),
    "notarize": Setting("false", _switch, "Have every message that you send timed by your relay."),
    "outbox.expiry": Setting("30d", _duration, "How long to keep trying to deliver a message."),
    "outbox.resend": Setting("1h", _duration, "How long to wait for a receipt before sending again."),
    "requests": Setting("true", _switch, "Let strangers with no invitation ask to become contacts."),
    "llm.url": Setting("", _url, "An OpenAI-compatible server, local or hosted: the gate's oracle."),
    "llm.model": Setting("", str, "The model to ask for there."),
    LLM_KEY: Setting(
        "", str, "That server's API key. It stays on this device; give - to read it from input."
    ),
    "llm.timeout": Setting("30s", _duration, "How long to wait for the model, retries included."),
    "gate.oracle": Setting(
        "decide", _oracle, "What the model does with open requests: decide, advise or off."
    ),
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

    def set_llm_key(self, key: str, sealer: "Sealer") -> None:
        """A key belongs to the server that is set now, so that a change of `llm.url` cannot send it elsewhere."""
        if len(key) > 1_024 or not (key.isascii() and key.isprintable()):
            raise BadInput("That is not an API key.", "A key is one line of at most 1,024 ASCII characters.")
        if key and not self.get("llm.url"):
            raise BadInput("There is no server for that key.", "Set llm.url first.")
        self.set(LLM_KEY, key and f"{self._llm_origin()} {sealer.seal(key.encode(), LLM_KEY.encode()).hex()}")

    def llm_key(self, sealer: "Sealer") -> str:
        origin, _, sealed = self.get(LLM_KEY).rpartition(" ")
        fits = sealed and origin == self._llm_origin()
        return sealer.open(bytes.fromhex(sealed), LLM_KEY.encode()).decode() if fits else ""

    def _llm_origin(self) -> str:
        return "://".join(urlsplit(self.get("llm.url").lower())[:2])

    def is_llm_endpoint(self, url: str) -> bool:
        """Not just its host: a peer must not be able to aim our mail at the rest of a local server."""
        base = self.get("llm.url")
        return bool(base) and url in [
            f"{base_url(base)}/{end}" for end in ("chat/completions", "embeddings", "models")
        ]

    def seconds(self, key: str) -> float:
        return units.duration(self.get(key))

    def is_on(self, key: str) -> bool:
        return self.get(key) == "true"


def _setting(key: str) -> Setting:
    if key not in SETTINGS:
        raise BadInput(f"There is no setting {key[:100]!r}.", f"There are: {', '.join(SETTINGS)}.")
    return SETTINGS[key]
