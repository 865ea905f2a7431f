"""How witnesses agree on the next checkpoint, with up to f of 4f + 1 dishonest and no bound on delay.

Round r has one proposer, by rotation. In it each witness does each of these at most once:

    propose   the proposer: the checkpoint that a quorum last prepared, or else a fresh one
    prepare   what was proposed, if it can be followed, and the lock allows it
    commit    what a quorum prepared, unless it has prepared in a later round; this locks the witness on it
    wish      for the next round, when there is work and nothing has moved for too long

A locked witness prepares another checkpoint only if a quorum has prepared that one since it locked. Any two
quorums share an honest witness; so once a quorum has committed, no later round can prepare anything else.

A wish binds nobody: a witness goes on voting in its round until a quorum has wished to leave it. So witnesses
who are seldom online together are slow, but not stuck.
"""

import functools
from typing import NamedTuple

from msgspec import Struct

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from governance import checkpoint
from governance.agenda import Agenda
from governance.holdings import Choice, Holdings
from governance.library import Missing
from governance.state import State
from governance.testimony import Checkpoint, Phase

PATIENCE = 10  # seconds in the first round, doubled in each after it
MAX_PATIENCE = 7 * 86_400


class Stance(Struct):
    """All that a witness must remember about the next checkpoint. It is on disk before any vote is sent."""

    number: int = 0
    round: int = 0
    voted: dict[str, int] = {}  # for each phase, the last round in which it did
    lock: Choice | None = None
    moved: float | None = None  # when there was last progress; None while there is no work


class Move(NamedTuple):
    """A vote to sign."""

    phase: Phase
    round: int
    checkpoint: CID | None
    evidence: set[CID]  # blocks that the others may need beside it
    block: bytes | None = None  # the checkpoint, if it is new


class Rounds:
    """For one moment, in which the holdings gain nothing but our own votes."""

    def __init__(self, state: State, holdings: Holdings, stance: Stance, device: bytes, now: float) -> None:
        self._state, self._holdings, self._library = state, holdings, holdings.library
        self._stance, self._device, self._now = stance, device, now
        self._prepared: dict[Choice, list[CID]] = {}
        self._needs = functools.cache(self._follow)
        self.agenda = Agenda(state, holdings, now)
        self.wanted = self.agenda.wanted

    def move(self) -> Move | None:
        """The next vote to cast, which is noted in the stance."""
        stance, prepared = self._stance, self._holdings.quorums(self._state, "prepare")
        self._prepared = {choice: [vote.cid for vote in votes] for choice, votes in prepared.items()}
        latest = max([self._wished(self._state.quorum), *(number for number, _ in prepared)])
        if latest > stance.round:
            stance.round, stance.moved = latest, self._now
        move = self._commit() or self._prepare() or self._propose() or self._wish()
        if move:
            stance.voted[move.phase] = move.round
            if move.phase != "wish":
                stance.moved = self._now
        return move

    def next_due(self) -> float | None:
        stance = self._stance
        if stance.moved is None or self._has("wish", stance.round + 1):
            return None
        return stance.moved + min(PATIENCE << min(stance.round, 32), MAX_PATIENCE)

    def recap(self) -> set[CID]:
        """Our last vote of each phase, and its grounds: enough for the rounds to go on after mail was lost."""
        phases: tuple[Phase, ...] = ("propose", "prepare", "commit", "wish")
        cast = (self._holdings.cast(self._state, phase, self._device).values() for phase in phases)
        last = (max(votes, key=lambda vote: vote.body.round) for votes in cast if votes)
        return {vote.cid for vote in last} | self._grounds()

    def _has(self, phase: Phase, number: int) -> bool:
        return self._stance.voted.get(phase, -1) >= number

    def _proposer(self, number: int) -> bytes:
        devices = self._state.devices
        return devices[(self._state.number + number) % len(devices)]

    def _proposed(self, number: int) -> CID | None:
        """The first that came. Whoever proposes two is owed no hearing for the second."""
        cast = self._holdings.cast(self._state, "propose", self._proposer(number))
        return next((cid for each, cid in cast if each == number), None)

    def _wished(self, count: int) -> int:
        """The latest round that this many witnesses have wished for, or past."""
        wishes = (self._holdings.cast(self._state, "wish", device) for device in self._state.devices)
        return sorted(max(theirs)[0] if theirs else 0 for theirs in wishes)[-count]

    def _follow(self, cid: CID) -> set[CID]:
        """The blocks that following a checkpoint takes; none if it cannot be followed, or not yet."""
        try:
            with self._library.tracing() as used:
                checkpoint.follow(self._state, self._library, cid)
        except Missing as missing:
            self.wanted += missing.cids
            return set()
        except Invalid:
            return set()
        return used - {*self._state.roll.keys, *self._state.roll.delegations}

    def _commit(self) -> Move | None:
        if not (choice := max(self._prepared, default=None)):
            return None
        number, cid = choice
        if self._has("commit", number) or self._has("prepare", number + 1) or not self._needs(cid):
            return None
        self._stance.lock = choice
        return Move("commit", number, cid, set(self._prepared[choice]))

    def _prepare(self) -> Move | None:
        number = self._stance.round
        if self._has("prepare", number) or not (cid := self._proposed(number)) or not self._needs(cid):
            return None
        since = max((earlier for earlier, each in self._prepared if each == cid), default=None)
        fair = since is not None or self.agenda.accepts(self._library.plain(cid, Checkpoint))
        return Move("prepare", number, cid, set()) if fair and self._lock_allows(cid, since) else None

    def _lock_allows(self, cid: CID, prepared_in: int | None) -> bool:
        lock = self._stance.lock
        return not lock or lock[1] == cid or (prepared_in is not None and prepared_in > lock[0])

    def _propose(self) -> Move | None:
        number = self._stance.round
        if self._proposer(number) != self._device or self._has("propose", number):
            return None
        if choice := max(self._prepared, default=None):
            needs = self._needs(choice[1])
            return Move("propose", number, choice[1], {*self._prepared[choice], *needs}) if needs else None
        # Any f + 1 rounds have an honest proposer. Such spells take turns at the whole agenda and a part of it.
        turn, partial = divmod(number // (self._state.faults + 1), 2)
        if not (draft := self.agenda.part(turn) if partial else self.agenda.draft):
            return None
        block = codec.encode(draft)
        return Move("propose", number, CID.of(block), self._business(draft), block)

    def _wish(self) -> Move | None:
        stance = self._stance
        if not (self._prepared or self.agenda.draft):
            stance.moved = None
        elif stance.moved is None or stance.moved > self._now:  # or the clock was set back
            stance.moved = self._now
        # Of f + 1 who wish, one is honest. It must not be left waiting for us, even if we are there already.
        number = self._wished(self._state.faults + 1)
        if (due := self.next_due()) is not None and due <= self._now:
            number = max(number, stance.round + 1)
        return (
            Move("wish", number, None, self._grounds()) if number and not self._has("wish", number) else None
        )

    def _grounds(self) -> set[CID]:
        """What the next proposer may lack: what was prepared, what we would have done, and why we refused."""
        grounds = self._business(draft) if (draft := self.agenda.draft) else set()
        if choice := max(self._prepared, default=None):
            grounds.update(self._prepared[choice])
        for number in range(max(self._stance.round - 1, 0), self._stance.round + 1):
            if (cid := self._proposed(number)) and self._needs(cid):
                grounds |= self.agenda.objections(self._library.plain(cid, Checkpoint))
        return grounds

    def _business(self, draft: Checkpoint) -> set[CID]:
        """Those that it names, and the proposals that they amend or withdraw."""
        acts = self._library.acts([*draft.events, *(opening.version for opening in draft.opens)])
        return {*checkpoint.named_in(draft), *(act.proposal for act in acts if act.proposal)}
