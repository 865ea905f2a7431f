"""A person with several devices."""

import pytest

from identity.phrase import Phrase, Sheet
from node import BadInput, HomeTrouble, NotFound, linking
from node.gate import default_policy_text
from node.home import Home
from node.proof.verify import verify
from node.services.contacts import Block, Rename
from node.services.devices import AddDevice, AskSibling, RevokeDevices, Rotate, TakeItems, Welcome
from node.services.gate import ApplyPolicy
from node.services.home import GetSetting, SetSetting
from node.services.messaging import Cancel, CreateGroup, File, Inbox, ListGroups
from node.services.post import Fetch, ListRelays
from tests.node.people import Person, settle

pytestmark = pytest.mark.long


@pytest.fixture
async def phone(town, alice, bob, relay):
    phone = await town.link(alice, "alice", "phone", relay)
    await settle(alice, phone, bob)
    return phone


async def device_of(person):
    return next(device.id for device in (await person.id()).devices if device.this)


async def test_a_second_device_gets_history_and_new_mail_and_both_write(town, relay, alice, bob):
    first = await alice.send(
        "bob", "before", files=[File("a.txt", b"small"), File("b", bytes(3 << 20))], notarize=True
    )
    await bob.send("alice", "read already")
    await alice.call(CreateGroup("club", ["bob"]))
    await settle(alice, bob)
    await alice.inbox()
    await bob.send("club", "unread")
    await settle(alice, bob)

    phone = await town.link(alice, "alice", "phone", relay)
    await settle(alice, phone, bob)
    assert (phone.did, (await phone.id()).name) == (alice.did, "alice")
    assert [(c.name, c.did, c.state) for c in await phone.contacts()] == [("bob", bob.did, "contact")]
    assert await phone.log("bob") == await alice.log("bob")
    assert await phone.files(first.id) == await alice.files(first.id)
    assert await phone.prove(first.id) == await alice.prove(first.id)
    assert [group.name for group in (await phone.call(ListGroups())).items] == ["club"]
    assert [message.text for message in await phone.inbox(peek=True)] == ["unread"]

    await bob.send("alice", "for both")
    assert await phone.texts() == ["unread", "for both"]  # with the laptop shut
    sent = await phone.send("bob", "from the phone")
    await alice.send("bob", "from the laptop")
    await phone.send("club", "to all")
    await settle(alice, phone, bob)
    assert sorted(await bob.texts()) == ["before", "from the laptop", "from the phone", "to all"]
    assert await alice.texts() == []  # what is read on one is read on all
    assert await alice.history("bob") == await phone.history("bob") == await bob.history("alice")
    assert (await alice.show(sent.id)).status == "delivered"
    assert verify(await alice.prove(sent.id), require=["receipt"]).valid
    assert await alice.rejections() == await phone.rejections() == await bob.rejections() == []


async def test_the_owners_choices_follow_them(town, relay, alice, bob, phone):
    carol = await town.person("carol", relay)
    await carol.join((await alice.invite("Carol C")).url)
    await settle(carol, phone, bob)  # the phone has not heard of that invitation
    await alice.call(Rename("bob", "Robert"))
    await alice.call(SetSetting("notarize", "on"))
    policy = (default_policy_text() + "\n* More\n").encode()
    await alice.call(ApplyPolicy(policy))
    await settle(alice, phone, carol)
    assert [(c.name, c.state) for c in await phone.contacts()] == [
        ("Carol C", "contact"),
        ("Robert", "contact"),
    ]
    assert (await phone.call(GetSetting("notarize"))).value == "true"
    assert not (await phone.call(ApplyPolicy(policy))).changed
    assert phone.node.home.policy.read_bytes() == policy

    await alice.call(Rename("Robert", "Rob"))
    await phone.call(Rename("Robert", "Bobby"))
    await phone.call(Block("Carol C"))
    await settle(alice, phone)
    for device in (alice, phone):
        assert [(c.name, c.state) for c in await device.contacts()] == [
            ("Bobby", "contact"),
            ("Carol C", "blocked"),
        ]


async def test_forgetting_and_cancelling_reach_the_other_device(alice, bob, phone):
    secret = await alice.send("bob", "secret", files=[File("f", b"x" * 100_000)])
    dropped = await alice.send("bob", "never mind")
    await settle(alice, phone)
    assert (await phone.show(dropped.id)).status == "relayed"
    await alice.call(Cancel(dropped.id))
    await phone.forget(secret.id)
    await settle(alice, phone)
    assert (await phone.show(dropped.id)).status == "cancelled"
    for device in (alice, phone):
        assert (await device.show(secret.id)).text is None
        assert list(device.folder.glob("chunks/*/*")) == []


async def test_lost_pages_are_sent_again(town, alice, bob, phone):
    for text in ("one", "two"):
        await alice.send("bob", text)
        await settle(alice)
        assert text == "two" or await phone.lose_mail()
    await settle(alice, phone)
    assert await phone.history("bob") == []  # the second page leans on the first
    town.skew += 3_601
    await settle(alice, phone)
    assert await phone.history("bob") == ["one", "two"]


async def test_a_revoked_device_sends_nothing_that_is_taken_and_reads_nothing_new(town, alice, bob, phone):
    await phone.send("bob", "in time")
    await settle(alice, phone, bob)
    changed = await alice.call(RevokeDevices([(await device_of(phone))[8:20]], town.sheet("alice")))
    assert (changed.devices, changed.warnings) == ([await device_of(phone)], [])
    await settle(alice, bob)

    await phone.send("bob", "from the thief")
    await phone.call(Block("bob"))
    await bob.send("alice", "news")
    await alice.send("bob", "more news")
    await settle(alice, phone, bob)
    assert (
        sorted(await bob.history("alice"))
        == sorted(await alice.history("bob"))
        == ["in time", "more news", "news"]
    )
    assert await phone.history("bob") == ["in time", "from the thief"]
    assert any("revoked" in warning for warning in (await phone.status()).warnings)
    assert [device.revoked for device in (await alice.id()).devices] == [False, True]


async def test_what_a_revoked_device_was_sending_still_arrives(town, alice, bob, phone):
    sent = await phone.send("bob", "under way")
    await settle(phone, alice)
    await bob.lose_mail()
    await alice.call(RevokeDevices([], town.sheet("alice")))
    await settle(alice, bob)
    assert await bob.texts() == ["under way"]
    assert (await alice.show(sent.id)).status == "delivered"


async def test_a_third_device_hears_of_everything_through_the_second(town, relay, alice, bob, phone):
    await alice.send("bob", "from the first")
    await settle(alice, phone, bob)
    tablet = await town.link(phone, "alice", "tablet", relay)
    await settle(phone, tablet, bob)
    await tablet.send("bob", "from the third")
    await tablet.call(RevokeDevices([await device_of(phone)], town.sheet("alice")))
    await settle(alice, tablet, bob)
    assert await alice.history("bob") == await tablet.history("bob") == ["from the first", "from the third"]
    assert [device.revoked for device in (await alice.id()).devices] == [False, True, False]


async def test_rotating_keeps_the_did_and_voids_the_old_phrase(town, relay, alice, bob, phone):
    old, new = town.sheet("alice"), Sheet(Phrase(bytes(range(32)))).text()
    with pytest.raises(BadInput, match="before"):
        await alice.call(Rotate(old, old))
    assert (await alice.call(Rotate(old, new))).did == alice.did
    await settle(alice, phone, bob)
    with pytest.raises(BadInput, match="`rotate` has replaced it"):
        await phone.call(RevokeDevices([], old))
    await phone.call(RevokeDevices([], new))
    sent = await phone.send("bob", "still me")
    await settle(phone, bob)
    assert [(m.sender, m.text) for m in (await bob.call(Inbox())).items] == [(alice.did, "still me")]
    assert verify(await bob.prove(sent.id)).valid


async def test_mistakes(town, relay, alice, bob):
    sheet, home = town.sheet("alice"), Home(town.folder / "new")
    with pytest.raises(BadInput, match="needs a relay"):
        await linking.begin(home, [])
    link = await linking.begin(home, [relay.url])
    with pytest.raises(HomeTrouble, match="not been added"):
        await linking.require(home)
    with pytest.raises(HomeTrouble, match="already an identity"):
        await linking.begin(alice.node.home, [relay.url])
    with pytest.raises(BadInput, match="new device's"):
        await bob.join(link.url)
    with pytest.raises(BadInput, match="invites a contact"):
        await alice.call(AddDevice((await bob.invite()).url, sheet))
    with pytest.raises(BadInput, match="another identity's"):
        await alice.call(AddDevice(link.url, town.sheet("bob")))
    with pytest.raises(BadInput, match="That is this device"):
        await alice.call(RevokeDevices([await device_of(alice)], sheet))
    with pytest.raises(NotFound):
        await alice.call(RevokeDevices([await device_of(bob)], sheet))
    with pytest.raises(BadInput, match="not enough"):
        await alice.call(RevokeDevices(["z6Mk"], sheet))
    assert len((await alice.id()).devices) == 1

    for _ in range(2):  # as when the first seemed not to work
        await alice.call(AddDevice("\n".join(["> " + link.url[:50], "> " + link.url[50:]]), sheet))
    await linking.require(home)
    assert [device.id for device in (await alice.id()).devices][1:] == [link.device]


async def test_a_contact_cannot_speak_as_a_device(alice, bob):
    def pretend(ctx):
        for action in (TakeItems(0, 1, b"\x80"), AskSibling(b"x"), Welcome()):
            ctx.post(ctx.directory.require("alice"), action)

    await bob.inside(pretend)
    await bob.sync()
    assert await alice.rejections() == [
        *["only the owner's own devices may ask that"] * 2,
        "this node is not waiting to become a device",
    ]


async def test_linking_asks_for_no_passphrase_and_can_be_run_again(town, relay, new_relay, alice):
    home, other = Home(town.folder / "new", lambda: pytest.fail("it asked")), await new_relay("other")
    await linking.begin(home, [relay.url])
    link = await linking.begin(home, [other.url])
    await alice.call(AddDevice(link.url, town.sheet("alice")))
    async with Person.at(home.linking, town.world) as waiting:  # welcomed, and killed before it moves in
        await waiting.call(Fetch())
    with pytest.raises(HomeTrouble, match="already an identity"):
        await linking.begin(home, [])
    new = await town.open(home.folder)
    assert (new.did, len(await new.call(ListRelays()))) == (alice.did, 2)
