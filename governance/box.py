"""What one witness holds for one open proposal: what it gives receipts for, and then seals.

What is receipted stays held, and all that is held is sealed. So an event with a quorum of receipts is under at
least f + 1 of any quorum of seals, and counts; one that reached no honest witness in time is under f at most.
"""

from collections import Counter

from msgspec import Struct

from dag.cid import CID
from governance import result
from governance.holdings import Holdings
from governance.library import Logs
from governance.state import Open
from governance.testimony import MAX_EACH, MAX_HELD, Held


class Box(Struct):
    closes: int = -1  # the deadline that it keeps
    announced: bool = False
    sealed: bool = False
    events: list[CID] = []
    keys: list[CID] = []

    def keep_to(self, opened: Open, now: float) -> None:
        """Note a deadline, as it is announced. If one has been put off, what was held stays held."""
        if self.closes != opened.closes:
            self.closes, self.sealed = opened.closes, False
            self.announced = now + opened.roll.rules.min_duration / 2 <= opened.closes

    def collect(self, opened: Open, holdings: Holdings) -> dict[str, list[CID]]:
        """Take in what came in time. Returns what is new, by author."""
        library, roll, arrived = holdings.library, opened.roll, holdings.arrived
        keys = (key.cid for key in holdings.keys if arrived[key.cid] <= opened.closes)
        logs = Logs(library, [*self.keys, *keys], roll.keys)
        motion, held = result.motion_of(library, opened.version), {*self.events, *roll.delegations}
        acts = library.acts(self.events)
        by_member = Counter(act.author for act in acts)
        by_device = Counter((act.author, act.event.key) for act in acts)
        # No member can crowd out another, and no stolen device its owner.
        share = min(MAX_EACH, MAX_HELD // len(roll.members))
        fresh: dict[str, list[CID]] = {}
        for act in holdings.acts:
            if (
                act.cid in held
                or arrived[act.cid] > opened.closes
                or not result.bears_on(act, opened, motion)
            ):
                continue
            author, device = act.author, (act.author, act.event.key)
            if by_member[author] < share and by_device[device] < share // 2 and logs.vouch_for(act):
                by_member[author] += 1
                by_device[device] += 1
                self.events.append(act.cid)
                fresh.setdefault(author, []).append(act.cid)
        speakers = {*by_member, *(act.author for act in library.acts(roll.delegations))}
        # A revocation is held even if we hold nothing else of its author's: others may hold the thief's ballot.
        self._hold_logs(logs, speakers | logs.revoking(roll.members))
        return fresh

    def _hold_logs(self, logs: Logs, owners: set[str]) -> None:
        """If they cannot all be under the seal, the longest are left out."""
        self.keys = []
        for news in sorted(map(logs.news, sorted(owners)), key=len):
            if len(self.keys) + len(news) <= MAX_HELD:
                self.keys += sorted(news)

    @property
    def held(self) -> Held:
        return Held(1, tuple(sorted(self.events)), tuple(sorted(self.keys)))
