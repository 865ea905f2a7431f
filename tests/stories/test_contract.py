"""A contract is sent, the laptop is lost, and a stranger checks the proof. The slips are those of a first day."""

import json
import shutil
from pathlib import Path

import pytest

from tests.node.commands import User
from tests.node.mirrors import noise
from tests.relay.running import RelayProcess
from tests.stories.advice import offered_from

pytestmark = pytest.mark.long


@pytest.fixture
def relay(tmp_path):
    with RelayProcess(tmp_path / "relay") as relay:
        yield relay


@pytest.fixture
def contract(tmp_path):
    (file := tmp_path / "Contract final (2).pdf").write_bytes(b"%PDF-1.7\n" + noise(300_000))
    return file


def test_a_contract_is_proved_to_a_stranger_after_the_laptop_is_lost(relay, contract, tmp_path):
    ana, bob = User(tmp_path / "ana").init("Ana", relay), User(tmp_path / "bob")
    bob.run("join", ana.json("invite")["url"], "--name", "Bob")

    # Bob's answer still waits at the relay, and Ana forgets --file.
    attach = offered_from(ana.run("send", "Bob", contract), "--file")
    sent = ana.json("send", "Bob", "Signed.", *attach, "--notarize")["id"]
    assert bob.texts("inbox") == [str(contract), "Signed."]
    (saved,) = bob.json("show", sent, "--save", tmp_path / "saved")["saved"]
    assert Path(saved).read_bytes() == contract.read_bytes()
    assert [message["status"] for message in ana.json("log", "Bob")] == ["delivered", "delivered"]
    bare = tmp_path / "bare.json"
    assert "Add --checkable" in ana.run("prove", sent, "-o", bare)

    # Bob has yet to fetch the annex when the laptop goes, so only the mirror can give it back.
    (annex := tmp_path / "annex.txt").write_text("Payment within 30 days.")
    ana.run("send", "Bob", "The annex.", "--file", annex)
    thief, new = User(shutil.move(ana.home, tmp_path / "thief")), User(tmp_path / "new")
    said = new.run("recover", "--phrase-file", ana.sheet)
    assert f"You are Ana again: {ana.did}" in said
    assert new.texts("log", "Bob")[1:] == ["Signed.", "The annex."]
    new.run(*offered_from(said, "device revoke"))
    assert bob.texts("inbox") == ["The annex."]

    thief.run("send", "Bob", "Pay me instead.")
    bob.run("send", "Ana", "For your eyes only.")
    new.run("send", "Bob", "It is me again.")
    assert bob.texts("inbox") == ["It is me again."]
    assert new.texts("inbox") == ["For your eyes only."]
    assert "For your eyes only." not in thief.run("inbox", "--all")
    assert "this device is revoked" in thief.run("sync")
    assert "this device is revoked" in thief.run("send", "Bob", "Are you there?")
    assert thief.error(3, "store", "mirror")["code"] == "revoked"
    assert "has been revoked" in thief.error(5, "recover", "--phrase-file", ana.sheet)["message"]
    assert "up to date" in new.run("store", "mirror", "--rebuild", "--phrase-file", ana.sheet)

    new.run("prove", sent, "--checkable", "-o", proof := tmp_path / "for the arbitrator.html")
    assert proof.read_text().lower().startswith("<!doctype html")
    assert "Signed." not in proof.read_text()
    relay.stop()
    a_stranger_checks(User(tmp_path / "stranger"), proof, bare, contract, relay.notary_key, ana.did)


def a_stranger_checks(stranger, proof, bare, contract, notary_key, sender):
    """They have no home, and no relay is running."""
    asked = ("--file", contract, "--require", "time,receipt")
    said = stranger.run("verify", proof, *asked, status=1)
    assert "The proof itself is intact." in said
    trust = offered_from(said, "--trust")
    assert trust == ["--trust", notary_key]
    verdict = stranger.json("verify", proof, *asked, *trust)
    assert (verdict["from"], verdict["received"], verdict["matched"]) == (sender, True, [str(contract)])
    assert verdict["notarized"] == stranger.json("verify", bare, *trust)["notarized"]  # as before the loss

    said = stranger.run("verify", proof, "--content", contract, status=1)
    assert offered_from(said, "--file") == ["--file", str(contract)]
    assert "--checkable" in stranger.error(1, "verify", bare, "--file", contract)["message"]
    (altered := contract.with_name("altered.pdf")).write_bytes(contract.read_bytes() + b" ")
    assert "NOT proved" in stranger.run("verify", proof, "--file", altered, status=1)

    forged = json.loads(bare.read_text())
    forged["to"]["value"] = [sender]
    bare.write_text(json.dumps(forged))
    error = stranger.error(1, "verify", bare, "--require", "time")
    assert ("NOT valid" in error["message"], error["hint"]) == (True, "Rely on nothing in it.")
    assert not stranger.home.exists()


def test_listings_take_in_the_answers_that_wait_at_the_relay(relay, tmp_path):
    ana, bob = User(tmp_path / "ana").init("Ana", relay), User(tmp_path / "bob")
    bob.run("join", ana.json("invite")["url"], "--name", "Bob")
    assert [contact["name"] for contact in ana.json("contacts")] == ["Bob"]
    assert "Did you mean Bob?" in ana.error(1, "send", "Bobb", "Hello")["hint"]
    ana.run("send", "Bob", "Hello")
    assert [message["status"] for message in ana.json("outbox")] == ["relayed"]
    bob.run("inbox")
    assert ana.json("outbox") == []
