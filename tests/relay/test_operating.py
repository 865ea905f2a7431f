"""The `relay` command, as an operator uses it."""

import asyncio
import contextlib
import json
import os
import resource
import socket
import sqlite3
import stat
import subprocess
import sys

import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from dag.checkpoint import split_note
from node.cli.relay import relay as relay_command
from node.errors import BadInput, HomeTrouble, NotFound
from relay import client, state, wire
from relay.client import Refused, Unreachable
from relay.server import CannotStart, Settings, running
from relay.storage import schema
from tests.relay.people import NETWORK, Person, send, take, texts
from tests.relay.running import COMMAND, ROOT, RelayProcess, command

pytestmark = pytest.mark.long


async def operate(place, *arguments):
    """Run a subcommand in this process, and give its JSON."""
    ((name, value),) = place.items()
    line = [*map(str, arguments), f"--{name}", str(value), "--json"]
    result = await asyncio.to_thread(CliRunner().invoke, relay_command, line, catch_exceptions=False)
    return json.loads(result.stdout)


def test_it_says_when_it_is_ready_and_takes_its_settings_from_the_environment(tmp_path):
    chosen = {
        "LISTEN": "0",
        "MAX_MESSAGE": "1MiB",
        "QUOTA": "2MB",
        "RETENTION": "2h",
        "TOKEN": "12345678, abcdefgh",
    }
    env = os.environ | {f"PASSEPARTOUT_RELAY_{name}": value for name, value in chosen.items()}
    env |= {"XDG_DATA_HOME": str(tmp_path), "HOME": str(tmp_path)}
    with subprocess.Popen(
        [*COMMAND, "--rate", "7"], cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            word, url = process.stdout.readline().split()
            limits = asyncio.run(client.describe(NETWORK, url)).limits
        finally:
            process.terminate()
        assert (process.stdout.read(), process.wait()) == ("", 0)
    assert (word, url.rpartition(":")[0]) == ("ready", "http://127.0.0.1")
    assert limits == client.Limits(2**20, 2_000_000, 7200, 7, "token", 2_000_000, 365 * 86_400)
    (key,) = tmp_path.glob("**/passepartout-relay/relay/relay.key")
    assert {stat.S_IMODE(path.stat().st_mode) for path in key.parent.iterdir()} == {0o600}


def test_every_option_is_a_variable_and_is_documented():
    page = (ROOT / "docs" / "relay.md").read_text()
    for option in relay_command.params:
        if option.name not in ("home", "json"):
            assert option.envvar == "PASSEPARTOUT_RELAY" + option.opts[0][1:].replace("-", "_").upper()
            assert f"| `{option.opts[0]}" in page


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--listen", "nowhere"], "HOST:PORT"),
        (["--url", "relay.example"], "https://relay.example"),
        (["--url", "https://relay.example/#token"], "plain http"),
        (["--quota", "lots"], "16MiB"),
        (["--max-message", "1GB"], "64MiB"),
        (["--retention", "0"], "from 1s"),
        (["--rate", "nan"], "0 or more"),
        (["--trusted-proxy", "nginx"], "network"),
        (["--token", "short"], "8 to 256"),
        (["--cosign-for", "key"], "notary key"),
    ],
)
def test_a_bad_value_is_explained(flags, words):
    result = CliRunner().invoke(relay_command, flags)
    assert result.exit_code == 2
    assert flags[0] in result.stderr
    assert words in result.stderr


def test_trouble_at_the_start_has_a_message_and_a_status(tmp_path):
    (tmp_path / "file").touch()
    with RelayProcess(tmp_path) as relay, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"postgresql://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/relay"
        for flags, status, words in [
            (["--data", tmp_path / "other", "--listen", relay.port], 2, "Cannot listen"),
            (["--data", relay.data, "--listen", "0.0.0.0:0"], 2, "Give --url"),
            (["--data", relay.data], 5, "already running"),
            (["--data", tmp_path / "file"], 5, "Cannot use"),
            (["--data", tmp_path, "--registration", "token"], 2, "needs a token"),
            (["--db", dead], 5, "Cannot use the database"),
        ]:
            done = command("--listen", "0", *flags)
            assert (done.returncode, words in done.stderr, done.stdout) == (status, True, "")
            assert "hunter2" not in done.stderr


async def test_a_lost_or_foreign_key_is_never_replaced(tmp_path):
    for name in "ab":
        async with running(Settings(data=tmp_path / name)):
            pass
    key = tmp_path / "a" / state.KEY
    own = key.read_bytes()
    for content, words in [
        ((tmp_path / "b" / state.KEY).read_bytes(), "not the one"),
        (b"?", "not a relay's key"),
    ]:
        key.write_bytes(content)
        with pytest.raises(CannotStart, match=words):
            await running(Settings(data=key.parent)).__aenter__()
        assert key.read_bytes() == content
    key.unlink()
    with pytest.raises(CannotStart, match="Cannot read"):
        await running(Settings(data=key.parent)).__aenter__()
    key.write_bytes(b"\xef\xbb\xbf" + own.replace(b"\n", b"\r\n"))  # as an editor might save it
    async with running(Settings(data=key.parent)):
        pass


async def test_tables_are_migrated_forward_and_never_back(place, monkeypatch):
    async with running(Settings(**place)) as relay:
        bob = await Person(relay).join()
        await send(relay, bob.address, "from the old release")
    with monkeypatch.context() as later:
        later.setattr(schema, "STEPS", [*schema.STEPS, "CREATE TABLE newer (value BYTEA)"])
        for _ in range(2):
            async with running(Settings(**place)) as relay, state.opened(Settings(**place)) as storage:
                assert await storage.run(lambda tx: tx.rows("SELECT * FROM newer")) == []
                assert texts(await bob.at(relay).fetch()) == ["from the old release"]
    with pytest.raises(CannotStart, match="this release knows"):
        await running(Settings(**place)).__aenter__()


async def test_what_was_accepted_survives_sigkill_and_sigterm_is_clean(place, tmp_path):
    with RelayProcess(tmp_path, db=place.get("db")) as relay:
        bob, accepted = await Person(relay).join(), []

        async def keep_sending(name):
            with contextlib.suppress(Unreachable):
                for number in range(1000):
                    await send(relay, bob.address, f"{name}{number}")
                    accepted.append(f"{name}{number}")
                    if len(accepted) == 60:
                        relay.kill()

        await asyncio.gather(*map(keep_sending, "abcdefgh"))
        did = relay.did
        assert relay.start().did == did
        kept = await bob.collect()
        assert set(kept) >= set(accepted)
        assert len(kept) == len(set(kept))
        async with bob.mediator.live() as live:
            assert await asyncio.to_thread(relay.stop) == 0
            with pytest.raises(Unreachable):
                await take(live, 1)
    assert [event["event"] for event in relay.events()] == ["started", "started", "stopped"]


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
async def test_a_full_disk_is_refused_aloud_and_passes(tmp_path):
    with RelayProcess(tmp_path) as relay:
        bob = await Person(relay).join()
        await send(relay, bob.address, "before")
        unlimited = resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE, (20_000, unlimited[1]))
        for text in ("small", "large" * 50_000):
            with pytest.raises(Refused) as caught:
                await send(relay, bob.address, text)
            assert (caught.value.code, caught.value.permanent) == (wire.UNAVAILABLE, False)
        resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE, unlimited)
        await send(relay, bob.address, "after")
        assert await bob.collect() == ["before", "after"]
    assert [event["event"] for event in relay.events()] == ["started", "database", "database", "stopped"]


async def test_logs_and_metrics_tell_what_happened_but_not_who_or_what(tmp_path):
    with RelayProcess(tmp_path, "--metrics-listen", "0") as relay:
        bob, ann = await Person(relay).join(), Person(relay)
        attachment = {"data": {"json": {"ciphertext": "sealed"}}}
        forward = {"id": "1", "type": "https://didcomm.org/routing/2.0/forward", "from": ann.account}
        forward |= {"body": {"next": bob.address, "note": "SECRET"}, "attachments": [attachment]}
        await client.post(NETWORK, relay.url, ann.packer.anoncrypt(json.dumps(forward).encode(), relay.did))
        for body in (
            b"SECRET",
            ann.request("SECRET"),
            ann.request("routing/2.0/forward", {"next": ["SECRET"]}),
        ):
            await NETWORK.request("POST", f"{relay.url}/?SECRET", body)
        await NETWORK.request("SECRET", relay.url)
        assert await bob.collect() == ["sealed"]
        await client.stamp(NETWORK, relay.url, [bytes(32)] * 3)
        assert (await NETWORK.request("GET", f"{relay.url}/metrics")).status == 404
        page = (await NETWORK.request("GET", relay.events()[0]["metrics_url"])).body.decode()
        kept = page.encode() + b"".join(path.read_bytes() for path in [relay.log, *relay.data.iterdir()])

    assert b"SECRET" not in kept
    assert ann.keys[1].public.multibase.encode() not in kept
    refused = [event["code"] for event in relay.events() if event["event"] == "refused"]
    assert refused == ["malformed", "unsupported", "malformed", "not-found"]
    families = list(text_string_to_metric_families(page))
    counts = {
        (each.name, *each.labels.values()): each.value for family in families for each in family.samples
    }
    assert [counts[f"relay_mail_{step}_total",] for step in ("accepted", "delivered", "acknowledged")] == [
        1,
        1,
        1,
    ]
    assert (counts["relay_stamps_total",], counts["relay_refusals_total", "malformed"]) == (3, 2)
    manual = (ROOT / "docs" / "relay.md").read_text()
    ours = [family.name for family in families if family.name.startswith("relay_")]
    assert [name for name in ours if name.removesuffix("_created") not in manual] == []


async def test_usage_and_bans_work_on_a_running_relay(place, start_with):
    with pytest.raises(BadInput, match="no relay"):
        await operate(place, "usage")
    relay = await start_with(**place)
    bob, ann = await Person(relay).join(), await Person(relay).join()
    await send(relay, bob.address, "abc")
    usage = await operate(place, "usage", "--limit", 1)
    (largest,) = usage.pop("largest")
    assert usage == {"accounts": 2, "messages": 1, "bytes": 21, "mirrors": 0, "mirror_bytes": 0}
    assert (largest["did"], largest["addresses"], largest["banned"]) == (bob.account, 1, False)

    assert await operate(place, "ban", bob.address) == {"did": bob.account, "banned": True}
    for work in (bob.mediator.fetch(), bob.mediator.enrol(), send(relay, bob.address, "x")):
        with pytest.raises(Refused, match=r"banned|no mailbox"):
            await work
    await send(relay, ann.address, "unaffected")
    await operate(place, "ban", bob.account, "--undo")
    assert texts(await bob.mediator.fetch()) == ["abc"]
    await operate(place, "ban", bob.account, "--purge")
    assert (await operate(place, "usage"))["messages"] == 1
    with pytest.raises(NotFound):
        await operate(place, "ban", "did:example:nobody")


@pytest.mark.parametrize("into", ["sqlite", "postgres"])
async def test_back_up_send_restore_send(place, start_with, tmp_path, request, into):
    file, leaf = tmp_path / "backup", bytes(32)
    async with running(Settings(**place)) as old:
        bob = await Person(old).join()
        await send(old, bob.address, "backed up")
        for _ in range(2):  # the second takes the place of the first
            assert (await operate(place, "backup", "-o", file))["messages"] == 1
        await send(old, bob.address, "after the backup")
        _, late = await bob.mediator.fetch()
        (before,) = await client.stamp(NETWORK, old.url, [leaf])
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not list(tmp_path.glob(".*"))

    target = (
        {"data": tmp_path / "new"}
        if into == "sqlite"
        else {"db": request.getfixturevalue("cluster").new_database()}
    )
    assert await operate(target, "restore", file) == {
        "accounts": 1,
        "messages": 1,
        "bytes": 27,
        "mirrors": 0,
        "mirror_bytes": 0,
    }
    for occupied in (target, place):
        with pytest.raises(BadInput, match="there already"):
            await operate(occupied, "restore", file)
    new = old._replace(url=(await start_with(**target)).url)
    bob.mediator = bob.at(new)
    await send(new, bob.address, "after the restore")
    await bob.mediator.acknowledge([late.id])  # its number has been given out again
    assert await bob.collect() == ["backed up", "after the restore"]
    (after,) = await client.stamp(NETWORK, new.url, [leaf])
    assert after.keys == before.keys
    assert split_note(after.checkpoint)[0].origin != split_note(before.checkpoint)[0].origin


async def test_backups_harm_nothing_and_bad_ones_restore_nothing(start_with, tmp_path):
    place, empty, good = {"data": tmp_path / "relay"}, {"data": tmp_path / "empty"}, tmp_path / "good"
    await start_with(**place)
    for name in (state.KEY, state.DATABASE):
        with pytest.raises(BadInput, match="not a backup"):
            await operate(place, "backup", "-o", tmp_path / "relay" / name)
    with pytest.raises(HomeTrouble, match="Cannot write"):
        await operate(place, "backup", "-o", tmp_path / "no" / "folder")
    await operate(place, "backup", "-o", good)
    whole = good.read_bytes()
    with contextlib.closing(sqlite3.connect(good)) as db, db:
        db.execute("UPDATE facts SET value = '00' WHERE name = 'seed'")
    for content in (b"", b"text", whole[: len(whole) // 2], good.read_bytes()):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(BadInput, match="as a backup"):
            await operate(empty, "restore", tmp_path / "bad")
    assert not empty["data"].exists()
    assert await operate(place, "new-log") == {"size": 0}
