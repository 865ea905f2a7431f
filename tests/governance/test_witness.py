"""Witnesses at work, from a motion to a certified result."""

import pytest

from governance.charter import faults, quorum
from governance.events import Ballot, Delegation, Withdrawal
from governance.testimony import MAX_EACH, Receipt, Seal
from governance.witness import REPEAT, WITNESSES
from tests.governance.community import DAY, HOUR, NO, YES, Community, motion


def said(town, kind):
    """What has been sent of a kind, as (audience, signed block)."""
    held = {cid: replica for replica in town.replicas for cid in replica.blocks}
    sent = (
        (to, cid) for to, cid in town.sent if town.replicas[0].type_of(held[cid].blocks[cid]) == kind.TYPE
    )
    return [(to, held[cid].library.signed(cid, kind)) for to, cid in sent]


@pytest.mark.parametrize(("witnesses", "needed"), [(1, 1), (2, 2), (4, 4), (5, 4), (8, 7), (9, 7), (25, 19)])
def test_any_quorum_of_seals_has_enough_honest_givers_of_any_quorum_of_receipts(witnesses, needed):
    assert quorum(witnesses) == needed
    assert 2 * needed - witnesses - faults(witnesses) > faults(witnesses)


@pytest.mark.parametrize("witnesses", [1, 3, 5, 9])
def test_a_vote_from_start_to_finish(witnesses):
    town = Community(max(witnesses, 6), witnesses)
    ann, ben, cy, di, *_ = town.people
    town.say(di, Delegation(ann.did))
    proposal = town.propose(ben)
    for person, grades in ((ann, YES), (ben, YES), (cy, NO)):
        town.vote(person, proposal, grades)
    assert town.wait(DAY + 1) is None
    assert len({receipt.key for to, receipt in said(town, Receipt) if to == cy.did}) == witnesses
    for replica in town.replicas:
        assert replica.state == town.state
        assert replica.result(proposal).count.totals == {"yes": 3, "no": 1, "abstain": 0}


@pytest.mark.parametrize("gone", range(5))
def test_five_finish_without_any_one(gone):
    town = Community(6, 5)
    town.away = {gone}
    proposal = town.say(town.people[5], motion(town.now))
    town.wait(60)
    town.vote(town.people[5], proposal, YES)
    assert town.wait(DAY + 60) is None
    assert town.replicas[5].result(proposal).count.passed


def test_three_of_five_wait_and_finish_when_a_fourth_is_back_though_its_mail_was_lost():
    town = Community(6, 5)
    proposal = town.propose(town.people[5])
    town.vote(town.people[5], proposal, YES)
    town.away = {0, 1}
    town.wait(10 * DAY)
    assert town.state.opened(proposal)
    town.away = {1, 2, 3, 4}
    town.wait(0)
    town.away = {1}
    assert town.wait(REPEAT + 60) is None
    assert town.replicas[5].result(proposal).count.passed
    assert len({seal.cid for _, seal in said(town, Seal)}) == 4


def test_a_lone_witness_that_slept_judges_mail_by_when_its_relay_took_it():
    town = Community(4)
    founder, (_, ben, cy, _) = town.replicas[0], town.people
    proposal = town.propose(ben)
    town.away = {0}
    town.wait(DAY)
    town.vote(ben, proposal, YES, to=[0])
    town.now += 1
    late = cy.event(town.genesis.cid, Ballot(proposal, proposal, NO), time=town.now - HOUR)
    founder.receive([*cy.log.blocks, late.block], town.now)
    town.away = set()
    town.now += DAY
    town.wait(0)
    assert founder.result(proposal).ballots == {ben.did: YES}


def test_nothing_is_sealed_before_the_mailbox_is_drained():
    town = Community(2)
    proposal = town.propose(town.people[0])
    acted = town.replicas[0].witness.act(town.now + 2 * DAY, drained=town.now + DAY)
    assert town.replicas[0].state.opened(proposal)
    assert WITNESSES not in acted.send
    assert acted.due > town.now + 2 * DAY


def test_a_restart_keeps_what_was_receipted():
    town = Community(2)
    proposal = town.propose(town.people[0])
    ballot = town.vote(town.people[1], proposal, YES)
    town.wait(1)
    town.replicas[0].arrived[ballot] += 2 * DAY  # as if the relay's clock had jumped
    town.replicas[0].restart()
    town.wait(DAY)
    assert town.replicas[1].result(proposal).count.passed
    assert len(said(town, Receipt)) == 1


def test_a_vote_that_opens_late_runs_its_full_length():
    town = Community(2)
    proposal = town.say(town.people[1], motion(town.now, HOUR))
    town.now += 3 * DAY
    town.wait(0)
    assert town.state.opened(proposal).closes == town.now + HOUR


def test_a_vote_that_slow_witnesses_certify_after_its_deadline_is_put_off():
    town = Community(6, 5)
    author, voter = town.people[4:]
    proposal = town.say(author, motion(town.now, HOUR))
    town.say(author, Ballot(proposal, proposal, YES))
    while not any(replica.state.open for replica in town.replicas):
        for replica in town.replicas[:5]:
            town.turn(replica)
            town.now += HOUR
    town.wait(60)
    assert town.state.opened(proposal).closes > town.now + HOUR
    town.vote(voter, proposal, NO)
    assert town.wait(2 * DAY) is None
    assert town.replicas[5].result(proposal).ballots == {author.did: YES, voter.did: NO}


def test_the_newest_version_opens_and_a_ballot_for_another_is_not_counted():
    town = Community(3)
    ann, ben, cy = town.people
    proposal = town.say(ben, motion(town.now + HOUR))
    version = town.say(ben, motion(town.now + HOUR, title="A hut", amends=proposal, revision=1))
    town.say(cy, motion(town.now + HOUR, title="A palace", amends=proposal, revision=2))
    town.say(ann, Ballot(proposal, proposal, YES))
    town.wait(HOUR)
    assert town.state.opened(proposal).version == version
    town.vote(cy, proposal, NO)
    town.wait(DAY + 1)
    assert town.replicas[2].result(proposal).ballots == {cy.did: NO}


@pytest.mark.parametrize(
    ("who", "after", "how"), [(1, DAY, "withdrawn"), (1, DAY + 1, "closed"), (0, 0, "closed")]
)
def test_only_its_author_withdraws_a_proposal_and_only_until_the_deadline(who, after, how):
    town = Community(2)
    proposal = town.propose(town.people[1])
    town.now += after
    town.say(town.people[who], Withdrawal(proposal))
    town.wait(DAY + 1)
    assert town.replicas[1].ended(proposal).how == how


def test_a_stolen_device_cannot_crowd_out_its_owner():
    town = Community(2)
    ben = town.people[1]
    proposal = town.propose(ben)
    for _ in range(MAX_EACH + 1):
        town.vote(ben, proposal, NO, device=ben.phone)
    town.wait(1)
    ben.revoke(ben.phone)
    town.vote(ben, proposal, YES)
    town.wait(DAY)
    assert len(town.replicas[1].ended(proposal).events) == MAX_EACH // 2 + 1
    assert town.replicas[1].result(proposal).ballots == {ben.did: YES}


@pytest.mark.parametrize(("after", "ballots"), [(DAY, 0), (DAY + 1, 1)])
def test_a_revocation_voids_a_ballot_only_until_the_deadline(after, ballots):
    town = Community(2)
    ben = town.people[1]
    proposal = town.propose(ben)
    town.vote(ben, proposal, NO, device=ben.phone)
    town.wait(0)
    town.now += after
    town.tell(ben.revoke(ben.phone))
    town.wait(1)
    assert len(town.replicas[1].result(proposal).ballots) == ballots


def test_a_revocation_is_sealed_by_those_who_never_saw_the_thiefs_ballot():
    town = Community(6, 5)
    victim = town.people[5]
    proposal = town.propose(town.people[0])
    town.vote(victim, proposal, NO, device=victim.phone, to=[0, 1])
    town.tell(victim.revoke(victim.phone), to=[2, 3, 4])
    town.away = {4}
    town.wait(DAY + 60)
    assert town.replicas[5].ended(proposal).events
    assert not town.replicas[5].result(proposal).ballots


def test_a_member_who_keeps_splitting_the_witnesses_holds_up_nobody_else():
    town = Community(7, 5)
    honest, splitter = town.people[5:]
    first = town.propose(honest, HOUR)
    town.now += HOUR
    second = town.say(honest, motion(town.now))
    for _ in range(15):
        for told in ([0, 1], [2, 3], [4, 0]):
            proposal = town.say(splitter, motion(town.now))
            town.say(splitter, motion(town.now + 99 * DAY, amends=proposal, revision=1), to=told)
        if town.replicas[5].ended(first) and town.state.opened(second):
            return
        town.now = town.wait(0)
    pytest.fail("the others' business is still waiting")
