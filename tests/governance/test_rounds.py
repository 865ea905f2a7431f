"""One honest witness, fed the other four's votes by hand."""

import pytest

from dag import codec, signed
from dag.cid import CID
from governance.checkpoint import Draft
from governance.events import Withdrawal
from governance.rounds import PATIENCE
from governance.testimony import Opening, Vote
from tests.governance.community import DAY, START, Community, motion

OTHERS = (0, 1, 2, 3)  # of whom each proposes in the round of its number


class Bench:
    def __init__(self):
        self.town = Community(6, 5)
        self.witness, self.author = self.town.replicas[4], self.town.people[5]
        self.proposal = self.town.say(self.author, motion(START))
        self.first, self.second = self.opening(START + DAY), self.opening(START + DAY + 1)

    def opening(self, closes, version=None):
        draft = Draft(self.witness.state, self.witness.library, self.author.log.entries)
        draft.open(Opening(version or self.proposal, closes))
        self.town.tell([block := codec.encode(draft.finish()[0])])
        return CID.of(block)

    def hear(self, voters, phase, turn, checkpoint=None, community=None, number=1):
        vote = Vote(community or self.town.genesis.cid, number, turn, phase, checkpoint)
        self.town.tell([signed.sign(vote, self.town.people[voter].laptop).block for voter in voters])

    def propose(self, turn, checkpoint):
        if turn:
            self.hear(OTHERS, "wish", turn)
        self.hear([turn], "propose", turn, checkpoint)

    def answers(self, phase, after=0):
        """It is restarted each time, so all that binds it must be on disk."""
        self.witness.restart()
        self.witness.act(self.town.now + after)
        return list(self.witness.holdings.cast(self.witness.state, phase, self.witness.person.seat.device))

    def lock(self):
        self.propose(0, self.first)
        self.hear(OTHERS[:3], "prepare", 0, self.first)
        assert self.answers("commit") == [(0, self.first)]


@pytest.fixture
def bench():
    return Bench()


def test_it_prepares_one_checkpoint_in_a_round(bench):
    bench.propose(0, bench.first)
    assert bench.answers("prepare") == [(0, bench.first)]
    bench.propose(0, bench.second)
    assert bench.answers("prepare") == [(0, bench.first)]


def test_only_the_rounds_proposer_is_heard(bench):
    bench.hear([1, 5], "propose", 0, bench.first)
    assert not bench.answers("prepare")


def test_once_locked_it_prepares_nothing_else(bench):
    bench.lock()
    bench.propose(1, bench.second)
    assert bench.answers("prepare") == [(0, bench.first)]
    bench.propose(2, bench.first)
    assert bench.answers("prepare")[1:] == [(2, bench.first)]


def test_a_later_quorum_frees_it(bench):
    bench.lock()
    bench.hear(OTHERS, "prepare", 1, bench.second)
    bench.propose(2, bench.second)
    assert bench.answers("prepare")[1:] == [(2, bench.second)]


def test_an_earlier_quorum_does_not(bench):
    bench.hear(OTHERS, "prepare", 1, bench.first)
    assert bench.answers("commit") == [(1, bench.first)]
    bench.hear(OTHERS, "prepare", 0, bench.second)
    bench.propose(2, bench.second)
    assert not bench.answers("prepare")


def test_it_does_not_commit_behind_its_own_prepare(bench):
    bench.propose(1, bench.second)
    assert bench.answers("prepare") == [(1, bench.second)]
    bench.hear(OTHERS, "prepare", 0, bench.first)
    assert not bench.answers("commit")


def test_it_proposes_what_was_prepared(bench):
    bench.hear(OTHERS, "prepare", 2, bench.second)
    bench.hear(OTHERS, "wish", 4)
    assert bench.answers("propose") == [(4, bench.second)]


def test_it_wishes_when_out_of_patience_and_goes_on_voting(bench):
    assert not bench.answers("wish")
    assert bench.answers("wish", after=PATIENCE) == [(1, None)]
    bench.propose(0, bench.first)
    assert bench.answers("prepare", after=PATIENCE) == [(0, bench.first)]


def test_one_wish_moves_nobody_and_two_are_joined(bench):
    bench.hear([0], "wish", 1_000)
    assert not bench.answers("wish")
    bench.hear([1], "wish", 3)
    assert bench.answers("wish") == [(3, None)]
    assert bench.witness.memory.stance.round == 0


def test_it_joins_a_wish_for_the_round_that_it_is_in(bench):
    """The fourth wish may have been shown to it alone."""
    bench.hear(OTHERS, "wish", 1)
    assert bench.answers("wish") == [(1, None)]


def test_with_no_work_left_it_falls_silent(bench):
    bench.town.tell(bench.author.revoke(bench.author.laptop))
    bench.hear(OTHERS, "wish", 1)
    assert bench.answers("wish") == bench.answers("wish", after=DAY) == [(1, None)]
    assert bench.witness.act(START + DAY).due is None


@pytest.mark.parametrize(
    "fourth",
    [
        {"voters": [2]},
        {"voters": [5]},
        {"turn": 1},
        {"number": 2},
        {"phase": "prepare"},
        {"community": CID.of(b"")},
    ],
)
def test_a_certificate_is_four_witnesses_commits_to_one_thing(bench, fourth):
    commit = {"voters": [3], "phase": "commit", "turn": 0, "checkpoint": bench.first}
    follower = bench.town.replicas[5]
    bench.hear(**commit | {"voters": [0, 1, 2]})
    bench.hear(**commit | fourth)
    assert not follower.act(START).certified
    bench.hear(**commit)
    assert follower.act(START).certified


def test_a_certified_checkpoint_is_asked_for_and_a_lawless_one_is_not_followed(bench):
    follower = bench.town.replicas[5]
    bench.hear(OTHERS, "commit", 0, CID.of(b"\xa0"))
    assert follower.act(START).wanted == {CID.of(b"\xa0")}
    bench.town.tell([b"\xa0"])
    assert follower.act(START) == ({}, [], set(), None)


def far_deadline(bench):
    return bench.opening(START + 2 * DAY)


def discussion_cut_short(bench):
    return bench.opening(START + 2 * DAY, bench.town.say(bench.author, motion(START + DAY)))


def old_version(bench):
    bench.town.say(bench.author, motion(START + DAY, amends=bench.proposal, revision=1))
    return bench.first


def revocation_left_out(bench):
    bench.town.tell(bench.author.revoke(bench.author.laptop))
    return bench.first


@pytest.mark.parametrize("unfair", [far_deadline, discussion_cut_short, old_version, revocation_left_out])
def test_an_unfair_opening_is_not_prepared(bench, unfair):
    bench.propose(0, unfair(bench))
    assert not bench.answers("prepare")


def test_a_wish_brings_the_reason_for_a_refusal(bench):
    amendment = bench.town.say(bench.author, motion(START + DAY, amends=bench.proposal, revision=1))
    bench.propose(0, bench.first)
    bench.hear([0, 1], "wish", 1)
    assert amendment in bench.witness.act(START).send["witnesses"]


def test_a_withdrawal_after_the_deadline_is_not_prepared(bench):
    bench.hear(OTHERS, "commit", 0, bench.first)
    bench.witness.act(START)
    bench.town.now += DAY + 1
    draft = Draft(bench.witness.state, bench.witness.library, ())
    draft.enter(bench.town.say(bench.author, Withdrawal(bench.proposal)))
    bench.town.tell([block := codec.encode(draft.finish()[0])])
    bench.hear([1], "propose", 0, CID.of(block), number=2)
    assert not bench.answers("prepare")
