"""The published vectors of DIDComm v2.1, did:key, did:peer:2 and did:peer:4."""

import json

import msgspec
import pytest

from dag.bases import from_base58
from identity.did import Document, Resolver, did_key, expand, key_of, short_form
from identity.didcomm import Expired, Keyring, Message, Packer
from identity.keys import SecretKey

ALICE, BOB = "did:example:alice", "did:example:bob"


@pytest.fixture
def load(vectors):
    return lambda name: json.loads((vectors / "didcomm" / f"{name}.json").read_bytes())


@pytest.fixture
def packer_of(load):
    documents = {ALICE: load("didcomm-v2.1/alice_diddoc"), BOB: load("didcomm-v2.1/bob_diddoc")}

    def packer(did):
        resolver, keyring = Resolver(documents.get), Keyring()
        secrets = load(f"didcomm-v2.1/{did.rpartition(':')[2]}_secrets")
        keyring.add(resolver.resolve(did), *map(SecretKey.from_jwk, secrets))
        return Packer(resolver, keyring)

    return packer


@pytest.fixture
def plaintext(load):
    """As it is inside the envelopes, where its type begins `http:`."""
    message = Message.decode(json.dumps(load("didcomm-v2.1/plaintext")).encode())
    return msgspec.structs.replace(message, type=message.type.replace("https:", "http:"))


def test_plaintext(load):
    written = load("didcomm-v2.1/plaintext")
    again = json.loads(Message.decode(json.dumps(written).encode()).encode())
    assert again == written | {"typ": "application/didcomm-plain+json"}


@pytest.mark.parametrize(
    ("kind", "number", "signed", "authcrypted", "curve"),
    [
        ("signed", 0, True, False, "Ed25519"),
        ("signed", 1, True, False, "P-256"),
        ("signed", 2, True, False, "secp256k1"),
        ("encrypted", 0, False, False, None),
        ("encrypted", 1, False, False, None),
        ("encrypted", 2, False, False, None),
        ("encrypted", 3, False, True, "X25519"),
        ("encrypted", 4, True, True, "P-256"),
        ("encrypted", 5, True, True, "P-521"),
    ],
)
def test_envelopes(load, packer_of, plaintext, kind, number, signed, authcrypted, curve):
    envelope = json.dumps(load(f"didcomm-v2.1/{kind}")[number]["message"]).encode()
    opened = packer_of(BOB).unpack(envelope, now=plaintext.created_time)
    assert opened.message == plaintext
    assert (opened.signed, opened.authcrypted, opened.encrypted) == (signed, authcrypted, kind == "encrypted")
    assert opened.recipient == (BOB if kind == "encrypted" else None)
    assert opened.sender == (ALICE if curve else None)
    assert (opened.sender_key and opened.sender_key.curve) == curve
    with pytest.raises(Expired):
        packer_of(BOB).unpack(envelope, now=plaintext.expires_time)


def test_each_of_several_recipients_opens_alone(load, packer_of, plaintext):
    ours = packer_of(ALICE).authcrypt(plaintext, BOB)
    theirs = load("didcomm-v2.1/encrypted")[3]["message"]
    assert [each["header"] for each in json.loads(ours)["recipients"]] == [
        each["header"] for each in theirs["recipients"]
    ]
    resolver = packer_of(BOB).resolver
    for jwk in load("didcomm-v2.1/bob_secrets")[:3]:
        keyring = Keyring()
        keyring.add(resolver.resolve(BOB), SecretKey.from_jwk(jwk))
        for envelope in (ours, json.dumps(theirs).encode()):
            assert Packer(resolver, keyring).unpack(envelope).message == plaintext


@pytest.mark.parametrize("name", ["ed25519-x25519", "nist-curves", "secp256k1", "x25519"])
def test_did_key(load, name):
    cases = load(f"did-key/{name}")
    documents = cases.get("didDocument") or {did: case["didDocument"] for did, case in cases.items()}
    assert len(documents) >= 4
    for did, written in documents.items():
        document = Resolver().resolve(did)
        assert document == Document.from_json(written)
        assert len(document.agreement) == 1
        assert did_key(key_of(did)) == did


def test_did_key_secrets(load):
    for did, case in load("did-key/ed25519-x25519").items():
        secret = SecretKey("Ed25519", bytes.fromhex(case["seed"]))
        assert did_key(secret.public) == did
        assert [secret.to_x25519().public] == [*Document.from_json(case["didDocument"]).agreement.values()]
    for name, curve in [("nist-curves", "P-256"), ("secp256k1", "secp256k1")]:
        for did, case in load(f"did-key/{name}").items():
            pair = case.get("verificationMethod") or case["verificationKeyPair"]
            if "privateKeyJwk" in pair:
                secret = SecretKey.from_jwk(pair["privateKeyJwk"])
            else:
                secret = SecretKey(curve, from_base58(pair["privateKeyBase58"]))
            assert did_key(secret.public) == did


def test_peer2_and_peer3(load):
    cases = load("did-peer/peer2")
    [resolved], [aliased] = cases["resolve"], cases["peer3"]
    assert expand(resolved["did"]) == resolved["document"]
    assert short_form(aliased["peer2"]) == aliased["peer3"]


@pytest.mark.parametrize("number", range(6))
def test_peer4(load, number):
    case, resolver = load("did-peer/peer4")[number], Resolver()
    assert short_form(case["long"]) == case["short"]
    for form in ("long", "short"):
        expected = case[f"{form}_document"]
        # One input has an empty `service`, which its published documents leave out.
        assert {"service": []} | expand(case["long"], short=form == "short") == {"service": []} | expected
        assert resolver.resolve(case[form]) == Document.from_json(expected)
        assert resolver.resolve(case[form]).authentication
