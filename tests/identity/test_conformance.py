"""What the DIDComm and DID texts allow others to write, and we never write ourselves."""

import json

import pytest

from dag.bases import to_base58, to_base64url
from dag.errors import Invalid
from identity import invitation
from identity.did import Document, Resolver, check_did, did_key
from identity.didcomm import Message, Route, jws, problems, protocols
from identity.didcomm.naming import as_known
from identity.didcomm.packer import MAX_REWRAPS
from identity.keys import SecretKey
from tests.identity.parties import Party

KNOWN = [
    protocols.PING_RESPONSE,
    "https://example.com/p?which=lets_lunch/0.2/go",
    "urn:x/a/1.0/b",
    "urn:x/a/1.1/b",
]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("https://didcomm.org/trust_ping/2.0/ping_response", KNOWN[0]),
        ("https://didcomm.org/TrustPing/2.17/Ping.Response", KNOWN[0]),
        ("https://example.com/p?which=lets-lunch/0.2/GO", KNOWN[1]),
        ("urn:x/a/1.1/b", KNOWN[3]),
        ("https://didcomm.org/trust-ping/3.0/ping-response", None),
        ("https://didcomm.org/trust-ping/2.0/ping", None),
        ("https://elsewhere.org/trust-ping/2.0/ping-response", None),
        ("https://example.com/p?which=lets_lunch/0.3/go", None),
        ("/" * 500 + "1." * 250, None),
    ],
)
def test_a_type_is_known_whatever_its_case_punctuation_and_minor_version(written, meant):
    assert as_known(written, KNOWN) == (meant or written)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"comment": "Cannot use {1} for {2}.", "args": ["a", "b"]}, "Cannot use a for b."),
        ({"comment": "{2} {1} {3} {2}", "args": [None, "{1}"]}, "{1} ? ? {1}"),
        ({"comment": "No {2}", "args": [1, 2, 3]}, "No 2, 1, 3"),
        ({"code": "e.m.msg", "args": "not a list"}, "e.m.msg"),
    ],
)
def test_a_problems_arguments_are_put_in_its_comment(body, words):
    assert problems.in_words(body) == words


def test_a_report_acknowledges_the_message_that_caused_it():
    report = protocols.problem_report(Message(type="t", id="second", thid="first"), "e.m.msg", "No {1}", "x")
    read = Message.decode(report.encode())
    assert (read.pthid, read.ack, read.body["args"]) == ("first", ["second"], ["x"])


def test_headers_are_disclosed_and_unknown_kinds_of_feature_ignored():
    queries = [{"feature-type": "colour"}, {"feature-type": "header", "match": "*"}]
    answer = protocols.disclose(Message(type=protocols.QUERIES, body={"queries": queries}), ["p"], ["h"])
    assert answer.body == {"disclosures": [{"feature-type": "header", "id": "h"}]}


@pytest.mark.parametrize(
    ("hint", "read"), [("2021-03-01T12:00:00Z", None), (1.5, None), (True, None), (7, 7)]
)
def test_a_hint_in_another_form_does_not_spoil_a_message(hint, read):
    written = {
        "id": "1",
        "type": "t",
        "ack": hint,
        "attachments": [{"lastmod_time": hint, "data": {"json": 1}}],
    }
    message = Message.decode(json.dumps(written).encode())
    assert (message.ack, message.attachments[0].lastmod_time) == (None, read)


def test_mail_that_mediators_have_wrapped_again_is_opened():
    alice, bob = Party(), Party()
    envelope = alice.packer.authcrypt(message := alice.message(bob.did), bob.did)
    for _ in range(MAX_REWRAPS + 1):
        opened = bob.packer.receive(envelope)
        assert (opened.message, opened.sender) == (message, alice.did)
        envelope = alice.packer.forward(envelope, bob.did, Route("", (bob.did,)))
    with pytest.raises(Invalid, match="more than 3 forwards"):
        bob.packer.receive(envelope)


def test_a_rotation_counts_only_under_encryption():
    old, new, bob = Party(), Party(), Party()
    signed = new.packer.sign(new.message(bob.did, from_prior=old.packer.from_prior(old.did, new.did, 0)))
    assert bob.packer.unpack(signed).prior is None
    assert bob.packer.unpack(new.packer.anoncrypt(signed, bob.did)).prior == old.did


def test_a_token_may_give_its_media_type_in_full():
    old, new, bob = Party(), Party(), Party()
    parts = (
        {"typ": "application/jwt", "alg": "EdDSA", "kid": old.signing_kid},
        {"iss": old.did, "sub": new.did},
    )
    signed = ".".join(to_base64url(json.dumps(part).encode()) for part in parts)
    token = f"{signed}.{to_base64url(old.signing.sign(signed.encode()))}"
    envelope = new.packer.authcrypt(new.message(bob.did, from_prior=token), bob.did)
    assert bob.packer.unpack(envelope).prior == old.did


def test_the_end_of_a_relationship_is_named_as_that():
    old, bob = Party(), Party()
    token = jws.sign_token(json.dumps({"iss": old.did}).encode(), old.signing_kid, old.signing)
    with pytest.raises(Invalid, match="has ended a relationship"):
        bob.packer.unpack(old.packer.anoncrypt(old.message(bob.did, sender=None, from_prior=token), bob.did))


@pytest.mark.parametrize("name", ["a%", "a%4", "%zz", "a%4:b", "a:", "a" * 8000 + "%"])
def test_a_percent_sign_in_a_did_starts_two_hex_digits(name):
    assert check_did("did:web:a%3a80::b%2F")
    with pytest.raises(Invalid):
        check_did(f"did:web:{name}")


def test_a_did_peer_0_has_the_keys_of_its_did_key():
    key = SecretKey.generate("Ed25519").public
    peer, plain = (Resolver().resolve(did) for did in (f"did:peer:0{key.multibase}", did_key(key)))
    assert peer.authentication == {f"{peer.id}#{key.multibase}": key}
    assert list(peer.agreement.values()) == list(plain.agreement.values())


def test_a_document_must_give_each_key_once_and_keep_its_secret():
    key = SecretKey.generate("Ed25519")
    for method, fault in [
        ({"publicKeyJwk": key.public.jwk | {"d": to_base64url(key.raw)}}, "secret"),
        ({"publicKeyJwk": key.public.jwk, "publicKeyMultibase": key.public.multibase}, "two ways"),
    ]:
        with pytest.raises(Invalid, match=fault):
            Document.from_json({"id": "did:web:a", "authentication": [{"id": "#k", **method}]})


def test_only_another_agents_short_link_has_to_be_fetched():
    long = invitation.to_url(Message(type=protocols.INVITATION, sender=Party().did), "https://relay.example")
    ours, theirs = invitation.shortened(long), "https://example.com/i?_oobid=5f0e3ffb-3f92"
    for text in (long, ours, ours[:60], ours.replace("=", "=3D"), ours + "thanks", f"{theirs} {long}"):
        assert invitation.pointer(text) is None
    assert invitation.pointer(f"See {theirs}.") == theirs
    with pytest.raises(Invalid, match="only `join` can fetch"):
        invitation.from_text(theirs)


@pytest.mark.parametrize(
    ("purpose", "kind", "curve"),
    [
        ("authentication", "Ed25519VerificationKey2020", "Ed25519"),
        ("keyAgreement", "X25519KeyAgreementKey2019", "X25519"),
        ("keyAgreement", "X25519KeyAgreementKey2020", "X25519"),
    ],
)
def test_a_multibase_key_may_leave_its_curve_to_its_type(purpose, kind, curve):
    key = SecretKey.generate(curve).public
    for spelling in (f"z{to_base58(key.raw)}", key.multibase):
        method = {"id": "#k", "type": kind, "publicKeyMultibase": spelling}
        document = Document.from_json({"id": "did:web:a", purpose: [method]})
        assert {**document.authentication, **document.agreement} == {"did:web:a#k": key}


@pytest.mark.parametrize(
    "material",
    [
        {"publicKeyMultibase": "u" + to_base64url(bytes(range(50)))},
        {"publicKeyMultibase": "z" + "2" * 1800},
        {"publicKeyBase58": "2" * 1800},
        {"publicKeyBase58": "2" * 1800, "type": "Ed25519VerificationKey2018"},
    ],
    ids=range(4),
)
def test_a_long_key_or_one_in_another_base_does_not_hide_the_rest(material):
    key = SecretKey.generate("Ed25519").public
    methods = [{"id": "#other", **material}, {"id": "#k", "publicKeyMultibase": key.multibase}]
    assert Document.from_json({"id": "did:web:a", "authentication": methods}).authentication == {
        "did:web:a#k": key
    }


@pytest.mark.parametrize("name", ["signature", "signatures", "ciphertext"])
def test_an_unknown_header_may_be_named_like_a_part_of_an_envelope(name):
    alice, bob = Party(), Party()
    written = json.dumps(json.loads((message := alice.message(bob.did)).encode()) | {name: "Yours, Alice"})
    opened = bob.packer.unpack(alice.packer.anoncrypt(written.encode(), bob.did))
    assert (opened.message, opened.signed, opened.sender) == (message, False, None)
