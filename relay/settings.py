"""How one relay is set up."""

from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

import msgspec

from dag.checkpoint import NotaryKey
from relay.wire import MAX_MESSAGE, Limits

MIN_MESSAGE, MOST_MESSAGE = (
    4096,
    64 << 20,
)  # what `max_message` may be; clients read deliveries up to twice this


class CannotStart(Exception):
    """Something that the operator must put right. `hint` says how."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.message, self.hint = message, hint


class BadSetting(CannotStart):
    """The fault is in what the operator asked for, not in the relay's data."""


class NoDriver(BadSetting):
    """PostgreSQL was asked for, and the `postgres` extra is not installed."""


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Sizes are in bytes and times in seconds. docs/relay.md explains each."""

    data: Path | None = None  # the folder of the SQLite file and the key, unless `db` is given
    db: str | None = None  # a PostgreSQL URL
    listen: tuple[str, int] = ("127.0.0.1", 0)
    url: str | None = None  # as others reach it; by default, where it listens
    metrics_listen: tuple[str, int] | None = None
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = ()

    max_message: int = MAX_MESSAGE
    quota: int = 256 << 20
    capacity: int = 20 << 30  # of all mailboxes and mirrors together
    retention: int = 30 * 86_400
    mirror_quota: int | None = None  # by default, `quota`; 0: keep no mirrors
    mirror_retention: int = 365 * 86_400
    max_accounts: int = 100_000
    rate: float = 100  # 0: no limit
    connections: int = 256  # from one client; 0: no limit
    tokens: tuple[str, ...] = ()  # if there are any, enrolling takes one

    cosigners: tuple[str, ...] = ()  # URLs
    cosign_for: tuple[NotaryKey, ...] = ()  # if there are any, no other log is cosigned

    patience: float = 30  # for a client that has gone quiet
    sweep: float = 30  # between deletions of expired mail

    @property
    def limits(self) -> Limits:
        registration = "token" if self.tokens else "open"
        mirrors = self.quota if self.mirror_quota is None else self.mirror_quota, self.mirror_retention
        return Limits(self.max_message, self.quota, self.retention, self.rate, registration, *mirrors)
