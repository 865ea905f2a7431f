"""examples/bot, as a process of its own."""

import contextlib
import hashlib
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.node.commands import User, until

pytestmark = pytest.mark.long

BOT = [sys.executable, ROOT / "examples" / "bot" / "hand_in.py"]


@contextlib.contextmanager
def running(desk):
    with subprocess.Popen([*BOT, desk.home]) as bot:
        try:
            yield
            assert bot.poll() is None
        finally:
            bot.kill()


def test_it_files_work_and_answers_once_however_it_is_stopped(users, tmp_path):
    desk, bob = users
    (essay := tmp_path / "essay.txt").write_text("On tides.")

    def answers(count):
        return until(lambda: len(found := bob.json("inbox", "--all")) >= count and found)

    sent = bob.json("send", "alice", "Here it is.", "--file", essay)
    with running(desk):
        (receipt,) = answers(1)
    assert receipt["text"] == f"Received essay.txt, SHA-256 {hashlib.sha256(b'On tides.').hexdigest()}"
    assert receipt["reply_to"] == sent["id"]
    with running(desk):
        bob.run("send", "alice", "Did you get it?")
        assert [each["text"][-10:] for each in answers(2)[1:]] == ["so far: 1."]
    filed = [each["path"] for each in desk.json("store", "ls", "/handed-in")]
    assert len(filed) == 2
    assert desk.run("store", "get", filed[0]) == "On tides."


def test_without_a_home_it_says_how_to_make_one(tmp_path):
    done = subprocess.run(BOT, env=User(tmp_path / "none").env, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "passepartout init" in done.stderr
