"""Recoveries that are cut short, with real processes. `tests/stories/test_contract.py` has a whole one."""

import subprocess

import pytest

from tests.node.commands import User
from tests.node.mirrors import noise


def with_a_film(server, tmp_path):
    alice = User(tmp_path / "alice").init("alice", server)
    alice.run("store", "put", "/film", "-", stdin=(film := noise(12 << 20)))
    assert "up to date" in alice.run("store", "mirror")
    return alice, film


def finishes(new, alice, film, tmp_path):
    done = new.json("recover", "--phrase-file", alice.sheet)
    assert (done["did"], done["warnings"], len(done["other_devices"])) == (alice.did, [], 1)
    new.run("store", "get", "/film", "-o", tmp_path / "film")
    assert (tmp_path / "film").read_bytes() == film
    assert not list(new.home.glob(".new-*"))


@pytest.mark.long
def test_a_killed_recovery_is_finished_by_the_next(server, tmp_path):
    alice, film = with_a_film(server, tmp_path)
    new = User(tmp_path / "new")
    for reached in (".new-*", "node.db", "chunks/*/*"):
        with new.start("recover", "--phrase-file", alice.sheet) as process:
            while not any(new.home.glob(reached)) and process.poll() is None:
                pass
            process.kill()
        assert process.returncode == -9
    finishes(new, alice, film, tmp_path)


@pytest.mark.long
def test_a_recovery_that_fills_the_disk_is_finished_when_there_is_room(server, tmp_path, small_disk):
    alice, film = with_a_film(server, tmp_path)
    new = User(small_disk / "new")
    for size in ("100k", "5m"):
        resize(small_disk, size)
        assert new.error(5, "recover", "--phrase-file", alice.sheet)["code"] == "disk_full"
    resize(small_disk, "30m")
    finishes(new, alice, film, tmp_path)


def resize(disk, size):
    subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)
