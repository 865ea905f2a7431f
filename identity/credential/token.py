"""Credentials as JWTs. We write data model 1.1, with its `vc` claim, and read 2.0's `vc+jwt` too.

The key comes from the issuer's did:key and fixes the algorithm; a header can choose neither. Where a JWT
claim and the credential both name a party they must agree, and of two dates the stricter holds.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from dag.bases import from_base64, to_base64, to_base64url
from dag.errors import Invalid
from identity.credential import model
from identity.credential.model import Credential, Unsupported, id_of, listed, read_json, to_date
from identity.did import did_key
from identity.didcomm import jws
from identity.keylog import KeyLog
from identity.keys import SecretKey

VOCABULARY = "urn:passepartout:credential#"  # gives our own terms a meaning in JSON-LD

_TYPES = ("jwt", "vc+jwt", "vc+ld+json+jwt", "vc+ld+jwt")
_ALGORITHMS = {"Ed25519": ("EdDSA", "Ed25519"), "P-256": ("ES256",), "P-384": ("ES384",)}
_ALGORITHMS |= {"P-521": ("ES512",), "secp256k1": ("ES256K",)}


def issue(
    device: SecretKey,
    log: KeyLog,
    subject: str,
    claims: Mapping[str, Any],
    *,
    identifier: str,
    types: Sequence[str] = (),
    starts: int,
    ends: int | None,
) -> str:
    issuer = did_key(device.public)
    entries = [to_base64(block) for block in log.blocks]
    document = {
        "@context": [model.V1, {"@vocab": VOCABULARY, "name": "https://schema.org/name"}],
        "id": identifier,
        "type": list(dict.fromkeys([model.BASE_TYPE, *types])),
        "issuer": issuer,
        "issuanceDate": to_date(starts),
        "credentialSubject": {**claims, "id": subject},
        "evidence": [{"type": [model.KEY_LOG], "person": log.did, "entries": entries}],
    }
    payload = {"iss": issuer, "sub": subject, "jti": identifier, "nbf": starts, "vc": document}
    if ends is not None:
        document["expirationDate"], payload["exp"] = to_date(ends), ends
    return jws.sign_token(msgspec.json.encode(payload), f"{issuer}#{device.public.multibase}", device)


def verify(token: str) -> Credential:
    """Check the signature and the form. Whether it is in force is for `Credential.standing` to say."""
    if len(token) > model.MAX_SIZE or token.count(".") != 2:
        raise Invalid(f"it is not a JWT of three parts and at most {model.MAX_SIZE} characters")
    protected, encoded, signature = map(_exact, token.split("."))
    header, payload = read_json(protected, "its header"), read_json(encoded, "its payload")
    if "vp" in payload:
        raise Unsupported("it is a presentation, and not a credential")
    if str(header.get("typ", "jwt")).lower().removeprefix("application/") not in _TYPES or "crit" in header:
        raise Unsupported("its header is not that of a plain JWT credential")
    document = payload.get("vc", payload)
    if not isinstance(document, dict) or ("vc" not in payload and "@context" not in payload):
        raise Unsupported("it is a JWT that holds no credential")

    issuer = _agreed(id_of(payload.get("iss"), "iss"), id_of(document.get("issuer"), "issuer"), "issuer")
    key = model.issuing_key(issuer)
    assert issuer
    if header.get("kid", issuer) not in (issuer, f"{issuer}#{key.multibase}", f"#{key.multibase}"):
        raise Invalid("its `kid` is not its issuer's key")
    if header.get("alg") not in _ALGORITHMS.get(key.curve, ()):
        raise Invalid(f"its `alg` does not suit its issuer's {key.curve} key")
    key.verify(token.rpartition(".")[0].encode(), signature)
    return _with_claims(document, payload, issuer)


def _with_claims(document: dict[str, Any], payload: dict[str, Any], issuer: str) -> Credential:
    """Data model 1.1 lets a writer move members out of the credential and into JWT claims."""
    whole = {"issuer": issuer, **document}
    if "jti" in payload:
        whole.setdefault("id", payload["jti"])
    if "vc" in payload and (issued := payload.get("nbf", payload.get("iat"))) is not None:
        whole.setdefault("issuanceDate", to_date(issued))
    if "sub" in payload:
        subjects = listed(document.get("credentialSubject", {}))
        if len(subjects) != 1 or not isinstance(subjects[0], dict):
            raise Invalid("it has a `sub`, but not exactly one subject")
        subject = _agreed(id_of(payload["sub"], "sub"), id_of(subjects[0], "credentialSubject"), "subject")
        whole["credentialSubject"] = {**subjects[0], "id": subject}
    credential = Credential.of(whole, issuer)
    starts, ends = _limits(credential.starts, payload, "nbf"), _limits(credential.ends, payload, "exp")
    return credential._replace(
        starts=max(starts, default=None),
        ends=min(ends, default=None),
        unchecked=credential.unchecked + ["whether you are the audience that it names"] * ("aud" in payload),
        document=payload,
    )


def _limits(stated: float | None, payload: dict[str, Any], claim: str) -> list[float]:
    if claim in payload:
        to_date(payload[claim])  # which refuses what is no time
    return [each for each in (stated, payload.get(claim)) if each is not None]


def _agreed(outer: str | None, inner: str | None, what: str) -> str | None:
    if outer is not None and inner is not None and outer != inner:
        raise Invalid(f"the JWT and the credential in it name a different {what}")
    return outer or inner


def _exact(part: str) -> bytes:
    if to_base64url(data := from_base64(part)) != part:
        raise Invalid("a part of it is not canonical base64url")
    return data
