"""Mistakes and kernel denials, into the queue."""

from pathlib import PurePosixPath

from node.actions import Facts, Listing, listing
from node.context import Context
from node.errors import BadInput, NotFound
from node.gate import Request, decide
from node.gate.learning.drafts import PREFIX
from node.gate.learning.replay import ruling
from node.services.gate.hardening import (
    MAX_AT_ONCE,
    Finding,
    ListFindings,
    ReportKernelDenials,
    ReportMistake,
    learn_later,
)
from node.services.gate.hardening.history import entry_at, request_of
from node.services.gate.hardening.queue import Queue, only_the_node


def mistake(ctx: Context, action: ReportMistake) -> Finding:
    if not (entry := entry_at(ctx.db, action.seq)):
        raise NotFound(f"There is no decision {action.seq}.", "`passepartout gate log` shows their numbers.")
    request, wanted = request_of(ctx, entry), not entry.permit
    if entry.layer == "error":
        hint = "What the gate cannot judge is always denied. Put it more plainly, or mend the rule that is named."
        raise BadInput(f"That could not be judged: {entry.reason}", hint, code="not_judged")
    if entry.permit and entry.layer == "default":
        message = "That line did nothing that needs a permit, so there is nothing for a rule to name."
        raise BadInput(message, "Report the decision on a command, a file or a host.", code="not_judged")
    if wanted and ruling(decision := decide(request, ctx.decisions.in_force().policy)) is False:
        hint = "No permit can lift that. Change the rule in the policy, then run `passepartout gate apply`."
        if decision.rule.startswith(PREFIX):
            hint = f"Run `passepartout gate learn rollback {decision.rule}`."
        by = f"the rule `{decision.rule}`" if decision.rule else f"the {decision.layer} layer"
        raise BadInput(f"That is denied by {by}: {decision.reason}", hint, code="denied_by_rule")
    if wanted and action.everyone:
        raise BadInput(
            "That was a denial, and a permit is learned for one principal only.", "Leave out --everyone."
        )
    why = " ".join("".join(each if each.isprintable() else " " for each in action.why).split())
    why = why or f"The owner reported that {'denying' if wanted else 'permitting'} this was a mistake."
    if not (
        queued := Queue(ctx.db).put(ctx.now, "mistake", request, why, wanted=wanted, everyone=action.everyone)
    ):
        raise BadInput("The hardening queue is full.", "Run `passepartout gate learn`.", code="queue_full")
    learn_later(ctx)
    return queued.shown()


def kernel(ctx: Context, action: ReportKernelDenials) -> int:
    only_the_node(ctx.principal)
    if not action.principal.startswith("agent:"):  # what is learned unasked binds only agents
        return 0
    policy, why, new = ctx.decisions.in_force().policy, "The kernel refused this to a confined program.", 0
    for refusal in action.refusals[:MAX_AT_ONCE]:
        in_home = PurePosixPath(refusal.file).is_relative_to(ctx.node.home.folder)
        facts: Facts = {"effect": "outside", "file": refusal.file, "in-home": in_home}
        request = Request(refusal.action, action.principal, facts=facts)
        if refusal.file.startswith("/") and decide(request, policy).layer != "error":
            new += bool(Queue(ctx.db).put(ctx.now, "kernel", request, why, wanted=False, everyone=False))
    if new:
        learn_later(ctx)
    return new


def list_findings(ctx: Context, action: ListFindings) -> Listing[Finding]:
    found = Queue(ctx.db).newest_first(action.since.timestamp() if action.since else 0)
    return listing((queued.shown() for queued in found), action.limit, reverse=True)
