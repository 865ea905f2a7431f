"""Losing a laptop, with real processes."""

import shutil
import subprocess

import pytest

from tests.node.commands import User
from tests.node.mirrors import noise


@pytest.mark.long
def test_a_lost_laptop(server, tmp_path):
    alice, bob = (User(tmp_path / name).init(name, server) for name in ("alice", "bob"))
    alice.befriend(bob)
    (pdf := tmp_path / "contract.pdf").write_bytes(b"%PDF-1.7\n" + noise(300_000))
    sent = alice.json("send", "bob", "Signed.", "--file", pdf, "--notarize")["id"]
    assert bob.texts("inbox") == ["Signed."]

    def proved(user):
        user.run("prove", sent, "--reveal", "content", "-o", proof := user.home.with_suffix(".proof"))
        return user.json("verify", proof, "--file", pdf, "--trust", server.notary_key, "--require", "time")

    first = proved(alice)
    thief, new = User(shutil.copytree(alice.home, tmp_path / "thief")), User(tmp_path / "new")
    shutil.rmtree(alice.home)

    said = new.run("recover", "--phrase-file", alice.sheet)
    assert (alice.did in said, "The mirror was last written on" in said) == (True, True)
    new.run(*said.splitlines()[-1].split()[1:])  # which revokes the old device
    bob.run("sync")
    again = proved(new)
    assert (again["valid"], again["from"], again["notarized"]) == (True, alice.did, first["notarized"])

    thief.run("send", "bob", "Pay me instead.")
    bob.run("send", "alice", "For your eyes only.")
    new.run("send", "bob", "It is me again.")
    assert bob.texts("inbox") == ["It is me again."]
    assert new.texts("inbox") == ["For your eyes only."]
    assert thief.texts("inbox", "--all") == []
    assert thief.error(3, "store", "mirror")["code"] == "revoked"
    assert "has been revoked" in thief.error(5, "recover", "--phrase-file", alice.sheet)["message"]
    assert "up to date" in new.run("store", "mirror", "--rebuild", "--phrase-file", alice.sheet)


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
