"""What a witness would put in the next checkpoint, and what it will put up with in another's.

These are the only judgments that rest on a witness's own clock and on what has reached it.
"""

import contextlib

from dag.cid import CID
from dag.errors import Invalid
from governance import result
from governance.checkpoint import Draft
from governance.events import Act, Admission, Delegation, Motion, Withdrawal
from governance.holdings import Holdings
from governance.library import Logs, Missing
from governance.state import State
from governance.testimony import MAX_ENTRIES, Checkpoint, Closing, Held, Opening

SKEW = 300  # seconds by which two honest clocks may differ


class Agenda:
    def __init__(self, state: State, holdings: Holdings, now: float) -> None:
        self._state, self._holdings, self._now = state, holdings, now
        self._library = holdings.library
        self._logs = Logs(self._library, [*state.roll.keys, *(entry.cid for entry in holdings.keys)])
        self._versions = {
            proposal: live
            for proposal, versions in holdings.versions().items()
            if proposal not in state.spent
            and (live := [act for act in versions if self._logs.vouch_for(act)])
        }
        self.wanted: list[CID] = []

    def draft(self) -> Checkpoint | None:
        """None if there is nothing to do. Delegations wait for a checkpoint that is needed anyway."""
        acts = [act for act in self._holdings.acts if self._may_enter(act)][:MAX_ENTRIES]
        due = [versions[-1] for proposal, versions in self._versions.items() if self._is_due(proposal)]
        authors, pinned = {act.author for act in (*acts, *due)}, set(self._state.roll.keys)
        logs = filter(None, map(self._logs.of, sorted(authors)))
        draft = Draft(self._state, self._library, {cid for log in logs for cid in log.entries} - pinned)
        for act in sorted(acts, key=lambda act: not isinstance(act.said, Admission)):
            with contextlib.suppress(Invalid, Missing):
                draft.enter(act.cid)
        for opened in sorted(self._state.open, key=lambda each: (each.closes, each.proposal)):
            self._close(draft, opened.proposal)
        for act in due:
            with contextlib.suppress(Invalid):
                draft.open(Opening(act.cid, self._deadline(result.motion_of(self._library, act.cid))))
        matters = any(not isinstance(self._library.act(cid).said, Delegation) for cid in draft.events)
        return draft.finish()[0] if matters or draft.closes or draft.opens else None

    def _may_enter(self, act: Act) -> bool:
        if isinstance(act.said, Withdrawal) and (opened := self._state.opened(act.proposal)):
            return self._holdings.arrived.get(act.cid, self._now) <= opened.closes and self._logs.vouch_for(
                act
            )
        standing = isinstance(act.said, Delegation) and not act.proposal
        return (standing or isinstance(act.said, Admission | Withdrawal)) and self._logs.vouch_for(act)

    def _is_due(self, proposal: CID) -> bool:
        motion = result.motion_of(self._library, self._versions[proposal][-1].cid)
        return not self._state.opened(proposal) and motion.opens <= self._now

    def _deadline(self, motion: Motion) -> int:
        """The one that was asked for, unless it would leave too little time; then the vote runs its full length."""
        length = motion.closes - motion.opens
        enough = max(length / 2, min(self._state.roll.rules.min_duration, length * 0.9))
        return motion.closes if motion.closes - self._now >= enough else int(self._now) + length

    def _close(self, draft: Draft, proposal: CID) -> None:
        """With seals whose sets we have, one for each witness."""
        library, usable = self._library, dict[bytes, CID]()
        for seal in self._holdings.seals:
            if seal.body.proposal == proposal and seal.key in self._state.devices:
                try:
                    library.plain(seal.body.held, Held)
                    usable.setdefault(seal.key, seal.cid)
                except Missing as missing:
                    self.wanted += missing.cids
                except Invalid:
                    continue
        try:
            draft.close(Closing(proposal, tuple(sorted(usable.values())[: self._state.quorum])))
        except Missing as missing:
            self.wanted += missing.cids
        except Invalid:
            return

    def accepts(self, checkpoint: Checkpoint) -> bool:
        """Of one that can be followed."""
        entered = all(self._may_enter(self._library.act(cid)) for cid in checkpoint.events)
        return entered and all(map(self._may_open, checkpoint.opens))

    def _may_open(self, opening: Opening) -> bool:
        act, motion = self._library.act(opening.version), result.motion_of(self._library, opening.version)
        known = self._versions.get(motion.amends or act.cid, [])
        latest = max(motion.closes, self._now + motion.closes - motion.opens + SKEW)
        return (
            self._logs.vouch_for(act)
            and all(result.motion_of(self._library, each.cid).revision <= motion.revision for each in known)
            and motion.opens <= self._now + SKEW
            and self._now + self._state.roll.rules.min_duration / 2 <= opening.closes <= latest
        )

    def next_due(self) -> float | None:
        """When a discussion next ends."""
        opens = (
            result.motion_of(self._library, versions[-1].cid).opens for versions in self._versions.values()
        )
        return min((time for time in opens if time > self._now), default=None)
