"""The relay as a C2SP witness, for logs that other software keeps."""

import json
import os
from hashlib import sha256
from urllib.parse import quote

import pytest
from nacl.signing import VerifyKey

from dag import merkle
from dag.bases import from_base64, to_base64
from dag.checkpoint import MAX_EXTENSIONS, Checkpoint, NotaryKey, Signer
from relay import backup, client
from relay.cosigner import Cosigner
from relay.notary import Notary
from relay.server import Settings
from tests.relay.people import NETWORK

LOG = Signer("log.example", bytes(32))
BODY = Checkpoint("log.example", 1, merkle.leaf_hash(b"a")).body
MONITORED = f"notary/{sha256(b'log.example').hexdigest()}/checkpoint"


@pytest.fixture
async def witness(start_with, tmp_path):
    return await start_with(data=tmp_path / "witness", cosign_for=(LOG.key,))


async def submit(relay, text, *lines, old=0):
    request = f"old {old}\n\n{text}\n{''.join(lines)}"
    return await NETWORK.request("POST", f"{relay.url}/notary/add-checkpoint", request.encode())


async def test_extension_lines_are_cosigned_under_the_published_key(witness):
    text = BODY + "anything at all\nTimestamp: 5\n"
    _, name, signed = (await submit(witness, text, LOG.sign(text))).body.decode().split()
    published = json.loads((await NETWORK.request("GET", witness.url)).body)["witness_key"]
    key_name, key_id, key = published.split("+", 2)
    key, signed = from_base64(key), from_base64(signed)
    assert (name, key[0]) == (key_name, 4)
    assert signed[:4] == bytes.fromhex(key_id) == sha256(f"{name}\n".encode() + key).digest()[:4]
    message = f"cosignature/v1\ntime {int.from_bytes(signed[4:12])}\n{text}"
    VerifyKey(key[1:]).verify(message.encode(), signed[12:])


async def test_sixteen_large_signatures_by_unknown_keys_are_passed_over(witness):
    unknown = [f"— log.example {to_base64(os.urandom(5_000))}\n" for _ in range(16)]
    assert (await submit(witness, BODY, *unknown)).status == 403
    assert (await submit(witness, BODY, *unknown, LOG.sign(BODY))).status == 200


@pytest.mark.parametrize("name", ["n" * 256, "a\x7fb", "a\x9fb"], ids=["long", "delete", "control"])
async def test_an_unknown_key_may_have_a_name_that_no_notary_could(witness, name):
    assert (await submit(witness, BODY, f"— {name} AAAAAAAA\n", LOG.sign(BODY))).status == 200


async def test_a_relay_does_not_cosign_an_old_checkpoint_of_its_own_as_the_newest(start_with, tmp_path):
    relay = await start_with(data=tmp_path / "relay")
    (old,) = await client.stamp(NETWORK, relay.url, [bytes(32)])
    await client.stamp(NETWORK, relay.url, [bytes(32)])
    url = f"{relay.url}/notary/add-checkpoint?key={quote(relay.notary_key, safe='')}"
    assert (await NETWORK.request("POST", url, f"old 0\n\n{old.checkpoint}".encode())).status == 404


async def test_one_bad_signature_by_the_logs_key_spoils_the_note(witness):
    assert (await submit(witness, BODY, LOG.sign(BODY), LOG.sign("other\n"))).status == 403


async def test_what_is_not_a_signed_note_is_refused(witness):
    for junk in ("junk\n", "— a\tb AAAAAAAA\n", "— a+b AAAAAAAA\n", "— short AAAA\n", "\n", "— a AAAAAAAA"):
        assert (await submit(witness, BODY, LOG.sign(BODY), junk)).status == 400, junk
    for text in (BODY + "a\x00b\n", BODY + "\nafter an empty line\n", BODY + "x" * MAX_EXTENSIONS + "\n"):
        assert (await submit(witness, text, LOG.sign(text))).status == 400


async def test_monitors_get_the_last_cosigned_note_even_after_a_restore(start_with, new_place, tmp_path):
    place, later = new_place(), new_place()
    relay = await start_with(**place, cosign_for=(LOG.key,))
    assert (await NETWORK.request("GET", f"{relay.url}/{MONITORED}")).status == 404
    await submit(relay, BODY, LOG.sign(BODY))
    text = BODY + "again\n"
    cosignature = (await submit(relay, text, "— other AAAAAAAA\n", LOG.sign(text), old=1)).body
    rival = BODY.replace(to_base64(merkle.leaf_hash(b"a")), to_base64(bytes(32)))
    assert (await submit(relay, rival, LOG.sign(rival), old=1)).status == 422

    await backup.back_up(Settings(**place), tmp_path / "copy")
    await backup.restore(Settings(**later), tmp_path / "copy")
    for each in (relay, await start_with(**later)):
        note = (await NETWORK.request("GET", f"{each.url}/{MONITORED}")).body
        assert note == f"{text}\n{LOG.sign(text)}".encode() + cosignature


async def test_a_cosignature_with_no_time_is_left_out_of_a_stamp(start_with, tmp_path, monkeypatch):
    timeless = await start_with(data=tmp_path / "timeless")
    key, cosign = NotaryKey.parse(timeless.notary_key), Signer.cosign
    monkeypatch.setattr(
        Signer, "cosign", lambda self, body, time: cosign(self, body, time * (self.key != key))
    )
    relay = await start_with(data=tmp_path / "relay", cosigners=(timeless.url,))
    (stamp,) = await client.stamp(NETWORK, relay.url, [bytes(32)])
    assert stamp.keys == [relay.notary_key]


@pytest.mark.parametrize(
    ("before", "after", "counts"),
    [
        (lambda line: f"— other {to_base64(bytes(5_000))}\n" * 15, lambda line: "", True),
        (lambda line: line[:-9] + "AAAAAA==\n", lambda line: "", False),
        (lambda line: "", lambda line: line[:-9] + "AAAAAA==\n", False),
    ],
    ids=["large unknown ones", "a bad one first", "a bad one last"],
)
async def test_a_cosigners_answer_is_read_as_a_notes_signatures(
    start_with, tmp_path, monkeypatch, before, after, counts
):
    async def among_others(*arguments, cosign=Notary.cosign):
        line = await cosign(*arguments)
        return before(line) + line + after(line)

    monkeypatch.setattr(Notary, "cosign", among_others)
    other = await start_with(data=tmp_path / "other")
    relay = await start_with(data=tmp_path / "relay", cosigners=(other.url,))
    (stamp,) = await client.stamp(NETWORK, relay.url, [bytes(32)])
    assert (other.notary_key in stamp.keys) == counts


async def test_a_log_keeps_its_connection_to_a_cosigner(start_with, tmp_path, monkeypatch):
    dialled = []

    async def counted(self, url, address, admit=Cosigner._admit):
        dialled.append(url)
        await admit(self, url, address)

    monkeypatch.setattr(Cosigner, "_admit", counted)
    other = await start_with(data=tmp_path / "other")
    relay = await start_with(data=tmp_path / "relay", cosigners=(other.url,))
    for _ in range(5):
        (stamp,) = await client.stamp(NETWORK, relay.url, [bytes(32)])
        assert other.notary_key in stamp.keys
    assert len(dialled) < 5
