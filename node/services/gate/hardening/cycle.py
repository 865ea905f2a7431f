"""One cycle: read the queue and the log, study them with no transaction held, then commit all or nothing."""

import asyncio
import copy
from typing import NamedTuple

import msgspec

from node.actions import Listing, listing
from node.context import Context, Task
from node.errors import HomeTrouble
from node.gate import Policy, editing
from node.gate.learning.replay import Past
from node.gate.learning.trial import Trials
from node.services.gate.amending import amend
from node.services.gate.hardening import (
    MAX_AT_ONCE,
    MAX_KEPT,
    Cycle,
    Learn,
    ListCycles,
    history,
    learn_later,
    lessons,
)
from node.services.gate.hardening.queue import Queue, Queued, only_the_node
from node.services.gate.hardening.study import Study
from node.services.gate.hardening.suggesting import suggestions
from node.units import when


class _Start(NamedTuple):
    now: float
    text: bytes
    policy: Policy
    digest: str
    log: list[Past]
    waiting: list[Queued]
    declined: set[str]
    called_off: bool  # the timer was set before the owner turned it off


async def learn(task: Task, action: Learn) -> Cycle:
    only_the_node(task.principal)
    log = await task.survey(history.recent)
    start = await task.transact(lambda ctx: _begin(ctx, log))
    if start.called_off:
        return Cycle(when(start.now), task.principal.name, 0, len(start.waiting), [], [], start.digest, True)
    findings = start.waiting[:MAX_AT_ONCE]
    suggested, notes = await suggestions(task, findings)

    def think() -> Study:
        study = Study(Trials(start.text, start.policy, start.log), when(start.now), start.declined)
        for found in findings:
            study.finding(found, suggested.get(found.id))
        study.habits()
        return study

    study = await asyncio.to_thread(think)
    cycle = Cycle(
        time=when(start.now),
        principal=task.principal.name,
        findings=len(findings),
        left=len(start.waiting) - len(findings),
        lessons=study.lessons,
        notes=notes + study.notes,
        policy=start.digest,
        dry_run=action.dry_run,
    )
    return cycle if action.dry_run else await task.transact(lambda ctx: _commit(ctx, cycle, study.outcomes))


def list_cycles(ctx: Context, action: ListCycles) -> Listing[Cycle]:
    since = action.since.timestamp() if action.since else 0
    rows = ctx.db.execute("SELECT cycle FROM cycles WHERE time >= ? ORDER BY id DESC", (since,))
    return listing((msgspec.json.decode(data, type=Cycle) for (data,) in rows), action.limit, reverse=True)


def _begin(ctx: Context, log: list[Past]) -> _Start:
    in_force = ctx.decisions.in_force()
    declined = {lesson.name for lesson in lessons.newest_first(ctx) if lesson.state != "deployed"}
    waiting = Queue(ctx.db).waiting()
    return _Start(
        ctx.now,
        ctx.decisions.text(),
        in_force.policy,
        in_force.digest,
        history.with_roles(ctx, log),
        waiting,
        declined,
        called_off=ctx.principal.name == "system" and not ctx.settings.is_on("gate.learn"),
    )


def _commit(ctx: Context, cycle: Cycle, outcomes: dict[int, str]) -> Cycle:
    if ctx.decisions.in_force().digest != cycle.policy:  # what was proved of the old one may not hold of this
        raise HomeTrouble("The policy changed during the cycle.", "Run it again.", code="policy_changed")
    if forms := [lesson.form for lesson in cycle.lessons if lesson.state == "deployed"]:
        amended = amend(_dated(ctx), lambda text: editing.add(text, "\n\n".join(forms)))
        cycle.policy = amended.policy
        if not amended.in_file:
            cycle.notes.append(
                "The policy's file could not be edited, so applying it would drop these rules."
            )
    for lesson in cycle.lessons:
        lessons.record(ctx, lesson)
    lessons.trim(ctx)
    Queue(ctx.db).settle(outcomes)
    if cycle.findings or cycle.lessons:
        ctx.db.execute("INSERT INTO cycles VALUES (NULL, ?, ?)", (ctx.now, msgspec.json.encode(cycle)))
        ctx.db.execute("DELETE FROM cycles WHERE id <= last_insert_rowid() - ?", (MAX_KEPT,))
    if cycle.left:
        learn_later(ctx)
    return cycle


def _dated(ctx: Context) -> Context:
    """Across devices, the policy adopted last stands. An edit that the owner did not ask for is dated just after the
    policy that it amends, so that it never displaces one of theirs which has yet to arrive."""
    if ctx.principal.name != "owner":
        ctx = copy.copy(ctx)
        ctx.now = ctx.decisions.last_adopted()[0]
    return ctx
