import asyncio
import functools
import sqlite3
from itertools import takewhile

from dag.database import savepoint
from node.actions import Listing, listing
from node.context import OWNER, Context, Task
from node.errors import BadInput
from node.gate import Policy, PolicyError, decide
from node.services.gate import (
    POLICY,
    Adopted,
    ApplyPolicy,
    CheckGateLog,
    Decided,
    LogCheck,
    ReadGateLog,
    Review,
    ReviewPolicy,
)
from node.state.changes import after
from node.state.decisions import Checked, Decisions, Entry, compiled
from node.units import when


def read_log(ctx: Context, action: ReadGateLog) -> Listing[Decided]:
    since = action.since.timestamp() if action.since else 0
    whose = action.principal if ctx.principal.name == OWNER.name else ctx.principal.name
    wanted = ctx.decisions.newest_first(action.before, of=whose, denied=action.denied, routine=action.routine)
    recent = takewhile(lambda found: found[1].time >= since, wanted)
    return listing((_decided(ctx, *found) for found in recent), action.limit, reverse=True)


def _decided(ctx: Context, seq: int, entry: Entry, link: bytes) -> Decided:
    party = ctx.directory.get(entry.principal)
    return Decided(
        seq=seq,
        time=when(entry.time),
        principal=entry.principal,
        name=party.name if party else entry.principal,
        action=entry.action,
        facts=entry.facts,
        decision="permit" if entry.permit else "deny",
        layer=entry.layer,
        domain=entry.domain or None,
        rule=entry.rule or None,
        reason=entry.reason,
        policy=entry.policy,
        hash=link.hex(),
    )


async def check_log(task: Task, action: CheckGateLog) -> LogCheck:
    def check(db: sqlite3.Connection) -> Checked:
        with savepoint(db):
            return Decisions(db).check()

    checked = await task.survey(check)
    return LogCheck(checked.is_whole, checked.seq, checked.hash.hex(), checked.pruned)


def apply(ctx: Context, action: ApplyPolicy) -> Adopted:
    digest = _checked(action.policy)
    if changed := digest != ctx.decisions.in_force().digest:
        adopt(ctx, action.policy, after(ctx.decisions.last_adopted()[0], ctx.now))
    return Adopted(digest, changed)


def adopt(ctx: Context, text: bytes, time: float) -> None:
    """The one way by which a policy comes into force, whoever wrote it."""
    _checked(text)
    ctx.decisions.adopt(text, time)
    ctx.changes.note(POLICY, b"")


async def review(task: Task, action: ReviewPolicy) -> Review:
    old, replaced = await task.transact(lambda ctx: ctx.decisions.in_force())
    effects = task.node.registry.effects

    def examine() -> Review:
        from node.gate import proving

        digest, new = _checked(action.policy), compiled(action.policy).policy.given(old.snapshot)
        conflicts = proving.conflicts(new, overlaps=False)
        return Review(digest, replaced, proving.difference(old, new, effects), conflicts)

    return await asyncio.to_thread(examine)


@functools.lru_cache(maxsize=4)
def _checked(text: bytes) -> str:
    """The policy's digest, if it is well formed, leaves the owner a way to change it, and is proved."""
    hint = "Mend it, and apply it again. The last good policy is still in force."
    try:
        policy, digest = compiled(text)
    except PolicyError as error:
        raise BadInput(f"The policy has a fault on {error}", hint, code="bad_policy") from None
    if not (decision := decide(OWNER.request(ApplyPolicy(text), {}), policy)).permit:
        message = f"Under that policy you could never apply another: {decision.reason}"
        raise BadInput(message, hint, code="bad_policy")
    _require_proofs(policy)
    return digest


def _require_proofs(policy: Policy) -> None:
    from node.gate.proving import prove

    if failed := [verdict for verdict in prove(policy) if verdict.status != "proved"]:
        first, others = failed[0], f" In all, {len(failed)} are not proved." if failed[1:] else ""
        message = f"The boundary `{first.rule}` is not proved ({first.status}). {first.reason}{others}"
        hint = "Mend it; `passepartout gate prove FILE` checks a policy. The last good one is still in force."
        raise BadInput(message, hint, code="unproved")
