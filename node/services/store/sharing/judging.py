"""Whether a peer may do what they ask. The token is evidence, and the gate decides.

The gate is told the path, and whether a grant covers the request. It is asked once for each prefix of the path,
as the fact `under`, so a rule on a folder binds all that is in it; the answer that counts is logged. Nothing here
looks in the store, so a denial is the same whether or not the path exists. No policy can stand in for a grant.
"""

from typing import NamedTuple

from dag import codec
from dag.errors import Invalid
from identity import ucan
from identity.ucan import Delegation, Invocation, errors
from node.context import Context
from node.errors import Denied
from node.gate import decide
from node.services.store.sharing import Access, Operation, wire
from node.services.store.sharing.audit import Record
from node.services.store.sharing.grant import Grant, authorize
from node.services.store.sharing.ledger import Ledger
from node.store import paths

_WORDS: dict[type[Invalid], str] = {
    errors.Expired: "The grant, or the request, has expired.",
    errors.Revoked: "The grant has been revoked.",
    errors.MatchError: "The path is outside the grant.",
}


class Permit(NamedTuple):
    operation: Operation
    arguments: wire.Arguments
    grant: Grant
    expires: int | None = None  # the request's own time, not the grant's


def access(ctx: Context, action: Access) -> None:
    """The decision is the whole action."""


def judge(
    ctx: Context, invocation: bytes, proofs: list[bytes], record: Record, *, fetch: bool
) -> Permit | None:
    """Permit a request, or write in its record why not. Requests for blocks, and only they, are `fetch`."""
    permit = None
    try:
        permit = _examine(ctx, invocation, proofs, record)
        if (permit.operation == "fetch") != fetch:
            raise Invalid("that command does not belong in this type of message")
    except Invalid as error:
        permit, record.reason = (
            None,
            _WORDS.get(type(error)) or f"{str(error)[:1].upper()}{str(error)[1:300]}.",
        )
    facts: dict[str, str | int | bool] = {
        "operation": record.operation,
        "access": wire.RIGHT[permit.operation] if permit else _claimed_right(record.operation),
        "path": record.path,
        "size": permit.arguments.size if permit and permit.operation == "put" else 0,
        "covered": permit is not None,
    }
    try:
        ctx.dispatch(Access(facts | {"under": (permit and _barred_at(ctx, facts)) or record.path}))
    except Denied as denial:
        permit, record.reason = None, record.reason or denial.message.partition(": ")[2]
    if not permit:
        record.outcome = "denied"
    return permit


def _claimed_right(operation: str) -> str:
    return "write" if operation in ("put", "remove") else "read"


def _examine(ctx: Context, invocation: bytes, proofs: list[bytes], record: Record) -> Permit:
    """A valid chain that we had not heard of is kept, so that the owner sees it and can revoke it."""
    ledger, token = Ledger(ctx), ucan.verify(invocation, Invocation)
    if not (chain := token.payload.prf):
        raise Invalid("no grant was shown")
    shown = [ucan.verify(block, Delegation) for block in proofs]
    known = ledger.get(chain[-1])
    record.grant = known and str(known.grant.id)
    try:
        grant = authorize(token, shown, ctx.me.did, ledger.log_of, ledger, ctx.now)
    except (errors.InvalidClaim, errors.InvalidAudience):
        if known and known.grant.holder == ctx.peer.did:
            if ledger.state(known.grant) == "void":
                raise Invalid("the grant is void, since a device that issued it has been revoked") from None
            if (right := _claimed_right(record.operation)) not in known.grant.scope.can:
                raise Invalid(f"the grant does not let its holder {right}") from None
        raise
    if grant.holder != ctx.peer.did:
        raise Invalid("the request is someone else's")
    if ledger.is_suspended(grant):
        raise Invalid("the grant is suspended")
    if token.payload.cmd not in wire.OPERATION:
        raise Invalid("this node does not know that command")
    ledger.check_room(grant)
    ledger.keep(grant)
    record.grant = str(grant.id)
    arguments = codec.convert(token.payload.args, wire.Arguments)
    return Permit(wire.OPERATION[token.payload.cmd], arguments, grant, token.payload.exp)


def barred(ctx: Context, operation: Operation, path: str) -> str | None:
    """For a path below one that was permitted: the prefix at which the gate would deny it, if any."""
    facts = {"operation": operation, "access": wire.RIGHT[operation], "path": path}
    return _barred_at(ctx, {**facts, "size": 0, "covered": True})


def _barred_at(ctx: Context, facts: dict[str, str | int | bool]) -> str | None:
    policy = ctx.decisions.in_force().policy
    for prefix in paths.prefixes(str(facts["path"])):
        if not decide(ctx.principal.request(Access(), facts | {"under": prefix}), policy).permit:
            return prefix
    return None
