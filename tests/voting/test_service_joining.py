"""Seats, and coming into a community that has a past."""

import pytest

from node import BadInput, Denied
from node.services import voting
from node.services.voting import wire
from tests.node.people import settle
from tests.voting.coop import DAY, Coop, introduce, members, newcomer, result, show, told, vote


def inviting(*names):
    return voting.InviteMembers("coop", [voting.Guest(name) for name in names])


async def states(person):
    return {seat.name: seat.state for seat in await person.call(voting.ListSeats("coop"))}


async def test_a_seat_is_used_once_and_nobody_need_be_online_together(town, relay):
    coop = await Coop.of(town, relay, "ann")
    ann = coop.founder
    ben, cy, eve = [await newcomer(town, relay, name) for name in ("ben", "cy", "eve")]
    await introduce(ann, cy)
    seats = await ann.call(inviting("Ann", "Ben Okri", "Cy Young", "Di"))
    assert [seat.state for seat in seats] == ["member", "invited", "invited", "invited"]
    assert (await ben.join(seats[1].url)).about == "coop"
    await eve.join(seats[1].url)
    await cy.join(seats[2].url)  # who is a contact already
    await ann.call(voting.RevokeSeat("coop", "di"))
    await eve.join(seats[3].url)
    await ann.sync()
    await ben.sync()
    assert await members(ben) == ["ann", "Ben Okri", "Cy Young"]
    assert await states(ann) == {"Ben Okri": "member", "Cy Young": "member", "Di": "expired"}
    again = await ann.call(inviting("Ben Okri", "Di"))
    assert ([seat.state for seat in again], again[1].url == seats[3].url) == (["member", "invited"], False)

    made = await ben.call(voting.Propose("coop", "A shed"))
    await cy.sync()
    await vote(cy, made.id, "yes")  # before the witness has opened it
    await ann.sync()
    await cy.sync()
    assert (await show(cy, made.id)).ballot.status == "receipted"
    await eve.sync()
    assert await eve.call(voting.ListCommunities()) == []


async def test_one_who_joins_and_stays_away_is_told_the_result(town, relay):
    coop, ben = await Coop.of(town, relay, "ann"), await newcomer(town, relay, "ben")
    await ben.join((await coop.founder.call(inviting("Ben")))[0].url)
    await coop.settle()
    await coop.propose(coop.founder)
    await coop.wait(DAY + 2)
    await ben.sync()
    assert await told(ben) == [
        ("joined", "You are a member of coop, where all members see each other's ballots."),
        ("result", "The vote on “A shed” did not pass."),
    ]


@pytest.mark.long
async def test_a_newcomer_is_given_the_past_page_by_page_and_has_no_say_in_it(town, relay, monkeypatch):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    past = await coop.enact(ben, settings={"admission": "vote", "seats": "1"})
    running = await coop.propose(ann, "A pond")
    await ben.call(voting.Comment(past, "Good."))
    with pytest.raises(Denied, match="may admit 0"):
        await ann.call(inviting("Cy"))
    with pytest.raises(Denied, match="may admit 1 more member to coop, not 2"):
        await ben.call(inviting("Cy", "Di"))
    (seat,) = await ben.call(inviting("Cy"))
    monkeypatch.setattr(wire, "PARCEL_ITEMS", 3)
    monkeypatch.setattr(wire, "AT_ONCE", 2)
    coop.people.append(cy := await newcomer(town, relay, "cy"))
    await cy.join(seat.url)
    await coop.settle(ann)
    assert (await cy.call(voting.ListCommunities()))[0].standing == "joining"
    await coop.settle(ben)
    assert await members(cy) == ["ann", "ben", "Cy"]
    assert ((await result(cy, past)).final, (await show(cy, past)).comments[0].text) == (True, "Good.")
    with pytest.raises(Denied, match="when that vote opened"):
        await vote(cy, running, "yes")


@pytest.mark.long
async def test_one_who_leaves_hears_nothing_and_catches_up_on_coming_back(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    with pytest.raises(BadInput, match="could stall without you"):
        await ann.call(voting.Leave("coop"))
    assert (await ben.call(voting.Leave("coop"))).standing == "left"
    proposal = await coop.propose(ann)
    await coop.wait(DAY + 2)
    assert (await ben.call(voting.ListProposals())).items == await ben.call(voting.ListFellows()) == []
    await ben.call(voting.Leave("coop", undo=True))
    await settle(ben, ann)
    assert (await result(ben, proposal)).final
