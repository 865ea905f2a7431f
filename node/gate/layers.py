"""The decision. Among the rules of an action's domains and their ancestors:

1. a boundary that is crossed denies;
2. otherwise a model used outside its envelope denies;
3. otherwise a forbid that applies denies;
4. otherwise a permit that applies permits;
5. otherwise the action is still open: denied by default, unless an oracle or the owner settles it.

A rule that cannot be evaluated denies, and nothing is permitted until every rule has been evaluated. So the
order of rules can change which one is named, but never the answer.
"""

from typing import Literal

from dag.errors import Invalid
from node.gate.closures import Context
from node.gate.index import Entry
from node.gate.likeness import likeness
from node.gate.policy import Policy
from node.gate.request import Decision, Request
from node.gate.snapshot import facts_read, outside
from node.gate.values import ACTION, canonical

REMEMBER_AFTER = 200  # decisions; remembering starts by reading every rule, which a short command is spared
MAX_REMEMBERED = 16_384

_NOT_PERMITTED = Decision(
    permit=False,
    layer="default",
    domain="",
    rule="",
    reason="No rule of the policy permits this.",
    hint="The owner can permit it with `passepartout gate allow`, or by editing the policy.",
)


def decide(request: Request, policy: Policy) -> Decision:
    """Judge a request. This never raises: any error is a denial."""
    memo = policy.memo
    if memo.likeness is None:
        memo.asked += 1
        if memo.asked >= REMEMBER_AFTER:
            memo.likeness = likeness(policy.tests(), facts_read(policy.snapshot.envelopes))
        return evaluate(request, policy)
    try:
        if known := memo.decisions.get(key := memo.likeness(request)):
            return known
    except (TypeError, AttributeError):  # a malformed request
        key = None
    decision = evaluate(request, policy)
    if key is not None:
        if len(memo.decisions) >= MAX_REMEMBERED:
            memo.decisions.clear()
        memo.decisions[key] = decision
    return decision


def may_permit(request: Request, policy: Policy) -> bool:
    """For a request that lacks its action's own facts. Rules that need those cannot judge it yet, so they may."""
    decision = decide(request, policy)
    return decision.permit or decision.layer == "error"


def evaluate(request: Request, policy: Policy) -> Decision:
    """The decision, worked out from the rules."""
    decision, asking = _NOT_PERMITTED, None
    try:
        action = canonical(ACTION, request.action)
        facts = {**request.facts, "action": action, "principal": request.principal}
        known = {"action": action, "principal": request.principal}
        context = Context(facts, policy.who(request), (), policy.related, known)
        domains = policy.locate(context)
        context.domains = [domain.name for domain in domains]
        rules: dict[str, list[Entry]] = {"boundary": [], "forbid": [], "permit": []}
        for domain in domains:
            for entry in domain.index.concerned(context):
                rules[entry.kind].append(entry)
        for asking in rules["boundary"]:
            if asking.speaks(context):
                return asking.decision
        asking = None
        if policy.snapshot.envelopes and (denial := outside(policy.snapshot.envelopes, facts)):
            return denial
        for asking in rules["forbid"]:
            if asking.speaks(context):
                return asking.decision
        for asking in rules["permit"]:
            if asking.speaks(context) and not decision.permit:
                decision = asking.decision
    except Invalid as error:
        return _failure(asking, str(error))
    except Exception as error:  # its message might quote a fact
        return _failure(asking, f"the request is malformed ({type(error).__name__})")
    return decision


def settle(
    request: Request, policy: Policy, answer: bool | None, by: Literal["oracle", "approval"] = "oracle"
) -> Decision:
    """Judge afresh, and heed `answer` only if the request is still open. Nothing but `True` permits."""
    if (decision := decide(request, policy)).layer != "default":
        return decision
    who = "The model" if by == "oracle" else "The owner"
    if answer is True:
        return Decision(True, by, "", "", f"{who} permitted this.")
    said = "denied this" if answer is False else "gave no answer"
    return Decision(False, by, "", "", f"No rule of the policy permits this. {who} {said}.", decision.hint)


def _failure(entry: Entry | None, cause: str) -> Decision:
    """The denial for an error in a rule, or outside any."""
    if entry is None:
        return Decision(False, "error", "", "", f"The gate cannot judge this: {cause}.")
    asking = entry.decision
    reason = f"The rule `{asking.rule}` cannot judge this: {cause}."
    hint = "If it is not meant for this action, move it to a narrower domain or test `(carries FACT)` first."
    return Decision(False, "error", asking.domain, asking.rule, reason, hint)
