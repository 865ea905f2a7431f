"""Many processes on one home, with and without `serve`, and a relay that comes and goes."""

import base64
import contextlib
import json
import re

import pytest

from tests.node.commands import User, until
from tests.relay.running import RelayProcess


@pytest.fixture
def own(tmp_path):
    """A relay that the test may stop, and two contacts on it."""
    with RelayProcess(tmp_path / "relay") as relay:
        alice, bob = (User(tmp_path / name).init(name, relay) for name in ("alice", "bob"))
        alice.befriend(bob)
        yield relay, alice, bob


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.long
def test_fifty_sends_at_once_arrive_once_each_and_fork_nothing(own, served):
    _, alice, bob = own
    with alice.serving() if served else contextlib.nullcontext():
        sends = [alice.start("--json", "send", "bob", f"message {n}") for n in range(50)]
        results = [json.loads(process.communicate(timeout=170)[0]) for process in sends]
    assert [process.returncode for process in sends] == [0] * 50
    if waiting := {result["status"] for result in results} - {"relayed"}:
        assert waiting == {"queued"}  # on a busy machine, one may give up waiting for its turn
        alice.run("sync")
    got = bob.json("inbox")
    assert sorted(message["text"] for message in got) == sorted(f"message {n}" for n in range(50))
    assert [message["parents"] for message in got] == [[]] + [[message["id"]] for message in got[:-1]]
    assert not any("two different events" in warning for warning in bob.json("status")["warnings"])
    assert alice.json("gate", "log", "--verify")["valid"]


@pytest.mark.long
def test_with_the_relay_down_send_queues_and_a_later_sync_delivers(own):
    relay, alice, bob = own
    relay.stop()
    said = alice.run("send", "bob", "one", "--notarize")
    assert ("Queued" in said, "refused the connection" in said, "will be notarized" in said) == (
        True,
        True,
        True,
    )
    assert alice.json("send", "bob", "two")["status"] == "queued"
    assert [waiting["status"] for waiting in alice.json("outbox")] == ["queued"] * 2
    assert alice.error(4, "sync")["code"] == "unreachable"
    assert alice.error(4, "send", "bob", "three", "--wait", "--timeout", "0.5")["code"] == "timeout"
    assert "Could not fetch mail" in bob.run("inbox")
    relay.start()
    alice.run("sync")
    got = bob.json("inbox")
    assert [message["text"] for message in got] == ["one", "two", "three"]
    assert "time" in alice.json("prove", got[0]["id"], "-o", alice.home.parent / "proof")["shows"]


@pytest.mark.long
def test_serve_takes_live_mail_rides_out_a_relay_restart_and_is_alone(own):
    relay, alice, bob = own
    with bob.serving() as bobs, alice.serving(), bob.start("--json", "inbox", "--follow") as follower:
        try:
            assert bob.error(5, "serve")["code"] == "already_serving"
            assert bob.json("status")["serving"]
            assert bob.error(1, "send", "nobody", "hi")["code"] == "unknown_contact"
            assert alice.json("send", "bob", "one", "--wait")["status"] == "delivered"
            assert json.loads(follower.stdout.readline())["text"] == "one"
            relay.kill()
            assert alice.json("send", "bob", "two")["status"] == "queued"
            relay.start()
            assert json.loads(follower.stdout.readline())["text"] == "two"
            bobs.terminate()
            bobs.wait()
            assert (
                alice.json("send", "bob", "three", "--wait")["status"] == "delivered"
            )  # the follower goes on alone
            assert json.loads(follower.stdout.readline())["text"] == "three"
        finally:
            follower.terminate()
        until(lambda: alice.json("outbox") == [])
    assert not bob.json("status")["serving"]


def test_a_killed_serve_leaves_nothing_in_the_way(tmp_path):
    user = User(tmp_path / ("long" * 40)).init("a")  # too long for a socket's address
    with user.serving() as process:
        assert user.json("status")["serving"]
        process.kill()
    assert not user.json("status")["serving"]
    with user.serving():
        assert user.json("status")["serving"]


@pytest.mark.long
def test_the_relay_holds_no_text_and_does_not_know_the_sender(tmp_path):
    def decoded(data, depth=4):
        """The bytes, and whatever base64 in them decodes to, at any alignment."""
        runs = re.findall(rb"[\w+/-]{24,}", data) if depth else []
        inner = (
            base64.urlsafe_b64decode(run[n:][: (len(run) - n) // 4 * 4]) for run in runs for n in range(4)
        )
        return data + b"".join(decoded(each, depth - 1) for each in inner)

    with RelayProcess(tmp_path / "his") as relay, RelayProcess(tmp_path / "hers") as hers:
        alice, bob = User(tmp_path / "alice").init("alice", hers), User(tmp_path / "bob").init("bob", relay)
        alice.befriend(bob)
        (paper := tmp_path / "ramesses.txt").write_text("colossal wreck")
        assert alice.json("send", "bob", "ozymandias", "--file", paper, "--notarize")["status"] == "relayed"
        his, all_of_hers = (
            decoded(b"".join(path.read_bytes() for path in each.folder.rglob("*") if path.is_file()))
            for each in (relay, hers)
        )
    assert b"ciphertext" in his  # the message is there
    for secret in (b"ozymandias", b"ramesses", b"colossal wreck"):
        assert secret not in his + all_of_hers
    for sender in (alice.did, alice.json("id")["address"].split(".")[1][1:]):
        assert sender.encode() not in his
