"""What someone who copies the home can read, with and without a passphrase; and freeing space."""

import base64
import io
import os
import random

import pytest

from dag.blob import CHUNK
from node import Client, HomeTrouble, streams
from node.services.home import SetPassphrase
from node.services.messaging import File
from node.services.transfer import CollectGarbage
from tests.node.commands import User


async def test_the_passphrase_guards_every_key_and_can_be_changed(alice, bob):
    sent = await alice.send("bob", "ozymandias", files=[File("f", b"colossal wreck" * 9_999)])
    secrets = await alice.inside(lambda ctx: (ctx.me.signer.raw, ctx.node.keys._key))
    await alice.call(SetPassphrase("pässword"))
    stored = b"".join(path.read_bytes() for path in alice.folder.rglob("*") if path.is_file())
    for secret in (*secrets, b"ozymandias", b"colossal wreck"):
        assert secret not in stored
        assert base64.b64encode(secret)[:12] not in stored

    for typed, code in ((None, "locked"), ("password", "wrong_passphrase")):
        with pytest.raises(HomeTrouble) as refusal:
            async with Client.open(alice.folder, lambda typed=typed: typed):
                pass
        assert refusal.value.code == code
    async with Client.open(alice.folder, lambda: "pa\u0308ssword") as again:  # as another keyboard types it
        assert (await again.status()).passphrase
        await again.call(SetPassphrase(None))
    async with Client.open(alice.folder) as again:
        assert (await again.show(sent.id)).text == "ozymandias"


@pytest.mark.long
def test_the_passphrase_at_a_terminal(server, tmp_path):
    user = User(tmp_path / "alice").init("alice", server)
    assert "terminal" in user.error(2, "passphrase")["message"]
    user.run("passphrase", "--file", "-", stdin=b"\xef\xbb\xbfopen sesame\r\n")
    assert user.error(5, "status")["code"] == "locked"
    (tmp_path / "words").write_text("open sesame\n")
    keeper = User(user.home)
    keeper.env["PASSEPARTOUT_PASSPHRASE_FILE"] = str(tmp_path / "words")
    with keeper.serving():
        assert user.json("status")["passphrase"]


async def test_a_changed_chunk_is_noticed(alice, bob):
    sent = await alice.send("bob", files=[File("f", bytes(100_000))])
    (path,) = alice.folder.glob("chunks/*/*")
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(HomeTrouble, match="damaged"):
        await alice.files(sent.id)


async def test_gc_frees_abandoned_uploads_and_stray_files_and_nothing_else(town, alice, bob):
    kept, dropped = (random.Random(seed).randbytes(CHUNK) for seed in (1, 2))
    sent = await alice.send("bob", files=[File("f", kept)])
    await streams.upload(alice.call, io.BytesIO(kept + dropped))
    folder = next(alice.folder.glob("chunks/*"))
    (folder / (folder.name * 32)).write_bytes(dropped)  # as a crash leaves
    assert (await alice.call(CollectGarbage())).uploads == 0  # it may still be running
    assert len(list(alice.folder.glob("chunks/*/*"))) == 3

    town.skew = 601
    for path in alice.folder.glob("chunks/*/*"):
        os.utime(path, (0, 0))
    collected = await alice.call(CollectGarbage())
    assert (collected.uploads, len(list(alice.folder.glob("chunks/*/*")))) == (1, 1)
    assert collected.freed >= 2 * CHUNK
    assert await alice.files(sent.id) == [File("f", kept)]
