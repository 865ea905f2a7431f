"""Where every member's vote goes, by the delegations in force."""

from collections import Counter
from collections.abc import Iterable, Mapping

from dag.cid import CID
from governance import delegation, result
from governance.delegation import End, Flow, Hop
from governance.events import Delegation
from node import names
from node.context import Context
from node.errors import BadInput
from node.services.voting import Stake, TraceFlow, choices, terms
from node.services.voting.docket import Matter
from node.services.voting.replica import Replica


def in_force(replica: Replica) -> list[tuple[str, Delegation]]:
    state = replica.state
    found = result.in_force(replica.delegations())
    rolls = (state.roll, *(each.roll for each in state.open))
    areas = {None, *(area for roll in rolls for area in roll.rules.areas)}
    return [(t, said) for t, said in found if said.proposal not in state.spent and said.area in areas]


def before_any_ballot(
    members: Iterable[str], every: list[tuple[str, Delegation]], area: str | None, proposal: CID | None
) -> Flow:
    bearing = ((t, d) for t, d in every if d.area in (None, area) and d.proposal in (None, proposal))
    return delegation.resolve(members, ((t, d.scope, d.trustee) for t, d in bearing), ())


def is_delegated(matter: Matter) -> bool:
    """The owner's vote follows someone who could cast it. It counts no ballots, so a listing can afford it."""
    replica = matter.replica
    flow = before_any_ballot(matter.terms.roll.members, in_force(replica), matter.motion.area, matter.cid)
    path = flow.path(replica.me.did)
    return path.at != replica.me.did and path.end in ("silent", "blocked")


def matter_of(replica: Replica, typed: str | None) -> Matter | None:
    matter = None if typed is None else Matter.require(replica.ctx, typed)
    if matter and matter.replica.cid != replica.cid:
        raise BadInput(f"That proposal belongs to {matter.replica.name}.", "Name that community.")
    return matter


def trace(ctx: Context, action: TraceFlow) -> list[Stake]:
    replica = Replica.require(ctx, action.community)
    if action.area is not None and action.proposal is not None:
        raise BadInput("A proposal has an area of its own.", "Name an area or a proposal, not both.")
    if matter := matter_of(replica, action.proposal):
        flow, ballots = matter.flow, matter.counted.ballots
        cast = {did: choices.words(matter.motion, grades) for did, grades in ballots.items()}
    else:
        area = terms.area(replica, action.area)
        flow, cast = before_any_ballot(replica.state.roll.members, in_force(replica), area, None), {}
    found = stakes(flow, cast, {did: replica.person(did).name for did in flow.members})
    return sorted(found, key=lambda stake: (names.fold(stake.name), stake.did))


def stakes(flow: Flow, cast: Mapping[str, str], called: Mapping[str, str]) -> list[Stake]:
    """In linear time, where asking `flow` for each member's path would be quadratic in a long chain."""
    hops = {
        truster: Hop(truster, scope, trustee)
        for scope in ("community", "area", "proposal")
        for truster, trustee in flow.trustees[scope].items()
        if truster not in flow.weights
    }
    onward = {did: hop.trustee for did, hop in hops.items() if hop.trustee and hop.trustee in flow.members}
    weights, upstream_first = _gather(flow.members, onward)
    ends: dict[str, tuple[End, str | None]] = {}
    for did in reversed(upstream_first):
        if did in onward:
            ends[did] = ends.get(onward[did], ("cycle", None))
        else:
            ends[did] = (flow.path(did).end, cast.get(did))
    return [
        Stake(
            did,
            called[did],
            weights[did],
            hops[did].trustee if did in hops else None,
            hops[did].scope if did in hops else None,
            *ends.get(did, ("cycle", None)),
        )
        for did in flow.members
    ]


def _gather(members: frozenset[str], onward: Mapping[str, str]) -> tuple[dict[str, int], list[str]]:
    """The weight that reaches each member; and those on no cycle, each before their trustee."""
    weights, awaited = dict.fromkeys(members, 1), Counter(onward.values())
    order = [did for did in members if not awaited[did]]
    for did in order:  # which grows
        if trustee := onward.get(did):
            weights[trustee] += weights[did]
            awaited[trustee] -= 1
            if not awaited[trustee]:
                order.append(trustee)
    circling = set(members).difference(order)
    while circling:
        cycle = [circling.pop()]
        while (trustee := onward[cycle[-1]]) != cycle[0]:
            cycle.append(trustee)
        circling.difference_update(cycle)
        weights |= dict.fromkeys(cycle, sum(weights[did] for did in cycle))
    return weights, order
