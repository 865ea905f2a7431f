"""A person's card: their key log, and where each of their devices takes mail.

A device signs a numbered record of its address, a did:peer:2 of its own keys and its relays. The highest
number is current, so moving to another relay needs no root key. A card proves itself, whoever passes it on.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple, Self

import msgspec
from msgspec import Meta

from dag import codec, signed
from dag.errors import Invalid
from dag.signed import Body, Bytes32, Count, Did, Signed
from identity.did import Resolver, peer2
from identity.keylog import DeviceKeys, KeyLog
from identity.keys import PublicKey, SecretKey

MAX_NAME = 64  # characters
MAX_DEVICES = 32  # with an address, in one card
MAX_CARD = 256 << 10  # bytes


class AddressRecord(Body, frozen=True):
    TYPE = "address"

    did: Did
    number: Count
    name: Annotated[str, Meta(max_length=MAX_NAME)]  # what the person calls themselves; it proves nothing
    address: Bytes32  # its SHA-256: an address is long, and usually stands beside the card already


class Address(NamedTuple):
    record: Signed[AddressRecord]
    did: str

    @property
    def device(self) -> bytes:
        return self.record.key

    @property
    def rank(self) -> tuple[int, bytes]:
        return self.record.body.number, self.record.cid.raw


class _Card(msgspec.Struct, forbid_unknown_fields=True):
    log: list[bytes]
    records: Annotated[list[bytes], Meta(max_length=MAX_DEVICES)]
    addresses: Annotated[list[Did], Meta(max_length=MAX_DEVICES)]


def address_of(keys: DeviceKeys, relays: Sequence[str] = ()) -> str:
    return peer2(PublicKey("Ed25519", keys.sign), PublicKey("X25519", keys.agree), relays)


class Card:
    """Checked and immutable. It keeps the newest address of each live device, and no other."""

    def __init__(self, log: KeyLog, addresses: Iterable[Address] = ()) -> None:
        self.log = log
        newest = {a.device: a for a in sorted(addresses, key=lambda a: a.rank) if log.is_live(a.device)}
        self.addresses = dict(sorted(newest.items())[:MAX_DEVICES])

    @classmethod
    def verify(cls, data: bytes, resolver: Resolver, sender: str | None = None) -> Self:
        """Read a card from outside. `sender` is the address from which it came."""
        wire = codec.decode_as(data, _Card, limit=MAX_CARD)
        log = KeyLog.verify(wire.log)
        records = [signed.verify(block, AddressRecord) for block in wire.records]
        addresses = _pair(records, [*wire.addresses, sender or ""])
        for address in addresses:
            _check(address, log, resolver)
        return cls(log, addresses)

    @classmethod
    def load(cls, data: bytes) -> Self:
        """Read a card from our own store."""
        wire = codec.decode_as(data, _Card)
        records = [signed.load(block, AddressRecord) for block in wire.records]
        return cls(KeyLog.load(wire.log), _pair(records, wire.addresses))

    def encode(self, sender: str | None = None) -> bytes:
        """`sender` is the address from which the card will be sent, and is left out of it."""
        addresses = self.addresses.values()
        records, spelled = [a.record.block for a in addresses], [a.did for a in addresses if a.did != sender]
        return codec.encode(_Card(self.log.blocks, records, spelled))

    @property
    def did(self) -> str:
        return self.log.did

    @property
    def name(self) -> str:
        return next((address.record.body.name for address in self.addresses.values()), "")

    def device_at(self, address: str) -> bytes | None:
        return next((device for device, a in self.addresses.items() if a.did == address), None)

    def moved(self, device: SecretKey, name: str, relays: Sequence[str]) -> "Card":
        """This card with a new address for one of its devices. `relays` are their routing DIDs."""
        key = device.public.raw
        if not self.log.is_live(key):
            raise Invalid("only a live device of the key log can have an address")
        number = self.addresses[key].record.body.number + 1 if key in self.addresses else 1
        address = address_of(self.log.devices[key].keys, relays)
        record = signed.sign(AddressRecord(self.did, number, name, _digest(address)), device)
        return Card(self.log, [*self.addresses.values(), Address(record, address)])

    def merge(self, other: "Card") -> "Card":
        """All that either knows. `self` if nothing is new."""
        merged = Card(self.log.merge(other.log), [*self.addresses.values(), *other.addresses.values()])
        return self if merged.log is self.log and merged.addresses == self.addresses else merged


def _digest(address: str) -> bytes:
    return hashlib.sha256(address.encode()).digest()


def _pair(records: list[Signed[AddressRecord]], addresses: list[str]) -> list[Address]:
    spelled = {_digest(address): address for address in addresses}
    if any(record.body.address not in spelled for record in records):
        raise Invalid("the card names an address that it does not give")
    return [Address(record, spelled[record.body.address]) for record in records]


def _check(address: Address, log: KeyLog, resolver: Resolver) -> None:
    if address.record.body.did != log.did or address.device not in log.devices:
        raise Invalid("an address is signed by a device that the key log does not hold")
    if not address.did.startswith("did:peer:2"):
        raise Invalid("a device's address must be a did:peer:2")
    keys, document = log.devices[address.device].keys, resolver.resolve(address.did)
    held = [*document.authentication.values(), *document.agreement.values()]
    if held != [PublicKey("Ed25519", keys.sign), PublicKey("X25519", keys.agree)]:
        raise Invalid("an address holds keys that are not its device's")
