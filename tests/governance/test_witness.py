"""Witnesses at work, from a motion to a certified result."""

import pytest

from governance.events import Delegation
from tests.governance.community import DAY, NO, YES, Community


@pytest.mark.parametrize("witnesses", [1, 5])
def test_a_vote_from_start_to_finish(witnesses):
    town = Community(7, witnesses)
    ann, ben, cy, di, *_ = town.people
    town.say(di, Delegation(ann.did))
    proposal = town.propose(ben)
    for person, grades in ((ann, YES), (ben, YES), (cy, NO)):
        town.vote(person, proposal, grades)
    assert town.wait(DAY + 1) is None
    for replica in town.replicas:
        assert replica.state == town.state
        assert replica.result(proposal).count.totals == {"yes": 3, "no": 1, "abstain": 0}
