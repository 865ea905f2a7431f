"""The targets for tokens, credentials, blobs, items, archives, paths and the mirror, under the rules of `targets`."""

import hashlib
import io
import json

import msgspec

from dag import blob, car, codec, signed
from dag.bases import from_base64, to_base64url
from dag.cid import CID, RAW
from dag.errors import Invalid
from identity import ucan
from identity.credential import linked, model, token
from identity.did import did_key
from identity.phrase import Sheet
from identity.ucan import policy
from node import items
from node.archive import envelope
from node.archive.format import Ending, page_of
from node.archive.reading import Archive
from node.errors import BadInput
from node.services.mirror import epochs, segments
from node.store import paths
from relay import mirror_wire
from tests.frozen import examples
from tests.frozen.examples import ARCHIVE, LOG, NEXT_PHRASE, PAGE, PHONE, TIME, seed
from tests.fuzz.registry import target, text

ISSUER, AUDIENCE = did_key(PHONE.public), did_key(examples.BOB.public)

# UCAN

ARGUMENTS = {"path": "/a/b", "size": 3, "tags": ["x", {"y": b"z"}]}
POLICY = [
    ["or", [["like", ".path", "/a/*"], ["!=", '.["path"]', "/a"]]],
    ["not", [">", ".size", 4.5]],
    ["any", ".tags[0:2]", ["==", ".y?", b"z"]],
]
_COMMON = {"sub": ISSUER, "nonce": bytes(12), "exp": TIME + 1}
GRANT = ucan.sign(ucan.Delegation(iss=ISSUER, aud=AUDIENCE, cmd="/store", pol=POLICY, **_COMMON), PHONE)
USE = ucan.sign(
    ucan.Invocation(iss=AUDIENCE, cmd="/store/read", args=ARGUMENTS, prf=[GRANT.cid], **_COMMON), examples.BOB
)


def token_kind(data):
    return ucan.Invocation if b"ucan/inv" in data else ucan.Delegation


@target(GRANT.block, USE.block)
def fuzz_ucan(data):
    assert ucan.verify(data, token_kind(data)) in (GRANT, USE)


@target(GRANT.block, USE.block)
def fuzz_ucan_content(data):
    read = ucan.load(data, token_kind(data))  # as if well signed
    if isinstance(read.payload, ucan.Invocation):
        ucan.validate(read, [GRANT], TIME)
    else:
        ucan.validate(
            USE._replace(payload=msgspec.structs.replace(USE.payload, prf=[read.cid])), [read], TIME
        )


@target(codec.encode([POLICY, ARGUMENTS]))
def fuzz_ucan_policy(data):
    statements, arguments = codec.decode_as(data, tuple[object, object])
    met = policy.matches(statements, arguments)
    assert policy.matches([["not", ["and", statements]]], arguments) is not met


# Credentials

JWT = token.issue(PHONE, LOG, AUDIENCE, {"name": "Zoë"}, identifier="urn:a:1", starts=TIME, ends=TIME + 9)
_HEADER, _PAYLOAD, _ = JWT.split(".")
LINKED = {
    "@context": [model.V1, {"@vocab": "urn:a#", "name": {"@id": "https://schema.org/name"}}],
    "type": [model.BASE_TYPE],
    "issuer": ISSUER,
    "issuanceDate": "2020-01-01T00:00:00Z",
    "credentialSubject": {"id": AUDIENCE, "name": "Zoë"},
    "proof": {
        "type": min(linked.SUITES),
        "verificationMethod": f"{ISSUER}#{PHONE.public.multibase}",
        "proofPurpose": "assertionMethod",
    },
}


@target(JWT)
def fuzz_credential(data):
    token.verify(text(data))
    assert text(data) == JWT


@target(from_base64(_PAYLOAD))
def fuzz_credential_content(data):
    unsigned = f"{_HEADER}.{to_base64url(data)}"
    token.verify(f"{unsigned}.{to_base64url(PHONE.sign(unsigned.encode()))}").standing(TIME, LOG)


@target(json.dumps(LINKED))
def fuzz_credential_linked(data):
    linked.read(model.read_json(data, "it")).standing(TIME)


# Blobs and items

_PART = blob.Blob(CID.of(b"part", RAW), blob.CHUNK)
((_ROOT, BRANCH),) = blob.join([_PART, _PART, blob.chunk(b"end")])[1].items()


@target(_ROOT.size.to_bytes(7) + BRANCH)
def fuzz_blob_branch(data):
    """A size, and a block that is named for what it is."""
    whole = blob.Blob(CID.of(data[7:]), int.from_bytes(data[:7]))
    parts = blob.check(whole, data[7:])
    assert sum(part.size for part in parts) == whole.size
    assert all(0 < part.size < whole.size for part in parts)


@target(PAGE, items.encode([items.Item("a", b"\xf6", b"holder", [b"chunk"])]))
def fuzz_item_page(data):
    page = items.decode(data)
    assert items.decode(items.encode(page)) == page


# Archives


def archive_of(*blocks):
    """Its head, these blocks, and an end that vouches for them."""
    sections = [(ARCHIVE.cid, ARCHIVE.block), *((CID.of(block), block) for block in blocks)]
    end = signed.sign(Ending(hashlib.sha256(b"".join(cid.raw for cid, _ in sections)).digest()), PHONE)
    return car.header([ARCHIVE.cid]) + b"".join(
        car.section(*each) for each in [*sections, (end.cid, end.block)]
    )


def encrypted(data):
    file = io.BytesIO()
    stream = envelope.Encrypting(file.write, LOG.did, LOG.recovery)
    stream.write(data)
    stream.finish()
    return file.getvalue()


def blocks_in(data):
    try:
        archive = Archive(io.BytesIO(data), Sheet(NEXT_PHRASE), LOG.did)
        archive.signer_is_live(LOG)
        archive.check(int)
        return [block for batch in archive.checked(int) for _, block in batch]
    except BadInput:
        return False
    except Invalid as error:
        raise AssertionError("an archive is refused with BadInput") from error


CONTENT = [page_of(PAGE), BRANCH]


@target(archive_of(*CONTENT), encrypted(archive_of(*CONTENT)))
def fuzz_archive(data):
    blocks = blocks_in(data)
    assert blocks in (False, CONTENT)
    return blocks


@target(page_of(PAGE))
def fuzz_archive_content(data):
    return blocks_in(encrypted(archive_of(data, BRANCH)))


# Paths


@target("/a/b.json", "Zoe\u0308/日記", "/" + "/".join("a" * 60))
def fuzz_store_path(data):
    try:
        spelled = paths.path(text(data))
    except BadInput:
        return False
    assert paths.is_path(spelled)
    assert not {"", ".", ".."} & set(paths.segments(spelled))
    assert all(paths.is_prefix(each) and paths.covers(each, spelled) for each in paths.prefixes(spelled))
    return spelled


# The mirror

OBJECT = b"an object"
REQUEST = mirror_wire.frame(examples.MIRROR_REQUEST.body, PHONE, OBJECT)


@target(REQUEST)
def fuzz_mirror_request(data):
    assert mirror_wire.unframe(data) == (examples.MIRROR_REQUEST, OBJECT)


@target(codec.encode([examples.SEGMENT.block, PAGE]))
def fuzz_mirror_segment(data):
    head, page = segments.unpack(data, PHONE.public.raw, LOG)
    assert segments.check(head.body, page) == PAGE


@target(epochs.wrap([epochs.Epoch(examples.EPOCH)], LOG, lambda size: seed("keyring")[:size]))
def fuzz_mirror_keyring(data):
    found = [epoch.record for epoch in epochs.unwrap(data, LOG, [NEXT_PHRASE.recovery])]
    assert found in ([], [examples.EPOCH])
    return bool(found)
