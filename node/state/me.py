"""Who this node is: its person, its device, and every address that it has had."""

import functools
import sqlite3

from identity.card import Card, address_of
from identity.didcomm import Packer
from identity.keys import SecretKey
from node.keys import Keys

load_card = functools.lru_cache(maxsize=1_024)(Card.load)


class Me:
    name: str
    device: bytes
    sheet: str  # where `init` wrote the recovery sheet; it is never read from there

    def __init__(self, db: sqlite3.Connection, keys: Keys) -> None:
        self._db = db
        self._keys = keys
        self.name, self.device, card, self.sheet = db.execute(
            "SELECT name, device, card, sheet FROM me"
        ).fetchone()
        self.card = load_card(card)

    @staticmethod
    def create(db: sqlite3.Connection, card: Card, sheet: str) -> None:
        (device,) = card.addresses
        db.execute("INSERT INTO me VALUES (1, ?, ?, ?, ?)", (card.name, device, card.encode(), sheet))
        _remember(db, card, device)

    @property
    def did(self) -> str:
        return self.card.did

    @property
    def address(self) -> str:
        return self.card.addresses[self.device].did

    @property
    def account(self) -> str:
        """What relays know this device by. It has the keys of every address, and never changes."""
        return address_of(self.card.log.devices[self.device].keys)

    @property
    def signer(self) -> SecretKey:
        return self._keys.secrets(self.device).sign

    def addresses(self) -> list[str]:
        """This device's addresses, oldest first: mail may still come to any of them."""
        query = "SELECT address FROM my_addresses WHERE device = ? ORDER BY rowid"
        return [address for (address,) in self._db.execute(query, (self.device,)) if address != self.account]

    def packer(self) -> Packer:
        return self._keys.packer(self._db.execute("SELECT address, device FROM my_addresses"))

    def move(self, relays: list[str], name: str | None = None) -> None:
        """Sign a new address, at these routing DIDs."""
        self.name = name or self.name
        self.card = self.card.moved(self.signer, self.name, relays)
        self._db.execute("UPDATE me SET name = ?, card = ?", (self.name, self.card.encode()))
        _remember(self._db, self.card, self.device)


def _remember(db: sqlite3.Connection, card: Card, device: bytes) -> None:
    for address in (address_of(card.log.devices[device].keys), card.addresses[device].did):
        db.execute("INSERT OR IGNORE INTO my_addresses VALUES (?, ?)", (address, device))
