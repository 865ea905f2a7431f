"""We still write and read `formats.json`, and it can be rebuilt with none of our code."""

import hmac
import json
from hashlib import sha256
from pathlib import Path

import dag_cbor
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from mnemonic import Mnemonic
from multiformats import CID, multibase, multihash

from dag import signed
from identity.card import Card
from identity.did import Resolver
from identity.phrase import Phrase
from tests.frozen import examples


def untagged(value):
    if "$link" in value:
        return CID.decode(value["$link"])
    return bytes.fromhex(value["$bytes"]) if "$bytes" in value else value


TEXT = Path(__file__).with_name("formats.json").read_text(encoding="utf-8")
FROZEN = json.loads(TEXT, object_hook=untagged)


def test_we_write_what_was_frozen():
    assert json.loads(examples.as_json()) == json.loads(TEXT)


@pytest.mark.parametrize("name", examples.SIGNED)
def test_signed_blocks(name):
    vector, (example, _) = FROZEN["signed"][name], examples.SIGNED[name]
    keys = [Ed25519PrivateKey.from_private_bytes(bytes.fromhex(key["secret"])) for key in vector["keys"]]
    public = [key.public_key().public_bytes_raw() for key in keys]
    content = {"v": 1, "type": vector["type"], "keys": public, "body": vector["body"]}
    message = f"passepartout/1/{vector['type']}\n".encode() + dag_cbor.encode(content)
    block = dag_cbor.encode([content, [key.sign(message) for key in keys]])
    assert (message.hex(), block.hex()) == (vector["signed_bytes"], vector["block"])
    assert str(CID("base32", 1, "dag-cbor", multihash.digest(block, "sha2-256"))) == vector["cid"]
    assert signed.verify(block, type(example.body)) == example


def test_commitments():
    for vector in FROZEN["commitments"]:
        field, salt = vector["field"], bytes.fromhex(vector["salt"])
        digest = sha256(b"passepartout/1/value\n" + dag_cbor.encode([salt, vector["value"]])).digest()
        sealed = sha256(b"passepartout/1/commitment\n" + dag_cbor.encode([field, salt, digest])).digest()
        assert (digest.hex(), sealed.hex()) == (vector["digest"], vector["commitment"])
        assert FROZEN["signed"]["event"]["body"]["body"]["fields"][field] == sealed


def test_phrases():
    for vector in FROZEN["phrases"]:
        entropy = bytes(Mnemonic("english").to_entropy(vector["words"]))
        assert entropy.hex() == vector["entropy"]
        extracted = hmac.digest(bytes(32), entropy, "sha256")  # HKDF with no salt, and one block of output
        for purpose, curve in (("root", Ed25519PrivateKey), ("recovery", X25519PrivateKey)):
            secret = hmac.digest(extracted, f"passepartout/1/{purpose}\x01".encode(), "sha256")
            public = curve.from_private_bytes(secret).public_key().public_bytes_raw()
            assert vector[purpose] == {"secret": secret.hex(), "public": public.hex()}
            assert getattr(Phrase.parse(vector["words"]), purpose).raw == secret
        multikey = b"\xed\x01" + bytes.fromhex(vector["root"]["public"])
        assert vector["did"] == "did:key:" + multibase.encode(multikey, "base58btc")


def test_the_card():
    vector, block = FROZEN["card"], {name: bytes.fromhex(v["block"]) for name, v in FROZEN["signed"].items()}
    log = [block["first key entry"], block["revocation"], block["hand-over"]]
    assert FROZEN["signed"]["address"]["body"]["address"] == sha256(vector["address"].encode()).digest()
    for form, addresses in (("bytes", [vector["address"]]), ("bytes_when_sent_from_its_address", [])):
        data = dag_cbor.encode({"log": log, "records": [block["address"]], "addresses": addresses})
        assert data.hex() == vector[form]
        card = Card.verify(data, Resolver(), vector["address"])
        assert (card.did, card.name) == (FROZEN["phrases"][0]["did"], "Alice")
        assert card.log.root.hex() == FROZEN["phrases"][1]["root"]["public"]
        assert [device.state for device in card.log.devices.values()] == ["revoked", "live"]
