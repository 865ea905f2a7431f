"""The relays that hold this node's mail, and the hosts that its owner has vouched for."""

import contextlib
import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from node.gate import address_class
from relay.transport import Target, Unreachable


class Relay(NamedTuple):
    url: str  # as the owner named it
    did: str
    endpoint: str  # where it takes DIDComm
    routing_did: str
    notary_key: str | None  # None for a plain mediator
    max_message: int | None
    token: str | None
    registered: str | None = None  # a hash of the addresses that it last heard from us
    registered_at: float = 0
    retires: float | None = None  # once removed, it is still emptied until then
    device: bytes | None = None  # whose mailbox it is, if not this device's


class Relays:
    def __init__(self, db: sqlite3.Connection, now: float) -> None:
        self._db = db
        self._now = now

    def emptied(self) -> list[Relay]:
        """Those at which mail may wait."""
        query = "SELECT * FROM relays WHERE retires IS NULL OR retires > ? ORDER BY rowid"
        return [Relay(*row) for row in self._db.execute(query, (self._now,))]

    def listed(self) -> list[Relay]:
        """Those that our address names, in order of preference."""
        return [relay for relay in self.emptied() if relay.retires is None]

    def get(self, url: str) -> Relay | None:
        return next((relay for relay in self.emptied() if relay.url == url), None)

    def save(self, relay: Relay) -> None:
        changed = ", ".join(f"{field} = excluded.{field}" for field in Relay._fields)
        places = ", ".join("?" * len(relay))
        self._db.execute(f"INSERT INTO relays VALUES ({places}) ON CONFLICT DO UPDATE SET {changed}", relay)

    def leave_mailboxes(self, device: bytes, until: float) -> None:
        """For a device that is being replaced: its mailboxes are still emptied for a while, beside new ones."""
        for relay in (relay for relay in self.emptied() if not relay.device):
            former = f"{relay.url} (device {device[:4].hex()})"
            self.save(relay._replace(url=former, retires=relay.retires or until, device=device))
            if relay.retires:
                self._db.execute("DELETE FROM relays WHERE url = ?", (relay.url,))

    def vouch(self, urls: Iterable[str], why: str) -> None:
        """Record that the owner chose these URLs, for a reason that replaces its earlier self."""
        self._db.execute("DELETE FROM vouched WHERE why = ?", (why,))
        for url in urls:
            with contextlib.suppress(Unreachable):
                target = Target.parse(url)
                self._db.execute(
                    "INSERT OR IGNORE INTO vouched VALUES (?, ?, ?)", (target.host, target.port, why)
                )

    def is_vouched(self, target: Target, network: str) -> bool:
        query = "SELECT 1 FROM vouched WHERE host = ? AND port = ?"
        if self._db.execute(query, (target.host, target.port)).fetchone():
            return True
        return network == "loopback" and any(_is_loopback(relay.endpoint) for relay in self.listed())


def _is_loopback(url: str) -> bool:
    """By its spelling alone: a relay's DNS must not be able to open this machine to every peer."""
    host = Target.parse(url).host
    try:
        return host == "localhost" or address_class(host) == "loopback"
    except ValueError:
        return False
