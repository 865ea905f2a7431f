"""Making a checkpoint and following one, by the same steps. No step looks at a clock.

Each step either applies whole, or raises `Invalid` or `Missing` and leaves the draft as it was.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from governance import result
from governance.charter import Change
from governance.events import Act, Admission, Delegation, Motion, Withdrawal
from governance.library import Library, Logs
from governance.state import Ended, Open, State
from governance.testimony import MAX_OPEN, Checkpoint, Closing, Held, Opening, Seal

MAX_OPEN_EACH = 20  # proposals of one author's at once


class Draft:
    def __init__(self, state: State, library: Library, keys: Iterable[CID]) -> None:
        self._before, self._library = state, library
        self._keys = tuple(sorted(set(keys) - set(state.roll.keys)))
        self.state = replace(state, roll=replace(state.roll, keys=(*state.roll.keys, *self._keys)))
        self._logs = Logs(library, self.state.roll.keys)
        self.ended: list[Ended] = []
        self.events: list[CID] = []
        self.closes: list[Closing] = []
        self.opens: list[Opening] = []

    def finish(self) -> tuple[Checkpoint, State]:
        before = self._before
        steps = (self._keys, tuple(self.events), tuple(self.closes), tuple(self.opens))
        roll = CID.of(codec.encode(self.state.roll))
        checkpoint = Checkpoint(1, before.community, before.number + 1, before.head, *steps, roll)
        return checkpoint, replace(
            self.state, number=checkpoint.number, head=CID.of(codec.encode(checkpoint))
        )

    def _members_act(self, cid: CID, members: Iterable[str] | None = None) -> Act:
        act = self._library.act(cid)
        if act.author not in (members or self.state.roll.members) or not self._logs.vouch_for(act):
            raise Invalid("the event is not by a live device of a member")
        return act

    def enter(self, cid: CID) -> None:
        act, state = self._members_act(cid, self.state.concerned), self.state
        if cid in state.spent or cid in state.roll.delegations:
            raise Invalid("the event has been entered before")
        match act.said:
            case Delegation(proposal=None) if act.author in state.roll.members:
                self.state = replace(
                    state, roll=replace(state.roll, delegations=(*state.roll.delegations, cid))
                )
            case Admission(members=members) if act.author in state.roll.members:
                self._admit(act, members)
            case Withdrawal(proposal=proposal):
                self._withdraw(act, proposal)
            case _:
                raise Invalid("a checkpoint cannot enter that event")
        self.events.append(cid)

    def _admit(self, act: Act, members: dict[str, str]) -> None:
        state = self.state
        freely = act.author == state.founder and state.roll.rules.admission == "founder"
        left = state.seats.get(act.author, 0) - (
            0 if freely else len(members.keys() - state.roll.members.keys())
        )
        if left < 0:
            raise Invalid("the admission's author has no seats to give")
        self._enact(Change(add=members))
        seats = {did: count for did, count in (state.seats | {act.author: left}).items() if count}
        self.state = replace(self.state, seats=seats, spent=(*state.spent, act.cid))

    def _withdraw(self, act: Act, proposal: CID) -> None:
        first = self._library.act(proposal)
        if not isinstance(first.said, Motion) or first.said.amends or first.author != act.author:
            raise Invalid("only its author can withdraw a proposal")
        if proposal in self.state.spent:
            raise Invalid("the proposal has ended")
        self._end(Ended(proposal, "withdrawn", self.state.opened(proposal)))

    def close(self, closing: Closing) -> None:
        """An event counts if more seals hold it than can be dishonest."""
        state, library = self.state, self._library
        if not (opened := state.opened(closing.proposal)):
            raise Invalid("the proposal is not open")
        library.require(closing.seals)
        seals = [library.signed(cid, Seal) for cid in closing.seals]
        if not len(seals) == len({seal.key for seal in seals} & set(state.devices)) == state.quorum:
            raise Invalid("a proposal is closed by the seals of a quorum of its witnesses")
        if any(seal.body.proposal != closing.proposal for seal in seals):
            raise Invalid("a seal is for another proposal")
        library.require(seal.body.held for seal in seals)
        held = [library.plain(seal.body.held, Held) for seal in seals]
        events, keys = (
            tuple(
                sorted(
                    cid
                    for cid, count in Counter(c for each in lists for c in set(each)).items()
                    if count > state.faults
                )
            )
            for lists in ([each.events for each in held], [each.keys for each in held])
        )
        library.require([*events, *keys])
        counted = result.of(library, opened, events, keys)
        self._end(ended := Ended(opened.proposal, "closed", opened, events, keys))
        self.closes.append(closing)
        if counted.count.passed and (change := counted.motion.change):
            place = len(self.ended) - 1
            try:
                self._enact(change, opened.author)
                self.ended[place] = ended._replace(enacted=True)
            except Invalid as obstacle:
                self.ended[place] = ended._replace(obstacle=str(obstacle))

    def _enact(self, change: Change, author: str = "") -> None:
        before, charter = self.state, change.of(self.state.charter)
        kept = [
            act.cid for act in self._library.acts(before.roll.delegations) if act.author in charter.members
        ]
        roll = replace(
            before.roll,
            members=charter.members,
            witnesses=charter.witnesses,
            rules=charter.rules,
            delegations=tuple(kept),
        )
        seats = before.seats | {author: before.seats.get(author, 0) + change.seats}
        self.state = replace(
            before, roll=roll, seats={d: n for d, n in seats.items() if n and d in roll.members}
        )
        if set(charter.witnesses) != set(before.roll.witnesses):  # the new ones have given no receipts
            for opened in before.open:
                self._end(Ended(opened.proposal, "void", opened))

    def _end(self, ended: Ended) -> None:
        still = tuple(each for each in self.state.open if each.proposal != ended.proposal)
        self.state = replace(self.state, open=still, spent=(*self.state.spent, ended.proposal))
        self.ended.append(ended)

    def open(self, opening: Opening) -> None:
        act, state = self._members_act(opening.version), self.state
        motion = result.motion_of(self._library, opening.version)
        proposal = motion.amends or act.cid
        if (
            self._library.act(proposal).author != act.author
            or result.motion_of(self._library, proposal).amends
        ):
            raise Invalid("only its author can amend a proposal")
        if proposal in state.spent or state.opened(proposal):
            raise Invalid("the proposal has been opened before")
        check_motion(state, act.author, motion)
        if opening.closes < motion.closes:
            raise Invalid("a checkpoint cannot bring a deadline forward")
        opened = Open(proposal, act.cid, act.author, opening.closes, state.roll)
        self.state = replace(state, open=(*state.open, opened))
        self.opens.append(opening)


def check_motion(state: State, author: str, motion: Motion) -> None:
    """Raise `Invalid` unless it could open now."""
    rules = state.roll.rules
    if motion.closes - motion.opens < rules.min_duration:
        raise Invalid("the vote is shorter than the community's rules allow")
    if motion.area not in (None, *rules.areas):
        raise Invalid("the community has no such area")
    if len(state.open) >= MAX_OPEN or sum(each.author == author for each in state.open) >= MAX_OPEN_EACH:
        raise Invalid(f"at most {MAX_OPEN} proposals are open at once, and {MAX_OPEN_EACH} by one member")


def follow(state: State, library: Library, cid: CID) -> tuple[State, Sequence[Ended]]:
    """The state after a checkpoint, if that is one which could come next. Its certificate is not looked at."""
    checkpoint = library.plain(cid, Checkpoint)
    if (checkpoint.community, checkpoint.number, checkpoint.prev) != (
        state.community,
        state.number + 1,
        state.head,
    ):
        raise Invalid("the checkpoint does not follow the last")
    if not (checkpoint.events or checkpoint.closes or checkpoint.opens):
        raise Invalid("the checkpoint does nothing")
    seals = (seal for closing in checkpoint.closes for seal in closing.seals)
    library.require(
        [*checkpoint.keys, *checkpoint.events, *seals, *(each.version for each in checkpoint.opens)]
    )
    draft = Draft(state, library, checkpoint.keys)
    for event in checkpoint.events:
        draft.enter(event)
    for closing in checkpoint.closes:
        draft.close(closing)
    for opening in checkpoint.opens:
        draft.open(opening)
    made, after = draft.finish()
    if made != checkpoint:
        raise Invalid("the checkpoint does not carry the members and delegations that result from it")
    return after, draft.ended
