"""Which ballots and delegations stand, whatever the order in which they came, and whoever forges key entries."""

import random
from fractions import Fraction

import pytest

from dag import signed
from governance.charter import Change, Rules
from governance.events import Ballot, Delegation
from governance.library import MAX_OFFERED, Library, Logs, Missing, Readings
from identity.keylog import DeviceKeys, KeyEntry
from tests.dag.replicas import key
from tests.governance.community import ABSTAIN, DAY, NO, YES, Community, Replica


@pytest.fixture
def town():
    return Community(4)


def final(town, proposal):
    town.wait(DAY + 1)
    return town.replicas[-1].result(proposal)


@pytest.mark.parametrize(
    ("device", "replacing", "grades", "expected"),
    [
        ("laptop", False, NO, NO),
        ("phone", True, NO, NO),
        ("phone", False, NO, ABSTAIN),
        ("phone", False, YES, YES),
    ],
)
def test_a_second_ballot(town, device, replacing, grades, expected):
    ben = town.people[1]
    proposal = town.propose(ben)
    first = town.vote(ben, proposal, YES)
    town.vote(ben, proposal, grades, (first,) * replacing, device=getattr(ben, device))
    assert final(town, proposal).ballots == {ben.did: expected}


def test_nobody_replaces_anothers_ballot_and_none_counts_elsewhere(town):
    ann, ben, cy, di = town.people
    proposal, other = town.propose(ann), town.propose(ann)
    town.vote(cy, proposal, NO, (town.vote(ben, proposal, YES),))
    town.vote(ann, other, YES)
    town.say(ann, Ballot(other, proposal, YES))
    town.vote(ann, proposal, (1, 1))
    town.vote(di, proposal, YES, device=ann.laptop)
    town.tell([di.event(Community(4, salt=b"1" * 32).genesis.cid, Ballot(proposal, proposal, YES)).block])
    assert final(town, proposal).ballots == {ben.did: YES, cy.did: NO}


def test_rival_delegations_block_and_a_cleared_one_lets_the_wider_hold(town):
    ann, ben, cy, di = town.people
    for truster in (cy, di):
        town.say(truster, Delegation(ann.did))
        town.say(truster, Delegation(ben.did, "garden"))
    proposal = town.propose(ann, area="garden")
    town.say(cy, Delegation(ann.did, "garden"), cy.phone)
    town.say(di, Delegation(None, "garden", clears=True))
    for voter in (ann, ben):
        town.vote(voter, proposal, YES)
    assert final(town, proposal).count.weights == {ann.did: 2, ben.did: 1}


def entry(person, signer, parents=(), time=0, **fields):
    plain = {"add": (), "revoke": (), "recovery": None, "successor": None}
    signers = [signer, *([key("thief")] if "successor" in fields else [])]
    return signed.sign(KeyEntry(person.did, tuple(sorted(parents)), time, **plain | fields), *signers)


def test_key_entries_that_do_not_belong_spoil_nothing(town):
    ann, ben, *_ = town.people
    forged = entry(ben, ann.root, ben.log.heads, revoke=(ben.seat.device,))
    junk = [
        forged,
        entry(ben, ben.root, [forged.cid], revoke=(ben.seat.device,)),
        entry(ben, ben.root, [town.genesis.cid]),
        entry(ben, ben.root, ann.log.heads),
        entry(ben, ben.root, ben.log.heads, successor=bytes(32)),
        signed.sign(KeyEntry("not a DID", (), 0, (), (), None, None), ann.root),
    ]
    town.tell([each.block for each in junk])
    proposal = town.propose(ben)
    town.vote(ben, proposal, YES)
    assert final(town, proposal).ballots == {ben.did: YES}
    assert set(town.state.roll.keys) == set(ben.log.entries)


def test_an_old_root_cannot_contest_a_pinned_hand_over(town):
    ben, heir, tablet = town.people[1], key("heir"), key("tablet")
    rival = entry(ben, ben.root, ben.log.heads, successor=key("thief").public.raw)
    ben.log = ben.log.extend(ben.root, 0, successor=heir)
    ben.log = ben.log.extend(heir, 0, add=[DeviceKeys(tablet.public.raw, bytes(32))])
    proposal = town.propose(ben)
    town.tell([rival.block])
    town.vote(ben, proposal, YES, device=tablet)
    assert final(town, proposal).ballots == {ben.did: YES}


def test_a_key_log_that_is_too_long_leaves_what_was_pinned(town):
    ben, replica = town.people[1], town.replicas[0]
    chain = list(ben.log.entries.values())
    while len(chain) <= MAX_OFFERED:
        chain.append(entry(ben, ben.root, [chain[-1].cid]))
    replica.receive([each.block for each in chain], town.now)
    logs = Logs(replica.library, [each.cid for each in chain], ben.log.entries)
    assert logs.is_live(ben.did, ben.seat.device)
    assert not logs.news(ben.did)


def talk(rng, town, proposal):
    """Ballots and delegations from both devices, which replace others or not, and perhaps a revocation."""
    blocks, earlier = [], ()
    for _ in range(25):
        person, replaces = rng.choice(town.people), tuple(rng.sample(earlier, len(earlier) // 2))
        scope = rng.choice([{}, {"area": "garden"}, {"proposal": proposal}])
        trustee = rng.choice([None, *(each.did for each in town.people)])
        ballot = Ballot(proposal, proposal, rng.choice([YES, NO]), replaces)
        said = ballot if rng.random() < 0.3 else Delegation(trustee, replaces=replaces, **scope)
        event = person.event(town.genesis.cid, said, rng.choice([person.laptop, person.phone]))
        blocks.append(event.block)
        earlier += (event.cid,)
    town.people[2].revoke(town.people[2].phone)
    return blocks + [block for person in town.people for block in person.log.blocks]


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_delivery_to_a_witness_gives_one_result(seed):
    results = []
    for order in range(4):
        town = Community(6)
        town.away = {1, 2, 3, 4}
        proposal = town.propose(town.people[0], area="garden")
        blocks = talk(random.Random(seed), town, proposal)
        for block in random.Random(order).sample(blocks * 2, 2 * len(blocks)):
            town.tell([block])
            town.turn(town.replicas[0])
        counted = final(town, proposal)
        results.append((counted.ballots, set(counted.delegations), counted.count))
    assert results[0][0]
    assert results == results[:1] * 4


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_delivery_to_a_member_gives_one_result(seed):
    rng, town = random.Random(seed), Community(6, 5)
    proposal = town.propose(town.people[0], area="garden")
    town.tell(talk(rng, town, proposal))
    expected, blocks = final(town, proposal), list(town.replicas[0].blocks.values())
    for _ in range(4):
        latecomer = Replica(town.people[5], town.genesis)
        for block in rng.sample(blocks, len(blocks)):
            latecomer.receive([block], town.now)
            latecomer.act(town.now)
        assert (latecomer.state, latecomer.result(proposal)) == (town.state, expected)


def test_a_rule_tacked_on_does_not_lower_the_majority():
    town = Community(4, rules=Rules(min_duration=0, majority="9/10"))
    *most, last = town.people
    proposal = town.propose(most[0], change=Change(remove=(last.did,), rules={"turnout": "0/1"}))
    for person in town.people:
        town.vote(person, proposal, NO if person is last else YES)
    counted = final(town, proposal)
    assert (counted.question.majority, counted.count.passed) == (Fraction(9, 10), False)
    assert last.did in town.state.roll.members


def test_what_another_library_has_read_is_not_thereby_held(town):
    proposal, readings = town.propose(town.people[0]), Readings()
    act = Library(town.genesis.cid, town.replicas[0].blocks.get, readings).act(proposal)
    assert Library(town.genesis.cid, town.replicas[1].blocks.get, readings).act(proposal) is act
    with pytest.raises(Missing):
        Library(town.genesis.cid, {}.get, readings).act(proposal)
