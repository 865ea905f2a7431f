"""A home that was copied, or restored from a backup."""

import pytest

from node import BadInput
from node.proof.verify import verify
from node.services.home import Diagnose, Mend
from node.services.messaging import CreateGroup, SyncWith
from tests.node.people import settle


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
    with pytest.raises(BadInput, match="not the current root"):
        await restored.call(Mend(town.sheet("bob")))
    await bob.send("alice", "in flight")
    await alice.sync()  # the other copy takes it from the mailbox that they share
    await bob.lose_mail()

    me = await restored.call(Mend(town.sheet("alice").upper()))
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


async def test_what_the_old_device_sent_in_good_time_still_arrives(town, alice, bob):
    await alice.call(CreateGroup("club", ["bob"]))
    await alice.send("bob", "to him")
    await alice.send("club", "to all")
    await bob.lose_mail()  # he will hear of the revocation before any of it
    await alice.call(Mend(town.sheet("alice")))
    await settle(alice, bob)
    assert sorted(await bob.texts()) == ["to all", "to him"]
    assert (await alice.status()).outbox == 0
