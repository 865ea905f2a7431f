"""What one node holds of a community's unfinished business, and following the checkpoints that it certifies."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from dag.signed import Signed
from governance import checkpoint
from governance.events import Act, Motion
from governance.library import Library
from governance.state import Ended, State
from governance.testimony import MAX_UNSIGNED, Phase, Seal, Vote
from identity.keylog import KeyEntry

Choice = tuple[int, CID]  # a round and a checkpoint


def type_of(block: bytes) -> str | None:
    """Which signed type a block says that it is; None for an unsigned one."""
    match codec.decode(block, limit=MAX_UNSIGNED):
        case [{"type": str(name)}, _]:
            return name
    return None


class Holdings:
    """Blocks that the library can find, by what they are. `arrived` is when each first reached our relay."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.arrived: dict[CID, float] = {}
        self.acts: list[Act] = []
        self.keys: list[Signed[KeyEntry]] = []
        self.seals: list[Signed[Seal]] = []
        self.votes: list[Signed[Vote]] = []
        self.changes = 0  # counts those to the events and key entries, and to when they arrived
        self._cast: dict[tuple[int, Phase, bytes], dict[tuple[int, CID | None], Signed[Vote]]] = {}

    def add(self, cid: CID, kind: str | None, arrived: float) -> None:
        """`kind` is its `type_of`. One that is unsound, or of no use here, is passed over."""
        if cid in self.arrived:
            self.changes += arrived < self.arrived[cid]
            self.arrived[cid] = min(arrived, self.arrived[cid])
            return
        with contextlib.suppress(Invalid):
            match kind:
                case "event":
                    self.acts.append(self.library.act(cid))
                case KeyEntry.TYPE:
                    self.keys.append(self.library.signed(cid, KeyEntry))
                case Seal.TYPE:
                    self.seals.append(self.library.signed(cid, Seal))
                case Vote.TYPE:
                    self.votes.append(vote := self.library.signed(cid, Vote))
                    theirs = self._cast.setdefault((vote.body.number, vote.body.phase, vote.key), {})
                    theirs[vote.body.round, vote.body.checkpoint] = vote
            self.arrived[cid] = arrived
            self.changes += kind in ("event", KeyEntry.TYPE)

    def cast(self, state: State, phase: Phase, device: bytes) -> dict[tuple[int, CID | None], Signed[Vote]]:
        """One witness's votes on the next checkpoint, by round and checkpoint, in the order that they came."""
        return self._cast.get((state.number + 1, phase, device), {})

    def quorums(self, state: State, phase: Phase) -> dict[Choice, list[Signed[Vote]]]:
        """Each choice that a quorum has voted for, with the votes of just enough of them."""
        cast = [self.cast(state, phase, device) for device in state.devices]
        quietest = sorted(cast, key=len)[: state.faults + 1]  # one is in any quorum, so a flood costs nothing
        found = {}
        for number, cid in {choice for theirs in quietest for choice in theirs}:
            votes = [theirs[number, cid] for theirs in cast if (number, cid) in theirs]
            if cid and len(votes) >= state.quorum:
                found[number, cid] = votes[: state.quorum]
        return found

    def versions(self) -> dict[CID, list[Act]]:
        """Each proposal's motions by its author, the newest last."""
        motions = [(act.said.revision, act.cid, act) for act in self.acts if isinstance(act.said, Motion)]
        found: dict[CID, list[Act]] = {}
        for revision, cid, act in sorted(motions, key=lambda each: each[:2]):
            if not revision:
                found[cid] = [act]
            elif act.proposal in found and act.author == found[act.proposal][0].author:
                found[act.proposal].append(act)
        return found


class Certified(NamedTuple):
    state: State  # after it
    ended: list[Ended]
    blocks: list[CID]  # the certificate, the checkpoint, and all else that following it takes


def advance(state: State, holdings: Holdings) -> Iterator[Certified]:
    """Each checkpoint that is certified next. Raises `Missing` at one that cannot yet be followed.

    No quorum can certify one that breaks the rules: the sequence stops before it.
    """
    while certified := _next(state, holdings):
        state = certified.state
        yield certified


def _next(state: State, holdings: Holdings) -> Certified | None:
    for (_, cid), commits in sorted(holdings.quorums(state, "commit").items()):
        with contextlib.suppress(Invalid), holdings.library.tracing() as used:
            after, ended = checkpoint.follow(state, holdings.library, cid)
            return Certified(after, list(ended), sorted({*used, *(vote.cid for vote in commits)}))
    return None
