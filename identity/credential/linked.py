"""Linked-data credentials: what must hold, besides the signature, before their JSON can be believed.

The signature covers an RDF graph and not the JSON, so a holder can respell the JSON and keep it good: hide
the expiry under another key, or have a context call the employer's name `name`. Therefore:

1. The issuer is a did:key, and each proof is by that key, so checking it asks nothing of the network.
2. The credential's own members are plain words, and no keyword moves a statement elsewhere.
3. A term that an inline context points at something of another name is read under that full name.
"""

import re
from typing import Any

from dag.errors import Invalid
from identity.credential import model
from identity.credential.model import Credential, Unsupported, id_of, listed

MAX_PROOFS = 4
SUITES = (
    "Ed25519Signature2018",
    "Ed25519Signature2020",
    "JsonWebSignature2020",
    "EcdsaSecp256k1Signature2019",
    "EcdsaSecp256r1Signature2019",
)

_WORD = re.compile(r"[A-Za-z][\w-]*")
_VALUE_KEYWORDS = ("@type", "@value", "@language")
_SETTINGS = ("@version", "@protected", "@language")


def read(document: dict[str, Any]) -> Credential:
    """What `document` says, provided that its proof is then found good."""
    issuer = id_of(document.get("issuer"), "issuer")
    key = model.issuing_key(issuer)
    assert issuer
    proofs = listed(document.get("proof"))
    if not 0 < len(proofs) <= MAX_PROOFS or not all(isinstance(proof, dict) for proof in proofs):
        raise Invalid(f"it does not carry from 1 to {MAX_PROOFS} proofs")
    for proof in proofs:
        if proof.get("type") not in SUITES:
            raise Unsupported(f"its proof is none of {', '.join(SUITES)}")
        if proof.get("verificationMethod") != f"{issuer}#{key.multibase}":
            raise Invalid("its proof is not by its issuer's key")
        if proof.get("proofPurpose") != "assertionMethod":
            raise Invalid("its proof was not made to assert it")
    if listed(document.get("@context"))[:1] == [model.V2]:
        raise Unsupported("it is a linked-data credential of data model 2.0")
    renamed = _renamed(listed(document.get("@context")))
    said = _spelled_out({k: v for k, v in document.items() if k not in ("@context", "proof")}, renamed)
    if not all(map(_WORD.fullmatch, said)):
        raise Unsupported("one of its members goes by another name than the usual one")
    return Credential.of({**said, "@context": document.get("@context")}, issuer)._replace(document=document)


def _renamed(contexts: list[Any]) -> dict[str, str]:
    """The terms whose inline definition is not simply that word in some vocabulary."""
    renamed = {}
    for term, definition in (item for each in contexts if isinstance(each, dict) for item in each.items()):
        if term in _SETTINGS or (term, definition) in (("id", "@id"), ("type", "@type")):
            continue
        if isinstance(definition, dict) and definition.keys() <= {"@id", "@type", "@protected"}:
            definition = definition.get("@id", f"#{term}")
        if not isinstance(definition, str) or definition.startswith("@"):
            raise Unsupported(
                f"its inline context redefines `{term[:40]}` in a way that is not followed here"
            )
        if term == "@vocab" and definition.endswith(("/", "#", ":")):
            continue
        if not _WORD.fullmatch(term):
            raise Unsupported(f"its inline context sets `{term[:40]}` in a way that is not followed here")
        if not definition.endswith((f"/{term}", f"#{term}", f":{term}")):
            renamed[term] = f"<{definition}>"
    return renamed


def _spelled_out(value: Any, renamed: dict[str, str]) -> Any:
    if isinstance(value, list):
        return [_spelled_out(each, renamed) for each in value]
    if not isinstance(value, dict):
        return value
    if odd := [name for name in value if name.startswith("@") and name not in _VALUE_KEYWORDS]:
        raise Unsupported(f"it uses the keyword `{odd[0][:40]}`, which is not followed here")
    spelled = {renamed.get(name, name): _spelled_out(each, renamed) for name, each in value.items()}
    if "type" in spelled:
        kinds = [
            renamed.get(kind, kind) if isinstance(kind, str) else kind for kind in listed(spelled["type"])
        ]
        spelled["type"] = kinds if isinstance(spelled["type"], list) else next(iter(kinds), None)
    return spelled
