"""The DID methods whose identifier holds the whole document: did:key, and did:peer:0, 2 and 4.

The last two each have a short form, a hash of the long one; that of did:peer:2 is did:peer:3.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec

from dag.bases import from_base58, from_base64, to_base58, to_base64url
from dag.errors import Invalid
from identity.did import bounded_json
from identity.did.document import MAX_KEYS, PROFILE, SERVICE_TYPE
from identity.did.syntax import Unresolved, check_did
from identity.keys import PublicKey

_KEY = "did:key:"
_PEER0, _PEER2, _PEER3, _PEER4 = "did:peer:0", "did:peer:2", "did:peer:3", "did:peer:4"

_CONTEXT = ("https://www.w3.org/ns/did/v1", "https://w3id.org/security/multikey/v1")
_PURPOSES = {
    "V": "authentication",
    "A": "assertionMethod",
    "I": "capabilityInvocation",
    "D": "capabilityDelegation",
    "E": "keyAgreement",
}
_ABBREVIATIONS = {"t": "type", "s": "serviceEndpoint", "r": "routingKeys", "a": "accept"}
_MULTICODEC_JSON = b"\x80\x04"
_MULTIHASH_SHA256 = b"\x12\x20"

_OBJECT = msgspec.json.Decoder(dict[str, Any])
_SERVICES: msgspec.json.Decoder[Any] = msgspec.json.Decoder(dict[str, Any] | list[dict[str, Any]])


def did_key(key: PublicKey) -> str:
    return _KEY + key.multibase


def device_id(device: bytes) -> str:
    return did_key(PublicKey("Ed25519", device))


def key_of(did_key: str) -> PublicKey:
    if not did_key.startswith(_KEY):
        raise Invalid("not a did:key")
    return PublicKey.from_multibase(did_key.removeprefix(_KEY))


def peer2(signing: PublicKey, agreement: PublicKey, uris: Sequence[str] = ()) -> str:
    """The DID of `#key-1` to sign and `#key-2` to agree, reached at `uris`: URLs or mediators' DIDs."""
    services = (msgspec.json.encode({"t": "dm", "s": {"uri": uri, "a": [PROFILE]}}) for uri in uris)
    parts = [f"V{signing.multibase}", f"E{agreement.multibase}", *(f"S{to_base64url(s)}" for s in services)]
    return check_did(".".join([_PEER2, *parts]))


def describes_itself(did: str) -> bool:
    return did.startswith((_KEY, _PEER0, _PEER2)) or (did.startswith(_PEER4) and did.count(":") > 2)


def short_form(did: str) -> str | None:
    """The alias of a did:peer:2 or of a long did:peer:4."""
    if did.startswith(_PEER2):
        return _PEER3 + _multihash(did.removeprefix(_PEER2))
    if did.startswith(_PEER4) and did.count(":") == 3:
        return did.rpartition(":")[0]
    return None


def expand(did: str, *, short: bool = False) -> dict[str, Any]:
    """The JSON document that `did` holds; with `short`, as it reads under the DID's short form."""
    if not describes_itself(check_did(did)):
        raise Unresolved(did)
    if did.startswith(_KEY):
        return _expand_key(did, key_of(did))
    if did.startswith(_PEER0):
        return _expand_key(did, PublicKey.from_multibase(did.removeprefix(_PEER0)))
    document = _decode_peer2(did) if did.startswith(_PEER2) else _decode_peer4(did)
    name, alias = (short_form(did), did) if short else (did, short_form(did))
    for section in ("verificationMethod", *_PURPOSES.values()):
        for method in _list(document, section):
            if isinstance(method, dict):
                method.setdefault("controller", name)
    return document | {"id": name, "alsoKnownAs": [*_list(document, "alsoKnownAs"), alias]}


def _expand_key(did: str, key: PublicKey) -> dict[str, Any]:
    twins = [key, key.to_x25519()] if key.curve == "Ed25519" else [key]
    methods = [_multikey(f"{did}#{each.multibase}", each.multibase) | {"controller": did} for each in twins]
    document: dict[str, Any] = {"@context": [*_CONTEXT], "id": did, "verificationMethod": methods}
    if key.curve != "X25519":
        document |= {purpose: [methods[0]["id"]] for purpose in _PURPOSES.values()}
    return document | {"keyAgreement": [methods[-1]["id"]]}


def _decode_peer2(did: str) -> dict[str, Any]:
    head, *parts = did.split(".")
    if head != _PEER2 or not 0 < len(parts) <= 2 * MAX_KEYS:
        raise Invalid(f"a did:peer:2 must have 1 to {2 * MAX_KEYS} parts, each after a dot")
    methods: list[dict[str, str]] = []
    services: list[dict[str, Any]] = []
    document: dict[str, Any] = {"@context": [*_CONTEXT], "verificationMethod": methods}
    for part in parts:
        code, value = part[:1], part[1:]
        if code == "S":
            found = bounded_json.read(from_base64(value), _SERVICES, "a did:peer:2 service")
            services += _spell_out(found if isinstance(found, list) else [found])
        elif code in _PURPOSES:
            methods.append(_multikey(f"#key-{len(methods) + 1}", value))
            document.setdefault(_PURPOSES[code], []).append(methods[-1]["id"])
        else:
            raise Invalid("a part of a did:peer:2 is neither a key nor a service")
    for number, service in enumerate([each for each in services if "id" not in each]):
        service["id"] = f"#service-{number}" if number else "#service"
    return document | {"service": services} if services else document


def _spell_out(value: Any) -> Any:
    if isinstance(value, list):
        return [_spell_out(item) for item in value]
    if not isinstance(value, dict):
        return value
    whole = {_ABBREVIATIONS.get(name, name): _spell_out(item) for name, item in value.items()}
    return whole | {"type": SERVICE_TYPE} if whole.get("type") == "dm" else whole


def _decode_peer4(did: str) -> dict[str, Any]:
    digest, _, encoded = did.removeprefix(_PEER4).partition(":")
    if digest != _multihash(encoded):
        raise Invalid("a did:peer:4 does not match its own hash")
    data = from_base58(encoded[1:])
    if not (encoded.startswith("z") and data.startswith(_MULTICODEC_JSON)):
        raise Invalid("a did:peer:4 does not hold JSON in base58")
    return bounded_json.read(data.removeprefix(_MULTICODEC_JSON), _OBJECT, "a did:peer:4 document")


def _multikey(kid: str, multibase: str) -> dict[str, str]:
    return {"id": kid, "type": "Multikey", "publicKeyMultibase": multibase}


def _multihash(text: str) -> str:
    return "z" + to_base58(_MULTIHASH_SHA256 + hashlib.sha256(text.encode()).digest())


def _list(document: dict[str, Any], name: str) -> list[Any]:
    value = document.get(name, [])
    if not isinstance(value, list):
        raise Invalid(f"`{name}` in a DID document is not a list")
    return value
