"""A private relay is set up and backed up, its server dies, and it is restored, on each back end."""

import os
import subprocess

import pytest

from node.units import HOUR
from tests.node.commands import User
from tests.relay.conftest import cluster  # noqa: F401 (a fixture)
from tests.relay.running import COMMAND, RelayProcess, command, free_port
from tests.stories.days import Calendar

pytestmark = pytest.mark.long

TOKEN = "4f1c9a7e52d0b836"


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_relay_is_lost_and_restored_from_last_nights_backup(kind, tmp_path, request):
    calendar, port = Calendar(tmp_path / "calendar"), free_port()

    def server(name):
        db = request.getfixturevalue("cluster").new_database() if kind == "postgres" else None
        env = calendar.env | {"PASSEPARTOUT_RELAY_TOKEN": TOKEN}
        return RelayProcess(tmp_path / name, db=db, port=port, env=env)

    ana, bob, cy, spare = (User(tmp_path / name) for name in ("ana", "bob", "cy", "spare"))
    for user in (ana, bob, cy, spare):
        user.env |= calendar.env

    with server("old") as old:
        assert old.events()[0]["new"]
        assert "URL#TOKEN" in ana.error(3, "init", "--name", "Ana", "--relay", old.url)["hint"]
        private = ("--relay", f"{old.url}/#{TOKEN}")
        sheet = ana.json("init", "--name", "Ana", *private)["recovery_file"]
        bob.run("init", "--name", "Bob", *private)
        ana.befriend(bob)
        first = ana.json("send", "Bob", "Before the backup.", "--notarize")["id"]

        # As over ssh, so that the copy is never kept on the server.
        backup = subprocess.run([*COMMAND, "backup", *old.place, "-o", "-"], capture_output=True, check=True)
        assert b"2 accounts" in backup.stderr

        ana.run("send", "Bob", "After the backup.", "--notarize")
        ana.run("store", "put", "/late", stdin=b"Only the lost mirror had this.")
        cy.run("init", "--name", "Cy", *private)
        ana.befriend(cy)
        old.kill()
    assert ana.json("send", "Cy", "While it was down.")["status"] == "queued"

    # The new server starts the service before anyone has restored it.
    with server("hasty") as hasty:
        assert hasty.events()[0]["new"]
        assert "no longer the relay that you joined" in bob.error(4, "sync")["message"]
    assert "started too soon" in restore(hasty, backup.stdout, status=2)
    new = server("new")
    assert "as a backup" in restore(new, backup.stdout[:50_000], status=2)
    assert old.url in restore(new, backup.stdout)

    new.port = 0  # and not the one that it had
    with new:
        pass
    assert [event["earlier"] for event in new.events() if event["event"] == "moved"] == [[old.url]]

    # Nobody has anything to set: Cy, whom the backup lacks, enrols again, and what was lost is sent again.
    calendar.skip(HOUR + 60)
    new.port = port
    with new:
        assert (new.did, new.notary_key, new.events()[-1]["new"]) == (old.did, old.notary_key, False)
        cy.run("sync")
        ana.run("sync")
        assert bob.texts("inbox") == ["Before the backup.", "After the backup."]
        assert cy.texts("inbox") == ["While it was down."]
        assert ana.json("outbox") == []
        assert ana.json("doctor")["ok"]

        spare.run("recover", "--phrase-file", sheet, *private)
        assert spare.run("store", "get", "/late") == "Only the lost mirror had this."
        for message in (first, spare.json("send", "Bob", "In the new log.", "--notarize")["id"]):
            spare.run("prove", message, "-o", proof := tmp_path / "proof.json")
            User(tmp_path / "nobody").run("verify", proof, "--trust", old.notary_key, "--require", "time")


def restore(relay, backup, status=0):
    done = subprocess.run([*COMMAND, "restore", "-", *relay.place], input=backup, capture_output=True)
    assert done.returncode == status, done.stderr
    return (done.stdout + done.stderr).decode()


def test_a_backup_goes_through_a_link_and_never_in_place_of_a_pipe(tmp_path):
    (link := tmp_path / "latest").symlink_to(kept := tmp_path / "monday")
    os.mkfifo(pipe := tmp_path / "pipe")
    with RelayProcess(tmp_path) as relay:
        assert command("backup", *relay.place, "-o", link).returncode == 0
        assert "- for standard output" in command("backup", *relay.place, "-o", pipe).stderr
    assert (link.is_symlink(), kept.is_file(), pipe.is_fifo()) == (True, True, True)
