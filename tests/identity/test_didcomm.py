"""What we write, and the loose forms that we read."""

import json

import pytest

from dag.bases import from_base64, to_base64url
from dag.errors import Invalid
from identity.did import did_key
from identity.didcomm import Attachment, Expired, Message, jwe
from identity.didcomm.protocols import DISCLOSE, PING, QUERIES, disclose, problem_report, reply
from tests.identity.parties import Party

ALICE, BOB = Party(), Party()


def header(text):
    return json.loads(from_base64(text))


def test_a_message_always_has_typ_id_and_body_and_no_nulls():
    message = Message(type=PING)
    assert json.loads(message.encode()) == {
        "typ": "application/didcomm-plain+json",
        "id": message.id,
        "type": PING,
        "body": {},
    }
    assert message.id != Message(type=PING).id


@pytest.mark.parametrize(
    "loose", [{}, {"body": None, "attachments": None, "to": None}, {"typ": "JWM", "ack": [1], "payload": 2}]
)
def test_missing_and_unknown_headers_are_no_fault(loose):
    opened = BOB.packer.unpack(json.dumps({"id": "1", "type": PING} | loose).encode())
    assert opened.message == Message(id="1", type=PING)


def test_attachments_come_back_byte_for_byte():
    raw = b'{ "b": 1.0,\n "a": "\\u00e9" }'
    attachments = [
        Attachment.of_json(raw),
        Attachment.of_bytes(b"\xfb\xff", id="1"),
        Attachment.of_bytes(b""),
    ]
    message = Message.decode(Message(type=PING, attachments=attachments).encode())
    assert [each.content() for each in message.attachments] == [raw, b"\xfb\xff", b""]


def test_attachments_of_other_writers():
    attachments = [{"data": {"base64": "+/8="}}, {"data": {"links": ["https://example.org"], "hash": "x"}}]
    message = Message.decode(json.dumps({"id": "1", "type": PING, "attachments": attachments}).encode())
    assert message.attachments[0].content() == b"\xfb\xff"
    with pytest.raises(Invalid, match="links are not followed"):
        message.attachments[1].content()


def test_json_that_can_be_attached_never_spoils_the_message():
    deepest = b"[" * 60 + b"]" * 60
    message = Message(type=PING, attachments=[Attachment.of_json(deepest)])
    assert Message.decode(message.encode()) == message
    for spoiler in (b"[%s]" % deepest, b"", b'1},"x":{', b'"\xff"'):
        with pytest.raises(Invalid, match="an attachment"):
            Attachment.of_json(spoiler)


def test_a_signature_is_general_with_its_kid_unprotected():
    [signature] = json.loads(ALICE.packer.sign(ALICE.message(BOB.did)))["signatures"]
    assert signature["header"] == {"kid": ALICE.signing_kid}
    assert header(signature["protected"]) == {"typ": "application/didcomm-signed+json", "alg": "EdDSA"}


def test_authcrypt_names_its_sender_and_anoncrypt_does_not():
    message = ALICE.message(BOB.did)
    named = header(json.loads(ALICE.packer.authcrypt(message, BOB.did))["protected"])
    assert named["skid"] == from_base64(named["apu"]).decode() == ALICE.agreement_kid
    hidden = header(json.loads(ALICE.packer.anoncrypt(message, BOB.did))["protected"])
    assert set(hidden) == {"typ", "alg", "enc", "epk", "apv"}
    assert named["typ"] == hidden["typ"] == "application/didcomm-encrypted+json"


def test_recipients_are_listed_sorted():
    keys = {"did:x:y#b": ALICE.agreement.public, "did:x:y#a": BOB.agreement.public}
    assert jwe.Encrypted(jwe.encrypt(b"{}", keys, "XC20P")).kids == sorted(keys)


def test_only_a_proof_makes_a_sender():
    message, packer = ALICE.message(BOB.did), ALICE.packer
    for envelope, sender, key in [
        (message.encode(), None, None),
        (packer.anoncrypt(message, BOB.agreement_kid), None, None),
        (packer.anoncrypt(packer.sign(message), BOB.did), ALICE.did, ALICE.signing.public),
        (packer.authcrypt(message, BOB.did, sign=True), ALICE.did, ALICE.agreement.public),
    ]:
        opened = BOB.packer.unpack(envelope)
        assert (opened.message, opened.sender, opened.sender_key) == (message, sender, key)


@pytest.mark.parametrize("curve", ["P-384", "P-521"])
def test_the_larger_curves_sign_too(curve):
    signer = Party(curve)
    assert BOB.packer.unpack(signer.packer.sign(signer.message(BOB.did))).sender == signer.did


def test_an_ed25519_did_key_can_authcrypt_and_be_written_to():
    carol = Party()
    did = did_key(carol.signing.public)
    carol.keyring.add(carol.resolver.resolve(did), carol.signing)
    assert (
        BOB.packer.unpack(carol.packer.authcrypt(carol.message(BOB.did, sender=did), BOB.did)).sender == did
    )
    assert carol.packer.unpack(BOB.packer.authcrypt(BOB.message(did), did)).recipient == did


def test_a_flattened_padded_signature_with_a_protected_kid_and_no_typ_is_read():
    protected, payload = (
        to_base64url(part + b" " * ((1 - len(part)) % 3)) + "=="
        for part in (
            json.dumps({"alg": "EdDSA", "kid": ALICE.signing_kid}).encode(),
            ALICE.message(BOB.did).encode(),
        )
    )
    signature = to_base64url(ALICE.signing.sign(f"{protected}.{payload}".encode())) + "=="
    envelope = json.dumps({"protected": protected, "payload": payload, "signature": signature})
    assert BOB.packer.unpack(envelope.encode()).sender == ALICE.did


def test_a_padded_envelope_with_no_skid_or_typ_and_an_unknown_header_is_read(monkeypatch):
    def loosely(data):
        if data.startswith(b'{"alg"'):
            kept = {name: value for name, value in json.loads(data).items() if name not in ("skid", "typ")}
            data = json.dumps(kept | {"cty": "anything"}).encode()
        return to_base64url(data) + "=" * (-len(data) % 3)

    monkeypatch.setattr(jwe, "to_base64url", loosely)
    envelope = ALICE.packer.authcrypt(ALICE.message(BOB.did), BOB.did)
    assert json.loads(envelope)["iv"].endswith("==")
    assert set(header(json.loads(envelope)["protected"])) == {"alg", "enc", "epk", "apu", "apv", "cty"}
    assert BOB.packer.unpack(envelope).sender == ALICE.did


def test_expiry_is_enforced_when_the_time_is_given():
    envelope = ALICE.packer.authcrypt(ALICE.message(BOB.did, expires_time=100), BOB.did)
    assert BOB.packer.unpack(envelope) == BOB.packer.unpack(envelope, now=99.9)
    with pytest.raises(Expired):
        BOB.packer.unpack(envelope, now=100)


def test_a_rotation_counts_only_from_a_proved_sender():
    new = Party()
    message = new.message(BOB.did, from_prior=ALICE.packer.from_prior(ALICE.did, new.did, 5.5))
    assert header(message.from_prior.split(".")[1]) == {"iss": ALICE.did, "sub": new.did, "iat": 5}
    assert BOB.packer.unpack(new.packer.authcrypt(message, BOB.did), now=6).prior == ALICE.did
    assert BOB.packer.unpack(new.packer.anoncrypt(message, BOB.did), now=6).prior is None


def test_our_own_mistakes_are_not_invalid():
    for mistake in [
        lambda: ALICE.packer.sign(ALICE.message(BOB.did, to=None)),
        lambda: ALICE.packer.sign(BOB.message(ALICE.did)),
        lambda: ALICE.packer.authcrypt(ALICE.message(BOB.did, sender=None), BOB.did),
        lambda: ALICE.packer.anoncrypt(ALICE.message(ALICE.did), BOB.did),
    ]:
        with pytest.raises((ValueError, LookupError)) as error:
            mistake()
        assert not isinstance(error.value, Invalid)


def test_a_recipient_without_a_fitting_key_is_named():
    other = Party(agreement="P-256")
    with pytest.raises(Invalid, match=r"did:peer:2.* has no agreement key on a curve of ours"):
        ALICE.packer.authcrypt(ALICE.message(other.did), other.did)
    with pytest.raises(Invalid, match=r"did:peer:2.* lists no such key"):
        ALICE.packer.anoncrypt(b"{}", BOB.signing_kid)


def test_replies_and_reports_find_their_thread():
    first = ALICE.message(BOB.did)
    second = reply(first, PING, {})
    assert (second.thid, second.to, second.sender) == (first.id, [ALICE.did], None)
    assert reply(second, PING, {}).thid == first.id
    report = problem_report(second, "e.p.msg", "no")
    assert (report.thid, report.pthid, report.body) == (None, first.id, {"code": "e.p.msg", "comment": "no"})


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*", ["a/1.0", "a/2.0", "b/2.0"]),
        ("a/1.0", ["a/1.0"]),
        ("a/*", ["a/1.0", "a/2.0"]),
        ("*/2.*", ["a/2.0", "b/2.0"]),
        ("a/", []),
        ("a/1.0*0", []),
        ("[ab]/?.0", []),
    ],
)
def test_disclose(pattern, found):
    queries = [{"feature-type": "protocol", "match": pattern}, {"feature-type": "goal-code", "match": "*"}]
    answer = disclose(Message(id="q", type=QUERIES, body={"queries": queries}), ["a/1.0", "a/2.0", "b/2.0"])
    assert (answer.type, answer.thid) == (DISCLOSE, "q")
    assert answer.body == {"disclosures": [{"feature-type": "protocol", "id": uri} for uri in found]}


def test_a_malformed_query_is_refused():
    with pytest.raises(Invalid, match="feature query"):
        disclose(Message(type=QUERIES, body={"queries": ["*"]}), [])
