"""Voting, and delegating one's vote."""

from collections.abc import Iterable

from dag.cid import CID
from governance import result
from governance.events import MAX_REPLACED, Act, Ballot, Delegation, Motion
from governance.testimony import MAX_EACH
from node.context import Context, Task
from node.errors import BadInput, Denied
from node.services.voting import (
    Cast,
    Delegate,
    Delegated,
    ListDelegations,
    Vote,
    choices,
    duties,
    flows,
    terms,
    views,
)
from node.services.voting.docket import Matter
from node.services.voting.replica import Replica
from node.units import when


def _require_say(matter: Matter, *, early: bool = False) -> None:
    replica, stage = matter.replica, matter.stage
    if stage == "discussion" and not early:
        message = f"That is still being discussed. The vote opens at {when(matter.motion.opens):%Y-%m-%d %H:%M} UTC."
        raise BadInput(
            message, "You will be told then. Meanwhile, `passepartout gov comment`.", code="not_open"
        )
    if stage not in ("discussion", "waiting", "open"):
        closed = f"closed at {when(matter.terms.closes):%Y-%m-%d %H:%M:%S} UTC"
        how = {"withdrawn": "was withdrawn", "void": "is void"}.get(stage, closed)
        raise BadInput(f"That vote {how}.", f"See `passepartout gov result {matter.short}`.", code="closed")
    replica.require_voice(replica.state.concerned)
    if not matter.is_eligible:
        raise Denied(
            "Only those who were members when that vote opened have a say in it.", "You can still comment."
        )


def _replacing(replica: Replica, earlier: Iterable[Act]) -> tuple[CID, ...]:
    """Those of other devices; this one's are replaced by their numbers."""
    return tuple(act.cid for act in earlier if act.event.key != replica.me.device)[-MAX_REPLACED:]


def _grades(motion: Motion, action: Vote) -> tuple[int, ...]:
    if action.revision not in (None, motion.revision):
        raise BadInput("That proposal has been amended.", "Read it again, and then vote.", code="amended")
    if action.grades is None:
        return choices.grades(motion, action.choices)
    if action.choices:
        raise BadInput("A ballot has choices or grades, not both.", "Leave one out.", code="bad_choice")
    return choices.checked(motion, action.grades)


async def vote(task: Task, action: Vote) -> Cast:
    def sign(ctx: Context) -> CID:
        matter = Matter.require(ctx, action.proposal)
        _require_say(matter)
        replica, grades, earlier = matter.replica, _grades(matter.motion, action), matter.ballots()
        match result.survivors([act for act in earlier if replica.vouches_for(act)]):
            case [Act(said=Ballot() as standing) as act] if standing.grades == grades:
                return act.cid
        if len(earlier) >= MAX_EACH // 2:
            raise BadInput(f"A vote can be cast at most {MAX_EACH // 2} times.", "Your last ballot stands.")
        return duties.say(
            replica, Ballot(matter.cid, matter.version, grades, _replacing(replica, earlier))
        ).cid

    def look(ctx: Context) -> Cast:
        matter = Matter.require(ctx, action.proposal)
        return views.cast(matter, matter.replica.library.act(ballot))

    def settled(ctx: Context) -> Cast | None:
        return None if (cast := look(ctx)).status == "relayed" else cast

    ballot = await task.transact(sign)
    await duties.flush(task)
    cast = await task.until(settled, action.timeout) if action.timeout else None
    return cast or await task.transact(look)


async def delegate(task: Task, action: Delegate) -> Delegated:
    def sign(ctx: Context) -> Delegated:
        replica = Replica.require(ctx, action.community)
        if (action.area is not None and action.proposal is not None) or (action.clear and action.trustee):
            raise BadInput(
                "A delegation is for an area or a proposal, and names someone or is cleared.",
                "Give one of each.",
            )
        matter = flows.matter_of(replica, action.proposal)
        if matter:
            _require_say(matter, early=True)
        else:
            replica.require_voice()
        trustee = (
            None
            if action.trustee is None
            else replica.member(action.trustee, matter.terms.roll.members if matter else None)
        )
        if trustee == replica.me.did:
            raise BadInput(
                "You cannot delegate to yourself.", "Vote directly, which overrides any delegation."
            )
        scope = (terms.area(replica, action.area), matter.cid if matter else None)
        ours = (act for act in replica.delegations() if act.author == replica.me.did)
        earlier = [
            act
            for act in ours
            if isinstance(act.said, Delegation) and (act.said.area, act.said.proposal) == scope
        ]
        said = Delegation(trustee, *scope, action.clear, _replacing(replica, earlier))
        duties.say(replica, said)
        shown = _shown(replica, replica.me.did, said, flows.in_force(replica))
        if matter and matter.ballots():
            shown.warnings.append("You have voted on it yourself, and that stands.")
        return shown

    delegated = await task.transact(sign)
    await duties.flush(task)
    return delegated


def _shown(
    replica: Replica, truster: str, said: Delegation, every: list[tuple[str, Delegation]]
) -> Delegated:
    return Delegated(
        truster=replica.person(truster),
        trustee=replica.person(said.trustee) if said.trustee else None,
        community=str(replica.cid),
        community_name=replica.name,
        scope=said.scope,
        area=said.area,
        proposal=str(said.proposal) if said.proposal else None,
        cleared=said.clears,
        warnings=_faults(replica, said, every) if truster == replica.me.did else [],
    )


def _faults(replica: Replica, said: Delegation, every: list[tuple[str, Delegation]]) -> list[str]:
    """Where our weight would be lost. A delegation for the whole community may meet a cycle in just one area."""
    areas: list[str | None] = [said.area] if said.area else [None, *replica.state.roll.rules.areas]
    if said.proposal and replica.blocks.find(said.proposal):
        areas = [Matter(replica, said.proposal).motion.area]
    found: dict[str, str] = {}
    for area in areas if said.trustee else ():
        path = flows.before_any_ballot(replica.state.concerned, every, area, said.proposal).path(
            replica.me.did
        )
        chain = " → ".join(replica.person(did).name for did in (*(hop.truster for hop in path.hops), path.at))
        where = f" in {area}" if area and not said.area else ""
        if path.hops and path.hops[0].scope == said.scope and path.end == "cycle":
            found.setdefault(
                chain, f"This leads into a cycle{where}: {chain}. Your vote counts only if one of them votes."
            )
        elif path.hops and path.end == "outsider":
            found.setdefault(chain, f"This ends{where} with someone who is not a member: {chain}.")
    return list(found.values())


def list_delegations(ctx: Context, action: ListDelegations) -> list[Delegated]:
    found = []
    for replica in Replica.all(ctx, action.community):
        every = flows.in_force(replica)
        shown = [
            _shown(replica, t, said, every)
            for t, said in every
            if action.everyone or ctx.me.did in (t, said.trustee)
        ]
        found += sorted(
            shown,
            key=lambda each: (each.truster.did != ctx.me.did, each.truster.name, each.scope, each.area or ""),
        )
    return found
