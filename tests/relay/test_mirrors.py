import asyncio
import os
import time
from hashlib import sha256

import pytest

from dag import codec
from identity.keylog import DeviceKeys, KeyLog
from identity.keys import SecretKey
from identity.phrase import Phrase
from relay import client, mirror_wire, wire
from relay.mirror_client import MirrorClient
from relay.mirror_wire import MAX_OBJECT, OVERHEAD, SPARE_EACH, MirrorRequest
from relay.storage import mirrors
from relay.wire import Refused
from tests.relay.people import NETWORK, Person, eventually, send
from tests.relay.test_operating import operate


def keys_of(person):
    return DeviceKeys(*(key.public.raw for key in person.keys))


class Owner:
    """A person with two devices, of which the first has an account."""

    def __init__(self, relay):
        self.relay, self.phrase = relay, Phrase(os.urandom(32))
        self.first, self.second = Person(relay), Person(relay)
        log = KeyLog.start(self.phrase.root, keys_of(self.first), self.phrase.recovery.public, 1)
        self.log = log.extend(self.phrase.root, 2, add=[keys_of(self.second)])
        self.one, self.two = self.using(self.first.keys[0]), self.using(self.second.keys[0])
        self.root = self.using(self.phrase.root, named=False)

    def using(self, key, *, named=True, relay=None, clock=time.time):
        relay = relay or self.relay
        return MirrorClient(NETWORK, relay.url, relay.did, key, self.log.did if named else None, clock)

    async def open(self):
        await self.first.join()
        await self.one.page(log=self.log, opening=True)
        return self


async def refusal(work):
    with pytest.raises(Refused) as caught:
        await work
    return caught.value.code


async def read(mirror, *names):
    return [data async for batch in mirror.read(names) for _, data in batch]


async def test_devices_append_list_and_read_and_nothing_is_replaced(relay, monkeypatch):
    monkeypatch.setattr(mirrors, "PAGE", 4)
    ann, large = await Owner(relay).open(), os.urandom(MAX_OBJECT)
    first = await ann.one.append("z", large)
    assert await ann.two.append("z", b"other") == first
    await asyncio.gather(*(each.append(f"n{n}", b"%d" % n) for n in range(4) for each in (ann.one, ann.two)))
    head, tail = await ann.two.page(), await ann.two.page(4)
    assert (head.more, tail.more, head.entries[0], head.mark) == (True, False, first, tail.entries[0].mark)
    assert [entry.seq for entry in head.entries + tail.entries] == [1, 2, 3, 4, 5]
    assert head.used == MAX_OBJECT + 4 + 5 * OVERHEAD
    assert await read(ann.root, "n1", "z", "absent", "n3", "z") == [b"1", large, None, b"3", large]
    assert await refusal(ann.one.append("y", large + b"!")) == wire.TOO_LARGE
    assert await refusal(ann.root.append("y", b"!")) == wire.DENIED


async def test_opening_takes_a_live_device_with_an_account_of_its_own(start):
    ann = Owner(await start(tokens=("let-me-in",)))
    assert await refusal(ann.one.page(log=ann.log, opening=True)) == wire.NOT_ENROLLED
    await ann.first.join("let-me-in")
    assert await refusal(ann.one.page(log=ann.log)) == wire.NO_MIRROR
    stranger = ann.using(SecretKey.generate("Ed25519"))
    assert await refusal(stranger.page(log=ann.log, opening=True)) == wire.DENIED
    await asyncio.gather(*(ann.one.page(log=ann.log, opening=True) for _ in range(3)))
    assert await refusal(stranger.page()) == await refusal(read(stranger, "a")) == wire.DENIED

    phrase = Phrase(bytes(32))
    ann.log = KeyLog.start(phrase.root, keys_of(ann.first), phrase.recovery.public, 1)
    assert await refusal(ann.using(ann.first.keys[0]).page(log=ann.log, opening=True)) == wire.DENIED


async def test_a_revocation_holds_whoever_brings_it_and_whatever_is_shown_later(relay):
    ann = await Owner(relay).open()
    await ann.one.append("a", b"1")
    revoked = ann.log.extend(ann.phrase.root, 3, revoke=[keys_of(ann.first).sign])
    assert await refusal(ann.one.page(log=revoked)) == wire.REVOKED
    for attempt in (ann.one.page(log=ann.log, opening=True), ann.one.append("b", b"2"), read(ann.one, "a")):
        assert await refusal(attempt) == wire.REVOKED
    assert (await ann.two.page(log=ann.log)).log == revoked.blocks


async def test_only_the_current_root_finds_and_clears(relay):
    ann, new, thief = await Owner(relay).open(), Phrase(b"n" * 32), Phrase(b"t" * 32)
    stale = (await ann.root.page()).mark
    mark = (await ann.one.append("a", b"1")).mark
    await ann.one.page(log=ann.log.extend(ann.phrase.root, 3, successor=new.root))
    rival = ann.log.extend(ann.phrase.root, 3, successor=thief.root)
    assert await refusal(ann.using(thief.root).page(log=rival)) == wire.DENIED
    assert await refusal(ann.using(thief.root, named=False).page()) == wire.NO_MIRROR
    assert await refusal(ann.root.page()) == await refusal(ann.root.clear(mark)) == wire.REVOKED
    assert await refusal(ann.one.clear(mark)) == wire.DENIED

    root = ann.using(new.root, named=False)
    assert await refusal(root.clear(stale)) == wire.CHANGED
    assert await read(root, "a") == [b"1"]
    await root.clear(mark)
    page = await ann.one.page()
    assert (page.entries, page.used) == ([], 0)
    await ann.one.append("a", b"2")
    assert await refusal(root.clear(mark)) == wire.CHANGED  # so a request cannot be played again


async def test_a_full_mirror_blocks_neither_mail_nor_keys_nor_a_revocation(start):
    relay = await start(quota=10_000)
    ann = await Owner(relay).open()
    assert (await client.describe(NETWORK, relay.url)).limits.mirror_quota == 10_000
    await ann.one.append("a", bytes(10_000 - OVERHEAD))
    assert await refusal(ann.one.append("b", b"1")) == wire.OVER_QUOTA
    await ann.one.append("a", b"is there already")
    await send(relay, ann.first.address, "m" * 9000)
    await ann.two.append("k1", bytes(SPARE_EACH - OVERHEAD))
    assert await refusal(ann.two.append("k2", b"1")) == wire.OVER_QUOTA
    await ann.one.append("k3", b"another device's spare room is its own")
    await ann.one.page(log=ann.log.extend(ann.phrase.root, 3, revoke=[keys_of(ann.second).sign]))
    assert await refusal(ann.two.page()) == wire.REVOKED


async def test_mirrors_leave_half_of_the_capacity_to_mail(start):
    relay = await start(capacity=100_000)
    ann = await Owner(relay).open()
    await ann.one.append("a", bytes(48_000))
    assert await refusal(ann.one.append("b", bytes(1000))) == wire.OVER_QUOTA
    await ann.one.append("k", bytes(1000))
    await send(relay, ann.first.address, "m" * 49_000)
    assert await refusal(send(relay, ann.first.address, "m" * 2000)) == wire.OVER_QUOTA


async def test_an_unused_mirror_expires_and_a_relay_may_keep_none(start):
    ann = await Owner(await start(mirror_retention=-1, sweep=0.05)).open()

    async def gone():
        outcome, *_ = await asyncio.gather(ann.root.page(), return_exceptions=True)
        return getattr(outcome, "code", None) == wire.NO_MIRROR

    await eventually(gone)
    assert await refusal(Owner(await start(mirror_quota=0)).open()) == wire.NO_MIRROR


async def test_usage_backup_restore_and_bans_cover_mirrors(place, new_place, start_with, tmp_path):
    ann = await Owner(await start_with(**place)).open()
    await ann.one.append("a", bytes(1000))
    usage = await operate(place, "usage")
    assert (usage["mirrors"], usage["largest"][0]["mirror_bytes"]) == (1, 1000 + OVERHEAD)

    elsewhere = new_place()
    await operate(place, "backup", "-o", tmp_path / "copy")
    assert (await operate(elsewhere, "restore", tmp_path / "copy"))["mirror_bytes"] == usage["mirror_bytes"]
    restored = ann.using(ann.phrase.root, named=False, relay=await start_with(**elsewhere))
    assert await read(restored, "a") == [bytes(1000)]

    assert (await operate(place, "ban", ann.log.did))["did"] == ann.first.account
    await ann.second.join()
    escape = ann.log.extend(ann.phrase.root, 3, revoke=[keys_of(ann.first).sign])
    assert await refusal(ann.two.page(log=escape)) == await refusal(ann.root.page()) == wire.BANNED
    await operate(place, "ban", ann.log.did, "--undo")
    await ann.two.page(log=escape)
    assert (await operate(place, "ban", ann.log.did, "--purge"))["did"] == ann.second.account
    assert (await operate(place, "usage"))["mirror_bytes"] == 0


async def test_a_request_is_bound_to_its_relay_its_time_and_its_payload(relay):
    ann = await Owner(relay).open()

    async def status(payload=b"1", cut=None, **changes):
        fields = {"relay": relay.did, "time": int(time.time()), "op": "append", "did": ann.log.did}
        fields |= {"payload": sha256(b"1").digest(), "names": ("a",), "after": 0, "mark": ""}
        body = mirror_wire.frame(MirrorRequest(**fields | changes), ann.first.keys[0], payload)
        return (await NETWORK.request("POST", relay.url + "/mirror", body[:cut])).status

    assert await status(relay="did:web:other.example") == 403
    assert await status(time=int(time.time()) - 1000) == 410
    bad = [{"payload": b"2"}, {"names": ()}, {"did": "did:\0"}, {"op": "list"}, {"op": "read", "names": ()}]
    assert [await status(**each) for each in (*bad, {"cut": 0}, {"cut": 3}, {"cut": 99})] == [400] * 8
    other = codec.encode(Owner(relay).log.blocks)
    assert await status(other, op="open") == 400
    assert await status(bytes(2 << 20)) == 413
    assert (await ann.one.page()).entries == []
    assert await status() == 200
    assert await read(ann.using(ann.first.keys[0], clock=lambda: 5), "a") == [b"1"]


async def test_a_large_upload_slows_the_mirror_and_not_the_mail(start_with, tmp_path):
    relay = await start_with(data=tmp_path, rate=0.25)
    ann = Owner(relay)
    await refusal(ann.one.append("a", bytes(MAX_OBJECT)))
    assert await refusal(ann.one.page()) == wire.RATE_LIMITED
    await ann.first.mediator.enrol()
