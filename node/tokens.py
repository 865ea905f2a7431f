"""A token for the HTTP API is `ppt1_ID_SECRET`. The id finds its row, which holds the SHA-256 of the whole."""

import hashlib
import hmac
import re
import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from node.units import DAY

UNOPENED, IDLE = 7 * DAY, 90 * DAY  # after which a link lapses
LIFETIME = 90 * DAY  # of an agent's token, by default

FORM = re.compile(r"ppt1_([0-9a-f]{8})_[0-9a-f]{64}")


class Row(NamedTuple):
    id: str
    digest: bytes
    agent: str | None
    created: float
    used: float | None
    expires: float | None

    @property
    def principal(self) -> str:
        return "owner" if self.agent is None else f"agent:{self.agent}"

    def is_for(self, token: str) -> bool:
        return hmac.compare_digest(self.digest, _digest(token))


def generate(random: Callable[[int], bytes]) -> str:
    return f"ppt1_{random(4).hex()}_{random(32).hex()}"


def link(origin: str, token: str) -> str:
    """A browser sends no fragment, so no log or proxy sees it."""
    return f"{origin}/#token={token}"


def row_for(token: str, agent: str | None, now: float, expires: float | None) -> Row:
    return Row(token.split("_")[1], _digest(token), agent, now, None, expires)


def find(db: sqlite3.Connection, token: str, now: float) -> Row | None:
    """None unless the token is in force."""
    if not (form := FORM.fullmatch(token)):
        return None
    query = "SELECT * FROM web_tokens WHERE id = ? AND (expires IS NULL OR expires > ?)"
    rows = map(Row._make, db.execute(query, (form[1], now)).fetchall())
    return next((row for row in rows if row.is_for(token)), None)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
