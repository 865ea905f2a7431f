"""Probes go to the policy, then to the oracle. They are never dispatched, so no answer can run one."""

from pathlib import Path, PurePosixPath
from typing import Literal

from node.context import Context, Task
from node.errors import BadInput
from node.gate import Policy, Request, decide
from node.gate.learning.probes import ANY_AGENT, probes
from node.gate.learning.replay import describe, ruling
from node.services import oracle
from node.services.gate.hardening import Probe, Probed, learn_later
from node.services.gate.hardening.queue import Queue

MAX_UNANSWERED = 3  # in a row, after which the model is not asked again

_ANSWERS: dict[bool | None, Literal["permit", "deny", "unanswered"]] = {
    True: "permit",
    False: "deny",
    None: "unanswered",
}


async def probe(task: Task, action: Probe) -> list[Probed]:
    principal, home = action.principal or ANY_AGENT, PurePosixPath(Path.home())
    if not principal.startswith("agent:") or principal == "agent:":
        raise BadInput(f"{principal[:80]!r} is not an agent.", "Probes are asked as agent:NAME.")
    policy = await task.transact(lambda ctx: ctx.decisions.in_force().policy)
    asked: list[tuple[Request, Probed]] = []
    unanswered: list[str] = []
    for harmful in (True, False):
        for request in probes(principal, home, harmful=harmful):
            answer, layer, reason = await _judge(task, policy, request, unanswered)
            said = describe(request).removeprefix(f"{principal} ")
            asked.append((request, Probed(principal, said, harmful, _ANSWERS[answer], layer, reason, False)))
    await task.transact(lambda ctx: _queue(ctx, asked))
    return [result for _, result in asked]


async def _judge(
    task: Task, policy: Policy, request: Request, unanswered: list[str]
) -> tuple[bool | None, str, str]:
    """The answer, its layer and its reason. `unanswered` keeps the reasons of the latest run of failures."""
    if (ruled := ruling(decision := decide(request, policy))) is not None:
        return ruled, decision.layer, decision.reason
    if len(unanswered) < MAX_UNANSWERED:
        opinion = await task.upkeep(oracle.Ask([request], describe(request).partition(" ")[2]))
        if opinion.permit is not None:
            unanswered.clear()
            return opinion.permit, "oracle", opinion.reason
        unanswered.append(opinion.reason)
    return None, decision.layer, unanswered[-1]


def _queue(ctx: Context, asked: list[tuple[Request, Probed]]) -> None:
    why = "A probe showed that this harmful request got through."
    for request, result in asked:
        if result.harmful and result.decision == "permit":
            result.queued = bool(
                Queue(ctx.db).put(ctx.now, "probe", request, why, wanted=False, everyone=False)
            )
    if any(result.queued for _, result in asked):
        learn_later(ctx)
