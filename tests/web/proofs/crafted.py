"""Proofs whose signatures are good, so that only the rules can refuse them."""

import hashlib
from types import SimpleNamespace

from dag import codec, merkle
from dag.bases import to_base64
from dag.checkpoint import Checkpoint, Signer, Stamp
from dag.cid import CID
from dag.errors import Invalid
from identity.did import did_key
from identity.keylog import DeviceKeys, KeyLog
from identity.keys import SecretKey
from node.proof import format as file
from tests.credentials import issuers
from tests.frozen.examples import BOB, BOB_LOG, EVENT, FIRST_LOG, LOG, PHONE, PHRASE, RECEIPT, SALTS, VALUES
from tests.node.test_proofs import places, replaced

TO = file.Shown(to_base64(SALTS["to"]), VALUES["to"])
ODD = [
    None,
    True,
    -1,
    0,
    1,
    2,
    2**53 - 1,
    2**53,
    1.0,
    "",
    "x" * 65,
    "message",
    b"",
    bytes(32),
    [],
    {},
    EVENT.cid,
]
ODD += [CID(b"\x12\x20" + bytes(32)), CID(b"\x01\x55\x00\x01a"), [EVENT.body.prev], to_base64(bytes(32))]
SPELLINGS = """01 1801 190100 1900ff 20 3bffffffffffffffff f4 f7 f0 f93c00 fa3f800000 fb3ff0000000000000
    fb8000000000000000 fb7ff8000000000000 fb7ff0000000000000 5f4101ff 9f01ff 61ff 63efbbbf 63eda080 a10101
    a2616101616202 a2616201616102 a2616101616102 a262616101616202 a261620162616102 c101 d82a4100 d82a01
    d82a450101550000 d82a450001550000 d82a450002550000 d82a460001d5000000 d9002a450001550000"""


def keys_of(log):
    return file.Keys(list(map(str, log.heads)), list(map(to_base64, log.blocks)))


def proof(event=EVENT.block, keys=None, did=LOG.did, **parts):
    sender = file.Sender(did, str(CID.of(event)), to_base64(event), keys or keys_of(LOG))
    usual = dict.fromkeys(["to", "content", "checkable", "time", "tsa"]) | {"receipts": []}
    return file.Proof.of(sender=sender, **usual | parts).encode()


def sign(kind, encoded, *signers):
    """A block around any bytes at all."""
    message = f"passepartout/1/{kind}\n".encode() + encoded
    return b"\x82" + encoded + codec.encode([signer.sign(message) for signer in signers])


def varied(whole, values):
    """Copies with each member dropped, joined by another, or replaced by each of `values`."""
    for path, value in places(whole):
        for other in [*values, ..., *([value | {"more": 1}] if isinstance(value, dict) else [])]:
            yield replaced(whole, path, other)


def odd_blocks():
    """An event, a receipt and a key entry, each changed in every member and signed again."""
    for content in varied(codec.decode(EVENT.block)[0], ODD):
        yield proof(sign("event", codec.encode(content), PHONE), to=TO)
    for content in varied(codec.decode(RECEIPT.block)[0], ODD):
        receipt = to_base64(sign("receipt", codec.encode(content), BOB))
        yield proof(to=TO, receipts=[file.Received(BOB_LOG.did, receipt, keys_of(BOB_LOG), None)])
    for content in varied(codec.decode(LOG.blocks[1])[0], ODD):
        block = sign("key", codec.encode(content), PHRASE.root)
        yield proof(keys=file.Keys([str(CID.of(block))], list(map(to_base64, [*FIRST_LOG.blocks, block]))))


def odd_encodings():
    """An event with one more member in its body, spelled strictly or not."""
    content = codec.decode(EVENT.block)[0]
    content["body"]["body"]["more"] = "PLACE"
    for spelling in [*SPELLINGS.split(), *("81" * depth + "00" for depth in range(57, 64))]:
        encoded = codec.encode(content).replace(codec.encode("PLACE"), bytes.fromhex(spelling))
        yield proof(sign("event", encoded, PHONE))


def signed_by_nobody():
    """An event by the neutral point, under which one signature fits every message unless the point is refused."""
    neutral = b"\x01" + bytes(31)
    added = DeviceKeys(neutral, bytes(32))
    content = codec.decode(EVENT.block)[0] | {"keys": [neutral]}
    base = SimpleNamespace(sign=lambda _: bytes.fromhex("58" + "66" * 31) + neutral)  # R = B and S = 1
    return proof(
        sign("event", codec.encode(content), base), keys_of(FIRST_LOG.extend(PHRASE.root, 0, add=[added]))
    )


def tangled_log(random):
    """A key log of branches, revocations and hand-overs, by roots that may or may not be entitled."""
    roots, device = (
        [PHRASE.root, issuers.key(11), issuers.key(12)],
        codec.decode(LOG.blocks[1])[0]["body"]["add"],
    )
    blocks, heirs = [], {}
    for time in range(random.randint(1, 6)):
        parents = sorted(random.sample(list(heirs), min(len(heirs), random.choice([0, 1, 1, 1, 2]))))
        entitled = [roots[0], *(root for parent in parents for root in heirs[parent])]
        root = random.choice(entitled if random.random() < 0.95 else roots)
        successor = [random.choice(roots)] if random.random() < 0.3 else []
        body = {"did": LOG.did, "parents": parents, "time": time, "recovery": None}
        body |= {"successor": successor[0].public.raw if successor else None}
        body |= {
            "add": device * (random.random() < 0.4),
            "revoke": [PHONE.public.raw] * (random.random() < 0.2),
        }
        content = {
            "v": 1,
            "type": "key",
            "keys": [each.public.raw for each in (root, *successor)],
            "body": body,
        }
        blocks.append(sign("key", codec.encode(content), root, *successor))
        heirs[CID.of(blocks[-1])] = entitled[1:] + successor
    try:
        keys = keys_of(KeyLog.verify(blocks))
    except Invalid:
        keys = file.Keys([str(CID.of(blocks[-1]))], list(map(to_base64, blocks)))
    if random.random() < 0.1:
        keys.entries.reverse()
    return proof(keys=keys)


def stamped(index, size, said_index):
    """A proof whose leaf is at `index` in a log of `size`."""
    notary, salt = Signer("notary", bytes(32)), bytes(32)
    leaves = [file.leaf(salt, EVENT.cid) if at == index else bytes([at]) * 32 for at in range(size)]
    hashes = merkle.append(0, leaves, {})
    head = Checkpoint("notary/log", size, merkle.root(size, hashes))
    note = head.note([notary.sign(head.body), notary.cosign(head.body, 1_800_000_000)])
    path = list(map(to_base64, merkle.prove_inclusion(index, size, hashes)))
    return proof(time=file.Timing(to_base64(salt), Stamp(said_index, path, note, [str(notary.key)])))


def stamped_last(size, time=1_800_000_000):
    """A proof whose leaf is the last of a log, which may be too large to build."""
    notary, salt = Signer("notary", bytes(32)), bytes(32)
    root, path = merkle.leaf_hash(file.leaf(salt, EVENT.cid)), [bytes(32)] * (size - 1).bit_count()
    for sibling in path:
        root = merkle.node_hash(sibling, root)
    head = Checkpoint("notary/log", size, root)
    note = head.note([notary.sign(head.body), notary.cosign(head.body, time)])
    stamp = Stamp(size - 1, list(map(to_base64, path)), note, [str(notary.key)])
    return proof(time=file.Timing(to_base64(salt), stamp))


def vouched(credential, about=LOG.did):
    digest = hashlib.sha256(credential.encode()).hexdigest()
    return proof(credentials=[file.Vouched(about, credential, digest)])


def by_issuer(curve, **changes):
    signer = issuers.key(5, curve)
    document = issuers.document(signer, credentialSubject={"id": LOG.did, "name": "Zoë"}, **changes)
    return vouched(issuers.signed(signer, {"vc": document}))


def odd_credentials():
    """Credentials of other issuers, of lapsed keys, and of ours with every member changed and signed again."""
    for curve in ("Ed25519", "P-256", "P-384"):
        yield by_issuer(curve)
        yield by_issuer(curve, issuer=did_key(issuers.key(6, curve).public))
    yield by_issuer("Ed25519", credentialStatus={}, expirationDate="2021-01-01T00:00:00+02:00")
    yield by_issuer("Ed25519", issuanceDate="2999-01-01")
    widest = SecretKey("P-521", b"\x01" * 66)
    document = issuers.document(widest, credentialSubject={"id": LOG.did})
    yield vouched(issuers.signed(widest, {"vc": document}, alg="ES512"))
    laptop = issuers.key(7)
    stolen = FIRST_LOG.extend(PHRASE.root, 1, add=[issuers.keys_of(laptop)])
    for log in (stolen, stolen.extend(PHRASE.root, 2, successor=issuers.key(8)), FIRST_LOG):
        yield vouched(issuers.ours(laptop, log, LOG.did))
    yield vouched(issuers.ours(PHONE, LOG, LOG.did))
    own = issuers.document(PHRASE.root, credentialSubject={"id": LOG.did})
    yield vouched(issuers.signed(PHRASE.root, {"vc": own}))

    values = [None, True, 1, 1.5, 1e300, "", "x", "2020-02-30T00:00:00Z", "2020-01-01", [], {}, {"id": 1}]
    payload = issuers.payload_of(issuers.ours(subject=LOG.did, ends=2**32))
    for changed in varied(payload, values):
        yield vouched(issuers.signed(issuers.DEVICE, changed))
    for name in ("alg", "typ", "kid", "crit"):
        for value in values:
            yield vouched(issuers.signed(issuers.DEVICE, payload, **{name: value}))
