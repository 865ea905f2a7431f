"""Making a checkpoint and following one, by the same steps. No step looks at a clock.

Each step either applies whole, or raises `Invalid` or `Missing` and leaves the draft as it was. A checkpoint
carries nothing that its steps do not need, so a dishonest proposer cannot swell the state.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from governance import result
from governance.charter import MAX_MEMBERS, Change, Charter
from governance.events import Act, Admission, Delegation, Motion, Withdrawal
from governance.library import Library, Logs
from governance.state import Ended, Open, Roll, State
from governance.testimony import MAX_ENTRIES, MAX_OPEN, Checkpoint, Closing, Held, Opening, Seal

MAX_OPEN_EACH = 20  # proposals of one author's at once
MAX_STANDING = 1_024  # delegations that one member ever makes, for the community or its areas
MAX_STANDING_BY_DEVICE = 256  # so a stolen device cannot use up its owner's


class Draft:
    """`keys` are entries of key logs. It takes those that its authors' logs need."""

    def __init__(self, state: State, library: Library, keys: Iterable[CID]) -> None:
        self._before, self._library, roll = state, library, state.roll
        self._logs = Logs(library, keys, roll.keys)
        self._charter = Charter(state.name, dict(roll.members), roll.witnesses, roll.rules)
        self._delegations, self._keys = dict.fromkeys(roll.delegations), set(roll.keys)
        self._spent, self._removed, self._seats = (
            dict.fromkeys(state.spent),
            {*state.removed},
            {**state.seats},
        )
        self._open = {each.proposal: each for each in state.open}
        self._authors: set[str] = set()
        self._learnt: set[CID] = set()
        self.ended: list[Ended] = []
        self.events: list[CID] = []
        self.closes: list[Closing] = []
        self.opens: list[Opening] = []

    @property
    def state(self) -> State:
        """As the steps so far leave it, but for its number and head."""
        charter, lists = self._charter, (tuple(self._delegations), tuple(sorted(self._keys)))
        roll = Roll(dict(charter.members), charter.witnesses, charter.rules, *lists)
        return replace(
            self._before,
            roll=self._before.roll if roll == self._before.roll else roll,
            seats={did: left for did, left in self._seats.items() if left and did in charter.members},
            open=tuple(self._open.values()),
            spent=tuple(self._spent),
            removed=tuple(sorted(self._removed)),
        )

    def finish(self) -> tuple[Checkpoint, State]:
        before, after = self._before, self.state
        steps = (tuple(sorted(self._learnt)), tuple(self.events), tuple(self.closes), tuple(self.opens))
        roll = CID.of(codec.encode(after.roll))
        checkpoint = Checkpoint(1, before.community, before.number + 1, before.head, *steps, roll)
        return checkpoint, replace(after, number=checkpoint.number, head=CID.of(codec.encode(checkpoint)))

    def _vouched(self, cid: CID) -> Act:
        if not self._logs.vouch_for(act := self._library.act(cid)):
            raise Invalid("the event is not by a live device")
        news = () if act.author in self._authors else self._logs.news(act.author)
        if len(self._learnt) + len(news) > MAX_ENTRIES:
            raise Invalid("the checkpoint is full")
        return act

    def _pin(self, author: str) -> None:
        if author not in self._authors and (log := self._logs.of(author)):
            self._authors.add(author)
            self._learnt |= self._logs.news(author)
            self._keys -= self._logs.pinned(author)
            self._keys.update(log.entries)

    def enter(self, cid: CID) -> None:
        if cid in self._spent or cid in self._delegations:
            raise Invalid("the event has been entered before")
        if len(self.events) == MAX_ENTRIES:
            raise Invalid("the checkpoint is full")
        act = self._vouched(cid)
        is_member = act.author in self._charter.members
        match act.said:
            case Delegation(proposal=None) if is_member:
                self._delegate(act)
            case Admission(members=members) if is_member:
                self._admit(act, members)
            case Withdrawal(proposal=proposal) if is_member or proposal in self._open:
                self._withdraw(act, proposal)
            case _:
                raise Invalid("a checkpoint cannot enter that event")
        self._pin(act.author)
        self.events.append(cid)

    @cached_property
    def _standing(self) -> Counter[tuple[str, bytes | None]]:
        """How many delegations each member has, by device and in all."""
        acts = self._library.acts(self._delegations)
        return Counter((act.author, device) for act in acts for device in (act.event.key, None))

    def _delegate(self, act: Act) -> None:
        by_device, in_all = (act.author, act.event.key), (act.author, None)
        if self._standing[by_device] >= MAX_STANDING_BY_DEVICE or self._standing[in_all] >= MAX_STANDING:
            raise Invalid("the member has made too many delegations")
        self._standing.update([by_device, in_all])
        self._delegations[act.cid] = None

    def _admit(self, act: Act, named: dict[str, str]) -> None:
        members = self._charter.members
        new = {did: name for did, name in named.items() if did not in members and did not in self._removed}
        if not new:
            raise Invalid("the admission names only members, and those whom a vote has removed")
        if len(members) + len(new) > MAX_MEMBERS:
            raise Invalid(f"a community has at most {MAX_MEMBERS} members")
        if act.author != self._before.founder or self._charter.rules.admission != "founder":
            if self._seats.get(act.author, 0) < len(new):
                raise Invalid("the admission's author has no seats to give")
            self._seats[act.author] -= len(new)
        members.update(new)
        self._spent[act.cid] = None

    def _withdraw(self, act: Act, proposal: CID) -> None:
        self._check_author(act, proposal)
        self._end(Ended(proposal, "withdrawn", self._open.get(proposal)))

    def _check_author(self, act: Act, proposal: CID) -> None:
        if proposal in self._spent:
            raise Invalid("the proposal has ended")
        first = self._library.act(proposal)
        if not isinstance(first.said, Motion) or first.said.amends or first.author != act.author:
            raise Invalid("only its author can amend or withdraw a proposal")

    def close(self, closing: Closing) -> None:
        """What more seals say than can be dishonest is so: that an event came in time, or the vote was announced."""
        if not (opened := self._open.get(closing.proposal)):
            raise Invalid("the proposal is not open")
        seals, library = self._seals(opened, closing.seals), self._library
        if sum(seal.announced for seal in seals) <= self._before.faults:
            if (closing.until or 0) <= opened.closes:
                raise Invalid("the vote was announced too late, and must go on")
            self._open[opened.proposal] = replace(opened, closes=closing.until)
        elif closing.until is not None:
            raise Invalid("the vote was announced in time, and cannot go on")
        else:
            library.require(seal.held for seal in seals)
            held = [library.plain(seal.held, Held) for seal in seals]
            events, keys = (
                self._agreed(each.events for each in held),
                self._agreed(each.keys for each in held),
            )
            library.require([*events, *keys])
            self._decide(opened, Ended(opened.proposal, "closed", opened, events, keys))
        self.closes.append(closing)

    def _seals(self, opened: Open, cids: Sequence[CID]) -> list[Seal]:
        self._library.require(cids)
        seals, state = [self._library.signed(cid, Seal) for cid in cids], self._before
        if not len(seals) == len({seal.key for seal in seals} & set(state.devices)) == state.quorum:
            raise Invalid("a proposal is closed by the seals of a quorum of its witnesses")
        if any((seal.body.proposal, seal.body.closes) != (opened.proposal, opened.closes) for seal in seals):
            raise Invalid("a seal is for another proposal, or another deadline")
        return [seal.body for seal in seals]

    def _agreed(self, lists: Iterable[Sequence[CID]]) -> tuple[CID, ...]:
        counts = Counter(cid for each in lists for cid in set(each))
        faults = self._before.faults
        return tuple(
            sorted((cid for cid, count in counts.items() if count > faults), key=lambda cid: cid.raw)
        )

    def _decide(self, opened: Open, ended: Ended) -> None:
        change = result.motion_of(self._library, opened.version).change
        if not change or not result.of(self._library, opened, ended.events, ended.keys).count.passed:
            return self._end(ended)
        try:
            charter = change.of(self._charter)
        except Invalid as obstacle:
            return self._end(ended._replace(obstacle=str(obstacle)))
        standing = self._library.acts(self._delegations)
        self._end(ended._replace(enacted=True))
        self._delegations = {act.cid: None for act in standing if act.author in charter.members}
        return self._enact(change, charter, opened.author)

    def _enact(self, change: Change, charter: Charter, author: str) -> None:
        before, self._charter = self._charter, charter
        self._removed = (self._removed | before.members.keys()) - charter.members.keys()
        self._seats[author] = self._seats.get(author, 0) + change.seats
        if set(charter.witnesses) != set(before.witnesses):  # the new ones have given no receipts
            for opened in list(self._open.values()):
                self._end(Ended(opened.proposal, "void", opened))

    def _end(self, ended: Ended) -> None:
        self._open.pop(ended.proposal, None)
        self._spent[ended.proposal] = None
        self.ended.append(ended)

    def open(self, opening: Opening) -> None:
        act, motion = self._vouched(opening.version), result.motion_of(self._library, opening.version)
        proposal = motion.amends or act.cid
        if act.author not in self._charter.members:
            raise Invalid("only a member can propose")
        self._check_author(act, proposal)
        if proposal in self._open:
            raise Invalid("the proposal is open already")
        _check_motion(self._charter, [each.author for each in self._open.values()], act.author, motion)
        if opening.closes < motion.closes:
            raise Invalid("a checkpoint cannot bring a deadline forward")
        self._pin(act.author)
        self._open[proposal] = Open(proposal, act.cid, act.author, opening.closes, self.state.roll)
        self.opens.append(opening)


def check_motion(state: State, author: str, motion: Motion) -> None:
    """Raise `Invalid` unless it could open now."""
    _check_motion(state.charter, [each.author for each in state.open], author, motion)


def _check_motion(charter: Charter, authors: list[str], author: str, motion: Motion) -> None:
    """Half the room is kept for those with nothing open, so that a few cannot shut out a vote to remove them."""
    if motion.closes - motion.opens < charter.rules.min_duration:
        raise Invalid("the vote is shorter than the community's rules allow")
    if motion.area not in (None, *charter.rules.areas):
        raise Invalid("the community has no such area")
    if (theirs := authors.count(author)) >= MAX_OPEN_EACH:
        raise Invalid(f"a member has at most {MAX_OPEN_EACH} proposals open at once")
    if len(authors) >= (MAX_OPEN // 2 if theirs else MAX_OPEN):
        raise Invalid("too many proposals are open; one must end first")


def named_in(checkpoint: Checkpoint) -> list[CID]:
    seals = (seal for closing in checkpoint.closes for seal in closing.seals)
    return [*checkpoint.keys, *checkpoint.events, *seals, *(each.version for each in checkpoint.opens)]


def follow(state: State, library: Library, cid: CID) -> tuple[State, Sequence[Ended]]:
    """The state after a checkpoint, if that is one which could come next. Its certificate is not looked at."""
    checkpoint = library.plain(cid, Checkpoint)
    place = (checkpoint.community, checkpoint.number, checkpoint.prev)
    if place != (state.community, state.number + 1, state.head):
        raise Invalid("the checkpoint does not follow the last")
    if not (checkpoint.events or checkpoint.closes or checkpoint.opens):
        raise Invalid("the checkpoint does nothing")
    library.require(named_in(checkpoint))
    draft = Draft(state, library, checkpoint.keys)
    for event in checkpoint.events:
        draft.enter(event)
    for closing in checkpoint.closes:
        draft.close(closing)
    for opening in checkpoint.opens:
        draft.open(opening)
    made, after = draft.finish()
    if made != checkpoint:
        raise Invalid("the checkpoint does not carry the keys, members and delegations that result from it")
    return after, draft.ended
