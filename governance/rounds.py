"""How witnesses agree on the next checkpoint, with up to f of 4f + 1 dishonest and no bound on delay.

Round r has one proposer, by rotation. In it each witness does each of these at most once:

    propose   the proposer: the checkpoint that a quorum last prepared, or else a fresh one
    prepare   what was proposed, if it can be followed, and the lock allows it
    commit    what a quorum prepared in this round; this locks the witness on it
    wish      for the next round, when there is work and nothing has moved for too long

A locked witness prepares another checkpoint only if a quorum has prepared that one since it locked. Any two
quorums share an honest witness; so once a quorum has committed, no later round can prepare anything else.

A wish binds nobody: a witness goes on voting in its round until a quorum has wished to leave it. So witnesses
who are seldom online together are slow, but not stuck.
"""

from typing import NamedTuple

from msgspec import Struct

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from governance import checkpoint
from governance.agenda import Agenda
from governance.holdings import Holdings
from governance.library import Missing
from governance.state import State
from governance.testimony import Checkpoint, Phase

PATIENCE = 10  # seconds in the first round, doubled in each after it
MAX_PATIENCE = 86_400


class Stance(Struct):
    """All that a witness must remember about the next checkpoint. It is on disk before any vote is sent."""

    number: int = 0
    round: int = 0
    voted: dict[str, int] = {}  # for each phase, the last round in which it did
    lock: tuple[int, CID] | None = None
    moved: float | None = None  # when there was last progress; None while there is no work


class Move(NamedTuple):
    """A vote to sign."""

    phase: Phase
    round: int
    checkpoint: CID | None
    evidence: list[CID]  # blocks that the others may need beside it
    block: bytes | None = None  # the checkpoint, if it is new


class Rounds:
    def __init__(self, state: State, holdings: Holdings, stance: Stance, device: bytes, now: float) -> None:
        self._state, self._holdings, self._stance, self._device, self._now = (
            state,
            holdings,
            stance,
            device,
            now,
        )
        self._library = holdings.library
        self.agenda = Agenda(state, holdings, now)
        self._prepared = holdings.quorums(state, "prepare")
        self.wanted = self.agenda.wanted

    def move(self) -> Move | None:
        """The next vote to cast, which is noted in the stance."""
        stance = self._stance
        self._catch_up()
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

    def _has(self, phase: Phase, number: int) -> bool:
        return self._stance.voted.get(phase, -1) >= number

    def _proposer(self) -> bytes:
        devices = self._state.devices
        return devices[(self._state.number + self._stance.round) % len(devices)]

    def _wished(self, count: int) -> int:
        """The latest round that this many witnesses have wished for, or past."""
        highest: dict[bytes, int] = {}
        for vote in self._holdings.cast(self._state, "wish"):
            highest[vote.key] = max(vote.body.round, highest.get(vote.key, 0))
        return [*sorted(highest.values(), reverse=True), *[0] * count][count - 1]

    def _catch_up(self) -> None:
        latest = max([self._wished(self._state.quorum), *(number for number, _ in self._prepared)])
        if latest > self._stance.round:
            self._stance.round, self._stance.moved = latest, self._now

    def _needs(self, cid: CID) -> list[CID] | None:
        """The blocks that following a checkpoint takes; None if it cannot be followed, or not yet."""
        try:
            with self._library.tracing() as used:
                checkpoint.follow(self._state, self._library, cid)
        except Missing as missing:
            self.wanted += missing.cids
            return None
        except Invalid:
            return None
        return sorted(used - {*self._state.roll.keys, *self._state.roll.delegations})

    def _proof(self, choice: tuple[int, CID] | None) -> list[CID]:
        return [vote.cid for vote in self._prepared.get(choice, [])] if choice else []

    def _commit(self) -> Move | None:
        stance = self._stance
        for choice in self._prepared:
            if choice[0] == stance.round and not self._has("commit", stance.round) and self._needs(choice[1]):
                stance.lock = choice
                return Move("commit", *choice, self._proof(choice))
        return None

    def _prepare(self) -> Move | None:
        number = self._stance.round
        if self._has("prepare", number):
            return None
        for vote in self._holdings.cast(self._state, "propose"):
            cid = vote.body.checkpoint
            if cid and (vote.body.round, vote.key) == (number, self._proposer()) and self._needs(cid):
                since = max((earlier for earlier, each in self._prepared if each == cid), default=None)
                fair = since is not None or self.agenda.accepts(self._library.plain(cid, Checkpoint))
                if fair and self._lock_allows(cid, since):
                    return Move("prepare", number, cid, [])
        return None

    def _lock_allows(self, cid: CID, prepared_in: int | None) -> bool:
        lock = self._stance.lock
        return not lock or lock[1] == cid or (prepared_in is not None and prepared_in > lock[0])

    def _propose(self) -> Move | None:
        number = self._stance.round
        if self._proposer() != self._device or self._has("propose", number):
            return None
        if choice := max(self._prepared, default=None):
            needs = self._needs(choice[1])
            return Move("propose", number, choice[1], [*self._proof(choice), *needs]) if needs else None
        if not (draft := self.agenda.draft()):
            return None
        block = codec.encode(draft)
        return Move("propose", number, CID.of(block), _named_in(draft), block)

    def _wish(self) -> Move | None:
        """It brings what we would have had done, which the next proposer may lack."""
        stance, draft = self._stance, self.agenda.draft()
        if not (draft or self._prepared or stance.voted):
            stance.moved = None
        elif stance.moved is None:
            stance.moved = self._now
        number = self._wished(self._state.faults + 1)  # one of whom is honest, and must not be left alone
        if (due := self.next_due()) is not None and due <= self._now:
            number = max(number, stance.round + 1)
        if number <= stance.round or self._has("wish", number):
            return None
        return Move("wish", number, None, [*self._proof(stance.lock), *(_named_in(draft) if draft else [])])


def _named_in(draft: Checkpoint) -> list[CID]:
    seals = (seal for closing in draft.closes for seal in closing.seals)
    return [*draft.keys, *draft.events, *seals, *(opening.version for opening in draft.opens)]
