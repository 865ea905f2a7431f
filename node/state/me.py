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
    def create(db: sqlite3.Connection, device: bytes, card: Card, sheet: str) -> None:
        db.execute(
            "INSERT INTO me VALUES (1, ?, ?, ?, ?)",
            (card.addresses[device].record.body.name, device, card.encode(), sheet),
        )
        _remember(db, card, device)

    @property
    def did(self) -> str:
        return self.card.did

    @property
    def address(self) -> str:
        return self.card.addresses[self.device].did

    @property
    def signer(self) -> SecretKey:
        return self._keys.secrets(self.device).sign

    def account(self, device: bytes | None = None) -> str:
        """What relays know a device by, this one unless told. It has the keys of each of its addresses."""
        return address_of(self.card.log.devices[device or self.device].keys)

    def addresses(self, device: bytes | None = None) -> list[str]:
        """A device's addresses, oldest first: mail may still come to any of them."""
        query = "SELECT address FROM my_addresses WHERE device = ? AND address != ? ORDER BY rowid"
        return [
            address for (address,) in self._db.execute(query, (device or self.device, self.account(device)))
        ]

    def supersedes(self, address: str, known: str | None) -> bool:
        """Whether someone who wrote to `known`, and now to `address`, has followed a move. Old mail may come late."""
        if address == known or not known or address == self.address:
            return address != known
        places = {each: place for place, each in enumerate(self.addresses())}
        return places.get(address, -1) > places.get(known, -1)

    def packer(self) -> Packer:
        return self._keys.packer(self._db.execute("SELECT address, device FROM my_addresses"))

    def move(self, relays: list[str]) -> None:
        """Sign a new address, at these routing DIDs."""
        self.become(self.device, self.card.moved(self.signer, self.name, relays))

    def rename(self, name: str) -> None:
        self.name = name
        self._db.execute("UPDATE me SET name = ?", (name,))

    def set_sheet(self, path: str) -> None:
        self._db.execute("UPDATE me SET sheet = ?", (path,))

    def become(self, device: bytes, card: Card) -> None:
        self.device, self.card = device, card
        self._db.execute("UPDATE me SET device = ?, card = ?", (device, card.encode()))
        _remember(self._db, card, device)


def _remember(db: sqlite3.Connection, card: Card, device: bytes) -> None:
    for address in (address_of(card.log.devices[device].keys), card.addresses[device].did):
        db.execute("INSERT OR IGNORE INTO my_addresses VALUES (?, ?)", (address, device))
    others = Card(card.log, (address for address in card.addresses.values() if address.device != device))
    db.execute("UPDATE parties SET card = ? WHERE state = 'devices'", (others.encode(),))
