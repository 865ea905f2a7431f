"""The decision. Among the rules of an action's domains and their ancestors:

1. a boundary that is crossed denies;
2. otherwise a forbid that applies denies;
3. otherwise a permit that applies permits;
4. otherwise the action is denied by default.

A rule that cannot be evaluated denies, and nothing is permitted until every rule has been evaluated. So the
order of rules can change which one is named, but never the answer.
"""

from dag.errors import Invalid
from node.gate.closures import Context
from node.gate.policy import Policy
from node.gate.request import Decision, Request
from node.gate.values import ACTION, canonical

_NOT_PERMITTED = Decision(
    permit=False,
    layer="default",
    domain="",
    rule="",
    reason="No rule of the policy permits this.",
    hint="The owner can add a permit to policy.org, then run `passepartout gate apply`.",
)


def decide(request: Request, policy: Policy) -> Decision:
    """Judge a request. This never raises: any error is a denial."""
    decision = asking = _NOT_PERMITTED
    try:
        facts = {**request.facts, "action": canonical(ACTION, request.action), "principal": request.principal}
        domains = policy.domains_of(facts)
        context = Context(facts, policy.who(request), {domain.name for domain in domains})
        for kind in ("boundary", "forbid", "permit"):
            for domain in domains:
                for applies, asking in domain.rules.get(kind, ()):
                    if applies(context):
                        if not asking.permit:
                            return asking
                        decision = decision if decision.permit else asking
    except Invalid as error:
        return _failure(asking, str(error))
    except Exception as error:  # its message might quote a fact
        return _failure(asking, f"the request is malformed ({type(error).__name__})")
    return decision


def _failure(asking: Decision, cause: str) -> Decision:
    """The denial for an error in the rule that would have given `asking`, or before any rule."""
    if not asking.rule:
        return Decision(False, "error", "", "", f"The gate cannot judge this: {cause}.")
    reason = f"The rule `{asking.rule}` cannot judge this: {cause}."
    hint = "If it is not meant for this action, move it to a narrower domain or test `(carries FACT)` first."
    return Decision(False, "error", asking.domain, asking.rule, reason, hint)
