"""didcomm and didcomm-node open our envelopes, and we open theirs, in every mode and curve that they have."""

import json
from typing import NamedTuple

import pytest

from dag.bases import to_base64url
from identity.did import did_key
from identity.didcomm import Attachment, routes
from identity.didcomm.protocols import FORWARD
from tests.identity.parties import Party
from tests.interop.peers import Refused

SIGNING = ["Ed25519", "P-256", "secp256k1"]
AGREEMENT = {"didcomm_python": ["X25519", "P-256", "P-384", "P-521"], "didcomm_node": ["X25519", "P-256"]}
CIPHERS = ["A256CBC-HS512", "A256GCM", "XC20P"]
URL = "http://127.0.0.1/never-called"


class Mode(NamedTuple):
    signing: str | None = None
    agreement: str | None = None
    authcrypt: bool = False
    anoncrypt: str | None = None  # the cipher

    @property
    def curves(self):
        return self.signing or "Ed25519", self.agreement or "X25519"


def modes(peer):
    for signing in [None, *SIGNING]:
        yield Mode(signing)
        for agreement in AGREEMENT[peer]:
            yield Mode(signing, agreement, authcrypt=True)
            yield from (Mode(signing, agreement, auth, enc) for auth in (False, True) for enc in CIPHERS)


every_mode = pytest.mark.parametrize(
    ("peer", "mode"),
    [(peer, mode) for peer in AGREEMENT for mode in modes(peer)],
    indirect=["peer"],
    ids=lambda value: "-".join(map(str, value)) if isinstance(value, Mode) else value,
)


@pytest.fixture
def peer(request):
    return request.getfixturevalue(request.param)


both_peers = pytest.mark.parametrize("peer", AGREEMENT, indirect=True)


def written(us, sender, to):
    """A message as JSON for a peer to pack."""
    return json.loads(us.message(to, sender=sender, thid="thread", created_time=1_700_000_000).encode())


@every_mode
def test_they_open_ours(peer, mode):
    us, them = Party(*mode.curves), peer.create(*mode.curves)
    message = us.message(them)
    if mode.authcrypt:
        envelope = us.packer.authcrypt(message, them, sign=bool(mode.signing))
    else:
        envelope = us.packer.sign(message) if mode.signing else message.encode()
    if mode.anoncrypt:
        envelope = us.packer.anoncrypt(envelope, them, mode.anoncrypt)

    received = peer.unpack(envelope)

    assert (received.message["id"], received.message["body"]) == (message.id, message.body)
    assert received.encrypted == bool(mode.agreement)
    assert received.authcrypted_by == (us.did if mode.authcrypt else None)
    assert received.signed_by == (us.did if mode.signing else None)


@every_mode
def test_we_open_theirs(peer, mode):
    us, them = Party(*mode.curves), peer.create(*mode.curves)
    message = written(us, them, us.did)
    envelope = peer.pack(
        message,
        to=us.did if mode.agreement else None,
        sign=bool(mode.signing),
        authcrypt=mode.authcrypt,
        hide_sender=mode.authcrypt and bool(mode.anoncrypt),
        enc=mode.anoncrypt or "XC20P",
    )

    opened = us.packer.unpack(envelope)

    assert json.loads(opened.message.encode()) == message
    assert (opened.signed, opened.authcrypted) == (bool(mode.signing), mode.authcrypt)
    assert opened.sender == (them if mode.signing or mode.authcrypt else None)
    assert opened.recipient == (us.did if mode.agreement else None)


@both_peers
def test_they_do_check_what_they_open(peer):
    us, them = Party(), peer.create()
    envelope = json.loads(us.packer.sign(us.message(them)))
    envelope["payload"] = json.loads(us.packer.sign(us.message(them)))["payload"]
    with pytest.raises(Refused, match=r"(?i)signature"):
        peer.unpack(json.dumps(envelope).encode())


@both_peers
def test_they_take_every_secp256k1_signature(peer):
    us, them = Party("secp256k1"), peer.create()
    assert {peer.unpack(us.packer.sign(us.message(them))).signed_by for _ in range(24)} == {us.did}


@both_peers
def test_attachments_and_our_header_reach_them(peer):
    us, them = Party(), peer.create()
    file = Attachment.of_bytes(b"\xff\xfe", id="1", filename="a.bin", media_type="x/y", lastmod_time=5)
    message = us.message(
        them, attachments=[file], passepartout={"event": "AA"}, lang="en", return_route="all"
    )
    sent, received = json.loads(message.encode()), peer.unpack(us.packer.authcrypt(message, them)).message
    for header in ("attachments", "passepartout", "lang", "return_route"):
        assert received[header] == sent[header]


@both_peers
def test_did_key_works_both_ways(peer):
    us, them = Party(agreement="P-256"), peer.create(agreement="P-256")
    did = did_key(us.agreement.public)
    us.keyring.add(us.resolver.resolve(did), us.agreement)
    assert peer.unpack(us.packer.authcrypt(us.message(them, sender=did), them, sign=True)).sender == did
    assert us.packer.unpack(peer.pack(written(us, them, did), to=did, authcrypt=True)).recipient == did


@both_peers
def test_they_unwrap_our_forwards(peer):
    outer, inner = peer.create(uri=URL), peer.create()
    us, them = Party(), peer.create(uri=outer, routing_keys=[f"{inner}#key-1"])
    message = us.message(them)
    [route] = routes(us.resolver, them)
    envelope = us.packer.forward(us.packer.authcrypt(message, them), them, route)

    for following in (f"{inner}#key-1", them):
        forward = peer.unpack(envelope).message
        assert (forward["type"], forward["body"]) == (FORWARD, {"next": following})
        envelope = json.dumps(forward["attachments"][0]["data"]["json"]).encode()
    assert peer.unpack(envelope).message["id"] == message.id


@pytest.mark.parametrize(
    ("peer", "named_by"),
    # didcomm wraps no forward for a service without routing keys, even if its `uri` is a mediator's DID.
    [("didcomm_python", "routing key"), ("didcomm_node", "routing key"), ("didcomm_node", "uri")],
    indirect=["peer"],
)
def test_we_unwrap_their_forwards(peer, named_by):
    mediator, us, them = Party(uris=[URL]), Party(), peer.create()
    place = {"uri": mediator.did} if named_by == "uri" else {"uri": URL, "r": [mediator.agreement_kid]}
    did = f"{us.did}.S" + to_base64url(json.dumps({"t": "dm", "s": place | {"a": ["didcomm/v2"]}}).encode())
    us.keyring.add(us.resolver.resolve(did), us.agreement)
    envelope = peer.pack(written(us, them, did), to=did, authcrypt=True, forward=True)

    forward = mediator.packer.unpack(envelope).message

    assert (forward.type, forward.body) == (FORWARD, {"next": did})
    assert us.packer.unpack(forward.attachments[0].content()).sender == them


@both_peers
@pytest.mark.parametrize("curve", SIGNING)
def test_they_follow_our_rotation(peer, curve):
    old, new, them = Party(curve), Party(), peer.create()
    message = new.message(them, from_prior=old.packer.from_prior(old.did, new.did, 1_700_000_000.5))
    received = peer.unpack(new.packer.authcrypt(message, them))
    assert (received.prior, received.sender) == (old.did, new.did)


@both_peers
@pytest.mark.parametrize("curve", SIGNING)
def test_we_follow_their_rotation(peer, curve):
    us, old, new = Party(), peer.create(curve), peer.create()
    opened = us.packer.unpack(peer.pack(written(us, new, us.did), to=us.did, authcrypt=True, prior=old))
    assert (opened.prior, opened.sender) == (old, new)
