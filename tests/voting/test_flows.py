"""Where every member's vote goes."""

import random

import pytest

from governance import delegation
from node import BadInput, NotFound
from node.services import voting
from node.services.voting import flows
from tests.node.people import settle
from tests.voting.coop import Coop, show


def test_each_stake_agrees_with_the_path_that_the_count_follows():
    chance = random.Random(9)
    for _ in range(300):
        members = [str(number) for number in range(chance.randint(1, 12))]
        edges = [
            (truster, scope, chance.choice([*members, *members, "outsider", None]))
            for truster in members
            for scope in ("community", "area", "proposal")
            if chance.random() < 0.45
        ]
        cast = {voter: f"as {voter}" for voter in members if chance.random() < 0.2}
        flow = delegation.resolve(members, edges, cast)
        paths = {member: flow.path(member) for member in members}
        visits = [{path.at, *(hop.truster for hop in path.hops)} for path in paths.values()]
        found = flows.stakes(flow, cast, {member: member for member in members})
        assert sorted(stake.did for stake in found) == sorted(members)
        for stake in found:
            path = paths[stake.did]
            assert (stake.end, stake.choice) == (path.end, cast.get(path.at))
            assert (stake.scope, stake.trustee) == (path.hops[0][1:] if path.hops else (None, None))
            assert stake.weight == sum(stake.did in each for each in visits)


@pytest.mark.long
async def test_flow_in_general_in_an_area_and_on_a_proposal(town, relay):
    coop = await Coop.of(town, relay, "ann ben cy")
    ann, ben, cy = coop.people

    async def weights(**where):
        return [(s.name, s.weight, s.choice) for s in await ann.call(voting.TraceFlow("coop", **where))]

    await cy.call(voting.Delegate("coop", "ben"))
    await ben.call(voting.Delegate("coop", "ann", area="garden"))
    proposal = await coop.propose(ben, area="garden", options=["Oak", "Elm"])
    other = await coop.propose(ben, "A gate")
    for choices, ballot, complaint in (
        ([], {"grades": [1]}, "needs 2 grades"),
        ([], {"grades": [3, 0]}, "needs 2 grades"),
        (["Oak"], {"grades": [1, 0]}, "not both"),
        (["Oak"], {"revision": 1}, "has been amended"),
    ):
        with pytest.raises(BadInput, match=complaint):
            await ann.call(voting.Vote(proposal, choices, **ballot))
    await ann.call(voting.Vote(proposal, [], timeout=0, grades=[-1, 1], revision=0))
    assert await weights() == [("ann", 1, None), ("ben", 2, None), ("cy", 1, None)]
    assert await weights(area="Garden") == [("ann", 3, None), ("ben", 2, None), ("cy", 1, None)]
    assert (await weights(proposal=proposal))[2] == ("cy", 1, "Elm > status quo > Oak")
    assert (await show(ann, proposal)).ballot.grades == [-1, 1]
    with pytest.raises(BadInput, match="area of its own"):
        await weights(area="garden", proposal=proposal)
    with pytest.raises(NotFound, match="no area"):
        await weights(area="roof")

    await cy.call(voting.ReadNotices(proposal=proposal))
    assert {notice.proposal for notice in (await cy.call(voting.ReadNotices())).items} == {None, other}
    assert [(await each.call(voting.ListCommunities()))[0].may_admit for each in (ann, ben)] == [True, False]


@pytest.mark.long
async def test_a_proposal_is_delegated_only_if_someone_else_could_cast_the_vote(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people

    async def is_delegated():
        await settle(ann, ben)
        return (await ann.call(voting.ListProposals())).items[0].delegated

    proposal = (await ann.call(voting.Propose("coop", "Roof"))).id
    assert not await is_delegated()
    await ann.call(voting.Delegate("coop", "ben"))
    assert await is_delegated()
    await ben.call(voting.Delegate("coop", "ann"))
    assert not await is_delegated()
    await ben.call(voting.Delegate("coop", clear=True))
    await ann.call(voting.Delegate("coop", proposal=proposal))
    assert not await is_delegated()
    await ann.call(voting.Delegate("coop", proposal=proposal, clear=True))
    assert await is_delegated()
    await ann.call(voting.Vote(proposal, ["yes"], timeout=0))
    assert not await is_delegated()
