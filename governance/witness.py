"""A witness's duties: receipts until the deadline, one seal after it, and its part in the rounds.

`Witness.act` does all that can be done now. The caller stores `Memory` and the new blocks, and only then sends.
"""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct, field

from dag import codec, signed
from dag.cid import CID
from dag.signed import Body, Signer
from governance import stored
from governance.box import Box
from governance.holdings import Certified, Holdings, advance
from governance.library import Missing
from governance.rounds import PATIENCE, Move, Rounds, Stance
from governance.state import Open, State
from governance.testimony import Receipt, Seal, Vote

WITNESSES, MEMBERS = "witnesses", "members"

REPEAT = 86_400  # seconds of silence after which it says again what still stands, as mail can be lost


class Memory(Struct):
    stance: Stance = field(default_factory=Stance)
    boxes: dict[str, Box] = {}  # by proposal
    spoke: float = 0  # when it last wrote to the other witnesses

    @classmethod
    def decode(cls, data: bytes) -> "Memory":
        return stored.decode(data, cls)

    def encode(self) -> bytes:
        return stored.encode(self)


class Acted(NamedTuple):
    send: dict[str, set[CID]]  # for `WITNESSES`, `MEMBERS` or one DID; `MEMBERS` takes in those just removed
    certified: list[Certified]
    wanted: set[CID]  # blocks to ask the others for, until they come
    due: float | None  # when to act again, if nothing comes before


class Witness:
    """`keep` stores a block of ours where the library finds it."""

    def __init__(
        self, state: State, holdings: Holdings, memory: Memory, signer: Signer, keep: Callable[[bytes], None]
    ) -> None:
        self.state, self._holdings, self._memory = state, holdings, memory
        self._signer, self._device, self._keep = signer, signer.public.raw, keep
        self._collected: tuple[int, int] | None = (
            None  # the checkpoint and the holdings that the boxes have seen
        )
        self._now, self._acted = 0.0, Acted({}, [], set(), None)

    def act(self, now: float, drained: float) -> Acted:
        """All that reached our relays before `drained` is in the holdings. One who is no witness only follows."""
        self._now, self._acted = now, Acted({}, [], set(), None)
        rounds = None
        while True:
            try:
                for certified in advance(self.state, self._holdings):
                    self._certified(certified)
                    rounds = None
            except Missing as missing:
                return self._acted._replace(wanted={*missing.cids})
            if self._device not in self.state.devices:
                return self._acted
            if not rounds:
                self._attend(drained)
                rounds = Rounds(self.state, self._holdings, self._stance(), self._device, now)
            if not (move := rounds.move()):
                break
            self._vote(move)
        deadlines = (each.closes + 1 for each in self.state.open if not self._box(each).sealed)
        times = [time if time > now else now + PATIENCE for time in deadlines]  # if past, mail is not drained
        times += filter(None, [rounds.next_due(), rounds.agenda.next_due(), self._repeat(rounds)])
        return self._acted._replace(wanted={*rounds.wanted}, due=min(times, default=None))

    def _certified(self, certified: Certified) -> None:
        before, self.state = self.state, certified.state
        if self._device in (*before.devices, *self.state.devices):
            self._send(MEMBERS, set(certified.blocks) - {*before.roll.keys, *before.roll.delegations})
        self._acted.certified.append(certified)
        for ended in certified.ended:
            self._memory.boxes.pop(str(ended.proposal), None)

    def _stance(self) -> Stance:
        if self._memory.stance.number != self.state.number + 1:
            self._memory.stance = Stance(self.state.number + 1)
        return self._memory.stance

    def _box(self, opened: Open) -> Box:
        return self._memory.boxes.setdefault(str(opened.proposal), Box())

    def _attend(self, drained: float) -> None:
        seen, self._collected = self._collected, (self.state.number, self._holdings.changes)
        for opened in self.state.open:
            (box := self._box(opened)).keep_to(opened, self._now)
            if not box.sealed and seen != self._collected:
                for author, events in box.collect(opened, self._holdings).items():
                    receipt = Receipt(self.state.community, opened.proposal, tuple(events))
                    self._send(author, {self._sign(receipt)})
            if not box.sealed and drained > opened.closes:
                box.sealed = True
                self._seal(opened, box)

    def _seal(self, opened: Open, box: Box) -> None:
        """A sealed box does not change, so to sign again is to repeat the one seal."""
        held = self._store(codec.encode(box.held))
        seal = Seal(self.state.community, opened.proposal, box.closes, box.announced, held)
        self._send(WITNESSES, {held, self._sign(seal)})

    def _repeat(self, rounds: Rounds) -> float | None:
        """Returns when it is next due, if anything waits on the others."""
        sealed = [opened for opened in self.state.open if self._box(opened).sealed]
        if not sealed and self._memory.stance.moved is None:
            return None
        if not self._memory.spoke <= self._now < self._memory.spoke + REPEAT:
            self._send(WITNESSES, rounds.recap())
            for opened in sealed:
                self._seal(opened, self._box(opened))
            self._memory.spoke = self._now
        return self._memory.spoke + REPEAT

    def _vote(self, move: Move) -> None:
        made = [self._store(move.block)] if move.block else []
        vote = Vote(self.state.community, self.state.number + 1, move.round, move.phase, move.checkpoint)
        self._send(WITNESSES, {self._sign(vote), *made, *move.evidence})

    def _sign(self, body: Body) -> CID:
        return self._store(signed.sign(body, self._signer).block, body.TYPE)

    def _store(self, block: bytes, kind: str | None = None) -> CID:
        self._keep(block)
        self._holdings.add(cid := CID.of(block), kind, self._now)
        return cid

    def _send(self, audience: str, blocks: set[CID]) -> None:
        if blocks:
            self._acted.send.setdefault(audience, set()).update(blocks)
            if audience == WITNESSES:
                self._memory.spoke = self._now
