"""What an archive brings back, and what cannot pass for one."""

import hashlib
import io
import random

import pytest

from dag import car, signed
from dag.blob import CHUNK
from dag.cid import CID
from identity.keylog import KeyLog
from identity.phrase import Phrase, Sheet
from node import BadInput
from node.archive.envelope import FRAME, Encrypting
from node.archive.format import Ending, Head
from node.archive.reading import Archive
from node.archive.restoring import restore, restore_into
from node.archive.writing import export
from node.home import Home
from node.proof.verify import verify
from node.services.credentials import ReadKeyLog
from node.services.devices import RevokeDevices, Rotate
from node.services.messaging import File
from relay.server import Settings, running
from tests.credentials.issuers import key, keys_of
from tests.node.people import settle

BIG = random.Random(1).randbytes(2 * CHUNK + 5)


async def archive_of(person, **options):
    file = io.BytesIO()
    return await export(person, file.write, **options), file


async def restored(town, file, name="alice", relays=()):
    done = await restore(Home(town.folder / "new"), file, town.sheet(name), relays, world=town.world)
    return done, await town.open(town.folder / "new")


def car_of(*blocks):
    return car.header([blocks[0][0]]) + b"".join(car.section(*each) for each in blocks)


async def test_all_comes_back_on_an_empty_machine_and_contacts_go_on(town, relay, alice, bob):
    sent = await alice.send("bob", "the deed", files=[File("deed.pdf", b"%PDF")], notarize=True)
    await bob.send("alice", "agreed")
    await settle(alice, bob)
    for path, data in (("/a", b"first"), ("/a", BIG), ("/copy", BIG), ("/empty", b"")):
        await alice.store.put(path, data)
    first = verify(await alice.prove(sent.id))
    done, file = await archive_of(alice)
    assert len(BIG) < done.size == file.tell() < len(BIG) + 50_000  # equal chunks are written once
    for secret in (b"the deed", BIG[:32], alice.did.encode(), relay.url.encode()):
        assert secret not in file.getvalue()

    done, new = await restored(town, file)
    assert (done.created, done.faults, done.unfinished, done.relays) == (True, [], 0, [relay.url])
    assert (new.did, await new.history("bob")) == (alice.did, await alice.history("bob"))
    assert [await new.store.get(path) for path in ("/a", "/copy", "/empty")] == [BIG, BIG, b""]
    assert len((await new.store.history("/a")).items) == 2
    again = verify(await new.prove(sent.id, reveal_content=True), require=["receipt"])
    assert (again.content, again.notarized) == ("the deed", first.notarized)

    await bob.sync()
    await bob.send("alice", "welcome back")
    assert "welcome back" in await new.texts()
    again = await restore_into(new, file, town.sheet("alice"))
    assert (again.created, again.faults, again.blocks, again.address) == (False, [], 0, done.address)
    assert again.changed == 0


async def test_a_damaged_message_does_not_take_the_rest_of_its_conversation_with_it(town, alice, bob):
    sent = [await alice.send("bob", text) for text in ("rots", "stays")]
    await alice.sql("UPDATE bodies SET content = zeroblob(99) WHERE event = ?", CID.parse(sent[0].id))
    done, new = await restored(town, (await archive_of(alice))[1])
    assert (done.faults, await new.history("bob")) == ([], ["stays"])


async def test_a_merge_keeps_what_is_newer_and_what_was_erased_stays_erased(town, alice, bob):
    sent = await alice.send("bob", "regretted")
    await alice.store.put("/gone", BIG)
    await alice.store.put("/note", b"old")
    _, file = await archive_of(alice, encrypted=False)
    await alice.forget(sent.id)
    await alice.store.remove("/gone", purge=True)
    await alice.store.put("/note", b"new")
    done = await restore_into(alice, file, None)
    assert (done.blocks, done.unfinished, await alice.store.get("/note")) == (0, 0, b"new")
    assert ((await alice.show(sent.id)).text, len((await alice.store.ls()).items)) == (None, 1)


async def test_it_needs_no_relay(town, relay):
    async with running(Settings(data=town.folder / "closing", rate=0)) as closing:
        carol = await town.person("carol", closing)
    await carol.store.put("/a", b"kept")
    _, file = await archive_of(carol)
    done, new = await restored(town, file, "carol")
    assert (done.relays, len(done.warnings), await new.store.get("/a")) == ([], 1, b"kept")
    assert (await restore_into(new, file, town.sheet("carol"), [relay.url])).relays == [relay.url]


async def test_another_identity_changes_nothing(town, alice, bob):
    before = await bob.sql("SELECT * FROM changes")
    for encrypted in (True, False):
        _, file = await archive_of(alice, encrypted=encrypted)
        for sheet in ("alice", "bob"):
            with pytest.raises(BadInput, match="another identity"):
                await restore_into(bob, file, town.sheet(sheet))
        with pytest.raises(BadInput, match="another identity"):
            await restored(town, file, "bob")
    assert (await bob.sql("SELECT * FROM changes"), (town.folder / "new").exists()) == (before, False)


async def test_any_cut_or_change_is_refused_before_a_home_is_made(town):
    carol = await town.person("carol")
    await carol.store.put("/a", BIG)
    whole, bare = [(await archive_of(carol, encrypted=each))[1].getvalue() for each in (True, False)]
    start, frame, blocks = 175, FRAME + 17, list(car.read(io.BytesIO(bare))[1])
    spoiled = [whole[:at] for at in (0, 30, start, start + frame, start + 2 * frame, -1)]
    spoiled += [whole + b"\0", whole[:start] + whole[start + frame :], whole.replace(b"ive 1", b"ive 2", 1)]
    for data in (whole, bare):
        places = (*range(0, 200, 13), 900, CHUNK, len(data) - 1)
        spoiled += [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in places]
    spoiled += [car_of(*blocks[:at], *blocks[at + 1 :]) for at in range(len(blocks))]
    spoiled += [car_of(*blocks, blocks[2]), car_of(*blocks[:-1], blocks[-2], blocks[-1])]
    for data in spoiled:
        with pytest.raises(BadInput):
            await restored(town, io.BytesIO(data), "carol")
    assert not (town.folder / "new").exists()

    archive = Archive(file := io.BytesIO(bare), None)
    archive.check(lambda _: None)
    file.seek(0)
    file.write(car_of(blocks[0], (CID.of(page := b"\xa1\x65items\x80"), page), *blocks[1:]))
    with pytest.raises(BadInput, match="changed while"):
        next(archive.checked(lambda _: None))


def forged(signer, log, recovery, did):
    head = signed.sign(Head(1, "mallory", log.blocks, []), signer)
    end = signed.sign(Ending(hashlib.sha256(head.cid.raw).digest()), signer)
    envelope = Encrypting((file := io.BytesIO()).write, did, recovery)
    envelope.write(car_of((head.cid, head.block), (end.cid, end.block)))
    envelope.finish()
    return file


async def test_the_public_key_log_is_not_enough_to_forge_one(town, alice):
    log, phrase = (
        KeyLog.load(await alice.call(ReadKeyLog(alice.did))),
        Sheet.parse(town.sheet("alice")).phrase,
    )
    own = KeyLog.start(key(1), keys_of(key(2)), phrase.recovery.public, 1)  # which names her recovery key
    for claimed, reason in ((log, "not signed by a device"), (own, "another identity")):
        file = forged(key(2), claimed, log.recovery, alice.did)
        with pytest.raises(BadInput, match=reason):
            await restore_into(alice, file, town.sheet("alice"))
        with pytest.raises(BadInput, match=reason):
            await restored(town, file)


async def test_after_a_revocation_and_a_rotate(town, alice):
    old, new_sheet = town.sheet("alice"), Sheet(Phrase(bytes(32)), did=alice.did).text()
    log, (_, file) = KeyLog.load(await alice.call(ReadKeyLog(alice.did))), await archive_of(alice)
    _, new = await restored(town, file)
    await new.call(RevokeDevices([], old, None))
    await new.call(Rotate(old, new_sheet))
    done = await restore_into(new, file, old)
    assert (done.faults, "has been revoked" in done.warnings[0]) == ([], True)
    with pytest.raises(BadInput, match="this identity's, but") as refused:
        await restore(Home(town.folder / "third"), file, new_sheet)
    assert "`passepartout recover`" in refused.value.hint

    stolen = log.extend(Sheet.parse(old).phrase.root, 1, add=[keys_of(key(2))])
    with pytest.raises(BadInput, match="had been replaced"):
        await restore_into(new, forged(key(2), stolen, log.recovery, alice.did), old)
    _, later = await archive_of(new)
    with pytest.raises(BadInput, match="does not open"):
        await restore_into(new, later, old)
    assert (await restore(Home(town.folder / "third"), later, new_sheet)).did == alice.did


async def test_damage_is_reported_the_rest_is_kept_and_an_older_archive_mends_it(town):
    carol = await town.person("carol")
    await carol.store.put("/lost", BIG)
    _, good = await archive_of(carol)
    one, other = sorted(path for path in carol.node.home.chunks.glob("*/*"))
    one.unlink()
    other.write_bytes(b"rot")
    await carol.store.put("/sound", BIG[::-1])
    done, file = await archive_of(carol)
    assert [lack.what for lack in done.lacks] == [(await carol.store.stat("/lost")).version]
    done, new = await restored(town, file, "carol")
    assert (done.unfinished, await new.store.get("/sound")) == (1, BIG[::-1])
    for home in (carol, new):
        assert (await restore_into(home, good, town.sheet("carol"))).blocks == 2
        assert await home.store.get("/lost") == BIG


async def test_a_damaged_message_does_not_stop_the_export(town, alice, bob):
    sent = [await alice.send("bob", text) for text in ("stays", "rots")]
    await alice.sql("UPDATE bodies SET content = zeroblob(99) WHERE event = ?", CID.parse(sent[1].id))
    done, file = await archive_of(alice)
    assert [sent[1].id in lack.what for lack in done.lacks] == [True]
    _, new = await restored(town, file)
    assert await new.history("bob") == ["stays"]
