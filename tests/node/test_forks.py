"""A home that was copied, or restored from a backup."""

import pytest

from node import BadInput, Unreachable
from node.proof.verify import verify
from node.services.devices import Mend
from node.services.home import Diagnose
from node.services.messaging import AddMembers, CreateGroup, LeaveGroup, ListGroups, RemoveMembers, SyncWith
from node.units import HOUR
from tests.node.people import settle
from tests.node.test_groups import later, members

pytestmark = pytest.mark.long


async def forks(person):
    return [f for f in await person.call(Diagnose()) if f.check == "forks" and f.state != "ok"]


@pytest.fixture
async def restored(town, alice, bob):
    """Back up, send, restore, send. The `alice` fixture lives on as the other copy."""
    await alice.send("bob", "one")
    await settle(alice, bob)
    backup = await town.copy(alice, "backup")
    await alice.send("bob", "two")
    await settle(alice, bob)
    await backup.send("bob", "two again")
    await settle(backup, bob)
    return backup


async def test_both_branches_are_kept_both_sides_are_told_and_nothing_is_fetched_again(restored, bob):
    history = await bob.history("alice")
    assert (sorted(history), await restored.history("bob")) == (["one", "two", "two again"], history)
    assert {message.status for message in await restored.log("bob")} == {"delivered"}
    (ours,), (theirs,) = await forks(restored), await forks(bob)
    assert (ours.state, "mend" in ours.hint) == ("fail", True)
    assert "A device of alice signed two different events as its number 2" in theirs.message

    await restored.send("bob", "three")
    assert await settle(restored, bob) == 3  # it arrives, and its receipt leaves and arrives
    async with bob._online():
        assert await restored.call(SyncWith("bob")) == 0


async def test_a_backup_that_hears_first_gets_its_history_back_and_does_not_fork(town, alice, bob):
    backup = await town.copy(alice, "backup")
    sent = await alice.send("bob", "from the lost disk")
    await settle(alice, bob)
    await bob.send("alice", "an answer")
    await settle(backup, bob)
    await backup.send("bob", "and on we go")
    await settle(backup, bob)
    assert await backup.history("bob") == ["from the lost disk", "an answer", "and on we go"]
    assert (await forks(bob), verify(await backup.prove(sent.id)).received) == ([], True)


async def test_mending_cuts_the_other_copy_off_and_loses_nothing(town, alice, restored, bob):
    first = (await restored.log("bob"))[0].id
    with pytest.raises(BadInput, match="another identity"):
        await restored.call(Mend(town.sheet("bob"), wait=None))
    await bob.send("alice", "in flight")
    await alice.sync()  # the other copy takes it from the mailbox that they share
    await bob.lose_mail()

    await restored.call(Mend(town.sheet("alice").upper(), wait=None))
    me = await restored.id()
    assert (me.did, [device.revoked for device in me.devices if not device.this]) == (alice.did, [True])
    await settle(restored, bob)
    assert await forks(restored) == await forks(bob) == []
    assert "in flight" in await restored.texts()

    await bob.inbox()
    await alice.send("bob", "from the copy")
    await restored.send("bob", "from the mended home")
    assert await bob.texts() == ["from the mended home"]
    assert "revoked" in (await bob.rejections())[-1]
    await bob.send("alice", "for the mended home only")
    assert "for the mended home only" not in await alice.texts()
    assert await restored.texts() == ["for the mended home only"]
    assert verify(await restored.prove(first)).signer.revoked


async def test_a_node_that_is_online_takes_live_mail_at_its_new_mailbox(town, alice, bob):
    async with alice._online():
        assert (await bob.send("alice", "before", wait=True, timeout=20)).status == "delivered"
        await alice.call(Mend(town.sheet("alice")))
        await bob.sync()
        assert (await bob.send("alice", "after", wait=True, timeout=20)).status == "delivered"


async def test_mending_first_catches_up_with_each_group(town, relay, alice, bob):
    await alice.call(CreateGroup("club", ["bob"]))
    await settle(alice, bob)
    backup, carol = await town.copy(alice, "backup"), await town.person("carol", relay)
    await alice.befriend(carol)
    await alice.call(AddMembers("club", ["carol"]))
    await settle(alice, bob, carol)
    with pytest.raises(Unreachable, match="Nobody in club has answered"):
        await backup.call(Mend(town.sheet("alice"), wait=0.2))
    assert len((await backup.id()).devices) == 1
    async with bob._online():
        await backup.call(Mend(town.sheet("alice")))
    await settle(backup, bob, carol)
    for person in (backup, bob, carol):
        assert len((await person.call(ListGroups())).items[0].members) == 3


async def test_what_the_old_device_sent_in_good_time_still_arrives(town, alice, bob):
    await alice.call(CreateGroup("club", ["bob"]))
    await alice.send("bob", "to him")
    await alice.send("club", "to all")
    await bob.lose_mail()  # he will hear of the revocation before any of it
    await alice.call(Mend(town.sheet("alice"), wait=None))
    await settle(alice, bob)
    assert sorted(await bob.texts()) == ["to all", "to him"]
    assert (await alice.status()).outbox == 0


@pytest.fixture
async def carol(town, relay, alice):
    carol = await town.person("carol", relay)
    await alice.befriend(carol)
    return carol


async def test_a_newcomer_follows_a_creator_through_two_mends(town, alice, bob, carol):
    await alice.call(CreateGroup("club", ["bob"]))
    for _ in range(2):
        await alice.call(Mend(town.sheet("alice"), wait=None))
        await settle(alice, bob, carol)
    await alice.call(AddMembers("club", ["carol"]))
    await settle(alice, bob, carol)
    assert await members(carol) == ["alice", "bob", "carol"]


@pytest.mark.parametrize("pause", [0, HOUR + 1], ids=["at once", "once the creator has seen them off"])
async def test_one_who_leaves_and_then_mends_is_out_for_a_newcomer_too(town, alice, bob, carol, pause):
    await alice.call(CreateGroup("club", ["bob"]))
    await settle(alice, bob)
    await bob.call(LeaveGroup("club"))
    await settle(alice, bob)
    await later(town, pause, alice, bob)
    await bob.call(Mend(town.sheet("bob"), wait=None))
    await settle(alice, bob)
    await alice.call(AddMembers("club", ["carol"]))
    await settle(alice, bob, carol)
    await later(town, HOUR + 1, alice, bob, carol)
    assert await members(carol) == ["alice", "carol"]


async def test_what_a_removal_accepted_stands_although_its_author_has_mended_since(town, alice, bob, carol):
    await alice.call(CreateGroup("club", ["bob", "carol"]))
    await settle(alice, bob, carol)
    await bob.send("club", "in time")
    await alice.sync()
    await alice.call(RemoveMembers("club", ["bob"]))
    await settle(alice, bob)
    await bob.call(Mend(town.sheet("bob"), wait=None))
    await settle(alice, bob)
    await carol.lose_mail()
    await later(town, HOUR + 1, alice, carol)
    assert await carol.history("club") == await alice.history("club") == ["in time"]


async def test_members_agree_on_what_a_copy_wrote_that_the_mended_home_never_saw(town, alice, bob, carol):
    await alice.call(CreateGroup("club", ["bob", "carol"]))
    await settle(alice, bob, carol)
    copy = await town.copy(bob, "copy")
    await copy.send("club", "from the copy")
    await alice.sync()
    await carol.lose_mail()  # she will hear of the revocation first
    await bob.call(Mend(town.sheet("bob"), wait=None))
    await settle(alice, bob, carol)
    await later(town, HOUR + 1, alice, bob, carol)
    assert [await person.history("club") for person in (alice, bob, carol)] == [[], [], []]


@pytest.mark.parametrize("loser", ["alice", "bob"])
async def test_a_backup_from_before_a_group_gets_it_back(town, alice, bob, loser):
    lost, other = (alice, bob) if loser == "alice" else (bob, alice)
    backup = await town.copy(lost, "backup")
    await alice.call(CreateGroup("club", ["bob"]))
    await settle(alice, bob)
    await other.send("club", "still there?")
    await settle(backup, other)
    assert (await backup.texts(), await members(backup)) == (["still there?"], ["alice", "bob"])


async def test_a_message_that_a_backup_gets_back_is_not_delivered_until_all_have_it(town, alice, bob, carol):
    await alice.call(CreateGroup("club", ["bob", "carol"]))
    await settle(alice, bob, carol)
    backup = await town.copy(alice, "backup")
    sent = await alice.send("club", "from the lost disk")
    await carol.lose_mail()
    await bob.sync()
    await bob.send("club", "an answer")
    await settle(backup, bob)
    assert (await backup.show(sent.id)).status == "relayed"
    await settle(carol, backup)
    assert (await backup.show(sent.id)).status == "delivered"


async def test_a_member_learns_of_a_removal_whose_device_has_been_revoked_since(town, alice, bob):
    await alice.call(CreateGroup("club", ["bob"]))
    await settle(alice, bob)
    await alice.call(RemoveMembers("club", ["bob"]))
    await bob.lose_mail()
    await alice.call(Mend(town.sheet("alice"), wait=None))
    await settle(alice, bob)
    await later(town, HOUR + 1, alice, bob)
    assert await members(bob) == ["alice"]
