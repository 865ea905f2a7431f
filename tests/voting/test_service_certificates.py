"""A certificate goes to members without the ballots that their authors have sent them."""

import pytest

from dag.cid import CID
from node.services import voting
from node.services.voting import duties, wire
from tests.voting.coop import DAY, Coop, result, told, vote

pytestmark = pytest.mark.long


@pytest.fixture
async def coop(town, relay, monkeypatch):
    monkeypatch.setattr(duties, "REPEATED", 0)
    return await Coop.of(town, relay, "ann ben cy di")


@pytest.fixture
def sent(monkeypatch):
    """Each parcel, with the DID that it is for."""
    parcels, send = [], wire.send

    def noting(replica, to, some, device=None):
        parcels.extend((to.did, parcel) for parcel in some)
        send(replica, to, some, device)

    monkeypatch.setattr(wire, "send", noting)
    return parcels


async def cast(coop, proposal, *voters):
    for voter in voters:
        await vote(voter, proposal, "yes")
    query = "SELECT cid FROM community_blocks WHERE kind = 'ballot'"
    await coop.founder.sync()
    return {CID(cid) for (cid,) in await coop.founder.sql(query)}


async def test_one_who_slept_through_the_vote_needs_nobody_online(coop, sent):
    ann, ben, cy, di = coop.people
    proposal = await coop.propose(ann, away=[di])
    ballots = await cast(coop, proposal, ann, ben, cy)
    sent.clear()
    await coop.wait(DAY + 2, di)
    await di.sync()
    assert (len(ballots), (await result(di, proposal)).final) == (3, True)
    assert not ballots & {CID.of(block) for _, parcel in sent for block in parcel.blocks}
    assert not [card for _, parcel in sent for card in parcel.cards]
    assert await di.call(voting.ExportResult(proposal)) == await ann.call(voting.ExportResult(proposal))


async def test_one_who_lost_the_ballots_asks_for_them(coop):
    ann, ben, cy, di = coop.people
    proposal = await coop.propose(ann)
    await cast(coop, proposal, ben, cy)
    assert await di.lose_mail() == 2
    await coop.wait(DAY + 2)
    outcome = await result(di, proposal)
    assert (outcome.final, outcome.totals["yes"]) == (True, 2)


async def test_one_whom_it_removes_is_sent_all_as_nobody_would_answer_them(coop):
    ann, ben, cy, di = coop.people
    proposal = await coop.propose(ann, remove=["di"])
    await cast(coop, proposal, ann, ben, cy)
    assert await di.lose_mail() == 3
    await coop.wait(DAY + 2)
    assert "removed" in dict(await told(di))


async def test_members_of_a_community_too_large_to_send_each_other_ballots_are_sent_all(coop, monkeypatch):
    monkeypatch.setattr(duties, "MAX_DIRECT", 3)
    ann, ben, cy, di = coop.people
    proposal = await coop.propose(ann)
    await cast(coop, proposal, ben, cy)
    await coop.wait(DAY + 2, di)
    await di.sync()
    assert (await result(di, proposal)).totals["yes"] == 2


async def test_a_ballot_alone_tells_one_whose_delegates_delegate_cast_it(coop):
    ann, ben, cy, di = coop.people
    await di.call(voting.Delegate("coop", "cy"))
    await cy.call(voting.Delegate("coop", "ben"))
    proposal = await coop.propose(ann)
    await vote(ben, proposal, "yes")
    await di.sync()
    assert dict(await told(di))["delegate"] == "ben has voted for you on “A shed”: yes."
