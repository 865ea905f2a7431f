"""What a witness would put in the next checkpoint, and what it will put up with in another's.

These are the only judgments that rest on a witness's own clock and on what has reached it.
"""

import contextlib
import math
from collections.abc import Iterable
from functools import cached_property

from dag.cid import CID
from dag.errors import Invalid
from dag.signed import Signed
from governance import result
from governance.checkpoint import Draft
from governance.events import Act, Admission, Delegation, Motion, Withdrawal
from governance.holdings import Holdings
from governance.library import Logs, Missing
from governance.state import Open, State
from governance.testimony import Checkpoint, Closing, Held, Opening, Seal

SKEW = 300  # seconds by which two honest clocks may differ
MAX_ALLOWANCE = 30 * 86_400  # seconds that are added to a vote for the slowness of its witnesses


class Agenda:
    def __init__(self, state: State, holdings: Holdings, now: float) -> None:
        self._state, self._holdings, self._library, self._now = state, holdings, holdings.library, now
        self._keys = [entry.cid for entry in holdings.keys]
        self._logs = Logs(self._library, self._keys, state.roll.keys)
        self._spent = set(state.spent)
        decided = self._spent.union(each.proposal for each in state.open)
        self._newest = {
            proposal: live[-1]
            for proposal, versions in holdings.versions().items()
            if proposal not in decided and (live := [act for act in versions if self._logs.vouch_for(act)])
        }
        self.wanted: list[CID] = []

    @cached_property
    def draft(self) -> Checkpoint | None:
        """All that can be done. None if that is only delegations, which wait for a checkpoint needed anyway."""
        entered = self._spent.union(self._state.roll.delegations)
        acts = [act for act in self._holdings.acts if act.cid not in entered and self._may_enter(act)]
        due = [act for act in self._newest.values() if self._motion(act.cid).opens <= self._now]
        return self._draft(acts, self._state.open, due)

    def part(self, turn: int) -> Checkpoint | None:
        """The closings alone, or one member's business, each in its turn.

        A member can split the witnesses, by showing an amendment or a revocation to some of them only. That
        must hold up nobody else.
        """
        if not (whole := self.draft):
            return None
        acts, due = self._library.acts(whole.events), self._library.acts(each.version for each in whole.opens)
        authors = sorted({act.author for act in (*acts, *due) if not isinstance(act.said, Delegation)})
        parties = [None, *authors] if whole.closes else [*authors]
        if (party := parties[turn % len(parties)]) is None:
            return self._draft([], self._state.open, [])
        acts, due = ([act for act in some if act.author == party] for some in (acts, due))
        return self._draft(acts, [], due) or whole

    def _draft(self, acts: list[Act], closable: Iterable[Open], due: list[Act]) -> Checkpoint | None:
        by_deadline = sorted(closable, key=lambda each: (each.closes, each.proposal))
        closings = list(filter(None, map(self._closing, by_deadline)))
        if not closings and not due and all(isinstance(act.said, Delegation) for act in acts):
            return None
        draft = Draft(self._state, self._library, self._keys)
        for act in sorted(acts, key=lambda act: isinstance(act.said, Delegation)):
            with contextlib.suppress(Invalid, Missing):
                draft.enter(act.cid)
        for closing in closings:
            try:
                draft.close(closing)
            except Missing as missing:
                self.wanted += missing.cids
            except Invalid:
                continue  # it has just been withdrawn, or made void
        for act in due:
            with contextlib.suppress(Invalid):
                draft.open(Opening(act.cid, self._deadline(self._motion(act.cid))))
        matters = any(not isinstance(self._library.act(cid).said, Delegation) for cid in draft.events)
        return draft.finish()[0] if matters or draft.closes or draft.opens else None

    def _motion(self, version: CID) -> Motion:
        return result.motion_of(self._library, version)

    def _may_enter(self, act: Act) -> bool:
        match act.said:
            case Withdrawal(proposal=proposal):
                return proposal not in self._spent and not self._is_late(act)
            case Admission() | Delegation(proposal=None):
                return True
        return False

    def _deadline(self, motion: Motion) -> int:
        """The one that was asked for, unless it would leave too little time; then the vote runs its full length."""
        length = motion.closes - motion.opens
        enough = max(length / 2, min(self._state.roll.rules.min_duration, length * 0.9))
        return motion.closes if motion.closes - self._now >= enough else math.ceil(self._now) + length

    def _put_off(self, motion: Motion, now: float) -> int:
        """The full length again, and as long as it has taken so far: in the end that outlasts any slowness."""
        return math.ceil(now + motion.closes - motion.opens + min(max(now - motion.opens, 0), MAX_ALLOWANCE))

    def _closing(self, opened: Open) -> Closing | None:
        """With seals whose sets we have, one for each witness."""
        state, first = self._state, dict[bytes, Signed[Seal]]()
        for seal in self._holdings.seals:
            if (seal.body.proposal, seal.body.closes) == (opened.proposal, opened.closes):
                first.setdefault(seal.key, seal)
        usable = [
            first[device] for device in state.devices if device in first and self._has_set(first[device])
        ]
        if (
            len(seals := sorted(usable, key=lambda seal: not seal.body.announced)[: state.quorum])
            < state.quorum
        ):
            return None
        late = sum(seal.body.announced for seal in seals) <= state.faults
        until = self._put_off(self._motion(opened.version), self._now) if late else None
        return Closing(opened.proposal, tuple(sorted(seal.cid for seal in seals)), until)

    def _has_set(self, seal: Signed[Seal]) -> bool:
        try:
            self._library.plain(seal.body.held, Held)
        except Missing as missing:
            self.wanted += missing.cids
            return False
        except Invalid:
            return False
        return True

    def accepts(self, checkpoint: Checkpoint) -> bool:
        """Of one that can be followed. Its key entries need not have come to us in any other way."""
        logs = Logs(self._library, [*self._keys, *checkpoint.keys], self._state.roll.keys)
        acts = self._library.acts([*checkpoint.events, *(each.version for each in checkpoint.opens)])
        return (
            all(logs.vouch_for(act) and not self._is_late(act) for act in acts)
            and all(map(self._may_open, checkpoint.opens))
            and all(map(self._may_put_off, checkpoint.closes))
        )

    def _is_late(self, act: Act) -> bool:
        """An author who has seen the count must not be able to withdraw."""
        opened = self._state.opened(act.proposal) if isinstance(act.said, Withdrawal) else None
        return opened is not None and self._holdings.arrived.get(act.cid, self._now) > opened.closes

    def _may_open(self, opening: Opening) -> bool:
        motion, now = self._motion(opening.version), self._now + SKEW
        newest = self._newest.get(motion.amends or opening.version)
        return (
            not (newest and self._motion(newest.cid).revision > motion.revision)
            and motion.opens <= now
            and opening.closes <= math.ceil(now) + motion.closes - motion.opens
        )

    def _may_put_off(self, closing: Closing) -> bool:
        if closing.until is None or not (opened := self._state.opened(closing.proposal)):
            return True
        return closing.until <= self._put_off(self._motion(opened.version), self._now + SKEW)

    def objections(self, checkpoint: Checkpoint) -> set[CID]:
        """The amendments and key entries that we hold, and that its proposer may not have seen."""
        acts = self._library.acts([*checkpoint.events, *(each.version for each in checkpoint.opens)])
        versions = {self._newest[act.proposal].cid for act in acts if act.proposal in self._newest}
        keys = {cid for author in {act.author for act in acts} for cid in self._logs.news(author)}
        return (versions | keys) - {*checkpoint.keys, *(act.cid for act in acts)}

    def next_due(self) -> float | None:
        """When a discussion next ends."""
        opens = (self._motion(act.cid).opens for act in self._newest.values())
        return min((time for time in opens if time > self._now), default=None)
