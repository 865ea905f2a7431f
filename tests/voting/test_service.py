"""The life of a proposal, among nodes in one process."""



from node.services import voting
from tests.voting.coop import DAY, Coop, result, show, vote


async def test_a_delegated_vote_among_people_who_are_not_contacts(town, relay):
    coop = await Coop.of(town, relay, "ann ben cy di")
    _, ben, cy, di = coop.people
    await di.call(voting.Delegate("coop", "ben"))
    proposal = await coop.propose(ben, text="Of wood.")
    await vote(ben, proposal, "no")
    await vote(ben, proposal, "yes")
    await vote(cy, proposal, "no")
    await coop.settle()
    live = await result(cy, proposal)
    assert (live.final, live.totals) == (False, {"yes": 2, "no": 1, "abstain": 0})
    assert (await show(ben, proposal)).ballot.status == "receipted"
    await coop.wait(DAY + 2)
    for person in coop.people:
        final = await result(person, proposal)
        assert (final.final, final.winner, final.weights) == (True, "yes", {ben.did: 2, cy.did: 1})
        assert await person.rejections() == []
