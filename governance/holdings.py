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

    def add(self, cid: CID, kind: str | None, arrived: float) -> None:
        """`kind` is its `type_of`. One that is unsound, or of no use here, is passed over."""
        if cid in self.arrived:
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
                    self.votes.append(self.library.signed(cid, Vote))
            self.arrived[cid] = arrived

    def cast(self, state: State, phase: Phase) -> list[Signed[Vote]]:
        """The witnesses' votes on the next checkpoint."""
        step, devices = (state.number + 1, phase), state.devices
        return [v for v in self.votes if (v.body.number, v.body.phase) == step and v.key in devices]

    def quorums(self, state: State, phase: Phase) -> dict[tuple[int, CID], list[Signed[Vote]]]:
        """Each round and checkpoint that a quorum has voted for, with their votes."""
        groups: dict[tuple[int, CID], dict[bytes, Signed[Vote]]] = {}
        for vote in self.cast(state, phase):
            assert vote.body.checkpoint
            groups.setdefault((vote.body.round, vote.body.checkpoint), {})[vote.key] = vote
        return {
            choice: list(votes.values()) for choice, votes in groups.items() if len(votes) >= state.quorum
        }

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
    """Each checkpoint that is certified next. Raises `Missing` at one that cannot yet be followed."""
    while certificates := holdings.quorums(state, "commit"):
        (_, cid), commits = min(certificates.items(), key=lambda each: each[0])
        with holdings.library.tracing() as used:
            state, ended = checkpoint.follow(state, holdings.library, cid)
        yield Certified(state, list(ended), sorted({*used, *(vote.cid for vote in commits)}))
