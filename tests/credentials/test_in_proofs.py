"""Issuing from a node, and naming people in proofs."""

import json

import pytest

from dag.bases import to_base64
from identity.keylog import KeyLog
from identity.phrase import Sheet
from node import BadInput
from node.proof.verify import verify
from node.services.credentials import Issue, ReadKeyLog
from node.services.messaging import Prove
from node.units import when
from tests.credentials.issuers import ours
from tests.node.commands import User

pytestmark = pytest.mark.long


async def issue(person, *arguments, **options):
    return (await person.call(Issue(*arguments, **options))).credential.encode()


@pytest.fixture
async def sent(alice, bob):
    sent = await alice.send("bob", "yes")
    await bob.sync()
    return sent.id


async def test_a_proof_names_both_and_neither_can_be_changed_or_dropped(alice, bob, sent):
    hers, his = await issue(bob, "alice", "Alice Liddell"), await issue(alice, "bob")
    proof = await alice.call(Prove(sent, credentials=[hers, his, his]))
    named = [(c.subject, c.name, c.issuer, c.valid) for c in verify(proof).credentials]
    assert named == [(alice.did, "Alice Liddell", bob.did, True), (bob.did, "bob", alice.did, True)]
    assert b"credential" not in await alice.prove(sent)

    another = json.loads(await alice.call(Prove(sent, credentials=[await issue(alice, "me", "Queen")])))
    for change in (
        lambda p: p.pop("credentials"),
        lambda p: p["credentials"].pop(),
        lambda p: p["credentials"].clear(),
        lambda p: p["credentials"][0].update(another["credentials"][0]),
        lambda p: p["credentials"][0].update(about=bob.did),
        lambda p: p["credentials"][0].update(credential=another["credentials"][0]["credential"]),
    ):
        change(changed := json.loads(proof))
        assert verify(json.dumps(changed).encode()).failed.claim == "credential"


async def test_a_hidden_recipient_stays_hidden(alice, bob, sent):
    his, address = await issue(alice, "bob"), (await bob.id()).address
    naming_him = [await issue(alice, "me", claims={"friend": each}) for each in (bob.did, address)]
    for leak in (his, await issue(bob, "alice"), *naming_him):
        with pytest.raises(BadInput, match="names the recipient"):
            await alice.call(Prove(sent, hide_recipient=True, credentials=[leak]))
    hidden = await alice.call(Prove(sent, hide_recipient=True, credentials=[await issue(alice, "me")]))
    assert (verify(hidden).credentials[0].name, bob.did.encode() in hidden) == ("alice", False)

    shown, spliced = json.loads(await alice.call(Prove(sent, credentials=[his]))), json.loads(hidden)
    spliced["credentials"], spliced["shows"][-1] = shown["credentials"], shown["shows"][-1]
    assert "neither the sender" in verify(json.dumps(spliced).encode()).failed.reason


async def test_only_a_standing_credential_about_a_party_goes_in(alice, sent):
    for text, reason in (
        (ours(), "neither sent nor received"),
        (ours(subject=alice.did, starts=1, ends=2), "expired"),
        (ours(subject=alice.did)[:-8] + "A" * 8, "signature"),
    ):
        with pytest.raises(BadInput, match=reason):
            await alice.call(Prove(sent, credentials=[text.encode()]))


async def test_a_name_lapses_with_its_issuers_device_and_the_proof_stays(town, alice, bob, sent):
    proof = await alice.call(Prove(sent, credentials=[await issue(bob, "alice")]))
    log = KeyLog.load(await alice.call(ReadKeyLog(bob.did)))
    revoked = log.extend(Sheet.parse(town.sheet("bob")).phrase.root, 1, revoke=list(log.devices))
    verdict = verify(proof, known={bob.did: revoked}.get)
    assert (verdict.valid, verdict.credentials[0].status) == (True, "void")
    newer = json.loads(proof)
    keys = {"heads": list(map(str, revoked.heads)), "entries": list(map(to_base64, revoked.blocks))}
    newer["receipts"][0]["key_log"] = keys
    assert verify(json.dumps(newer).encode()).credentials[0].status == "void"


def test_a_home_that_knows_of_the_revocation_says_void(tmp_path):
    lost, new, file = User(tmp_path / "lost").init("lost"), User(tmp_path / "new"), tmp_path / "own.jwt"
    lost.run("credential", "issue", "me", "-o", file)
    lost.run("export", "-o", tmp_path / "backup")
    new.run("import", tmp_path / "backup", "--phrase-file", lost.sheet)
    new.run("device", "revoke", "--others", "--phrase-file", lost.sheet)
    assert "void" in new.run("credential", "verify", file, status=1)
    assert lost.json("credential", "verify", file)["valid"]


async def test_what_cannot_be_issued(alice, bob):
    for action in (
        Issue("did:example:1"),
        Issue("did:"),
        Issue("bob", " "),
        Issue("bob", "two\nlines"),
        Issue("bob", "a", {"name": "b"}),
        Issue("bob", claims={"id": alice.did}),
        Issue("bob", claims={"@context": "x"}),
        Issue("bob", claims={"a": "x" * 70_000}),
        Issue("bob", types=["two words"]),
        Issue("bob", expires=when(1)),
    ):
        with pytest.raises(BadInput):
            await alice.call(action)


def test_at_the_command_line(users, tmp_path):
    (alice, bob), nobody = users, User(tmp_path / "no home")
    file, proof = tmp_path / "alice.jwt", tmp_path / "proof.json"
    bob.run("credential", "issue", "alice", "--name", "Alice\x1b[2J", "--claim", "sum=1=1", "-o", file)
    found = nobody.json("credential", "verify", file, "--issuer", bob.did)
    assert (found["subject"], found["claims"]["sum"], found["issuer_known"]) == (alice.did, "1=1", False)
    assert (
        nobody.json("credential", "verify", file, "--issuer", alice.did, status=1)["status"] == "other_issuer"
    )
    alice.run("prove", alice.json("send", "bob", "hi")["id"], "--credential", file, "-o", proof)
    assert f'is called "Alice\\u001b[2J", on the word of {bob.did} (your contact bob)' in alice.run(
        "verify", proof
    )
    assert "not a credential" in bob.error(2, "credential", "issue", "me", "-o", proof)["message"]
    assert not nobody.home.exists()
