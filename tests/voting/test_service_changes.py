"""What amendments and changes must not do unnoticed, and what a turn must not do twice."""

import os

import pytest

from dag import signed
from governance.charter import Change, Witness
from governance.events import Motion
from node.errors import BadInput, Unreachable
from node.services import voting
from node.services.voting import duties, notices, terms
from node.services.voting.replica import Replica
from tests.node.test_proved_rules import FALSE
from tests.voting.coop import DAY, Coop, members, result, show, told, vote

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


async def test_a_change_cannot_give_a_member_a_false_name_or_a_false_device(town, relay):
    ann, ben = (await Coop.of(town, relay, "ann ben")).people
    device = await ann.inside(lambda ctx: ctx.me.device)

    async def said(**change):
        return await ann.inside(
            lambda ctx: terms.described(Replica.require(ctx, "coop"), Change(**change), ann.did)
        )

    assert (await said(add={ben.did: "Spammer"}, remove=(ben.did,)))[1] == f"Remove ben ({ben.did})"
    (line,) = await said(witnesses=(Witness(ann.did, device), Witness(ben.did, bytes(32))))
    assert "witnesses ann, ben (WITH A DEVICE NOT KNOWN TO BE THEIRS)" in line


async def test_odd_changes_that_pass_stop_nobody(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    changes = [
        Change(
            add={"did:web:[": "\x1b", "did:key:z": " ", "me": "ann", "did:peer:4": "x"}, remove=("nobody",)
        ),
        Change(rules={"min_duration": -(2**63), "colour": ["red"], "areas": 7}),
        Change(rules={"areas": [" ", "\0", " "]}),
        Change(witnesses=(Witness("nobody", bytes(32)),)),
        Change(gate_rule="(" * 16_000),
        Change(gate_rule="#+end_src\n* Mine"),
    ]

    def move(ctx):
        replica, now = Replica.require(ctx, "coop"), int(ctx.now)
        times = [(now, change) for change in changes] + [(2**53 - 1 - DAY, None), (0, None)]
        motions = [Motion("\0", "", (), None, "yes-no", (), at, at + DAY, change) for at, change in times]
        return [str(duties.say(replica, motion).cid) for motion in motions][: len(changes)]

    proposals = await ben.inside(move)
    await coop.settle()
    for proposal in proposals:
        await vote(ben, proposal, "yes")
    await coop.wait(DAY + 2)
    assert [(await result(ann, each)).enacted for each in proposals] == [True, False, True, False, True, True]
    assert len((await ann.call(voting.ListProposals())).items) == len(changes) + 2
    assert all(offer.fault for offer in await ann.call(voting.ListOffers()))
    assert len(await members(ann)) == 6
    await coop.enact(ann, settings={"turnout": "10%"})


async def test_an_unproved_boundary_is_neither_proposed_nor_adopted(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    with pytest.raises(BadInput, match=r"`small` is not proved.* size is 100"):
        await coop.propose(ben, gate_rule=FALSE)

    def move(ctx):  # as a program with no such scruple would
        at = int(ctx.now)
        motion = Motion("Small", "", (), None, "yes-no", (), at, at + DAY, Change(gate_rule=FALSE))
        return str(duties.say(Replica.require(ctx, "coop"), motion).cid)

    proposal, before = await ben.inside(move), ann.node.home.policy.read_bytes()
    await coop.settle()
    await vote(ben, proposal, "yes")
    await coop.wait(DAY + 2)
    with pytest.raises(BadInput, match="`small` is not proved"):
        await ann.call(voting.DecideOffer(proposal, adopt=True))
    assert [offer.state for offer in await ann.call(voting.ListOffers())] == ["pending"]
    assert (ann.node.home.policy.read_bytes(), await ann.sql("SELECT * FROM policies")) == (before, [])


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
