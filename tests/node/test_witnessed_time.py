"""Times that rest on more than one's own relay: a cosigner, and an RFC 3161 authority run by `openssl ts`."""

import base64
import hashlib
import json

import pytest

from dag.cid import CID
from node.proof.format import leaf
from node.proof.verify import verify
from tests.node.authority import openssl, time_stamping
from tests.node.commands import User


async def test_a_verifier_may_trust_the_cosigner_alone(town, new_relay, relay):
    home = await new_relay("home", cosigners=(relay.url,))
    alice, bob = await town.person("alice", home), await town.person("bob", home)
    await alice.befriend(bob)
    proof = await alice.prove((await alice.send("bob", "hello", notarize=True)).id)
    notarized = verify(proof, trust=[relay.notary_key]).notarized
    assert (notarized.trusted, notarized.notary) == (True, relay.notary_key)
    assert notarized.witnesses == [home.notary_key, relay.notary_key]


@pytest.fixture
def authority(tmp_path):
    with time_stamping(tmp_path) as url:
        yield url


@pytest.mark.long
def test_an_rfc_3161_token(users, authority, tmp_path):
    (alice, _), nobody, file = users, User(tmp_path / "none"), tmp_path / "proof.json"
    sent = alice.json("send", "bob", "hello")["id"]
    assert (
        "something else"
        in alice.error(4, "prove", sent, "--tsa", f"{authority}/other", "-o", file)["message"]
    )
    assert (
        "not an RFC 3161"
        in alice.error(4, "prove", sent, "--tsa", f"{authority}/page", "-o", file)["message"]
    )
    alice.run("prove", sent, "--tsa", authority, "-o", file)

    stamped = nobody.json("verify", file, "--trust", tmp_path / "root.pem", "--require", "time")["tsa"]
    assert (stamped["trusted"], stamped["authority"]) == (True, "CN=clock")
    assert "NOT trusted" in nobody.run("verify", file, "--trust", tmp_path / "other.pem")
    nobody.error(2, "verify", file, "--trust", tmp_path / "tsa.cnf")

    proof = json.loads(file.read_text())
    assert json.loads(alice.run("prove", sent, "-o", "-"))["tsa"] == proof["tsa"]  # the first is kept
    reply = base64.b64decode(proof["tsa"]["reply"])
    (tmp_path / "reply").write_bytes(reply)
    (tmp_path / "data").write_bytes(leaf(base64.b64decode(proof["tsa"]["salt"]), CID.parse(sent)))
    assert b"OK" in openssl(tmp_path, "ts -verify -data data -in reply -CAfile root.pem")

    def with_reply(changed, **stated):
        tsa = {**proof["tsa"], "reply": base64.b64encode(changed).decode(), **stated}
        return verify(
            json.dumps({**proof, "tsa": tsa}).encode(), authorities=[(tmp_path / "root.pem").read_bytes()]
        )

    for at in range(len(reply)):
        changed = reply[:at] + bytes([reply[at] ^ 1]) + reply[at + 1 :]
        assert with_reply(changed).failed.claim == "time"
        forged = with_reply(changed, sha256=hashlib.sha256(changed).hexdigest())
        assert not forged.valid or not forged.tsa.trusted or forged.tsa == with_reply(reply).tsa
