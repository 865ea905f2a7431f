"""The owner's word on what waits."""

import hashlib

from node.actions import Listing, listing
from node.context import OWNER, Context
from node.errors import BadInput, Denied, NotFound
from node.gate import Request, decide
from node.gate.learning import drafts
from node.gate.reader import quote
from node.services.gate import rules
from node.services.oracle import Approve, Approved, Asked, ListPending, Reject, Waiting
from node.state.pending import Held, Question
from node.units import when


def list_pending(ctx: Context, action: ListPending) -> Listing[Waiting]:
    """One agent's question may quote a note that another may not read."""
    found = ctx.pending.newest_first(action.since.timestamp() if action.since else 0)
    shown = (_shown(ctx, held) for held in found if held.state != "waiting" or _is_open(ctx, held))
    theirs = (each for each in shown if ctx.principal.name in (OWNER.name, each.principal))
    return listing(theirs, action.limit, reverse=True)


def _is_open(ctx: Context, held: Held) -> bool:
    """A rule that was added since may have settled it."""
    question, policy = ctx.pending.question(held), ctx.decisions.in_force().policy
    decisions = [decide(request, policy) for request in question.requests]
    denials = {decision.layer for decision in decisions if not decision.permit}
    return denials == {"default"} or (not denials and question.repaired)


def approve(ctx: Context, action: Approve) -> Approved:
    held = _owners(ctx, action.id)
    question, policy = ctx.pending.question(held), ctx.decisions.in_force().policy
    decisions = [(request, decide(request, policy)) for request in question.requests]
    for _, decision in decisions:
        if not decision.permit and decision.layer != "default":
            hint = "An approval lifts no denial. `passepartout gate rule list` shows the rules."
            raise Denied(f"The policy now denies that: {decision.reason}", hint)
    added = []
    if action.always:
        added = _permit(ctx, question, [request for request, decision in decisions if not decision.permit])
        ctx.pending.drop(held)
    else:
        ctx.pending.rule(held, "approved")
    return Approved(_shown(ctx, held._replace(state="approved")), added)


def reject(ctx: Context, action: Reject) -> Waiting:
    held = _owners(ctx, action.id)
    ctx.pending.rule(held, "rejected")
    return _shown(ctx, held._replace(state="rejected"))


def _owners(ctx: Context, number: int) -> Held:
    if ctx.principal.name != OWNER.name:  # whatever the policy says
        raise Denied("Only the owner can approve or reject.", "Ask the owner.")
    if held := ctx.pending.get(number):
        return held
    hint = "It was used, has expired, or never was. `passepartout gate pending` lists what waits."
    raise NotFound(f"Nothing waits under the number {number}.", hint)


def _permit(ctx: Context, question: Question, requests: list[Request]) -> list[str]:
    if question.repaired or not all(map(drafts.is_nameable, requests)):
        why = (
            "its form was repaired"
            if question.repaired
            else "part of it is unknown, or cannot be written in a rule"
        )
        hint = "Approve it once, or write a rule with `passepartout gate allow`."
        raise BadInput(f"That cannot be approved for always: {why}.", hint)
    declared = ctx.decisions.in_force().policy.facts.keys() - {"size"}
    forms = list(dict.fromkeys(_form(request, drafts.exactly(request, declared)) for request in requests))
    if forms:
        ctx.dispatch(rules.AddRule("\n\n".join(forms)))
    return forms


def _form(request: Request, exactly: str) -> str:
    tests = [drafts.who(request.principal), f"(= action {quote(request.action)})", exactly]
    test = f"(and {' '.join(test for test in tests if test != 'true')})"
    name = f"approved-{hashlib.sha256(test.encode()).hexdigest()[:8]}"
    return f'(permit {name}\n  "The owner approved this for always."\n  :when {test})'


def _shown(ctx: Context, held: Held) -> Waiting:
    question = ctx.pending.question(held)
    party = ctx.directory.get(question.principal)
    return Waiting(
        id=held.id,
        time=when(held.asked),
        times=held.times,
        state=held.state,
        principal=question.principal,
        name=party.name if party else question.principal,
        requests=[Asked(request.action, dict(request.facts)) for request in question.requests],
        subject=question.subject,
        arguments=question.arguments,
        repaired=question.repaired,
        why=held.why,
        readable=question.readable or question.arguments,
    )
