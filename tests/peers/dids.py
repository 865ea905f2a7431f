"""Keys and DIDs for the Python peer, written apart from Passepartout's so that each checks the other.

`didcomm` refuses `Multikey` and relative key ids, so documents are given to it as JWKs with absolute ids.
"""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode

import base58
from authlib.jose import ECKey, OKPKey
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from didcomm.common.types import VerificationMaterial, VerificationMaterialFormat, VerificationMethodType
from didcomm.did_doc.did_doc import DIDDoc
from didcomm.did_doc.did_resolver import DIDResolver
from didcomm.secrets.secrets_resolver import Secret, SecretsResolver
from pydid import DIDCommService, VerificationMethod

CODECS = {
    "Ed25519": "ed01",
    "X25519": "ec01",
    "P-256": "8024",
    "P-384": "8124",
    "P-521": "8224",
    "secp256k1": "e701",
}
GROUPS = {"P-256": ec.SECP256R1, "P-384": ec.SECP384R1, "P-521": ec.SECP521R1, "secp256k1": ec.SECP256K1}


def encode(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


def decode(text):
    return urlsafe_b64decode(text + "==")


def generate(curve):
    """A private JWK, and its public half in multibase."""
    key = (ECKey if curve in GROUPS else OKPKey).generate_key(curve, is_private=True)
    form = (
        (Encoding.X962, PublicFormat.CompressedPoint) if curve in GROUPS else (Encoding.Raw, PublicFormat.Raw)
    )
    point = key.get_public_key().public_bytes(*form)
    return key.as_dict(is_private=True), "z" + base58.b58encode(bytes.fromhex(CODECS[curve]) + point).decode()


def public_jwk(multibase):
    data = base58.b58decode(multibase[1:])
    curve = next(name for name, codec in CODECS.items() if codec == data[:2].hex())
    if curve not in GROUPS:
        return {"kty": "OKP", "crv": curve, "x": encode(data[2:])}
    whole = ec.EllipticCurvePublicKey.from_encoded_point(GROUPS[curve](), data[2:])
    xy = whole.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)[1:]
    return {"kty": "EC", "crv": curve, "x": encode(xy[: len(xy) // 2]), "y": encode(xy[len(xy) // 2 :])}


def document(did):
    if did.startswith("did:key:"):
        multibase = did.removeprefix("did:key:")
        keys, services = [("VE", f"{did}#{multibase}", multibase)], []
    else:
        parts = did.split(".")[1:]
        listed = [part for part in parts if part[0] != "S"]
        keys = [(part[0], f"{did}#key-{number}", part[1:]) for number, part in enumerate(listed, 1)]
        services = [json.loads(decode(part[1:]))["s"] for part in parts if part[0] == "S"]
    return DIDDoc(
        id=did,
        authentication=[kid for purposes, kid, _ in keys if "V" in purposes],
        key_agreement=[kid for purposes, kid, _ in keys if "E" in purposes],
        verification_method=[
            VerificationMethod(id=kid, type="JsonWebKey2020", controller=did, public_key_jwk=public_jwk(key))
            for _, kid, key in keys
        ],
        service=[
            DIDCommService(
                id=f"{did}#service-{number}",
                service_endpoint=service["uri"],
                recipient_keys=[],
                routing_keys=service.get("r", []),
                accept=service["a"],
            )
            for number, service in enumerate(services)
        ],
    )


class Wallet(DIDResolver, SecretsResolver):
    def __init__(self):
        self.documents, self.secrets = {}, {}

    def create(self, signing, agreement, uri, routing_keys):
        pairs = [generate(agreement), generate(signing)]  # in the other order from Passepartout's
        did = f"did:peer:2.E{pairs[0][1]}.V{pairs[1][1]}"
        if uri:
            service = {"t": "dm", "s": {"uri": uri, "a": ["didcomm/v2"], "r": routing_keys}}
            did += ".S" + encode(json.dumps(service).encode())
        for number, (jwk, _) in enumerate(pairs, 1):
            kid = f"{did}#key-{number}"
            material = VerificationMaterial(VerificationMaterialFormat.JWK, json.dumps(jwk | {"kid": kid}))
            self.secrets[kid] = Secret(kid, VerificationMethodType.JSON_WEB_KEY_2020, material)
        return did

    async def resolve(self, did):
        if did not in self.documents:
            self.documents[did] = document(did)
        return self.documents[did]

    async def get_key(self, kid):
        return self.secrets.get(kid)

    async def get_keys(self, kids):
        return [kid for kid in kids if kid in self.secrets]
