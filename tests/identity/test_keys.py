from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nacl import bindings as sodium

from dag.bases import from_base64, to_base58, to_base64url
from dag.errors import Invalid
from identity.keys import CURVES, PublicKey, SecretKey, UnknownCurve
from tests.identity.mangling import mangled, spliced

KEYS = {curve: SecretKey.generate(curve) for curve in CURVES}
P = 2**255 - 19


def private_jwk(secret):
    return secret.public.jwk | {"d": to_base64url(secret.raw)}


@pytest.mark.parametrize("curve", CURVES)
def test_every_spelling_gives_the_same_key(curve):
    secret = KEYS[curve]
    public = secret.public
    assert {
        PublicKey(curve, public.raw),
        PublicKey.from_jwk(public.jwk),
        PublicKey.from_multibase(public.multibase),
        SecretKey(curve, secret.raw).public,
        SecretKey.from_jwk(private_jwk(secret)).public,
    } == {public}


@pytest.mark.parametrize("curve", [curve for curve in CURVES if curve != "X25519"])
def test_a_signature_holds_for_its_data_and_key_alone(curve):
    public, signature = KEYS[curve].public, KEYS[curve].sign(b"data")
    public.verify(b"data", signature)
    for key, data, wrong in [
        (public, b"Data", signature),
        (public, b"ata", signature + b"d"),
        (public, b"data", signature[:-1]),
        (public, b"data", bytes(len(signature))),
        (SecretKey.generate(curve).public, b"data", signature),
        (KEYS["X25519"].public, b"data", signature),
    ]:
        with pytest.raises(Invalid, match="signature"):
            key.verify(data, wrong)


@pytest.mark.parametrize("curve", [curve for curve in CURVES if curve != "Ed25519"])
def test_both_sides_agree_on_one_curve_only(curve):
    ours, theirs = KEYS[curve], SecretKey.generate(curve)
    assert ours.agree(theirs.public) == theirs.agree(ours.public) != ours.agree(ours.public)
    for other in set(CURVES) - {curve}:
        with pytest.raises(Invalid, match="no secret can be agreed"):
            ours.agree(KEYS[other].public)


def test_repr_shows_only_the_public_key():
    secret = KEYS["Ed25519"]
    assert repr(secret) == f"<SecretKey for {secret.public.multibase}>"


@pytest.mark.parametrize(
    "u",
    [
        *(0, 1, P - 1, P, P + 1, 2**255),
        325606250916557431795983626356110631294008115727848805560023387167927233504,
        39382357235489614581723060781553021112529911719440698176882885853963445705823,
    ],
)
def test_x25519_points_of_small_order_are_refused(u):
    raw = u.to_bytes(32, "little")
    with pytest.raises(RuntimeError):
        sodium.crypto_scalarmult(KEYS["X25519"].raw, raw)
    with pytest.raises(Invalid, match="not a valid X25519"):
        PublicKey("X25519", raw)


@pytest.mark.parametrize(
    ("curve", "raw"),
    [
        ("Ed25519", b"\x01" + bytes(31)),  # the neutral point, for which anyone can sign
        ("X25519", (2**255 + 9).to_bytes(32, "little")),  # a second spelling of 9
        ("P-256", b"\x04" + b"\x01" * 64),
        ("P-256", b"\x00"),
        *((curve, raw) for curve in CURVES for raw in (b"", b"\x09" * 31)),
    ],
)
def test_bad_points_are_refused(curve, raw):
    with pytest.raises(Invalid, match="not a valid"):
        PublicKey(curve, raw)


def test_a_key_has_one_multibase_spelling():
    jwk = KEYS["P-256"].public.jwk
    with pytest.raises(Invalid, match="compressed"):
        PublicKey.from_multibase(
            "z" + to_base58(b"\x80\x24\x04" + from_base64(jwk["x"]) + from_base64(jwk["y"]))
        )


def test_bad_secrets_are_refused():
    for curve, raw in [("Ed25519", bytes(64)), ("P-256", bytes(32)), ("P-256", b"\xff" * 32)]:
        with pytest.raises(Invalid, match="secret key"):
            SecretKey(curve, raw)
    with pytest.raises(Invalid, match="does not match"):
        SecretKey.from_jwk(KEYS["Ed25519"].public.jwk | {"d": to_base64url(bytes(32))})
    with pytest.raises(UnknownCurve):
        SecretKey.generate("X448")


@given(st.data(), st.sampled_from(CURVES))
def test_mangled_keys_raise_only_invalid(data, curve):
    with suppress(Invalid):
        PublicKey.from_multibase(data.draw(spliced(KEYS[curve].public.multibase)))
    jwk = data.draw(mangled(private_jwk(KEYS[curve])))
    if isinstance(jwk, dict):
        with suppress(Invalid):
            assert SecretKey.from_jwk(jwk).public == KEYS[curve].public
