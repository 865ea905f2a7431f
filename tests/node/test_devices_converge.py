"""Devices that are apart, in any order, end the same and fall silent."""

import contextlib
import os
import random

import pytest

from node import NodeError, items, transfers
from node.services.contacts import Accept, Block, Remove, Rename
from node.services.devices import RevokeDevices, siblings
from node.services.home import SetSetting
from node.services.messaging import CreateGroup, File
from node.services.post import Fetch
from tests.node.mirrors import noise
from tests.node.people import settle
from tests.node.test_devices import device_of

pytestmark = pytest.mark.long

SEEDS = int(os.environ.get("DEVICE_SEEDS", "1"))  # set it for a longer search


@pytest.fixture
async def devices(town, relay, alice):
    await alice.call(SetSetting("mirror", "off"))  # so that only letters carry anything
    devices = [alice, *[await town.link(alice, "alice", name, relay) for name in ("phone", "tablet")]]
    await settle(*devices)
    return devices


async def names(device):
    return {contact.did: (contact.name, contact.state) for contact in await device.contacts()}


async def view(device):
    """A request stays with the device that it came to."""
    state = "iif(state = 'request', 'known', state)"
    parties = await device.sql(f"SELECT did, name, {state} FROM parties WHERE settled AND id ORDER BY did")
    messages = {
        did: [(m.id, m.text, m.unread, m.arriving) for m in await device.log(did)] for did, _, _ in parties
    }
    return parties, messages


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_whatever_three_devices_do_apart_they_end_the_same(town, relay, bob, devices, seed):
    rng, namesake = random.Random(seed), await town.person("bob", relay, folder="namesake")
    await devices[1].befriend(namesake)
    people, everyone = [bob, namesake], [*devices, bob, namesake]

    async def forget(device, person):
        for message in (await device.log(person.did))[-1:]:
            await device.forget(message.id)

    steps = [
        lambda device, person: device.send(person.did, "out", files=[File("f", rng.randbytes(70_000))]),
        lambda device, person: person.send(device.did, "in"),
        lambda device, person: device.call(Rename(person.did, rng.choice(["x", "y"]))),
        lambda device, person: device.call(rng.choice([Accept, Accept, Block, Remove])(person.did)),
        lambda device, person: device.call(CreateGroup(rng.choice(["x", "club"]), [person.did])),
        lambda device, person: device.inbox(),
        lambda device, person: device.lose_mail(),
        lambda device, person: device.sync(),
        lambda device, person: settle(device, rng.choice(everyone)),
        forget,
    ]
    for _ in range(24):
        with contextlib.suppress(NodeError):
            await rng.choice(steps)(rng.choice(devices), rng.choice(people))
    for _ in range(2):
        await settle(*everyone)
        town.skew += 5 * 3_600
    await settle(*everyone)
    assert await view(devices[0]) == await view(devices[1]) == await view(devices[2])


async def test_a_name_means_one_person_on_every_device(town, relay, bob, devices):
    laptop, phone, _ = devices
    one, other = [await town.person("carol", relay, folder=folder) for folder in ("one", "other")]
    await laptop.join((await one.invite()).url)
    await phone.join((await other.invite()).url)
    await settle(*devices)
    assert await names(laptop) == await names(phone)
    assert sorted(name for name, _ in (await names(phone)).values()) == ["bob", "carol", "carol-2"]

    await laptop.call(Rename(one.did, "mum"))
    await phone.call(Rename(other.did, "mum"))
    await laptop.call(Remove("bob"))
    await settle(*devices)
    await bob.join((await laptop.invite("Bob B")).url)
    await settle(*devices)
    expected = {bob.did: "Bob B", one.did: "mum-2", other.did: "mum"}
    for device in devices:
        assert {did: name for did, (name, _) in (await names(device)).items()} == expected


async def test_a_removal_and_a_block_that_cross_with_mail(town, relay, alice, bob):
    phone = await town.link(alice, "alice", "phone", relay)
    await settle(alice, phone, bob)
    await phone.call(Block("bob"))
    await bob.send("alice", "before the laptop knows")
    await settle(alice, phone)
    assert await view(alice) == await view(phone)

    await alice.call(Accept("bob"))
    await phone.call(Remove("bob"))
    await bob.send("alice", "let me in")
    await phone.call(Fetch())
    assert [contact.state for contact in await phone.contacts()] == ["request"]
    await settle(alice, phone)
    assert await view(alice) == await view(phone)
    assert [contact.state for contact in await phone.contacts()] == ["request"]


async def test_a_page_for_a_revoked_device_is_not_taken_by_another(town, devices, monkeypatch):
    """It leaves out what came from that device, so another would skip just that."""
    laptop, phone, tablet = devices
    monkeypatch.setattr(siblings, "WINDOW", 1)
    monkeypatch.setattr(items, "PAGE_ITEMS", 1)
    await laptop.call(SetSetting("notarize", "on"))
    await settle(laptop, phone)
    await phone.store.put_record("/first", 1)
    await phone.store.put_record("/from-the-phone", 2)
    await settle(phone, laptop)
    await laptop.call(SetSetting("requests", "off"))
    await laptop.sync()
    await tablet.lose_mail()
    await laptop.call(RevokeDevices([await device_of(phone)], town.sheet("alice")))
    await settle(laptop, tablet)
    assert await tablet.store.get_record("/from-the-phone") == 2


async def test_a_device_that_is_away_does_not_hold_up_files_from_another(devices, monkeypatch):
    laptop, phone, tablet = devices
    monkeypatch.setattr(transfers, "WINDOW", 2)
    for number in range(3):
        await phone.store.put(f"/phone/{number}", noise(70_000, number))
    await phone.sync()
    await settle(laptop, tablet)
    await laptop.store.put("/laptop", noise(70_000, 9))
    await settle(laptop, tablet)
    assert await tablet.store.get("/laptop") == noise(70_000, 9)
    await settle(*devices)
    assert await tablet.store.get("/phone/2") == noise(70_000, 2)


async def test_history_reaches_a_device_whose_relay_takes_only_small_letters(town, new_relay, alice):
    for number in range(8):
        await alice.store.put(f"/{number}", noise(30_000, number))
    phone = await town.link(alice, "alice", "phone", await new_relay("small", max_message=256 << 10))
    await settle(alice, phone)
    assert await phone.store.get("/7") == noise(30_000, 7)


async def test_devices_that_were_apart_for_longer_than_letters_last_catch_up(town, relay, alice):
    await alice.call(SetSetting("mirror", "off"))
    await alice.call(SetSetting("outbox.expiry", "1h"))
    phone = await town.link(alice, "alice", "phone", relay)
    await settle(alice, phone)
    await alice.store.put("/file", noise(70_000))
    await alice.sync()
    await phone.sync()
    await alice.sync()
    await alice.store.put_record("/record", 1)
    await alice.sync()
    for _ in range(3):
        town.skew += 86_401
        for device in (phone, alice):
            await device.lose_mail()
            await settle(device)
    await phone.lose_mail()
    for _ in range(3):
        town.skew += 86_401
        await settle(alice, phone)
    assert (await phone.store.get_record("/record"), await phone.store.get("/file")) == (1, noise(70_000))
