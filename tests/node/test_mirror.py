import asyncio
import os

import pytest

from dag.errors import Invalid
from identity.keylog import KeyLog
from identity.phrase import Phrase, Sheet
from node import items
from node.errors import BadInput, NotFound, Unreachable
from node.keys import DeviceSecrets
from node.services.devices import RevokeDevices
from node.services.home import SetSetting
from node.services.messaging import File
from node.services.mirror import CatchUp, ClearMirrors, GetMirrorStatus, Mirror, epochs, segments, updating
from node.services.mirror.epochs import Epoch
from node.services.mirror.ledger import known_epochs
from relay import mirror_client
from relay.transport import Unreachable as Lost
from tests.node.mirrors import at_relay, mirror, noise, objects, recovered
from tests.node.people import settle

MIB = 1 << 20


def test_an_epoch_ends_with_a_revocation_or_a_hand_over_and_cannot_be_planted():
    old, new = Phrase(b"o" * 32), Phrase(b"n" * 32)
    one, two, stranger = (DeviceSecrets.generate(os.urandom) for _ in range(3))
    alone = KeyLog.start(old.root, one.public, old.recovery.public, 1)
    both = alone.extend(old.root, 2, add=[two.public])
    revoked = both.extend(old.root, 3, revoke=[two.public.sign])
    rotated = both.extend(old.root, 3, successor=new.root, recovery=new.recovery.public)
    first = Epoch.start(alone, one.sign, os.urandom)
    assert [epochs.current([first], log) for log in (both, revoked, rotated)] == [first, None, None]
    assert not epochs.current(
        [Epoch.start(revoked, two.sign, os.urandom)], revoked
    )  # made ahead, by the thief

    def opens(log, secret):
        keyring = epochs.wrap([first, Epoch.start(log, stranger.sign, os.urandom)], log, os.urandom)
        return [epoch.id for epoch in epochs.unwrap(keyring, log, [secret])]

    assert (
        opens(both, two.agree) == opens(revoked, old.recovery) == opens(rotated, new.recovery) == [first.id]
    )
    assert opens(revoked, two.agree) == opens(rotated, old.recovery) == []
    with pytest.raises(Invalid, match="does not decrypt"):
        epochs.unseal([first], "b", first.seal("a", b"content", os.urandom))


async def test_the_relay_holds_no_plaintext_and_no_content_address(town, alice, bob):
    written = await alice.store.put("/ramesses/poem", b"colossal wreck " * 100_000)
    await alice.send("bob", "ozymandias", files=[File("antique.txt", b"lone and level sands", "text/plain")])
    await settle(alice, bob)
    status = await mirror(alice)
    assert (status.waiting, status.waiting_bytes, status.size > 1_500_000) == (0, 0, True)
    kept = b"".join(path.read_bytes() for path in (town.folder / "relay").iterdir())
    for secret in (
        "ramesses",
        "colossal wreck",
        "ozymandias",
        "antique",
        "level sands",
        "alice",
        written.cid,
    ):
        assert secret.encode() not in kept


async def test_devices_store_nothing_twice_and_one_catches_up_on_another(town, alice):
    await alice.store.put("/film", noise(2 * MIB + 5))
    await mirror(alice)
    chunks = objects(town, "c")
    second, _ = await recovered(town, town.sheet("alice"))
    await second.store.put("/copy", noise(2 * MIB + 5))
    await second.store.put("/note", noise(50_000, 1))
    size = (await mirror(second)).size
    assert objects(town, "c") == chunks

    await alice.lose_mail()
    assert (await alice.call(CatchUp())).troubles == []
    assert await alice.store.get("/note") == noise(50_000, 1)
    assert (await mirror(alice)).size < size + 10_000
    assert (await alice.call(CatchUp())).segments == 0


@pytest.mark.long
async def test_files_that_do_not_fit_are_not_begun_and_leave_room_for_messages(town, new_relay):
    relay = await new_relay("relay", mirror_quota=2 * MIB)
    alice, bob = await town.person("alice", relay), await town.person("bob", await new_relay("his"))
    await alice.befriend(bob)
    await alice.store.put("/large", noise(2 * MIB))
    await alice.store.put("/fits", noise(MIB, 1))
    status = await mirror(alice)
    assert (status.left_out, status.left_out_bytes, len(objects(town, "c"))) == (1, 2 * MIB, 1)
    for number in range(20):
        await alice.store.put(f"/small/{number}", noise(60_000, number + 2))
    await alice.send("bob", "still room for this")
    status = await mirror(alice)
    assert (status.full, status.waiting, status.left_out > 1, status.size <= status.quota) == (
        False,
        0,
        True,
        True,
    )

    new, outcome = await recovered(town, town.sheet("alice"))
    assert (outcome.missing_files, outcome.overflowed) == (status.left_out, False)
    assert (await new.history("bob"), await new.store.get("/fits")) == (
        ["still room for this"],
        noise(MIB, 1),
    )
    with pytest.raises(NotFound, match="not all arrived"):
        await new.store.get("/large")


@pytest.mark.long
@pytest.mark.parametrize("obstacle", ["full", "off"])
async def test_the_relay_hears_of_a_revocation_when_the_mirror_is(obstacle, town, new_relay):
    alice = await town.person("alice", await new_relay("relay", mirror_quota=12_000))
    for number in range(30 * (obstacle == "full")):
        await alice.store.put_record(f"/{number}", {"n": number})
    status = await mirror(alice)
    new, outcome = await recovered(town, town.sheet("alice"))
    assert status.full == bool(status.waiting) == outcome.overflowed == (obstacle == "full")
    await new.call(SetSetting("mirror", str(obstacle != "off")))
    keyrings = objects(town, "kr")
    assert (await new.call(RevokeDevices([], town.sheet("alice")))).warnings == []
    assert (await mirror(alice)).revoked
    assert len(objects(town, "kr")) == len(keyrings) + 1


async def test_what_follows_a_revocation_is_closed_to_that_device_even_if_the_relay_helps(town, alice):
    await mirror(alice)
    new, _ = await recovered(town, town.sheet("alice"))
    await mirror(alice)
    before = objects(town)
    await new.call(RevokeDevices([], town.sheet("alice")))
    await new.store.put("/later", noise(100_000))
    await mirror(new)
    known, log, secrets = await alice.inside(
        lambda ctx: (known_epochs(ctx), ctx.me.card.log, ctx.node.keys.secrets(ctx.me.device))
    )
    later = {name: data for name, data in objects(town).items() if name not in before}
    assert {name[0] for name in later} == set("ksc")
    for name, data in later.items():
        if name.startswith("kr"):
            assert list(epochs.unwrap(data, log, [secrets.agree])) == []
        else:
            with pytest.raises(epochs.Locked):
                epochs.unseal(known, name, data)

    at_relay(town, "UPDATE mirror_keys SET role = 'device' WHERE role = 'revoked'")
    await alice.store.put("/planted", b"by the thief")
    page = await alice.inside(lambda ctx: items.encode(items.page(ctx, 0).items))
    (relay,) = await alice.inside(lambda ctx: ctx.relays.listed())
    network = town.world.transport(lambda *_: asyncio.sleep(0))
    thief = mirror_client.MirrorClient(network, relay.url, relay.did, secrets.sign, log.did, town.world.clock)
    for each in segments.pack("s", page, known[0], log.did, secrets.sign, 1, os.urandom):
        await thief.append(*each)
    assert (await new.call(CatchUp())).segments == 0


@pytest.mark.long
@pytest.mark.parametrize("loss", ["rolled back", "rolled back and grown", "lost"])
async def test_a_mirror_that_went_back_is_filled_again(loss, town, alice):
    await alice.store.put("/early", noise(100_000))
    await mirror(alice)
    ((seq, size),) = at_relay(town, "SELECT last_seq, bytes FROM mirrors")
    await alice.store.put("/late", noise(100_000, 1))
    await mirror(alice)
    if loss == "lost":
        for table in ("mirrors", "mirror_keys", "mirror_objects", "accounts", "addresses"):
            at_relay(town, f"DELETE FROM {table}")
    elif loss == "rolled back":
        at_relay(town, "DELETE FROM mirror_objects WHERE seq > ?", seq)
        at_relay(town, "UPDATE mirrors SET last_seq = ?, bytes = ?", seq, size)
    else:
        at_relay(town, "UPDATE mirror_objects SET name = 'x' || seq, mark = 'other' WHERE seq > ?", seq)
    await alice.sync()
    town.skew += updating.REVISIT + 1
    await alice.sync()
    assert len(objects(town, "c")) == 2
    new, outcome = await recovered(town, town.sheet("alice"))
    assert (await new.store.get("/late"), outcome.warnings) == (noise(100_000, 1), [])


async def test_work_resumes_after_any_lost_answer_and_two_at_once_do_no_harm(town, alice, monkeypatch):
    await mirror(alice)
    await alice.store.put("/film", noise(3 * MIB))
    append = mirror_client.MirrorClient.append

    async def unanswered(*arguments):
        await append(*arguments)
        raise Lost("it closed the connection")

    before = len(objects(town))
    with monkeypatch.context() as patch:
        patch.setattr(mirror_client.MirrorClient, "append", unanswered)
        for _ in range(2):
            with pytest.raises(Unreachable, match="closed the connection"):
                await alice.call(Mirror())
    assert "closed" in (await alice.call(GetMirrorStatus())).relays[0].trouble
    monkeypatch.setattr(updating, "SLICE", 0)
    await asyncio.gather(mirror(alice), mirror(await town.open(alice.folder)))
    assert len(objects(town)) == before + 5  # a segment, a branch and three chunks
    status = await mirror(alice)
    assert (status.trouble, status.waiting, status.waiting_bytes) == (None, 0, 0)


@pytest.mark.long
async def test_a_page_larger_than_an_object_goes_in_parts(town, alice, monkeypatch):
    monkeypatch.setattr(items, "PAGE_BYTES", 2 * MIB)
    for number in range(25):
        await alice.store.put(f"/{number}", noise(60_000, number))
    await mirror(alice)
    new, _ = await recovered(town, town.sheet("alice"))
    assert (len(objects(town, "p")), await new.store.get("/24")) == (2, noise(60_000, 24))


@pytest.mark.long
async def test_rebuilding_drops_what_was_purged_and_keeps_what_only_the_mirror_held(town, alice):
    sheet = town.sheet("alice")
    await alice.store.put("/regret", noise(MIB))
    await mirror(alice)
    lost, _ = await recovered(town, sheet, "lost")
    await lost.store.put("/only", noise(200_000, 1))
    await mirror(lost)
    await alice.lose_mail()
    await alice.store.remove("/regret", purge=True)
    with pytest.raises(BadInput, match="another identity"):
        await alice.call(ClearMirrors(Sheet(Phrase(bytes(32))).text()))
    await alice.call(ClearMirrors(sheet))
    assert (await alice.call(GetMirrorStatus())).relays[0].updated is None
    assert 200_000 < (await mirror(alice)).size < 300_000
    new, _ = await recovered(town, sheet)
    assert await new.store.get("/only") == noise(200_000, 1)

    await new.store.put("/damaged", b"text")
    await mirror(new)
    at_relay(town, "UPDATE mirror_objects SET data = x'00' WHERE name = ?", list(objects(town, "s"))[-1])
    before = objects(town)
    with pytest.raises(BadInput, match="cannot be read"):
        await alice.call(ClearMirrors(sheet))
    assert objects(town) == before
    await alice.call(ClearMirrors(sheet, force=True))
    assert objects(town) == {}


async def test_a_relay_that_keeps_no_mirrors_is_no_trouble(town, new_relay):
    alice = await town.person("alice", await new_relay("relay", mirror_quota=0))
    status = await mirror(alice)
    assert (status.offered, status.trouble, (await alice.call(CatchUp())).troubles) == (False, None, [])
