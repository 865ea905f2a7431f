"""The examples, and their JSON. `python -m tests.frozen.examples` prints it.

A vector that has been published never changes: a new format gets a new version and a new vector.
"""

import hashlib
import json

from dag import codec, commitment, signed
from dag.cid import CID
from dag.event import Event, Genesis, Receipt
from identity.card import Card
from identity.did import did_key
from identity.keylog import DeviceKeys, KeyLog
from identity.keys import SecretKey
from identity.phrase import Phrase
from node.archive.format import Ending, Head
from node.services.mirror import segments
from node.services.mirror.epochs import Epoch
from relay.mirror_wire import MirrorRequest

TIME = 1_800_000_000
RELAY = "https://relay.example/"
ABOUT = (
    'Test vectors for Passepartout. Inside `body` and `value`, {"$bytes": HEX} is a byte string and '
    '{"$link": CID} is a link. Other bytes are plain hex. `signed_bytes` is what each key signs. '
    "A `secret` is an Ed25519 seed or an X25519 scalar; all of them are public, so use none."
)


def seed(name):
    return hashlib.sha256(name.encode()).digest()


def device(name):
    secret = SecretKey("Ed25519", seed(name))
    return secret, DeviceKeys(secret.public.raw, SecretKey("X25519", seed(f"{name} agree")).public.raw)


PHRASE, NEXT_PHRASE, BOB_PHRASE = (Phrase(seed(name)) for name in ("alice", "alice again", "bob"))
(LAPTOP, LAPTOP_KEYS), (PHONE, PHONE_KEYS), (BOB, BOB_KEYS) = map(device, ("laptop", "phone", "bob's laptop"))

FIRST_LOG = KeyLog.start(PHRASE.root, LAPTOP_KEYS, PHRASE.recovery.public, TIME)
BOB_LOG = KeyLog.start(BOB_PHRASE.root, BOB_KEYS, BOB_PHRASE.recovery.public, TIME)
LOG = FIRST_LOG.extend(PHRASE.root, TIME + 10, add=[PHONE_KEYS], revoke=[LAPTOP_KEYS.sign]).extend(
    PHRASE.root, TIME + 20, successor=NEXT_PHRASE.root, recovery=NEXT_PHRASE.recovery.public
)
CARD = Card(LOG).moved(PHONE, "Alice", [RELAY])
ADDRESS = CARD.addresses[PHONE_KEYS.sign]

VALUES = {"to": [BOB_LOG.did], "text": "héllo 世界", "reply": None}
SALTS = {field: seed(f"salt {field}") for field in VALUES}
_BODY = {"fields": {field: commitment.commit(field, SALTS[field], value) for field, value in VALUES.items()}}
_MEMBERS = tuple(sorted([LOG.did, BOB_LOG.did]))
TOPIC = signed.sign(Genesis("conversation", LOG.did, _MEMBERS, seed("topic"), {}), PHONE)
FIRST_EVENT = signed.sign(Event(TOPIC.cid, LOG.did, 1, None, (), "message", TIME + 30, _BODY), PHONE)
_BOBS = signed.sign(Event(TOPIC.cid, BOB_LOG.did, 1, None, (), "message", TIME + 30, _BODY), BOB)
EVENT = signed.sign(
    Event(TOPIC.cid, LOG.did, 2, FIRST_EVENT.cid, (_BOBS.cid,), "message", TIME + 40, _BODY), PHONE
)
RECEIPT = signed.sign(Receipt(EVENT.cid, BOB_LOG.did, TIME + 50), BOB)

EPOCH = Epoch.start(LOG, PHONE, lambda size: seed("epoch")).record
PAGE = codec.encode([{"kind": "card", "value": codec.encode(CARD.encode()), "holder": None, "chunks": []}])
SEGMENT = signed.sign(segments.Head(LOG.did, TIME + 60, hashlib.sha256(PAGE).digest(), ()), PHONE)
_RELAY_DID = did_key(device("relay")[0].public)
MIRROR_REQUEST = signed.sign(
    MirrorRequest(_RELAY_DID, TIME + 60, "append", LOG.did, seed("an object"), ("sExample",), 0, ""), PHONE
)
ARCHIVE = signed.sign(Head(TIME + 70, "Alice", list(LOG.blocks), [RELAY]), PHONE)
ARCHIVE_END = signed.sign(Ending(hashlib.sha256(ARCHIVE.cid.raw).digest()), PHONE)  # of one with no items

_first, _revocation, _hand_over = LOG.entries.values()
SIGNED = {
    "topic": (TOPIC, [PHONE]),
    "first event": (FIRST_EVENT, [PHONE]),
    "event": (EVENT, [PHONE]),
    "receipt": (RECEIPT, [BOB]),
    "first key entry": (_first, [PHRASE.root]),
    "revocation": (_revocation, [PHRASE.root]),
    "hand-over": (_hand_over, [PHRASE.root, NEXT_PHRASE.root]),
    "address": (ADDRESS.record, [PHONE]),
    "mirror request": (MIRROR_REQUEST, [PHONE]),
    "mirror epoch": (EPOCH, [PHONE]),
    "mirror segment": (SEGMENT, [PHONE]),
    "archive": (ARCHIVE, [PHONE]),
    "archive end": (ARCHIVE_END, [PHONE]),
}


def _key(secret):
    return {"secret": secret.raw.hex(), "public": secret.public.raw.hex()}


def _signed(example, signers):
    content, _ = codec.decode(example.block)
    return {
        "type": content["type"],
        "keys": [_key(signer) for signer in signers],
        "body": content["body"],
        "signed_bytes": (f"passepartout/1/{content['type']}\n".encode() + codec.encode(content)).hex(),
        "block": example.block.hex(),
        "cid": str(example.cid),
    }


def _phrase(name):
    phrase = Phrase(seed(name))
    keys = {"root": _key(phrase.root), "recovery": _key(phrase.recovery), "did": did_key(phrase.root.public)}
    return {"entropy": seed(name).hex(), "words": " ".join(phrase.words), **keys}


def _commitment(field):
    salt, value = SALTS[field], VALUES[field]
    hashes = {"digest": commitment.digest(salt, value).hex(), "commitment": _BODY["fields"][field].hex()}
    return {"field": field, "salt": salt.hex(), "value": value, **hashes}


def _tagged(value):
    return {"$link": str(value)} if isinstance(value, CID) else {"$bytes": value.hex()}


def as_json():
    vectors = {
        "about": ABOUT,
        "phrases": [_phrase(name) for name in ("alice", "alice again", "bob")],
        "commitments": [_commitment(field) for field in VALUES],
        "signed": {name: _signed(*example) for name, example in SIGNED.items()},
        "card": {
            "bytes": CARD.encode().hex(),
            "bytes_when_sent_from_its_address": CARD.encode(ADDRESS.did).hex(),
            "did": CARD.did,
            "name": CARD.name,
            "address": ADDRESS.did,
            "root": LOG.root.hex(),
            "recovery": LOG.recovery.hex(),
            "heads": [str(head) for head in LOG.heads],
            "devices": {key.hex(): each.state for key, each in LOG.devices.items()},
        },
    }
    return json.dumps(vectors, indent=2, ensure_ascii=False, default=_tagged)


if __name__ == "__main__":
    print(as_json())
