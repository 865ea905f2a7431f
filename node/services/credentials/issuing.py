"""Signing a credential with this device's key. Nothing is kept: the credential is its own record."""

import re
import uuid
from typing import Any

import msgspec

from dag.errors import Invalid
from identity.credential import token
from identity.did import check_did
from node import names
from node.context import Context
from node.errors import BadInput, HomeTrouble
from node.services.credentials import MAX_CLAIMED, MAX_CLAIMS, MAX_TYPES, Issue, Issued, ReadKeyLog
from node.units import DAY, when

LIFETIME = 365 * DAY
MAX_NAME = 256  # characters

_TERM = re.compile(r"[^\W\d_][\w.-]{0,63}")
_TERMS = "Use up to 64 letters, digits, `_`, `.` or `-`, starting with a letter."


def issue(ctx: Context, action: Issue) -> Issued:
    me = ctx.me
    if me.card.log.contested or not me.card.log.is_live(me.device):
        hint = "Issue it from one of your live devices."
        raise HomeTrouble(
            "This device no longer speaks for you, so its word would be void.", hint, code="revoked"
        )
    subject, called = _subject(ctx, action.who.strip())
    ends = None if action.forever else action.expires.timestamp() if action.expires else ctx.now + LIFETIME
    if ends is not None and int(ends) <= ctx.now:
        raise BadInput("That expiry has passed already.", "Give a later one, like --expires 1y.")
    if len(action.types) > MAX_TYPES or not all(map(_TERM.fullmatch, action.types)):
        raise BadInput(f"A credential takes up to {MAX_TYPES} types, each one word.", _TERMS)
    claims, identifier = _claims(action, called), uuid.UUID(bytes=ctx.random(16), version=4).urn
    text = token.issue(
        me.signer,
        me.card.log,
        subject,
        claims,
        identifier=identifier,
        types=action.types,
        starts=int(ctx.now),
        ends=None if ends is None else int(ends),
    )
    try:
        device = token.verify(text).key
    except Invalid as error:
        raise BadInput(f"Nobody could check that credential: {error}.", "Simplify its claims.") from None
    return Issued(text, identifier, me.did, device, subject, claims, None if ends is None else when(ends))


def key_log(ctx: Context, action: ReadKeyLog) -> list[bytes]:
    party = ctx.directory.get(action.did)
    card = ctx.me.card if action.did == ctx.me.did else party.card if party else None
    return card.log.blocks if card and card.did == action.did else []


def _subject(ctx: Context, who: str) -> tuple[str, str | None]:
    """Their DID, and what we call them."""
    if who == ctx.me.did:
        return who, ctx.me.name
    if not ctx.directory.find(who):
        if names.fold(who) in ("me", names.fold(ctx.me.name)):
            return ctx.me.did, ctx.me.name
        if who.startswith("did:"):
            try:
                return check_did(who), None
            except Invalid as error:
                raise BadInput(f"That DID cannot be used: {error}.", "Copy the whole of it.") from None
    party = ctx.directory.require(who)
    if party.state == "group":
        raise BadInput(f"{party.name} is a group, not a person.", "Issue one to each member.")
    return party.did, party.name if party.state == "contact" else None  # a stranger's name is their own claim


def _claims(action: Issue, called: str | None) -> dict[str, Any]:
    claims = dict(action.claims)
    for key in claims:
        if key in ("id", "type"):
            raise BadInput(
                f"`{key}` has a meaning of its own in a credential.", "Call the claim something else."
            )
        if not _TERM.fullmatch(key):
            raise BadInput(f"{key[:70]!r} cannot name a claim.", _TERMS)
    if action.name is not None:
        if "name" in claims:
            raise BadInput("The name is given twice.", "Give it with --name only.")
        claims = {"name": action.name, **claims}
    if not claims and not action.types:
        if not called:
            raise BadInput("The credential would say nothing.", "Add --name NAME or --claim KEY=VALUE.")
        claims = {"name": called}
    name = claims.get("name", "none")
    if not (isinstance(name, str) and name.strip() and len(name) <= MAX_NAME and len(name.splitlines()) == 1):
        raise BadInput("That cannot be a name.", f"Use one line of 1 to {MAX_NAME} characters.")
    if len(claims) > MAX_CLAIMS or len(msgspec.json.encode(claims)) > MAX_CLAIMED:
        limit = f"A credential holds up to {MAX_CLAIMS} claims, in {MAX_CLAIMED >> 10} KiB."
        raise BadInput(limit, "Claim the hash of a long document, and not its text.", code="too_large")
    return claims
