"""What a checkpoint may do to a community, and what it may not."""

import pytest
from msgspec.structs import replace

from dag import codec, signed
from dag.cid import CID, RAW
from dag.errors import Invalid
from governance import checkpoint
from governance.charter import Change, Rules
from governance.checkpoint import MAX_OPEN_EACH, MAX_STANDING_BY_DEVICE, Draft, check_motion, follow
from governance.events import Admission, Delegation
from governance.state import State
from governance.testimony import MAX_OPEN, Checkpoint, Closing, Held, Opening, Seal
from tests.governance.community import DAY, HOUR, NO, YES, Community, Person, motion

NEWCOMER, SECOND = Person("newcomer"), Person("second newcomer")


def carry(town, *changes, against=0, author=0):
    """Put changes to a vote at once. Returns how each ended."""
    proposals = [
        town.propose(town.people[author], DAY + n, change=change) for n, change in enumerate(changes)
    ]
    for proposal in proposals:
        for place, person in enumerate(town.people):
            town.vote(person, proposal, NO if place < against else YES)
    town.wait(DAY + HOUR)
    return [town.replicas[-1].ended(proposal) for proposal in proposals]


def admit(town, by, *people):
    town.say(by, Admission({person.did: person.name for person in people}))
    town.wait(0)
    return all(person.did in town.state.roll.members for person in people)


def test_a_proposal_keeps_the_electorate_that_it_opened_with():
    town = Community(3)
    ann, ben, cy = town.people
    town.say(cy, Delegation(ben.did))
    proposal = town.propose(ann, 3 * DAY)
    assert admit(town, ann, NEWCOMER)
    carry(town, Change(remove=(cy.did,)))
    assert cy.did in town.state.concerned.keys() - town.state.roll.members.keys()
    assert not town.state.roll.delegations
    for person in (ben, NEWCOMER):
        town.vote(person, proposal, YES)
    town.wait(2 * DAY)
    assert town.replicas[0].result(proposal).count.weights == {ben.did: 2}


def test_rules_need_the_greater_majority_and_members_the_plain_one():
    town = Community(3)
    rules, member = carry(town, Change(rules={"turnout": "1/2"}), Change({NEWCOMER.did: "N"}), against=1)
    assert (rules.enacted, member.enacted) == (False, True)
    carry(town, Change(rules={"turnout": "1/2"}))
    assert town.state.roll.rules.turnout == "1/2"


def test_changes_are_made_in_order_and_one_that_no_longer_fits_is_not():
    town = Community(3)
    cy = town.people[2]
    removal, promotion = carry(town, Change(remove=(cy.did,)), Change(witnesses=(cy.seat,)))
    assert (removal.enacted, promotion.enacted) == (True, False)
    assert promotion.obstacle == "every witness must be a member"


def test_new_witnesses_void_what_is_open_and_certify_what_follows():
    town = Community(3)
    _, other = carry(town, Change(witnesses=(town.people[1].seat,)), Change(seats=1))
    assert other.how == "void"
    town.away = {0}
    assert town.propose(town.people[2]) == town.state.open[0].proposal


def test_others_than_the_founder_admit_only_to_the_seats_that_a_vote_gave_them():
    town = Community(2)
    ann, ben = town.people
    carry(town, Change(rules={"admission": "vote"}, seats=1), author=1)
    assert not admit(town, ann, SECOND)
    assert not admit(town, ben, NEWCOMER, SECOND)
    assert admit(town, ben, NEWCOMER)
    assert not admit(town, ben, SECOND)


def test_only_a_vote_brings_back_whom_a_vote_removed():
    town = Community(3)
    ann, _, cy = town.people
    carry(town, Change(remove=(cy.did,)))
    assert not admit(town, ann, cy)
    carry(town, Change({cy.did: "Cy"}))
    assert cy.did in town.state.roll.members
    assert not town.state.removed


def test_what_changes_nothing_makes_no_checkpoint():
    town = Community(2)
    for person in town.people:
        admit(town, person)
        admit(town, person, *town.people)
        town.say(person, Delegation(None))
    town.say(NEWCOMER, motion(town.now))
    town.say(town.people[0], motion(town.now, HOUR - 1))
    town.say(town.people[0], motion(town.now, area="no such area"))
    assert town.wait(DAY) is None
    assert town.state.number == 0


def test_a_device_has_a_limit_of_standing_delegations_that_is_not_its_owners():
    town = Community(2)
    ann, ben = town.people
    for _ in range(MAX_STANDING_BY_DEVICE + 5):
        town.say(ben, Delegation(None), ben.phone)
    last = town.say(ben, Delegation(ann.did))
    town.propose(ann)
    assert town.state.roll.delegations[MAX_STANDING_BY_DEVICE:] == (last,)


def test_a_few_members_cannot_take_all_the_room_for_proposals():
    town = Community(7)
    for person in town.people[:6]:
        for _ in range(MAX_OPEN_EACH + 1):
            town.say(person, motion(town.now))
    town.wait(0)
    assert len(town.state.open) <= MAX_OPEN // 2 + 1
    with pytest.raises(Invalid, match="open"):
        check_motion(town.state, town.people[0].did, motion(town.now))
    proposal = town.propose(town.people[6])
    assert town.state.opened(proposal)


def test_a_checkpoint_takes_no_more_than_can_be_read(monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_ENTRIES", 4)
    town = Community(5)
    for person in town.people:
        town.say(person, motion(town.now))
    town.wait(0)
    library, certified = town.replicas[0].library, town.replicas[0].certified
    assert [len(library.plain(each.state.head, Checkpoint).keys) for each in certified] == [4, 4, 2]


def test_a_state_larger_than_any_block_can_be_stored():
    state = replace(Community(1).state, spent=(CID.of(b""),) * (codec.MAX_ITEMS + 1))
    assert State.decode(state.encode()) == state


@pytest.mark.parametrize(
    ("spoil", "why"), [(lambda d: b"\2" + d[1:], "version"), (lambda d: d[:-9], "damaged")]
)
def test_a_stored_state_that_cannot_be_read_says_why(spoil, why):
    with pytest.raises(Invalid, match=why):
        State.decode(spoil(Community(1).state.encode()))


@pytest.mark.parametrize(
    "rules", [{"turnout": "3/2"}, {"majority": "1/3"}, {"majority": "1/0"}, {"king": "me"}]
)
def test_rules_that_make_no_sense_are_refused(rules):
    with pytest.raises(Invalid, match="the rules cannot be so"):
        Change(rules=rules).of(Community(1, rules=Rules()).state.charter)


class Closer:
    """A community with a proposal open, and the means to forge what comes next."""

    def __init__(self):
        self.town = town = Community(6, 5)
        self.proposal, self.other = town.propose(town.people[0]), town.propose(town.people[0])
        self.state, self.library = town.state, town.replicas[5].library
        self.closes = self.state.opened(self.proposal).closes

    def keep(self, block):
        self.town.tell([block], to=[5])
        return CID.of(block)

    def seal(self, by, events=(), **fields):
        held = self.keep(codec.encode(Held(1, events, ())))
        seal = replace(Seal(self.state.community, self.proposal, self.closes, True, held), **fields)
        return self.keep(signed.sign(seal, self.town.people[by].laptop).block)

    def close(self, seals, until=None):
        draft = Draft(self.state, self.library, ())
        draft.close(Closing(self.proposal, tuple(seals), until))
        return draft


@pytest.fixture(scope="module")
def closer():
    return Closer()


def test_an_event_is_certified_by_two_seals_and_not_by_one_that_names_it_twice(closer):
    once, twice = closer.keep(b"\1"), closer.keep(b"\2")
    seals = [closer.seal(0, (once, once, twice)), closer.seal(1, (twice,)), closer.seal(2), closer.seal(3)]
    assert closer.close(seals).ended[0].events == (twice,)


@pytest.mark.parametrize(
    "fourth",
    [
        lambda closer: [],
        lambda closer: [closer.seal(0, announced=False)],
        lambda closer: [closer.seal(5)],
        lambda closer: [closer.seal(3), closer.seal(4)],
        lambda closer: [closer.seal(3, proposal=closer.other)],
        lambda closer: [closer.seal(3, closes=closer.closes - 1)],
        lambda closer: [closer.seal(3, community=closer.other)],
        lambda closer: [closer.seal(3, held=closer.other)],
    ],
)
def test_a_closing_needs_four_witnesses_seals_on_this_very_vote(closer, fourth):
    with pytest.raises(Invalid):
        closer.close([*map(closer.seal, range(3)), *fourth(closer)])


def test_a_deadline_is_put_off_just_when_too_few_announced_it(closer):
    late, timely = ([closer.seal(by, announced=by < told) for by in range(4)] for told in (1, 2))
    assert closer.close(late, closer.closes + 1).state.opened(closer.proposal).closes == closer.closes + 1
    for seals, until in ((late, None), (late, closer.closes), (timely, closer.closes + 1)):
        with pytest.raises(Invalid, match="announced"):
            closer.close(seals, until)


def test_a_checkpoint_carries_just_what_its_steps_need(closer):
    town, (_, ben, cy, *_) = closer.town, closer.town.people
    delegation, version = town.say(cy, Delegation(None)), town.say(ben, motion(town.now))
    draft = Draft(closer.state, closer.library, ben.log.entries)
    draft.open(Opening(version, town.now + DAY))
    good, after = draft.finish()
    assert follow(closer.state, closer.library, closer.keep(codec.encode(good))) == (after, [])
    for forged in (
        {"keys": tuple(sorted([*good.keys, *cy.log.entries]))},
        {"keys": tuple(sorted([*good.keys, delegation]))},
        {"keys": ()},
        {"events": (version,)},
        {"opens": good.opens * 2},
        {"opens": (Opening(version, town.now + DAY - 1),)},
        {"opens": (), "keys": ()},
        {"roll": version},
        {"prev": version},
        {"number": good.number + 1},
        {"community": version},
    ):
        with pytest.raises(Invalid):
            follow(closer.state, closer.library, closer.keep(codec.encode(replace(good, **forged))))


def test_a_block_has_one_name(closer):
    blocks = closer.town.replicas[5].blocks
    blocks[alias := CID.of(blocks[closer.other], RAW)] = blocks[closer.other]
    with pytest.raises(Invalid, match="another name"):
        closer.library.act(alias)
