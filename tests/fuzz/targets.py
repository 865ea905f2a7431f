"""Each target takes any bytes, and may raise `Invalid` and nothing else. Every seed is accepted.

A fuzzer cannot forge a signature or a tag. So where one guards a parser, a second target signs or encrypts
whatever it is given, as a hostile sender would. `data_targets` has those of the store, the mirror and archives.
"""

import io
import json

import msgspec

from dag import car, checkpoint, codec, commitment, merkle, signed, sync
from dag.bases import to_base58, to_base64, to_base64url
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event
from identity import invitation
from identity.card import Card, address_of
from identity.did import Resolver, did_key, expand, peer2
from identity.didcomm import Attachment, Keyring, Message, Packer, jwe, jws, protocols, routes
from identity.didcomm.ciphers import CBC, GCM
from identity.keylog import KeyLog
from identity.keys import SecretKey
from identity.phrase import Sheet
from node.errors import BadInput
from node.gate import Policy, Request, decide, default_policy_text
from node.proof import format as proof
from node.proof.verify import Verdict, verify
from tests.dag.replicas import SPACE, A, B, Replica, chain, event
from tests.frozen import examples
from tests.frozen.examples import ADDRESS, CARD, EVENT, LOG, PHRASE, RECEIPT, RELAY, SIGNED, TIME, seed
from tests.fuzz import (  # noqa: F401
    count_targets,
    data_targets,
    lisp_targets,
    market_targets,
    model_targets,
    org_targets,
    voting_targets,
)
from tests.fuzz.registry import TARGETS, json_object, target, text

__all__ = ["TARGETS"]

# The DAG

BLOCKS = [example.block for example, _ in SIGNED.values()]
KINDS = {example.body.TYPE: type(example.body) for example, _ in SIGNED.values()}
SECRETS = {signer.public.raw: signer for _, signers in SIGNED.values() for signer in signers}
V0 = CID(EVENT.cid.raw[2:])


def kind_named_in(data):
    """The last: a block's body, which may hold others, comes before its type."""
    places = {data.find(codec.encode({"type": name})[1:]): kind for name, kind in KINDS.items()}
    return places[max(places)] if max(places) >= 0 else Event


def signed_anyhow(content):
    """The block of this content, signed by those of its keys that we hold."""
    match content:
        case {"type": str(kind), "keys": list(keys)}:
            message = f"passepartout/1/{kind}\n".encode() + codec.encode(content)
            held = [SECRETS[key] for key in keys[:2] if isinstance(key, bytes) and key in SECRETS]
            return codec.encode([content, [secret.sign(message) for secret in held]])
    return codec.encode(content)


@target(*BLOCKS, codec.encode([-1, 2**64 - 1, 0.5, True, {"é" * 20: V0, "": [[]]}]))
def fuzz_codec(data):
    value = codec.decode(data)
    assert codec.encode(value) == data


@target(str(EVENT.cid), str(V0), "z" + to_base58(EVENT.cid.raw), V0.raw, b"\1U\0\2hi")
def fuzz_cid(data):
    cid = CID.parse(text(data)) if data[:1].isalpha() else CID(data)
    assert CID.parse(str(cid)) == cid
    cid.names(data)


SECTIONS = [codec.encode({"version": 1, "roots": [V0]}), CID.of(b"\xf6").raw + b"\xf6", b"\1U\0\2hihi"]


@target(b"".join(bytes([len(section)]) + section for section in SECTIONS))
def fuzz_car(data):
    _, blocks = car.read(io.BytesIO(data))
    assert all(cid.names(block) for cid, block in blocks)


@target(*BLOCKS)
def fuzz_signed(data):
    signed.verify(data, kind_named_in(data))
    assert data in BLOCKS


@target(*(codec.encode(codec.decode(block)[0]) for block in BLOCKS))
def fuzz_signed_content(data):
    read = signed.verify(signed_anyhow(codec.decode(data)), kind_named_in(data))
    assert signed.sign(read.body, *map(SECRETS.get, read.keys)) == read


FORKED = [*chain(A, 4), *chain(A, 2, text="fork"), event(B)]
OURS, THEIRS = Replica(FORKED[:2]), Replica(FORKED)
ASKED = sync.ask(OURS.store, SPACE)


@target(codec.encode(ASKED), codec.encode(sync.Request(ASKED.tips, [FORKED[0].cid], (1, V0.raw))))
def fuzz_sync_request(data):
    page = sync.answer(THEIRS.store, SPACE, codec.decode_as(data, sync.Request))
    assert len(set(page.events)) == len(page.events)


@target(codec.encode(sync.answer(THEIRS.store, SPACE, ASKED).cut(THEIRS.store, 2)))
def fuzz_sync_page(data):
    page, store = codec.decode_as(data, sync.Page), OURS.store
    store.db.execute("BEGIN")
    try:
        for block in page.events:
            store.add(signed.load(block, Event), OURS)  # as if well signed
        codec.encode(sync.follow(store, SPACE, page))
    finally:
        store.db.rollback()
        OURS.applied.clear()
        OURS.heard_forks.clear()


NOTARY = checkpoint.Signer("relay.example", seed("notary"))


def stamp_of(leaf):
    other = seed("another leaf")
    head = checkpoint.Checkpoint("relay.example/1", 2, merkle.node_hash(merkle.leaf_hash(leaf), other))
    note = head.note([NOTARY.sign(head.body), NOTARY.cosign(head.body, TIME)])
    return checkpoint.Stamp(0, [to_base64(other)], note, [str(NOTARY.key)])


STAMP = stamp_of(bytes(32))


@target(STAMP.checkpoint, str(NOTARY.key))
def fuzz_checkpoint(data):
    if b"\n" not in data:
        assert str(checkpoint.NotaryKey.parse(text(data))) == text(data)
    else:
        checkpoint.check_stamp(msgspec.structs.replace(STAMP, checkpoint=text(data)), bytes(32))
        assert text(data) == STAMP.checkpoint


@target(codec.encode(STAMP))
def fuzz_stamp(data):
    checkpoint.check_stamp(codec.decode_as(data, checkpoint.Stamp), bytes(32))
    assert data == codec.encode(STAMP)


# Identity

RIVAL = examples.FIRST_LOG.extend(PHRASE.root, TIME, successor=examples.BOB)


@target(*(codec.encode([codec.decode(block)[0] for block in log.blocks]) for log in (LOG, RIVAL)))
def fuzz_keylog(data):
    log = KeyLog.verify([signed_anyhow(content) for content in codec.decode_as(data, list)])
    merged = LOG.merge(log)
    assert merged.root != PHRASE.root.public.raw
    assert merged.merge(log) is merged
    assert KeyLog.verify(merged.blocks).devices == merged.devices


@target(CARD.encode(), CARD.encode(ADDRESS.did))
def fuzz_card(data):
    card = Card.verify(data, Resolver(), ADDRESS.did)
    assert CARD.merge(Card.load(card.encode())) is CARD


@target(Sheet(PHRASE, "Zoë", LOG.did, [RELAY]).text(), " ".join(PHRASE.words))
def fuzz_phrase(data):
    phrase = Sheet.parse(text(data)).phrase
    assert Sheet.parse(Sheet(phrase).text()).phrase.words == phrase.words


MEDIATED = address_of(examples.BOB_KEYS, [ADDRESS.did])
INVITATION = Message(id="1", type=protocols.INVITATION, sender=MEDIATED, body={"label": "Zoë"})
LINK = invitation.to_url(INVITATION, RELAY)


@target(
    LINK,
    f"&gt; <{LINK[:80]}=\n> {LINK[80:]}>".replace("_oob=", "%5Foob=3D"),
    INVITATION.encode(),
    invitation.shortened(LINK),
)
def fuzz_invitation(data):
    invitation.relay_of("?_oob=" + to_base64url(data) if data.startswith(b"{") else text(data))


SIGNING, AGREEING = (SecretKey(curve, seed(curve)) for curve in ("Ed25519", "X25519"))
NIST = SecretKey("P-256", seed("P-256"))
ME = peer2(SIGNING.public, AGREEING.public, [RELAY])
WEB = "did:web:a.example"
METHOD = {"id": "#1", "type": "JsonWebKey2020", "controller": WEB, "publicKeyJwk": NIST.public.jwk}
SERVICE = {"type": "DIDCommMessaging", "serviceEndpoint": [{"uri": RELAY, "routingKeys": [f"{ME}#key-2"]}]}
DOCUMENT = {
    "verificationMethod": [METHOD],
    "authentication": ["#1"],
    "keyAgreement": [METHOD],
    "service": [SERVICE],
}


@target(ME, MEDIATED, did_key(SIGNING.public), did_key(NIST.public))
def fuzz_did(data):
    routes(Resolver(), text(data))


@target(
    json.dumps({"t": "dm", "s": {"uri": RELAY, "a": ["didcomm/v2"], "r": [f"{ME}#key-2"]}}),
    json.dumps({"t": "dm", "s": ME}),
)
def fuzz_did_peer2(data):
    routes(Resolver(), f"{peer2(SIGNING.public, AGREEING.public)}.S{to_base64url(data)}")


@target(json.dumps(DOCUMENT))
def fuzz_did_peer4(data):
    encoded = "z" + to_base58(b"\x80\x04" + data)
    routes(Resolver(), f"did:peer:4z{to_base58(CID.of(encoded.encode()).raw[2:])}:{encoded}")


@target(json.dumps(DOCUMENT | {"id": WEB}), json.dumps(expand(ME)).replace(ME, WEB))
def fuzz_did_document(data):
    resolver = Resolver()
    resolver.learn(WEB, json_object(data))
    routes(resolver, WEB)


KEYRING = Keyring()
KEYRING.add(Resolver().resolve(ME), SIGNING, AGREEING)
PACKER = Packer(Resolver(), KEYRING)
FILES = [Attachment.of_bytes(b"file"), Attachment.of_json(b'{"a":[1]}')]
MESSAGE = Message(
    id="1", type=protocols.BASIC_MESSAGE, sender=ME, to=[ME], body={"content": "é"}, attachments=FILES
)
ROTATED = msgspec.structs.replace(MESSAGE, from_prior=PACKER.from_prior(ME, MEDIATED, TIME), sender=MEDIATED)


@target(MESSAGE.encode(), ROTATED.encode(), INVITATION.encode())
def fuzz_message(data):
    message = Message.decode(data)
    assert Message.decode(message.encode()).id == message.id
    for attachment in message.attachments:
        attachment.content()


ENVELOPES = [PACKER.sign(MESSAGE), PACKER.authcrypt(MESSAGE, ME), PACKER.authcrypt(MESSAGE, ME, sign=True)]


@target(*ENVELOPES, *(PACKER.anoncrypt(ENVELOPES[0], ME, cipher) for cipher in (GCM, CBC)))
def fuzz_unpack(data):
    opened = PACKER.unpack(data, TIME)
    assert not opened.sender or opened.message.encode() == MESSAGE.encode()


@target(MESSAGE.encode(), *ENVELOPES, ROTATED.encode())
def fuzz_unpack_encrypted(data):
    PACKER.unpack(jwe.encrypt(data, {f"{ME}#key-2": AGREEING.public}, GCM), TIME)


@target(MESSAGE.encode())
def fuzz_unpack_signed(data):
    assert PACKER.unpack(jws.sign(data, f"{ME}#key-1", SIGNING), TIME).message.sender == ME


# The node

CONNECTING = {"effect": "connect", "host": "a.example", "port": 443, "scheme": "https", "network": "public"}
REQUESTS = [
    Request("net.connect", "owner", facts=CONNECTING | {"address": "192.0.2.1", "vouched": False}),
    Request("message.receive", LOG.did, frozenset({"contact"}), {"effect": "inbound"}),
]


@target(default_policy_text())
def fuzz_policy(data):
    policy = Policy.parse(data)
    for request in REQUESTS:
        decide(request, policy)


def keys_of(log):
    return proof.Keys([str(head) for head in log.heads], [to_base64(block) for block in log.blocks])


def timing_of(subject):
    return proof.Timing(to_base64(seed("salt")), stamp_of(proof.leaf(seed("salt"), subject.cid)))


def proof_with(**parts):
    usual = {
        "sender": proof.Sender(LOG.did, str(EVENT.cid), to_base64(EVENT.block), keys_of(LOG)),
        **dict.fromkeys(["to", "content", "checkable", "time", "tsa"]),
        "receipts": [],
    }
    return msgspec.json.encode(proof.Proof.of(**usual | parts))


SHOWN = {name: proof.Shown(to_base64(examples.SALTS[name]), value) for name, value in examples.VALUES.items()}
TO = SHOWN.pop("to")
CHECKABLE = proof.Checkable(
    SHOWN["text"].salt, to_base64(commitment.digest(examples.SALTS["text"], SHOWN["text"].value))
)
RECEIVED = proof.Received(
    RECEIPT.body.by, to_base64(RECEIPT.block), keys_of(examples.BOB_LOG), timing_of(RECEIPT)
)


def verdict_on(data):
    try:
        verdict = verify(data)
    except BadInput:
        return False
    except Invalid as error:
        raise AssertionError("`verify` gives a verdict or raises BadInput") from error
    assert isinstance(verdict, Verdict)
    msgspec.json.encode(verdict)  # as `verify --json` will
    return verdict.valid and verdict


@target(
    proof_with(to=TO, content=SHOWN),
    proof_with(checkable={"text": CHECKABLE}, time=timing_of(EVENT)),
    proof_with(to=TO, receipts=[RECEIVED]),
)
def fuzz_proof(data):
    if verdict := verdict_on(data):
        assert (verdict.sender, verdict.id) == (LOG.did, str(EVENT.cid))
        assert verdict.content in (None, examples.VALUES["text"])
        assert verdict.to in (None, examples.BOB_LOG.did)
    return verdict


FILE = {"file/0": {"name": "a.txt", "type": "text/plain", "size": 1}, "data/0": "00" * 32}


@target(json.dumps(examples.VALUES | FILE | {"time": TIME}))
def fuzz_proof_content(data):
    """A sender may commit to any values at all, and claim any time."""
    values, salt = json_object(data), seed("salt")
    time = values.pop("time", 0)
    fields = {name: commitment.commit(name, salt, value) for name, value in values.items()}
    said = signed.sign(
        msgspec.structs.replace(EVENT.body, time=time, body={"fields": fields}), examples.PHONE
    )
    sender = proof.Sender(LOG.did, str(said.cid), to_base64(said.block), keys_of(LOG))
    shown = {name: proof.Shown(to_base64(salt), value) for name, value in values.items()}
    return verdict_on(proof_with(sender=sender, to=shown.pop("to", None), content=shown))
