import asyncio
import json
import os
import shutil
import socket
import time
from urllib.parse import quote

import pytest

from dag import merkle
from dag.bases import from_base64, to_base64
from dag.checkpoint import Checkpoint, NotaryKey, Signer, check_stamp, split_note
from relay import client, cosigner, notary, state
from relay.keys import notary_signer
from relay.server import Settings, running
from tests.relay.people import NETWORK, eventually
from tests.relay.running import free_port


async def get(relay, path):
    response = await NETWORK.request("GET", f"{relay.url}/notary/{path}")
    return [from_base64(each) for each in json.loads(response.body)["hashes"]]


async def stamped(relay):
    """A new leaf's checkpoint, and the keys that witnessed it."""
    leaf = os.urandom(32)
    (stamp,) = await client.stamp(NETWORK, relay.url, [leaf])
    return split_note(stamp.checkpoint)[0], [each.key for each in check_stamp(stamp, leaf)]


class Log:
    """Another's log, which can be told to lie."""

    def __init__(self, signer=None, leaves=b"abcdefgh"):
        self.signer = signer or notary_signer(os.urandom(32))
        self.origin = f"{self.signer.key.name}/1"
        self.hashes = merkle.append(0, [bytes([leaf]) for leaf in leaves], {})

    def checkpoint(self, size):
        return Checkpoint(self.origin, size, merkle.root(size, self.hashes))

    async def submit(self, relay, old, size, *, key=None, proof=None):
        checkpoint = self.checkpoint(size)
        proof = proof or (merkle.prove_consistency(old, size, self.hashes) if 0 < old <= size else [])
        note = checkpoint.note([self.signer.sign(checkpoint.body)])
        body = "".join([f"old {old}\n", *(to_base64(each) + "\n" for each in proof), "\n", note])
        url = f"{relay.url}/notary/add-checkpoint?key={quote(str(key or self.signer.key), safe='')}"
        return await NETWORK.request("POST", url, body.encode())


async def test_stamps_made_at_once_are_timed_and_share_one_growing_log(relay):
    before = int(time.time())
    batches = [[os.urandom(32) for _ in range(count)] for count in (1, 300, 2, 1, 7)]
    answers = await asyncio.gather(*(client.stamp(NETWORK, relay.url, batch) for batch in batches))
    logged = {}
    for batch, stamps in zip(batches, answers, strict=True):
        for leaf, stamp in zip(batch, stamps, strict=True):
            ((key, when),) = check_stamp(stamp, leaf)
            assert (key, before <= when <= time.time()) == (relay.notary_key, True)
            logged[stamp.index] = leaf
    hashes = merkle.append(0, [logged[index] for index in range(311)], {})
    for note in {stamp.checkpoint for stamps in answers for stamp in stamps}:
        checkpoint, _ = split_note(note)
        assert checkpoint.root == merkle.root(checkpoint.size, hashes)
    assert await get(relay, "inclusion?index=5&size=300") == merkle.prove_inclusion(5, 300, hashes)
    assert await get(relay, "consistency?old=7&size=311") == merkle.prove_consistency(7, 311, hashes)


async def test_bad_requests_log_nothing(relay):
    good = to_base64(bytes(32))
    for leaves in ([], [good, to_base64(bytes(31))], [good, "!"], [7], [good] * 257, None):
        body = json.dumps({"leaves": leaves}).encode()
        assert (await NETWORK.request("POST", f"{relay.url}/notary/stamp", body)).status == 400
    for path, status in [
        ("inclusion?index=0&size=1", 404),
        ("inclusion?index=0&size=0", 404),
        ("inclusion?index=-1&size=0", 400),
        (f"inclusion?index=0&size={10**30}", 400),
        ("consistency?old=0&size=0", 400),
        ("consistency?old=1&size=2", 404),
    ]:
        assert (await NETWORK.request("GET", f"{relay.url}/notary/{path}")).status == status
    note = (await NETWORK.request("GET", f"{relay.url}/notary/checkpoint")).body.decode()
    assert split_note(note)[0][1:] == (0, merkle.EMPTY_ROOT)


async def test_the_log_goes_on_after_a_restart_and_starts_afresh_when_told(place, start_with):
    async with running(Settings(**place)) as relay:
        first, _ = await stamped(relay)
    relay = await start_with(**place)
    second, _ = await stamped(relay)
    assert (second.origin, second.size) == (first.origin, 2)
    merkle.check_consistency(1, first.root, 2, second.root, await get(relay, "consistency?old=1&size=2"))
    async with state.opened(Settings(**place)) as storage:
        await notary.begin_log(storage, replace=True)
    third, keys = await stamped(relay)
    assert (third.origin != first.origin, third.size, keys) == (True, 1, [relay.notary_key])


async def test_cosigners_add_their_times(start):
    first, second = await start(), await start()
    relay = await start(cosigners=(first.url, second.url, first.url + "/../"))
    for _, keys in [await stamped(relay), *await asyncio.gather(*(stamped(relay) for _ in range(5)))]:
        assert keys == [relay.notary_key, first.notary_key, second.notary_key]


async def test_two_relays_cosign_each_other_and_neither_itself(start):
    ports = free_port(), free_port()
    urls = tuple(f"http://127.0.0.1:{port}" for port in ports)
    one, two = [await start(listen=("127.0.0.1", port), cosigners=urls) for port in ports]
    (_, by_one), (_, by_two) = await asyncio.gather(stamped(one), stamped(two))
    assert by_one == by_two[::-1] == [one.notary_key, two.notary_key]


async def test_a_cosigner_follows_a_log_that_only_grows(relay):
    log = Log()
    answer = await log.submit(relay, 0, 3)
    when = NotaryKey.parse(relay.notary_key).check_cosignature(log.checkpoint(3).body, answer.body.decode())
    assert abs(when - time.time()) < 60
    for old in (0, 2, 4):
        answer = await log.submit(relay, old, 5)
        assert (answer.status, answer.headers["content-type"], answer.body) == (
            409,
            "text/x.tlog.size",
            b"3\n",
        )

    rewritten = Log(log.signer, b"abXdefgh")
    assert (await rewritten.submit(relay, 3, 5)).status == 422
    assert (await rewritten.submit(relay, 3, 3)).status == 422
    assert (await log.submit(relay, 3, 2)).status == 400
    assert (await Log().submit(relay, 0, 2, proof=[bytes(32)])).status == 422
    assert [(await log.submit(relay, *sizes)).status for sizes in [(3, 3), (3, 5)]] == [200, 200]

    rivals = await asyncio.gather(log.submit(relay, 5, 8), Log(log.signer, b"abcdeXYZ").submit(relay, 5, 8))
    assert sorted(answer.status for answer in rivals) == [200, 409]


async def test_nobody_can_speak_for_another_log(start):
    relay, log = await start(), Log()
    impostor = Log(Signer(log.signer.key.name, bytes(32)))
    assert (await impostor.submit(relay, 0, 8)).status == 404
    assert (await impostor.submit(relay, 0, 8, key=log.signer.key)).status == 403
    for body in (b"", b"old 01\n\n", b"old 0\n\n\xff\n1\n" + to_base64(bytes(32)).encode() + b"\n\nx\n"):
        assert (await NETWORK.request("POST", f"{relay.url}/notary/add-checkpoint", body)).status == 400
    assert (await log.submit(relay, 0, 1)).status == 200

    listed = Log(Signer("log.example", bytes(32)))
    choosy = await start(cosign_for=(listed.signer.key,))
    assert [(await each.submit(choosy, 0, 1)).status for each in (listed, log)] == [200, 404]


async def test_a_relay_put_back_in_time_loses_its_cosigner_until_it_starts_a_new_log(
    start_with, tmp_path, monkeypatch
):
    monkeypatch.setattr(cosigner, "FIRST_REST", 0)
    witness = await start_with(data=tmp_path / "witness")

    async def witnesses(folder, count):
        async with running(Settings(data=tmp_path / folder, cosigners=(witness.url,))) as relay:
            return [len((await stamped(relay))[1]) for _ in range(count)]

    assert await witnesses("relay", 1) == [2]
    shutil.copytree(tmp_path / "relay", tmp_path / "copy")
    assert await witnesses("relay", 2) == [2, 2]
    assert await witnesses("copy", 5) == [1] * 5  # shorter than what was cosigned, as long, then longer
    async with state.opened(Settings(data=tmp_path / "copy")) as storage:
        await notary.begin_log(storage, replace=True)
    assert await witnesses("copy", 1) == [2]


@pytest.mark.parametrize("mute", [True, False], ids=["mute", "down"])
async def test_a_dead_cosigner_is_left_alone_and_taken_back_later(start_with, tmp_path, monkeypatch, mute):
    monkeypatch.setattr(cosigner, "FIRST_REST", 1.0)
    monkeypatch.setattr(notary, "COSIGNER_WAIT", 0.7)
    alive = await start_with(data=tmp_path / "alive")
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        address = dead.getsockname()
        if mute:
            dead.listen()
        cosigners = (f"http://127.0.0.1:{address[1]}", alive.url)
        relay = await start_with(
            data=tmp_path / "relay", cosigners=cosigners, metrics_listen=("127.0.0.1", 0)
        )
        for _ in range(3):
            assert (await stamped(relay))[1] == [relay.notary_key, alive.notary_key]
        assert b'outcome="failed"} 1.0' in (await NETWORK.request("GET", relay.metrics_url)).body
    revived = await start_with(data=tmp_path / "revived", listen=address)

    async def cosigned():
        return revived.notary_key in (await stamped(relay))[1]

    await eventually(cosigned)
