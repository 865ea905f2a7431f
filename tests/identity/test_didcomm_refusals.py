"""Envelopes that must not open. Most are sound in every layer, and made with real keys."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dag.bases import from_base64, to_base64url
from dag.errors import Invalid
from identity.did import Unresolved
from identity.didcomm import Attachment, jwe, jws
from identity.didcomm.ciphers import CBC, CIPHERS, GCM
from tests.identity.mangling import mangled, spliced
from tests.identity.parties import Party

ALICE, BOB, EVE = Party(), Party(), Party()
MESSAGE = ALICE.message(BOB.did, attachments=[Attachment.of_json(b"{}", id="1")], expires_time=2000)
PLAIN = MESSAGE.encode()


def signed(party, data):
    return jws.sign(data, party.signing_kid, party.signing)


def authcrypted(party, data, enc=CBC, skid=None):
    sender = jwe.Sender(skid or party.agreement_kid, party.agreement.agree)
    return jwe.encrypt(data, {BOB.agreement_kid: BOB.agreement.public}, enc, sender)


def anoncrypted(data, enc=GCM):
    return EVE.packer.anoncrypt(data, BOB.did, enc)


def changed(data, **members):
    return json.dumps(json.loads(data) | members).encode()


def reheaded(envelope, **members):
    protected = changed(from_base64(json.loads(envelope)["protected"]), **members)
    return changed(envelope, protected=to_base64url(protected))


def rotated(signer, **claims):
    """Eve's message, saying that Alice has become Eve."""
    claims = json.dumps({"iss": ALICE.did, "sub": EVE.did} | claims).encode()
    token = jws.sign_token(claims, signer.signing_kid, signer.signing)
    return authcrypted(EVE, EVE.message(BOB.did, from_prior=token).encode())


def signatures(*parties):
    listed = [json.loads(signed(party, PLAIN))["signatures"][0] for party in parties]
    return changed(signed(ALICE, PLAIN), signatures=listed)


def signed_under(header):
    text = f"{to_base64url(json.dumps(header).encode())}.{to_base64url(PLAIN)}"
    parts = *text.split("."), to_base64url(ALICE.signing.sign(text.encode()))
    flattened = dict(zip(("protected", "payload", "signature"), parts, strict=True))
    return json.dumps(flattened | {"header": {"kid": ALICE.signing_kid}}).encode()


ANONYMOUS, AUTHENTIC = anoncrypted(PLAIN), authcrypted(ALICE, PLAIN)
NOT_FROM, ORDER = "`from` is not the DID that signed or encrypted", "not in the order"

REFUSED = {
    "from is not the skid": (authcrypted(EVE, PLAIN), NOT_FROM),
    "from is not the signer": (anoncrypted(signed(EVE, PLAIN)), NOT_FROM),
    "from is missing": (authcrypted(ALICE, changed(PLAIN, **{"from": None})), NOT_FROM),
    "the signer is not the authcrypt sender": (authcrypted(EVE, signed(ALICE, PLAIN)), NOT_FROM),
    "the authcrypt sender is not the signer": (authcrypted(ALICE, signed(EVE, PLAIN)), NOT_FROM),
    "a second signer": (signatures(ALICE, EVE), NOT_FROM),
    "signed without to": (anoncrypted(signed(ALICE, changed(PLAIN, to=None))), "who it is for"),
    "signed to nobody": (signed(ALICE, changed(PLAIN, to=[])), "who it is for"),
    "signed to another and passed on": (
        anoncrypted(signed(ALICE, changed(PLAIN, to=[EVE.did]))),
        "leaves out",
    ),
    "from_prior by another key": (rotated(EVE), "not signed by its issuer"),
    "from_prior for another": (rotated(ALICE, sub=BOB.did), "does not hand over"),
    "from_prior to itself": (rotated(EVE, iss=EVE.did), "does not hand over"),
    "from_prior expired": (rotated(ALICE, exp=1000), "has expired"),
    "from_prior too early": (rotated(ALICE, nbf=1301), "not valid yet"),
    "from_prior is no token": (changed(PLAIN, from_prior=""), "not a JWT"),
    "another's skid": (authcrypted(EVE, PLAIN, skid=ALICE.agreement_kid), "does not decrypt"),
    "a signing key as skid": (authcrypted(ALICE, PLAIN, skid=ALICE.signing_kid), "agreement keys"),
    "an agreement key as signer": (
        jws.sign(PLAIN, ALICE.agreement_kid, ALICE.signing),
        "authentication keys",
    ),
    "another's kid": (jws.sign(PLAIN, ALICE.signing_kid, EVE.signing), "does not match"),
    "alg none": (signed_under({"alg": "none"}), "does not suit"),
    "two kids": (signed_under({"alg": "EdDSA", "kid": EVE.signing_kid}), "one `kid`"),
    "crit in a signature": (signed_under({"alg": "EdDSA", "crit": ["b64"]}), "`crit`"),
    "authcrypt with GCM": (authcrypted(ALICE, PLAIN, GCM), "allows only"),
    "no apu": (reheaded(AUTHENTIC, apu=None), "`apu`"),
    "skid is not apu": (reheaded(AUTHENTIC, skid=EVE.agreement_kid), "differ"),
    "a wrong apv": (reheaded(ANONYMOUS, apv="AAAA"), "`apv`"),
    "an unknown alg": (reheaded(ANONYMOUS, alg="dir"), "`alg`"),
    "an unknown enc": (reheaded(ANONYMOUS, enc="A128GCM"), "`enc`"),
    "compression": (reheaded(ANONYMOUS, zip="DEF"), "`zip`"),
    "an epk of small order": (reheaded(ANONYMOUS, epk=BOB.agreement.public.jwk | {"x": "A" * 43}), "valid X"),
    "an epk on another curve": (reheaded(ANONYMOUS, epk=Party("P-256").signing.public.jwk), "be agreed"),
    "added aad": (changed(ANONYMOUS, aad="AA"), "does not decrypt"),
    "a short tag": (changed(ANONYMOUS, tag=json.loads(ANONYMOUS)["tag"][:16]), "wrong length"),
    "for another": (ALICE.packer.anoncrypt(PLAIN, EVE.did), "none of our keys"),
    "anoncrypt twice": (anoncrypted(ANONYMOUS), ORDER),
    "authcrypt twice": (authcrypted(ALICE, AUTHENTIC), ORDER),
    "anoncrypt inside authcrypt": (authcrypted(ALICE, ANONYMOUS), ORDER),
    "a signature around encryption": (signed(ALICE, ANONYMOUS), "message is malformed"),
    "signed twice": (signed(ALICE, signed(ALICE, PLAIN)), "message is malformed"),
    "no signatures": (signatures(), "length >= 1"),
    "5 signatures": (signatures(*[ALICE] * 5), "length <= 4"),
    "33 recipients": (
        changed(ANONYMOUS, recipients=json.loads(ANONYMOUS)["recipients"] * 33),
        "length <= 32",
    ),
    "a huge header": (reheaded(ANONYMOUS, x="x" * 32_768), "length <= 32768"),
    "a huge id": (changed(PLAIN, id="x" * 1025), "length <= 1024"),
    "no id": (b'{"type": "t"}', "`id`"),
    "from is no DID": (changed(PLAIN, **{"from": "did:x:\x1b[2J"}), "not a DID"),
    "a time beyond 53 bits": (changed(PLAIN, created_time=2**53), "created_time"),
    "a deep body": (
        anoncrypted(changed(PLAIN, body={"x": json.loads("[" * 63 + "]" * 63)})),
        "deeper than 64",
    ),
    "a bottomless header": (b'{"x":' * 20_000, "deeper than 64"),
    "a swarm of values": (b'{"x":[' + b"[]," * 50_000 + b"0]}", "more than 50000"),
    "not UTF-8": (b'{"id": "1", "type": "t", "x": "\xff"}', "UTF-8"),
    "nothing": (b"", "malformed"),
}


def test_the_forging_tools_make_sound_envelopes():
    for envelope in (
        authcrypted(ALICE, signed(ALICE, PLAIN)),
        signatures(ALICE, ALICE),
        signed_under({"alg": "EdDSA"}),
    ):
        assert BOB.packer.unpack(changed(envelope), now=1000).sender == ALICE.did
    assert BOB.packer.unpack(rotated(ALICE, exp=1001, nbf=1300), now=1000).prior == ALICE.did


@pytest.mark.parametrize("case", REFUSED)
def test_refused(case):
    envelope, reason = REFUSED[case]
    with pytest.raises(Invalid, match=reason):
        BOB.packer.unpack(envelope, now=1000)


def test_layers_for_two_dids_of_ours_are_refused():
    both = Party()
    both.keyring.add(both.resolver.resolve(BOB.did), BOB.agreement)
    with pytest.raises(Invalid, match="different DIDs"):
        both.packer.unpack(EVE.packer.anoncrypt(AUTHENTIC, both.did))


def test_an_unknown_sender_is_named_so_that_it_can_be_fetched():
    with pytest.raises(Unresolved) as missing:
        BOB.packer.unpack(authcrypted(EVE, PLAIN, skid="did:web:example.org#1"))
    assert missing.value.did == "did:web:example.org"


def flips(value, name=""):
    """`value` with one bit changed, for each byte of each of its fields."""
    if isinstance(value, dict):
        yield from (value | {key: flip} for key in value for flip in flips(value[key], key))
    elif isinstance(value, list):
        [only] = value
        yield from ([flip] for flip in flips(only))
    else:
        data, spell = (value.encode(), bytes.decode) if name == "kid" else (from_base64(value), to_base64url)
        yield from (spell(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]) for at in range(len(data)))


ENVELOPES = {"signed": signed(ALICE, PLAIN), "authcrypt": AUTHENTIC} | {
    enc: anoncrypted(PLAIN, enc) for enc in CIPHERS
}


@pytest.mark.parametrize("kind", ENVELOPES)
def test_a_flip_anywhere_is_refused(kind):
    assert BOB.packer.unpack(ENVELOPES[kind]).message == MESSAGE
    flipped = list(flips(json.loads(ENVELOPES[kind])))
    assert len(flipped) > len(PLAIN)
    for envelope in flipped:
        with pytest.raises(Invalid):
            BOB.packer.unpack(json.dumps(envelope).encode())


def test_a_flip_in_from_prior_is_refused():
    parts = dict(enumerate(ALICE.packer.from_prior(ALICE.did, EVE.did, 0).split(".")))
    for token in flips(parts):
        with pytest.raises(Invalid):
            BOB.packer.unpack(EVE.message(BOB.did, from_prior=".".join(token.values())).encode())


def encoded(value):
    return json.dumps(value).encode()


def with_mangled_header(envelope):
    header = json.loads(from_base64(json.loads(envelope)["protected"]))
    return mangled(header).map(lambda value: changed(envelope, protected=to_base64url(encoded(value))))


@settings(max_examples=400)
@given(
    st.one_of(
        *(spliced(envelope) for envelope in ENVELOPES.values()),
        *(mangled(json.loads(envelope)).map(encoded) for envelope in ENVELOPES.values()),
        *(with_mangled_header(envelope) for envelope in (ANONYMOUS, AUTHENTIC)),
    )
)
def test_a_mangled_envelope_is_invalid_or_says_the_same(envelope):
    with suppress(Invalid):
        assert BOB.packer.unpack(envelope, now=1000).message == MESSAGE


@given(mangled(json.loads(PLAIN)).map(encoded) | spliced(PLAIN))
def test_a_mangled_plaintext_is_invalid_or_from_its_signer(plaintext):
    with suppress(Invalid):
        opened = BOB.packer.unpack(authcrypted(ALICE, signed(ALICE, plaintext)), now=1000)
        assert opened.sender == opened.message.sender == ALICE.did
