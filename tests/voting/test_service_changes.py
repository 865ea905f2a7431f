"""What amendments and changes must not do unnoticed, and what a turn must not do twice."""

import os

import pytest

from dag import signed
from governance.charter import Change
from node.errors import BadInput, Unreachable
from node.services import voting
from node.services.voting import duties, notices, terms
from node.services.voting.replica import Replica
from tests.voting.coop import DAY, Coop, result, show, told, vote

pytestmark = pytest.mark.long


async def test_one_whose_early_ballot_an_amendment_voids_is_told_at_each_stage(town, relay):
    coop = await Coop.of(town, relay, "ann ben cy")
    ann, ben, cy = coop.people
    proposal = await coop.propose(ben, away=[ann])
    await vote(cy, proposal, "no")
    await ben.call(voting.Amend(proposal, "A bigger shed"))
    await coop.settle(ann)
    assert (await show(cy, proposal)).warnings == [notices.AMENDED]
    for kind, wait in (("proposed", 0), ("opened", DAY + 2), ("result", 0)):
        assert notices.AMENDED in dict(await told(cy))[kind]
        assert notices.AMENDED not in str(await told(ben))
        await coop.wait(wait)
    assert (await result(cy, proposal)).ballots == {}


async def test_an_area_keeps_its_delegations_however_it_is_spelled_until_it_is_dropped(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    await ben.call(voting.Delegate("coop", "ann", area="garden"))
    await coop.enact(ann, settings={"areas": "Garden, Roof"})
    proposal = await coop.propose(ann, area="Garden")
    await vote(ann, proposal, "yes")
    assert (await result(ann, proposal)).weights == {ann.did: 2}
    await coop.enact(ann, settings={"areas": "Roof"})
    assert await ben.call(voting.ListDelegations()) == []
    with pytest.raises(BadInput, match="change nothing"):
        await ann.call(voting.Propose("coop", "Seats", settings={"seats": "0"}))


async def test_a_change_cannot_give_a_member_a_false_name(town, relay):
    ann, ben = (await Coop.of(town, relay, "ann ben")).people
    change = Change(add={ben.did: "Spammer"}, remove=(ben.did,))
    said = await ann.inside(lambda ctx: terms.described(Replica.require(ctx, "coop"), change, ann.did))
    assert said[1] == f"Remove ben ({ben.did})"


async def test_a_witness_who_leaves_is_warned(town, relay):
    _, ben, cy = (await Coop.of(town, relay, "ann ben cy", witnesses=2)).people
    (warning,) = (await ben.call(voting.Leave("coop"))).warnings
    assert "without you no vote can open" in warning
    assert (await cy.call(voting.Leave("coop"))).warnings == []


async def test_asking_for_one_file_asks_for_them_all(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    files = [voting.File(name, os.urandom(600_000)) for name in "ab"]
    proposal = await coop.propose(ann, files=files)
    with pytest.raises(Unreachable):
        await ben.call(voting.ReadFile(proposal, 0, timeout=0.1))
    await coop.settle()
    assert [file.here for file in (await show(ben, proposal)).files] == [True, True]


async def test_a_turn_does_not_check_old_ballots_again(town, relay, monkeypatch):
    coop = await Coop.of(town, relay, "ann ben")
    proposal = await coop.propose(coop.founder)
    for person in coop.people:
        await vote(person, proposal, "yes")
    await coop.settle()
    monkeypatch.setattr(signed, "verify", lambda block, kind: pytest.fail(f"a {kind.TYPE} was checked again"))
    await coop.founder.inside(lambda ctx: duties.turn(Replica.require(ctx, "coop")))
