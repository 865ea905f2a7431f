"""Issuers for the tests: a person with a key log, and anyone who signs what they like."""

import json

from dag.bases import from_base64, to_base64url
from identity.credential import token
from identity.credential.model import V1
from identity.did import did_key
from identity.keylog import DeviceKeys, KeyLog
from identity.keys import SecretKey

NOW, SUBJECT = 1_700_000_000, "did:example:subject"
ALGORITHMS = {"Ed25519": "EdDSA", "P-256": "ES256", "P-384": "ES384", "secp256k1": "ES256K"}


def key(seed, curve="Ed25519"):
    return SecretKey(curve, bytes([seed]) * (48 if curve == "P-384" else 32))


def keys_of(device):
    return DeviceKeys(device.public.raw, device.public.to_x25519().raw)


ROOT, DEVICE = key(1), key(2)
LOG = KeyLog.start(ROOT, keys_of(DEVICE), key(3, "X25519").public, NOW)


def ours(device=DEVICE, log=LOG, subject=SUBJECT, starts=NOW, ends=None, **claims):
    claims = claims or {"name": "Zoë"}
    return token.issue(device, log, subject, claims, identifier="urn:uuid:1", starts=starts, ends=ends)


def document(signer, **changes):
    return {
        "@context": [V1],
        "type": ["VerifiableCredential"],
        "issuer": did_key(signer.public),
        "issuanceDate": "2020-01-01T00:00:00Z",
        "credentialSubject": {"id": SUBJECT, "name": "Zoë"},
    } | changes


def signed(signer, payload, **header):
    parts = ({"alg": ALGORITHMS.get(signer.curve)} | header, payload)
    text = ".".join(to_base64url((p if isinstance(p, str) else json.dumps(p)).encode()) for p in parts)
    return f"{text}.{to_base64url(signer.sign(text.encode()))}"


def payload_of(jwt):
    return json.loads(from_base64(jwt.split(".")[1]))
