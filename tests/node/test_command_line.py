"""The commands as people and scripts use them, with the input that they really give."""

import contextlib
import json
import os
import pty
import sqlite3
import stat
import sys
import textwrap
from pathlib import Path

import pytest

from identity.did import did_key
from identity.phrase import Sheet
from node.cli import COMMANDS, root, saving
from tests.node.commands import User
from tests.relay.running import free_port

SCRIPTS = "Grüße, Привет, שלום, مرحبا, 你好, नमस्ते 👩‍👩‍👧 e\u0301\n\ttwo lines"


@pytest.fixture
def nobody(tmp_path):
    return User(tmp_path / "home")


@pytest.mark.long
def test_the_demo_tells_the_story(nobody):
    said = nobody.run("demo")
    assert "The proof is valid." in said
    assert "The claim `to` fails" in said
    assert "Bob voted, with a weight of 2: yes" in said
    assert "The result is valid and final." in said
    assert "78498" in said
    assert "Different providers signed the same result." in said
    assert not nobody.home.exists()


def test_help_imports_almost_nothing_and_every_command_loads(nobody):
    said = nobody.run("--help", env=nobody.env | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("| ")[2].strip() for line in said.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"asyncio", "msgspec", "sqlite3", "cryptography", "aiohttp"})
    for name in (name for section in COMMANDS.values() for name in section):
        assert root.get_command(None, name).help


def test_init_keeps_the_root_key_out_of_the_home_and_overwrites_nothing(nobody, server, tmp_path):
    nobody.init("Zoë", server)
    me = nobody.json("id")
    assert (me["did"], me["name"], [d["revoked"] for d in me["devices"]]) == (nobody.did, "Zoë", [False])
    assert me["address"].startswith("did:peer:2.")
    assert "=" not in me["address"]
    private = [*(nobody.home / "keys").iterdir(), nobody.sheet, nobody.home]
    assert [stat.S_IMODE(path.stat().st_mode) for path in private] == [0o600, 0o600, 0o600, 0o700]

    sheet = Sheet.parse(nobody.sheet.read_text())
    assert (did_key(sheet.phrase.root.public), sheet.did, sheet.relays) == (
        nobody.did,
        nobody.did,
        [server.url],
    )
    stored = b"".join(path.read_bytes() for path in nobody.home.rglob("*") if path.is_file())
    assert sheet.phrase.root.raw not in stored

    before = [path.read_bytes() for path in private[:-1]]
    assert nobody.error(5, "init", "--name", "again")["code"] == "home_exists"
    other = User(tmp_path / "other")
    assert (
        "never overwritten"
        in other.error(2, "init", "--name", "x", "--recovery-file", nobody.sheet)["message"]
    )
    assert (
        "inside" in other.error(2, "init", "--name", "x", "--recovery-file", other.home / "sheet")["message"]
    )
    assert [path.read_bytes() for path in private[:-1]] == before


def test_an_init_that_fails_leaves_nothing(nobody, tmp_path):
    nobody.error(4, "init", "--name", "a", "--relay", f"http://127.0.0.1:{free_port()}")
    nobody.error(2, "init", "--name", "a", "--relay", "relay.example")
    nobody.error(2, "init", "--name", "")
    nobody.error(2, "init", "--name", "a", "--recovery-file", tmp_path / "no" / "such")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["id", "inbox", "send bob hi", "serve", "gate log", "gate apply"])
def test_a_missing_home_is_explained_and_not_made(nobody, command):
    assert nobody.error(5, *command.split())["code"] == "no_home"
    assert not nobody.home.exists()


def test_a_damaged_or_newer_home_is_explained(nobody, server):
    nobody.init("a")
    for key in (nobody.home / "keys").iterdir():
        good = key.read_text()
        key.write_text("{")
        assert key.name in nobody.error(5, "relays", "add", server.url)["message"]
        key.write_text(good)
    with sqlite3.connect(nobody.home / "node.db") as db:
        db.execute("UPDATE versions SET version = 99")
    db.close()
    assert nobody.error(5, "id")["code"] == "too_new"
    (nobody.home / "node.db").write_bytes(os.urandom(9_000))
    assert nobody.error(5, "id")["code"] == "damaged"


def test_home_and_json_work_before_or_after_the_command(nobody, users):
    alice, _ = users
    assert json.loads(nobody.run("--home", alice.home, "id", "--json"))["did"] == alice.did
    assert (
        json.loads(nobody.run("--json", "config", "get", "notarize", "--home", alice.home))["value"]
        == "false"
    )


@pytest.mark.long
def test_text_in_any_script_arrives_unchanged(users):
    alice, bob = users
    alice.run("send", "bob", SCRIPTS)
    alice.run("send", "bob", "-", stdin=(SCRIPTS + "\n").replace("\n", "\r\n").encode("utf-8-sig"))
    alice.run("send", "bob", stdin=SCRIPTS.encode("utf-16"))
    alice.run("send", "bob", SCRIPTS, env=alice.env | {"LC_ALL": "C"})
    alice.run("send", "bob", "--", "--json")
    assert "\\u4f60" in bob.run("inbox", "--peek", env=bob.env | {"PYTHONIOENCODING": "ascii"})
    messages = bob.json("inbox")
    assert [message["text"] for message in messages] == [SCRIPTS] * 4 + ["--json"]
    assert {"id", "from", "name", "text", "time", "files"} <= messages[0].keys()
    assert messages[0]["time"].endswith("Z")


def test_other_peoples_text_cannot_steer_the_terminal_or_pose_as_ours(users):
    alice, bob = users
    alice.run("send", "bob", "\x1b]0;owned\x07\x9b2J\rgone\u202e\nabcdefghij  2030-01-01 00:00  bank")
    _, first, second, *_ = bob.run("inbox").split("\n")
    assert first == r"  | \x1b]0;owned\x07\x9b2J\rgone\u202e"
    assert second.startswith("  | abcdefghij")


@pytest.mark.parametrize(
    ("status", "code", "arguments", "stdin"),
    [
        (2, "empty", ["send", "bob", ""], b""),
        (2, "empty", ["send", "bob", "-"], b" \n"),
        (2, "bad_input", ["send", "bob", "-"], b"caf\xe9"),
        (2, "bad_input", ["send", "bob", b"caf\xe9"], b""),
        (2, "too_large", ["send", "bob", "-"], b"x" * 2_000_000),
        (2, "bad_input", ["send", "bob", "--file", "no such file"], b""),
        (1, "unknown_contact", ["send", "bobby", "hi"], b""),
        (1, "unknown_contact", ["log", "'; DROP TABLE parties; --"], b""),
        (1, "not_found", ["show", "aaaaaaaaaa"], b""),
        (1, "not_found", ["prove", "%%%%", "-o", "-"], b""),
        (2, "bad_invitation", ["join", ""], b""),
        (2, "bad_invitation", ["join", "https://example.org/?_oob=eyJ0eXAiOiJh"], b""),
        (2, "bad_input", ["inbox", "--since", "last tuesday"], b""),
        (2, "bad_input", ["config", "set", "outbox.expiry", "soon"], b""),
        (2, "bad_input", ["config", "get", "colour"], b""),
        (2, "usage", ["inbxo"], b""),
        (2, "usage", ["send"], b""),
        (2, "usage", ["id", "--home", ""], b""),
        (2, "bad_input", ["send", "bob", "-", "--file", "-"], b"twice"),
        (2, "bad_input", ["log", "bob", "--since", "2026"], b""),
        (2, "bad_proof", ["verify", "-"], b'{"format": "passepartout-proof", "ver'),
        (2, "bad_input", ["verify", "no such file"], b""),
        (2, "bad_input", ["verify", "-", "--trust", "me"], b"{}"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_gets_a_clear_error_and_the_right_status(users, status, code, arguments, stdin):
    assert users[0].error(status, *arguments, stdin=stdin)["code"] == code


def test_a_wrapped_and_quoted_invitation_makes_a_home_on_the_inviters_relay(nobody, users, server):
    alice, _ = users
    link = "\r\n".join(f"> {line}" for line in textwrap.wrap(f"<{alice.json('invite')['url']}>.", 70))
    mail = f"On Friday, Alice wrote:\r\n> Here it is:\r\n{link}\r\n> See you!"
    assert "--name" in nobody.error(5, "join", mail)["hint"]
    assert nobody.json("join", "-", "--name", "carol", stdin=mail.encode())["did"] == alice.did
    assert [relay["url"] for relay in nobody.json("relays")] == [server.url]


def test_at_a_terminal_join_offers_to_make_the_home(nobody, users):
    keyboard, terminal = pty.openpty()
    with nobody.start("join", users[0].json("invite")["url"], stdin=terminal, stderr=terminal) as process:
        os.write(keyboard, b"y\nDave\n")
        assert b"alice is now your contact" in process.communicate(timeout=60)[0]
    os.close(keyboard)
    os.close(terminal)
    assert nobody.json("id")["name"] == "Dave"


@pytest.mark.long
def test_files_are_saved_and_proved(nobody, users, server, tmp_path):
    alice, bob = users
    (paper := tmp_path / "Vertrag ü.pdf").write_bytes(os.urandom(50_000))
    sent = alice.json("send", "bob", "signed", "--file", paper, "--notarize")
    (got,) = bob.json("inbox")
    assert [(f["name"], f["type"], f["size"]) for f in got["files"]] == [
        (paper.name, "application/pdf", 50_000)
    ]
    bob.run("show", sent["id"], "--save", tmp_path / "saved")
    assert (tmp_path / "saved" / paper.name).read_bytes() == paper.read_bytes()

    alice.run("prove", sent["id"], "--checkable", "-o", proof := tmp_path / "proof.json")
    verdict = nobody.json("verify", proof, "--file", paper, "--require", "receipt")
    assert [verdict[key] for key in ("valid", "from", "to", "content", "received")] == [
        True,
        alice.did,
        bob.did,
        None,
        True,
    ]
    assert verdict["notarized"]["trusted"] is False
    assert nobody.json("verify", proof, "--trust", server.notary_key)["notarized"]["trusted"] is True
    assert (
        bob.json("verify", proof, "--require", "time,receipt")["notarized"]["trusted"] is True
    )  # his own relay
    assert "The claim `content` fails" in nobody.run("verify", proof, "--content", "unsigned", status=1)
    assert nobody.json("verify", proof, "--require", "time", status=1)["failed"]["claim"] == "time"
    assert not nobody.home.exists()
    assert nobody.json("verify", "-", stdin=b"```json\n" + proof.read_bytes() + b"```\n")["valid"]
    assert "is not a proof" in alice.error(2, "prove", sent["id"], "-o", alice.sheet)["message"]


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("../../.ssh/authorized_keys", "authorized_keys"),
        ("/etc/passwd", "passwd"),
        ("C:\\Users\\x\\a.exe", "a.exe"),
        ("..", "attachment"),
        ("", "attachment"),
        (".bashrc", "bashrc"),
        ("-rf", "rf"),
        ("a\x00\n\u202efdp.exe", "a___fdp.exe"),
        ("é" * 200 + ".pdf", "é" * 92 + ".pdf"),
    ],
)
async def test_a_senders_file_name_stays_inside_the_folder(tmp_path, name, safe):
    async def save(data):
        async def pieces():
            yield data

        return await saving.save(tmp_path, name, pieces())

    assert await save(b"one") == await save(b"one") == tmp_path / safe
    assert (await save(b"two")).parent == tmp_path
    assert sorted(path.read_bytes() for path in tmp_path.iterdir()) == [b"one", b"two"]


def test_a_cut_listing_says_so_and_stays_json(users):
    with users[0].start("gate", "log", "--json", "--limit", "2") as process:
        out, err = process.communicate()
    assert (len(json.loads(out)), b"there are more" in err) == (2, True)
    assert "holds" in users[0].run("gate", "log", "--verify")


def test_closed_streams_are_no_surprise(users):
    assert "empty" in users[0].run("send", "bob", "-", status=2, preexec_fn=lambda: os.close(0))
    users[0].run("id", preexec_fn=lambda: os.close(1))
    reading, writing = os.pipe()
    os.close(reading)
    assert users[0].run("id", stdout=writing, status=141) == ""
    os.close(writing)


def test_a_message_that_could_not_be_printed_stays_unread(users):
    alice, bob = users
    alice.run("send", "bob", "important")
    with Path("/dev/full").open("wb") as full:
        assert "disk is full" in bob.run("inbox", stdout=full, status=5)
    assert bob.texts("inbox") == ["important"]


def fill(disk):
    with pytest.raises(OSError, match="No space"), (disk / "filler").open("wb", 0) as filler:  # noqa: PT012
        while True:
            filler.write(bytes(4_096))


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.long
def test_a_full_disk_is_named_and_nothing_is_lost(small_disk, users, server, served, tmp_path):
    alice, erin = users[0], User(small_disk / "erin").init(f"erin {served}", server)
    erin.log = tmp_path / "serve.log"
    alice.befriend(erin)
    first = erin.json("send", "alice", "before")
    with erin.serving() if served else contextlib.nullcontext():
        fill(small_disk)
        alice.run("send", erin.did, "while it was full")
        assert erin.error(5, "send", "alice", "during")["code"] == "disk_full"
        assert erin.error(5, "inbox")["code"] == "disk_full"
        assert User(small_disk / "new").error(5, "init", "--name", "x")["code"] == "disk_full"
        alice.run("sync")
        assert alice.error(5, "prove", first["id"], "-o", small_disk / "proof")["code"] == "disk_full"
        (small_disk / "filler").unlink()
        assert erin.texts("inbox") == ["while it was full"]
        assert sorted(erin.texts("log", "alice")) == ["before", "while it was full"]
    assert sorted(path.name[:5] for path in small_disk.iterdir()) == ["erin", "erin-"]


@pytest.mark.skipif(sys.platform == "darwin", reason="it writes a launchd job there")
def test_a_user_service_is_written_with_its_words_quoted(tmp_path):
    user = User(tmp_path / '50% "off" $HOME').init("a")
    user.env["XDG_CONFIG_HOME"] = str(tmp_path / "config")
    made = user.json("serve", "--install")
    (unit,) = (tmp_path / "config" / "systemd" / "user").iterdir()
    assert (made["file"], made["start"].split()[-1]) == (str(unit), unit.stem)
    assert f'"--home" "{tmp_path}/50%% \\x22off\\x22 $$HOME" "serve"\n' in unit.read_text()
