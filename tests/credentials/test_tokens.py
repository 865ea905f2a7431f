"""What a JWT credential shows, and what cannot pass for one."""

import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from identity.credential.model import V2
from identity.did import did_key
from identity.keylog import KeyLog
from node import BadInput
from node.proof.credentials import verify
from tests.credentials.issuers import (
    ALGORITHMS,
    DEVICE,
    LOG,
    NOW,
    ROOT,
    SUBJECT,
    document,
    key,
    keys_of,
    ours,
    payload_of,
    signed,
)

OTHER = key(9)


def check(text, log=None, now=NOW, **options):
    return verify(
        text.encode(), known=lambda did: log if log and log.did == did else None, now=now, **options
    )


def test_it_names_the_person_the_device_and_the_subject():
    found = check(ours(ends=NOW + 9, name="Zoë", role="treasurer"))
    assert (found.valid, found.issuer, found.device) == (True, LOG.did, did_key(DEVICE.public))
    assert (found.subject, found.claims) == (SUBJECT, {"name": "Zoë", "role": "treasurer"})
    assert (found.issued.timestamp(), found.expires.timestamp()) == (NOW, NOW + 9)
    wanted = (LOG.did, found.device, did_key(OTHER.public), "")
    assert [check(ours(), issuer=did).status for did in wanted] == ["valid"] * 2 + ["other_issuer"] * 2


@pytest.mark.parametrize(("at", "status"), [(-301, "early"), (-300, "valid"), (9, "valid"), (10, "expired")])
def test_it_holds_only_between_its_dates(at, status):
    assert check(ours(ends=NOW + 10), now=NOW + at).status == status


def test_no_character_can_be_changed():
    text = ours()
    for at in range(2, len(text)):
        if text[at] != ".":
            try:
                assert not check(text[:at] + "AB"[text[at] == "A"] + text[at + 1 :]).valid
            except BadInput:
                continue


def test_a_key_speaks_for_a_person_only_if_their_log_holds_it():
    assert "not a device" in check(ours(device=OTHER)).reason
    payload = payload_of(ours(OTHER, KeyLog.start(key(8), keys_of(OTHER), key(3, "X25519").public, NOW)))
    payload["vc"]["evidence"][0]["person"] = LOG.did
    assert "not a device" in check(signed(OTHER, payload)).reason
    bare = check(signed(DEVICE, {"vc": document(DEVICE)}), LOG)
    assert (bare.issuer, bare.device) == (did_key(DEVICE.public), None)


def test_a_revocation_or_a_hand_over_that_the_verifier_knows_voids_it():
    revoked = LOG.extend(ROOT, NOW, revoke=[DEVICE.public.raw])
    assert (check(ours(), revoked).status, check(ours(log=revoked)).status) == ("void", "void")
    later = LOG.extend(ROOT, NOW, add=[keys_of(OTHER)])
    assert check(ours(OTHER, later), LOG).valid  # a device of which the verifier had not heard

    rotated = LOG.extend(ROOT, NOW, successor=key(7))
    rival = LOG.extend(ROOT, NOW, add=[keys_of(OTHER)], successor=key(6))
    by_root = signed(ROOT, {"vc": document(ROOT)})
    assert (check(ours(), rotated).valid, check(by_root, LOG).valid) == (True, True)
    for by_a_thief in (ours(OTHER, later), ours(OTHER, rival), by_root):
        assert check(by_a_thief, rotated).status == "void"


@pytest.mark.parametrize("curve", ALGORITHMS)
def test_other_issuers_in_both_data_models(curve):
    signer = key(5, curve)
    did = did_key(signer.public)
    moved = {k: v for k, v in document(signer).items() if k[0] != "i"} | {
        "credentialSubject": {"name": "Zoë"}
    }
    second = document(signer, issuer={"id": did}, validUntil="2030-01-01T00:00:00+02:00") | {"@context": [V2]}
    del second["issuanceDate"]
    for text in (
        signed(signer, {"iss": did, "sub": SUBJECT, "nbf": NOW, "vc": moved}),
        signed(signer, second, typ="vc+jwt", kid=f"{did}#{signer.public.multibase}"),
    ):
        found = check(text)
        assert (found.valid, found.issuer, found.subject, found.name) == (True, did, SUBJECT, "Zoë")
    assert check(text, now=2e9).status == "expired"


@pytest.mark.parametrize(
    ("payload", "header", "reason"),
    [
        ({"vc": document(OTHER)}, {"alg": "none"}, "`alg`"),
        ({"vc": document(OTHER)}, {"alg": "HS256"}, "`alg`"),
        ({"vc": document(DEVICE)}, {"kid": did_key(OTHER.public)}, "`kid`"),
        ({"vc": document(DEVICE)}, {"jwk": OTHER.public.jwk}, "signature"),
        ({"iss": did_key(OTHER.public), "vc": document(DEVICE)}, {}, "different issuer"),
        ({"sub": "did:example:else", "vc": document(OTHER)}, {}, "different subject"),
        ({"exp": "soon", "vc": document(OTHER)}, {}, "times"),
        ({"exp": 9e9, "vc": document(OTHER, expirationDate="2021-01-01T00:00:00Z")}, {}, "expired"),
        ({"exp": 1, "vc": document(OTHER, expirationDate="2121-01-01T00:00:00Z")}, {}, "expired"),
        ({"vc": document(OTHER, type="Other")}, {}, "`type`"),
        ('{"exp": 1, "exp": 9e9}', {}, "repeats"),
    ],
)
def test_what_is_signed_but_wrong(payload, header, reason):
    found = check(signed(OTHER, payload, **header))
    assert not found.valid
    assert reason in found.reason


def test_what_cannot_be_judged_is_not_called_false_or_passed_over():
    for payload in ({"vc": document(OTHER, issuer="did:web:example.com")}, {"vp": {}}, {"iss": LOG.did}):
        with pytest.raises(BadInput, match="cannot be checked"):
            check(signed(OTHER, payload))
    assert len(check(signed(OTHER, {"aud": "x", "vc": document(OTHER, credentialStatus={})})).unchecked) == 2


def test_files_as_people_save_them():
    text = ours()
    wrapped = "\r\n> ".join(textwrap.wrap(text, 72))
    for data in (
        text.encode("utf-16"),
        wrapped.encode("utf-8-sig"),
        f"```\n{text}\n```".encode(),
        json.dumps({"credential": text}).encode(),
    ):
        assert verify(data).valid
    for data in (b"", b"\xff", text[:99].encode(), b"{}", b'{"a":' * 9_999, bytes(1 << 20)):
        with pytest.raises(BadInput):
            verify(data)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.just("0001-01-01T00:00+23:00"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "type"]), inner),
    max_leaves=3,
)


@given(st.data(), JSON)
def test_any_value_in_any_member_gets_an_answer(data, value):
    payload, header = (
        payload_of(ours(ends=NOW + 9)),
        {"typ": "JWT", "alg": "EdDSA", "kid": did_key(DEVICE.public)},
    )
    part = data.draw(st.sampled_from([payload, payload["vc"], payload["vc"]["evidence"][0], header]))
    part[data.draw(st.sampled_from(sorted(part)))] = value
    try:
        found = check(signed(DEVICE, payload, **header))
    except BadInput:
        return
    assert found.issuer in (None, LOG.did, did_key(DEVICE.public))
