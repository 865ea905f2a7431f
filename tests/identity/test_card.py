"""A card proves itself, and holds the newest address of each live device."""

import hashlib

import pytest

from dag import codec, signed
from dag.errors import Invalid
from identity.card import MAX_CARD, MAX_DEVICES, MAX_NAME, AddressRecord, Card, address_of
from identity.did import Resolver, did_key
from identity.keylog import DeviceKeys
from tests.frozen.examples import (
    BOB,
    BOB_KEYS,
    BOB_LOG,
    FIRST_LOG,
    LAPTOP,
    LAPTOP_KEYS,
    PHONE,
    PHONE_KEYS,
    PHRASE,
)

LOG = FIRST_LOG.extend(PHRASE.root, 0, add=[PHONE_KEYS])
CARD = Card(LOG).moved(LAPTOP, "Alice", ["https://one.example/"])
HOME = CARD.addresses[LAPTOP_KEYS.sign].did


def read(data, sender=None):
    return Card.verify(data, Resolver(), sender)


def test_a_card_survives_the_wire_and_the_store():
    for card in (read(CARD.encode()), read(CARD.encode(HOME), HOME), Card.load(CARD.encode())):
        assert (card.did, card.name, card.device_at(HOME)) == (LOG.did, "Alice", LAPTOP_KEYS.sign)
        assert card.encode() == CARD.encode()
        assert CARD.merge(card) is CARD


def test_an_address_that_is_left_out_must_be_the_senders():
    assert HOME.encode() not in CARD.encode(HOME)
    for sender in (None, address_of(LAPTOP_KEYS, ["https://other.example/"])):
        with pytest.raises(Invalid, match="does not give"):
            read(CARD.encode(HOME), sender)


def test_changing_any_byte_is_refused():
    data, resolver = CARD.encode(), Resolver()
    for at, byte in enumerate(data):
        with pytest.raises(Invalid):
            Card.verify(data[:at] + bytes([byte ^ 1]) + data[at + 1 :], resolver)


def test_the_highest_number_is_current_and_an_old_card_cannot_bring_an_address_back():
    moved = CARD.moved(LAPTOP, "Alice", ["https://two.example/"])
    assert moved.addresses[LAPTOP_KEYS.sign].record.body.number == 2
    assert moved.device_at(HOME) is None
    assert moved.merge(CARD) is moved
    assert CARD.merge(moved).encode() == moved.encode()


def test_cards_merge_alike_in_either_order_even_with_two_addresses_of_one_number():
    one = CARD.moved(LAPTOP, "Alice", ["https://two.example/"])
    other = CARD.moved(LAPTOP, "Alice", ["https://three.example/"]).moved(PHONE, "Alice", [])
    assert one.merge(other).encode() == other.merge(one).encode()
    assert one.merge(other).addresses.keys() == {LAPTOP_KEYS.sign, PHONE_KEYS.sign}


def test_a_revoked_device_has_no_address_and_can_get_none():
    revoked = CARD.merge(Card(LOG.extend(PHRASE.root, 1, revoke=[LAPTOP_KEYS.sign])))
    assert revoked.addresses == {}
    assert revoked.merge(CARD.moved(LAPTOP, "Alice", ["https://thief.example/"])) is revoked
    for device in (LAPTOP, BOB):
        with pytest.raises(Invalid, match="live device"):
            revoked.moved(device, "Alice", [])


def forged(address, signer=LAPTOP, did=LOG.did, copies=1):
    record = signed.sign(AddressRecord(did, 1, "Alice", hashlib.sha256(address.encode()).digest()), signer)
    return codec.encode({"log": LOG.blocks, "records": [record.block] * copies, "addresses": [address]})


REFUSED = {
    "a stranger's address": (forged(address_of(BOB_KEYS), BOB), "does not hold"),
    "a record about another person": (forged(HOME, did=BOB_LOG.did), "does not hold"),
    "another device's address": (forged(address_of(PHONE_KEYS)), "not its device's"),
    "another agreement key": (
        forged(address_of(DeviceKeys(LAPTOP_KEYS.sign, BOB_KEYS.agree))),
        "not its device's",
    ),
    "one key more": (forged(f"{HOME}.{address_of(BOB_KEYS).rpartition('.')[2]}"), "not its device's"),
    "another method": (forged(did_key(LAPTOP.public)), "did:peer:2"),
    "too many records": (forged(HOME, copies=MAX_DEVICES + 1), "records"),
    "no log": (codec.encode({"log": [], "records": [], "addresses": []}), "key log"),
    "too large": (bytes(MAX_CARD + 1), "larger"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    assert read(forged(HOME)).device_at(HOME)
    data, reason = REFUSED[name]
    with pytest.raises(Invalid, match=reason):
        read(data)


def test_the_limit_on_a_name():
    assert read(CARD.moved(LAPTOP, "水" * MAX_NAME, []).encode()).name == "水" * MAX_NAME
    with pytest.raises(Invalid, match="name"):
        CARD.moved(LAPTOP, "水" * (MAX_NAME + 1), [])
