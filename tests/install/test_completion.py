"""Tab, in real shells on a terminal."""

import contextlib
import os
import pty
import select
import shutil
import sqlite3
import subprocess
import sys
import time

import click
import pytest

from node.cli import root
from node.cli.completion import line, values
from tests.node.commands import User

AWKWARD = 'Zoë O\'Neil: $(id) `id` "!x" a\\b'  # a contact chooses their own name


def offered(text):
    *words, last = line.split(text)
    found = line.offers(click.Context(root), [word.text for word in words], last.text)
    return list(found.words) if found.kind == "words" else found.kind


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("inv", ["invite"]),
        ("--home send --json gate ap", ["apply", "approve"]),
        ("send --not", ["--notarize"]),
        ("send Ann --file ", "files"),
        ("send Ann --file=", "files"),
        ("send Ann -- --no", []),
        ("show --save ", "folders"),
        ("store put /a ", "files"),
        ("verify ", "files"),
        ("gov propose club Title --method r", ["ranked"]),
        ("call message.sen", ["message.send"]),
        ("send --timeout soon Ann text ", []),
        ("nothing such ", []),
    ],
)
def test_what_needs_no_home(text, expected):
    assert offered(text) == expected


def test_words_are_read_as_a_shell_reads_them():
    assert line.split(r""" a\ b 'c\'"d\"\e" "f g""") == [("a b", ""), ('c\\d"\\e', ""), ("f g", '"')]
    assert line.split("a ") == [("a", ""), ("", "")]


def test_every_source_serves_some_parameter():
    def sources(command, path):
        yield from (values.source_for(" ".join(path), each) for each in command.params)
        if isinstance(command, click.Group) and path != ["call"]:
            for name in command.list_commands(None):
                yield from sources(command.get_command(None, name), [*path, name])

    assert set(sources(root, [])) == {None, *values._SOURCES.values()}


@pytest.fixture(scope="module")
def alice(users):
    alice, bob = users
    bob.run("send", "alice", "Hello")
    alice.run("contacts", "rename", "bob", AWKWARD)
    alice.run("store", "put", "/my docs/plan.txt", stdin=b"plan")
    alice.run("group", "create", "crew", AWKWARD)
    alice.run("gov", "create", "club")
    alice.run("gov", "propose", "club", "Paint it")
    alice.run("sync")
    return alice


def answer(user, text):
    patient = user.env | {"PASSEPARTOUT_DEBUG": "1"}
    return user.run("completion", "fish", "--line", f"passepartout {text}", env=patient).splitlines()[1:]


@pytest.mark.long
def test_what_the_home_knows(alice, monkeypatch):
    monkeypatch.setenv("PASSEPARTOUT_HOME", str(alice.home))
    alice.run("send", "crew", "Hello")
    assert offered("send ") == [AWKWARD, "crew"]
    assert offered("contacts block ") == [AWKWARD]
    assert offered("group leave ") == ["crew"]
    assert offered("gov members ") == ["club"]
    assert offered("store get ") == ["/my docs/"]
    assert offered("store get 'my docs/p") == ["my docs/plan.txt"]
    assert "llm.url" in offered("config set llm")
    assert "owner-acts" in offered("gate rule remove ")
    assert offered("relays remove ") == [each["url"] for each in alice.json("relays")]
    assert offered("market logs ") == offered("gate approve ") == []
    assert alice.json("show", *offered("show "))["text"] == "Hello"
    assert "Paint it" in alice.run("gov", "show", *offered("gov vote "))
    alice.run("outbox", "cancel", *offered("outbox cancel "))


@pytest.mark.long
def test_trouble_with_the_home_offers_nothing_and_says_nothing(alice, tmp_path):
    stranger = User(tmp_path / "none")
    assert answer(stranger, f"--home {alice.home} group leave ") == ["crew\tgroup"]
    assert answer(stranger, "send ") == []
    assert not stranger.home.exists()
    stranger.home.mkdir()
    (stranger.home / "node.db").write_text("not a database" * 100)
    assert stranger.run("completion", "bash", "--line", "passepartout send ") == ""
    with contextlib.closing(sqlite3.connect(alice.home / "node.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        assert alice.run("completion", "bash", "--line", "passepartout send ") == ""


SHELLS = {
    "bash": ("bash --norc -i", 'eval "$(passepartout completion bash)"'),
    "zsh": ("zsh -f -i", 'autoload compinit; compinit -u -D; eval "$(passepartout completion zsh)"'),
    "fish": ("fish -N -i", "set fish_autosuggestion_enabled 0; passepartout completion fish | source"),
}
# It completes as the real one does, with all the time that a busy machine needs; any other line it only records.
PROGRAM = f"""#!/bin/sh
[ "$1" = completion ] && PASSEPARTOUT_DEBUG=1 exec {sys.executable} -m node "$@"
printf '%s\\n' "$@" > new && mv new ran
"""
TYPED = {
    "gate ho\t--as x": ["gate", "hook", "--as", "x"],
    "send zo\thi": ["send", AWKWARD, "hi"],
    'send "Zoë O\thi': ["send", AWKWARD, "hi"],
    "send 'Zo\thi": ["send", AWKWARD, "hi"],
    "store ls --from=Z\t": ["store", "ls", f"--from={AWKWARD}"],
    "store get /m\t\t": ["store", "get", "/my docs/plan.txt"],
    "relays remove http://1\t": ["relays", "remove", "URL"],
    "verify pr\t": ["verify", "proof one.json"],
}


@pytest.mark.long
@pytest.mark.parametrize("name", SHELLS)
def test_in_a_shell(name, alice, server, tmp_path):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    (tmp_path / "passepartout").write_text(PROGRAM)
    (tmp_path / "passepartout").chmod(0o700)
    (tmp_path / "proof one.json").touch()
    env = alice.env | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}
    start, setup = SHELLS[name]
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}

    def enter(keys):
        os.write(ours, f"{keys}\n".encode())
        ran, screen, deadline = tmp_path / "ran", b"", time.monotonic() + 60
        while not ran.exists():
            assert time.monotonic() < deadline, screen
            screen += os.read(ours, 1 << 16) if select.select([ours], [], [], 0.05)[0] else b""
        words = ran.read_text().replace(server.url, "URL").splitlines()
        ran.unlink()
        return words

    command = ["setsid", "--ctty", *start.split()]
    with subprocess.Popen(command, cwd=tmp_path, env=env | {"TERM": "vt100"}, **streams) as shell:
        try:
            enter(f"{setup}; passepartout ready")
            assert {keys: enter(f"passepartout {keys}") for keys in TYPED} == TYPED
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)
