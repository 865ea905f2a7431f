"""Results: provisional and final, explained, and exported."""

import msgspec

from dag import signed
from dag.event import Genesis
from governance import tally
from governance.testimony import Seal
from node.context import Context, Task
from node.errors import BadInput
from node.services.voting import Explain, Explanation, ExportResult, GetResult, Hop, Outcome, choices
from node.services.voting.docket import ENDED, Matter
from node.units import when


async def get_result(task: Task, action: GetResult) -> Outcome:
    def has_ended(ctx: Context) -> bool | None:
        return Matter.require(ctx, action.proposal).stage in ENDED or None

    if action.wait:
        await task.until(has_ended, action.wait)
    return await task.transact(lambda ctx: _outcome(Matter.require(ctx, action.proposal)))


def _outcome(matter: Matter) -> Outcome:
    replica, ended, counted = matter.replica, matter.ended, matter.counted
    count, stands = counted.count, matter.stage not in ("withdrawn", "void")
    return Outcome(
        id=str(matter.cid),
        title=matter.motion.title,
        status=matter.stage,
        method=matter.motion.method,
        final=bool(ended),
        passed=stands and count.passed,
        winner=count.winner if stands else None,
        totals=count.totals,
        weights=count.weights,
        ranks=count.ranks,
        ballots={did: choices.words(matter.motion, grades) for did, grades in counted.ballots.items()},
        names={did: replica.person(did).name for did in counted.ballots},
        members=len(matter.terms.roll.members),
        turnout=sum(count.weights.values()),
        closes=when(matter.terms.closes),
        enacted=bool(ended and ended.enacted),
        obstacle=ended.obstacle if ended else None,
        waiting=_waiting(matter),
    )


def _waiting(matter: Matter) -> str | None:
    replica = matter.replica
    witnesses, needed = replica.state.roll.witnesses, replica.state.quorum
    who = ", ".join(replica.person(each.did).name for each in witnesses)
    who = who if needed == len(witnesses) else f"{needed} of {who}"
    match matter.stage:
        case "discussion":
            return "the discussion to end"
        case "waiting":
            return f"the witnesses ({who}) to open it"
        case "open":
            return "the deadline"
        case "counting":
            sealed = {
                row.label.device
                for row in replica.blocks.where("proposal = ? AND type = ?", matter.cid, Seal.TYPE)
            }
            rest = ", ".join(replica.person(each.did).name for each in witnesses if each.device not in sealed)
            return f"the witnesses ({who}) to certify it" + (
                f"; no seal yet from {rest}" if sealed and rest else ""
            )
    return None


def explain(ctx: Context, action: Explain) -> Explanation:
    matter = Matter.require(ctx, action.proposal)
    replica, counted, flow = matter.replica, matter.counted, matter.flow
    did = replica.member(action.member, {*replica.enrolled, replica.me.did})
    path, person = flow.path(did), replica.person
    voted, why = path.end == "voted", counted.count.why
    others = [each for each in matter.terms.roll.members if each != did] if did in flow.weights else []
    stands = matter.stage not in ("withdrawn", "void")
    return Explanation(
        outcome=_outcome(matter),
        member=person(did),
        hops=[Hop(person(h.truster), person(h.trustee) if h.trustee else None, h.scope) for h in path.hops],
        end=path.end,
        voter=person(path.at) if voted else None,
        choice=choices.words(matter.motion, counted.ballots[path.at]) if voted else None,
        carried=[person(each) for each in others if flow.path(each).at == did],
        why=msgspec.to_builtins(why),
        reasons=tally.sentences(why) if stands else [f"It is {matter.stage}, so nothing was counted."],
    )


def export(ctx: Context, action: ExportResult) -> bytes:
    from governance.export import make

    matter = Matter.require(ctx, action.proposal)
    if matter.stage != "closed":
        hint = f"`passepartout gov result {matter.short} --wait` waits for it."
        hint = "Only a vote that ran its course has one." if matter.stage in ENDED else hint
        raise BadInput("That proposal has no final result to export.", hint, code="not_final")
    blocks = matter.replica.blocks
    rows = blocks.where("checkpoint BETWEEN 1 AND ?", matter.ended_at)
    return make(
        signed.load(blocks[matter.replica.cid], Genesis), matter.cid, (blocks[row.cid] for row in rows)
    )
