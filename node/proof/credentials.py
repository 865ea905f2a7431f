"""Checking a credential, alone or in a proof. It takes no home and no network.

A valid credential shows only that its issuer said so. Whether that issuer's word is worth anything is for
the verifier to judge, and whether their device has since been revoked shows only in a newer key log.
"""

import re
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from dag.errors import Invalid
from identity.credential import MAX_SIZE, Credential, Unsupported, linked, model, token
from identity.keylog import KeyLog
from node.errors import BadInput
from node.units import when

Known = Callable[[str], KeyLog | None]  # what the verifier holds of the key log of a DID

_JWT = re.compile(r"ey[\w-]+\.[\w-]+\.[\w-]*", re.ASCII)


class Checked(msgspec.Struct, kw_only=True):
    """What a credential says is None if it is `forged`: not what its issuer signed, or not well formed."""

    valid: bool
    status: str  # valid, forged, void, early, expired or other_issuer
    reason: str | None = None
    id: str | None = None
    types: list[str] = []
    issuer: str | None = None  # the person; or the key, if the credential ties it to nobody
    device: str | None = None  # the person's did:key that signed
    key_log: list[str] = []  # the heads of the log that it carries
    issuer_known: bool = False  # the verifier's own copy of the issuer's key log was consulted
    subject: str | None = None
    name: str | None = None
    claims: dict[str, Any] | None = None
    issued: datetime | None = None
    expires: datetime | None = None
    unchecked: list[str] = []


def verify(
    data: bytes, *, issuer: str | None = None, known: Known | None = None, now: float | None = None
) -> Checked:
    """Raises `BadInput` if this is no credential, or one of a kind that cannot be judged."""
    try:
        credential = authentic(text_of(data))
    except Unsupported as error:
        hint = "This checks JWT and linked-data credentials of did:key issuers, with no network."
        raise BadInput(f"That cannot be checked: {error}.", hint, code="unsupported_credential") from None
    except Invalid as error:
        return Checked(valid=False, status="forged", reason=str(error))
    checked = judge(credential, known(credential.issuer) if known else None, now)
    if checked.valid and issuer is not None and issuer not in (credential.issuer, credential.key):
        checked.valid, checked.status, checked.reason = False, "other_issuer", f"its issuer is not {issuer}"
    return checked


def text_of(data: bytes) -> str:
    """The credential in a file, however it was saved, wrapped or quoted."""
    hint = "Give the whole file: a JWT, as `passepartout credential issue` writes, or a credential in JSON."
    if len(data) > MAX_SIZE:
        raise BadInput(f"A credential is at most {MAX_SIZE >> 10} KiB.", hint, code="bad_credential")
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig").strip()
        if fenced := re.fullmatch(r"```\w*\s(.*)```", text, re.DOTALL):
            text = fenced[1].strip()
        if text.startswith("{"):
            document = model.read_json(text.encode(), "it")
            if "@context" in document:
                return text
            text = str(document.get("credential"))  # as `credential issue --json` prints it
    except UnicodeDecodeError:
        text = ""
    except Invalid as error:
        raise BadInput(f"That is not a credential: {error}.", hint, code="bad_credential") from None
    if _JWT.fullmatch(joined := re.sub(r"[\s>]+", "", text).strip("\"'")):
        return joined
    problem = "is cut short or damaged" if joined.startswith("ey") else "is not a credential"
    raise BadInput(f"That file {problem if data.strip() else 'is empty'}.", hint, code="bad_credential")


def authentic(text: str) -> Credential:
    """Raises `Invalid` unless its issuer signed exactly this."""
    if not text.startswith("{"):
        return token.verify(text)
    from node.proof import didkit

    if len(data := text.encode()) > MAX_SIZE:
        raise Invalid(f"it is larger than {MAX_SIZE} bytes")
    document = model.read_json(data, "it")
    if "VerifiablePresentation" in model.listed(document.get("type")):
        raise Unsupported("it is a presentation, and not a credential")
    credential = linked.read(document)
    didkit.check(data)
    return credential


def judge(credential: Credential, known: KeyLog | None, now: float | None = None) -> Checked:
    standing = credential.standing(time.time() if now is None else now, known)
    issued, expires = (None if at is None else when(at) for at in (credential.starts, credential.ends))
    reasons = {
        "void": "it is void, because the key that signed it no longer speaks for its issuer"
        + (": that device has been revoked" if credential.log else ""),
        "early": f"it is not in force until {issued or datetime.min:%Y-%m-%d %H:%M:%S} UTC",
        "expired": f"it expired on {expires or datetime.min:%Y-%m-%d %H:%M:%S} UTC",
    }
    return Checked(
        valid=standing == "valid",
        status=standing,
        reason=reasons.get(standing),
        id=credential.id,
        types=credential.types,
        issuer=credential.issuer,
        device=credential.key if credential.log else None,
        key_log=[str(head) for head in credential.log.heads] if credential.log else [],
        issuer_known=known is not None,
        subject=credential.subject,
        name=credential.name,
        claims=credential.claims,
        issued=issued,
        expires=expires,
        unchecked=credential.unchecked,
    )
