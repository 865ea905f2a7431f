"""Sharing when people have several devices, or lose one."""

import pytest

from node import items
from node.services.devices import RevokeDevices
from node.services.store.sharing import MAX_INLINE
from node.store.client import Queued
from node.store.peer import Sharing
from tests.node.people import settle
from tests.store.sharers import LARGE, answered, at_alices, audit, denial

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("granted")]


async def test_a_write_that_reaches_two_devices_is_one_version(town, relay, alice, bob):
    phone = await town.link(alice, "alice", "phone", relay)
    await settle(alice, phone, bob)
    for path, data in (("/a/1", b"small"), ("/a/large", LARGE[: MAX_INLINE + 1])):
        await at_alices(bob, queue=True).put(path, data)
    await alice.sync()
    await alice.store.put("/a/1", b"hers, and later")
    await settle(phone, alice, bob)
    for device in (alice, phone):
        assert await device.store.conflicts() == []
        assert [len((await device.store.history(path)).items) for path in ("/a/1", "/a/large")] == [3, 1]
        assert await device.store.get("/a/1") == b"hers, and later"
    assert await audit(alice) == await audit(phone)
    assert [path for *_, path, end in await audit(alice) if end == "done"] == ["/a/1", "/a/large"]


async def test_any_device_serves_and_revokes_but_a_revoked_one_takes_its_grants_along(
    town, relay, alice, bob
):
    phone = await town.link(alice, "alice", "phone", relay)
    await settle(alice, phone, bob)
    assert await answered(at_alices(bob).get("/a/1"), phone)
    await Sharing(phone).revoke((await Sharing(phone).grants())[0].id)
    await Sharing(phone).grant("bob", "/b")
    await settle(alice, phone, bob)
    assert await answered(at_alices(bob).get("/b"), alice)
    await alice.call(RevokeDevices([], town.sheet("alice"), None))
    await settle(alice, bob)
    assert "void" in await denial(at_alices(bob).get("/b"), alice)
    for listed in (await Sharing(alice).grants(ended=True), await Sharing(bob).shared(ended=True)):
        assert [grant.state for grant in listed] == ["revoked", "void"]


async def test_a_grant_follows_its_holder_to_a_new_device_but_not_what_the_old_one_passed_on(
    town, relay, alice, bob, carol
):
    await Sharing(bob).grant("carol", "/a", owner="alice")
    laptop = await town.link(bob, "bob", "laptop", relay)
    await settle(bob, laptop, alice, carol)
    await laptop.call(RevokeDevices([], town.sheet("bob"), None))
    await settle(laptop, alice, carol)
    assert await answered(at_alices(laptop).get("/a/1"), alice)
    assert "void" in await denial(at_alices(carol).get("/a/1"), alice)
    await Sharing(laptop).grant("carol", "/a", owner="alice")
    assert await answered(at_alices(carol).get("/a/1"), alice)


async def test_a_rerun_reaches_a_device_that_the_owner_has_added_since(town, relay, alice, bob):
    with pytest.raises(Queued):
        await at_alices(bob, queue=True).get("/a/1")
    await alice.lose_mail()
    phone = await town.link(alice, "alice", "phone", relay)
    await settle(alice, phone, bob)
    assert await answered(at_alices(bob).get("/a/1"), phone)


async def test_a_revocation_wins_in_any_order(town, relay, alice, bob):
    def dump(ctx):
        return [item for item in items.page(ctx, 0).items if item.kind.startswith("sharing.")]

    copies = [await town.copy(alice, name) for name in ("one", "two")]
    await answered(at_alices(bob).get("/a/1"), alice)
    before = await alice.inside(dump)
    await Sharing(alice).revoke((await Sharing(alice).grants())[0].id)
    after = await alice.inside(dump)
    for copy, order in zip(copies, (before + after, after[::-1] + before), strict=True):
        assert not (await copy.inside(lambda ctx, order=order: items.merge(ctx, order))).faults
        assert await Sharing(copy).grants(ended=True) == await Sharing(alice).grants(ended=True)
        assert await audit(copy) == [("bob", "get", "/a/1", "done")]


async def test_an_unanswered_notice_reaches_a_device_that_was_added_since(town, relay, alice, bob):
    await Sharing(alice).grant("bob", "/b")
    await alice.sync()
    await bob.lose_mail()
    laptop = await town.link(bob, "bob", "laptop", relay)
    await settle(bob, laptop)
    await settle(alice, laptop)
    assert "/b" in [grant.prefix for grant in await Sharing(laptop).shared()]
