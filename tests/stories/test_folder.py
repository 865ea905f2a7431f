"""A folder is shared for a week, and then it is over. Every process's clock is put forward to see that."""

import re

import pytest

from node.units import DAY, HOUR
from tests.node.commands import User
from tests.node.mirrors import noise
from tests.relay.running import RelayProcess
from tests.stories.advice import offered_from
from tests.stories.days import Calendar

pytestmark = pytest.mark.long


class Friends:
    """Ana, who owns the folder, and Bob."""

    def __init__(self, folder, relay, calendar):
        self.folder, self._relay, self._calendar = folder, relay, calendar
        self.ana, self.bob = (User(folder / name).init(name, relay) for name in ("Ana", "Bob"))
        self.ana.befriend(self.bob)
        for user in (self.ana, self.bob):
            user.env |= calendar.env

    def wait(self, seconds):
        self._relay.stop()
        self._calendar.skip(seconds)
        self._relay.start()


@pytest.fixture
def friends(tmp_path):
    calendar = Calendar(tmp_path / "calendar")
    with RelayProcess(tmp_path / "relay", env=calendar.env) as relay:
        yield Friends(tmp_path, relay, calendar)


def offered(said):
    """The command that some output tells its reader to type."""
    return offered_from(said, "store ", after="passepartout ")


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_folder_is_shared_for_a_week(friends):
    ana, bob, here = friends.ana, friends.bob, friends.folder
    (trip := here / "My trip").joinpath("day 1").mkdir(parents=True)
    (trip / "notes.txt").write_text("Bring boots.")
    (trip / "day 1" / "café.jpg").write_bytes(noise(600_000))
    ana.run("store", "put", "/diary", stdin=b"Not for Bob.")

    # She names the folder first, as for `cp`, and then mistypes the prefix.
    ana.run(*offered(ana.run("store", "put", "My trip", "/trip", "-r", cwd=here, status=2)), cwd=here)
    said = ana.run("store", "grant", "Bob", "/trpi", "--can", "read")
    assert "Nothing is stored under /trpi" in said
    ana.run(*offered(said))
    said = ana.run("store", "grant", "Bob", "/trip", "--can", "read", "--expires", "1 week")
    assert ("Nothing is stored" in said, "only while `passepartout serve` runs" in said) == (False, True)

    # Bob hears of it once, while Ana is away.
    assert "/trip" in bob.run("inbox", "--peek")
    news = bob.run("inbox")
    assert ("Ana lets you read /trip until" in news, "/trpi" in news) == (True, False)
    assert "/trip" not in bob.run("inbox")
    get = [*offered(news), "-o", copy := here / "copy"]
    assert "Waiting for Ana" in bob.run(*get, "--timeout", "6", status=4)
    with ana.serving():
        bob.run(*get)
        assert contents(copy) == contents(trip)
        bob.error(3, "store", "get", "/diary", "--from", "Ana")
        bob.error(3, "store", "put", "/trip/mine", "--to", "Ana", stdin=b"Bob's")

    # On the last day he gets what she has added, and leaves a request that she sees too late.
    friends.wait(7 * DAY - HOUR)
    (trip / "day 7.txt").write_text("Home again.")
    with ana.serving():
        (trip / "notes.txt").rename(notes := here / "notes.txt")
        assert "Still in the store" in ana.run("store", "put", "/trip", trip, "-r")
        notes.rename(trip / "notes.txt")
        assert re.search(r"Saved 1 file .*; 2 up to date", bob.run(*get))
    late = ["store", "get", "/trip/notes.txt", "--from", "Ana"]
    assert bob.json(*late, "--queue")["status"] == "queued"

    friends.wait(2 * HOUR)
    with ana.serving():
        bob.error(3, *late)
        bob.error(3, *get)
        assert bob.json("store", "shared") == []
        del bob.env["PYTHONPATH"]  # it is her clock that counts, wherever he sets his
        assert "expired" in bob.error(3, *get)["message"]
    assert contents(copy) == contents(trip)
    assert [grant["state"] for grant in ana.json("store", "grants", "--all")] == ["revoked", "expired"]
    denied = [visit["path"] for visit in ana.json("store", "audit", "--denied")]
    assert denied[:3] == ["/diary", "/trip/mine", "/trip/notes.txt"]


def test_sharing_is_ended_early_with_all_that_was_passed_on(friends):
    ana, bob, cy = friends.ana, friends.bob, User(friends.folder / "Cy")
    cy.run("join", bob.json("invite")["url"], "--name", "Cy")
    ana.run("store", "put", "/trip/notes.txt", stdin=b"Bring boots.")
    for expiry in ("7d", "8d"):  # she meant to extend it, so he holds two
        ana.run("store", "grant", "Bob", "/trip", "--can", "read", "--expires", expiry)
    bob.run("store", "grant", "Cy", "/trip", "--can", "read", "--from", "Ana")
    assert "Bob lets you read /trip in Ana's store" in cy.run("inbox")

    get = ["store", "get", "/trip/notes.txt", "--from", "Ana"]
    with ana.serving():
        assert cy.run(*get).endswith("Bring boots.")
        assert "--who" in ana.error(2, "store", "revoke", "Bob")["hint"]
        ended = ana.json("store", "revoke", "--who", "bob")
        assert [(grant["passed_on"], grant["remaining"]) for grant in ended] == [(0, []), (1, [])]
        for holder in (bob, cy):
            holder.error(3, *get)
        ana.error(1, "store", "revoke", "--who", "bob")
    assert ana.json("store", "grants") == []


def test_a_file_that_is_named_alone_is_not_stored_empty(friends):
    (friends.folder / "plan.txt").write_text("North.")
    with friends.ana.start("store", "put", "plan.txt", cwd=friends.folder) as process:  # nothing is piped in
        said = process.communicate()[1].decode()
    assert (process.returncode, offered(said)) == (2, ["store", "put", "/plan.txt", "plan.txt"])
