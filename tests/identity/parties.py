"""A DID with its secrets and a packer of its own, for tests of envelopes."""

import hashlib
import json

from dag.bases import to_base58
from identity.did import Resolver, peer2, short_form
from identity.didcomm import Keyring, Message, Packer
from identity.didcomm.protocols import BASIC_MESSAGE
from identity.keys import SecretKey


class Party:
    def __init__(self, signing="Ed25519", agreement="X25519", uris=()):
        self.signing, self.agreement = SecretKey.generate(signing), SecretKey.generate(agreement)
        self.did = peer2(self.signing.public, self.agreement.public, uris)
        self.signing_kid, self.agreement_kid = f"{self.did}#key-1", f"{self.did}#key-2"
        self.resolver, self.keyring = Resolver(), Keyring()
        self.keyring.add(self.resolver.resolve(self.did), self.signing, self.agreement)
        self.packer = Packer(self.resolver, self.keyring)

    def message(self, recipient, /, **headers):
        usual = {
            "type": BASIC_MESSAGE,
            "sender": self.did,
            "to": [recipient],
            "body": {"content": "héllo 世界"},
        }
        return Message(**usual | headers)


def peer4(document):
    encoded = "z" + to_base58(b"\x80\x04" + json.dumps(document).encode())
    digest = to_base58(b"\x12\x20" + hashlib.sha256(encoded.encode()).digest())
    return f"did:peer:4z{digest}:{encoded}"


def take_peer4(packer, signing, agreement):
    """The long did:peer:4 of two secrets, as which the packer can then speak in either form."""
    document = {
        "authentication": [{"id": "#s", "publicKeyMultibase": signing.public.multibase}],
        "keyAgreement": [{"id": "#a", "publicKeyMultibase": agreement.public.multibase}],
    }
    long = peer4(document)
    for did in (long, short_form(long)):
        packer.keyring.add(packer.resolver.resolve(did), signing, agreement)
    return long
