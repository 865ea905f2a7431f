"""A witness's duties: receipts until the deadline, one seal after it, and its part in the rounds.

`Witness.act` does all that can be done now. The caller stores `Memory` and the new blocks, and only then sends.

What is receipted stays held, and all that is held is sealed. So an event with a quorum of receipts is under at
least f + 1 of any quorum of seals, and counts; one that reached no honest witness in time is under f at most.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct, field

from dag import codec, signed
from dag.cid import CID
from dag.signed import Body, Signer
from governance import result
from governance.holdings import Certified, Holdings, advance, type_of
from governance.library import Logs, Missing
from governance.rounds import Move, Rounds, Stance
from governance.state import Open, State
from governance.testimony import MAX_EACH, Checkpoint, Held, Receipt, Seal, Vote

WITNESSES, MEMBERS = "witnesses", "members"


class Box(Struct):
    """What a witness holds for one open proposal."""

    events: list[CID] = []
    keys: list[CID] = []
    sealed: bool = False


class Memory(Struct):
    stance: Stance = field(default_factory=Stance)
    boxes: dict[str, Box] = {}  # by proposal

    @classmethod
    def decode(cls, data: bytes) -> "Memory":
        return codec.decode_as(data, cls, limit=len(data))

    def encode(self) -> bytes:
        return codec.encode(self)


class Acted(NamedTuple):
    send: dict[str, set[CID]]  # for `WITNESSES`, `MEMBERS` or one DID; `MEMBERS` takes in those just removed
    certified: list[Certified]
    wanted: set[CID]  # blocks to ask the others for
    due: float | None  # when to act again, if nothing comes before


class Witness:
    """`keep` stores a block of ours where the library finds it."""

    def __init__(
        self, state: State, holdings: Holdings, memory: Memory, signer: Signer, keep: Callable[[bytes], None]
    ) -> None:
        self.state, self._holdings, self._memory, self._signer, self._keep = (
            state,
            holdings,
            memory,
            signer,
            keep,
        )
        self._library = holdings.library
        self._now, self._acted = 0.0, Acted({}, [], set(), None)

    def act(self, now: float, drained: float) -> Acted:
        """All that reached our relays before `drained` is in the holdings. One who is no witness only follows."""
        self._now, self._acted = now, Acted({}, [], set(), None)
        while True:
            try:
                for certified in advance(self.state, self._holdings):
                    self._certified(certified)
            except Missing as missing:
                return self._acted._replace(wanted={*missing.cids})
            if self._memory.stance.number != self.state.number + 1:
                self._memory.stance = Stance(self.state.number + 1)
            if self._signer.public.raw not in self.state.devices:
                return self._acted
            for opened in self.state.open:
                self._attend(opened, drained)
            rounds = Rounds(self.state, self._holdings, self._memory.stance, self._signer.public.raw, now)
            if not (move := rounds.move()):
                break
            self._vote(move)
        deadlines = (each.closes + 1 for each in self.state.open if not self._box(each).sealed)
        times = [
            time for time in (rounds.next_due(), rounds.agenda.next_due(), *deadlines) if time is not None
        ]
        return self._acted._replace(wanted={*rounds.wanted}, due=min(times, default=None))

    def _certified(self, certified: Certified) -> None:
        if self._signer.public.raw in self.state.devices:
            self._send(MEMBERS, set(certified.blocks) - {*self.state.roll.keys, *self.state.roll.delegations})
        self.state = certified.state
        self._acted.certified.append(certified)
        for ended in certified.ended:
            self._memory.boxes.pop(str(ended.proposal), None)

    def _box(self, opened: Open) -> Box:
        return self._memory.boxes.setdefault(str(opened.proposal), Box())

    def _attend(self, opened: Open, drained: float) -> None:
        if (box := self._box(opened)).sealed:
            return
        self._collect(opened, box)
        if drained > opened.closes:
            box.sealed = True
            held = self._store(codec.encode(Held(1, tuple(sorted(box.events)), tuple(sorted(box.keys)))))
            self._send(WITNESSES, {held, self._sign(Seal(self.state.community, opened.proposal, held))})

    def _collect(self, opened: Open, box: Box) -> None:
        """Key logs are held for those who have spoken, so that their revocations are under the seal too."""
        holdings, library, roll = self._holdings, self._library, opened.roll
        motion = result.motion_of(library, opened.version)
        timely = {cid for cid, arrived in holdings.arrived.items() if arrived <= opened.closes}
        logs = Logs(
            library, [*roll.keys, *box.keys, *(key.cid for key in holdings.keys if key.cid in timely)]
        )
        held = {*box.events, *roll.delegations}
        counts = Counter(act.author for act in library.acts(box.events))
        fresh: dict[str, list[CID]] = {}
        for act in (act for act in holdings.acts if act.cid in timely and act.cid not in held):
            if result.bears_on(act, opened, motion) and logs.vouch_for(act) and counts[act.author] < MAX_EACH:
                counts[act.author] += 1
                box.events.append(act.cid)
                fresh.setdefault(act.author, []).append(act.cid)
        speakers = filter(
            None, map(logs.of, {*counts, *(act.author for act in library.acts(roll.delegations))})
        )
        box.keys = sorted({*box.keys, *(cid for log in speakers for cid in log.entries)} - {*roll.keys})
        for author, events in fresh.items():
            self._send(author, {self._sign(Receipt(self.state.community, opened.proposal, tuple(events)))})

    def _vote(self, move: Move) -> None:
        made = [self._store(move.block)] if move.block else []
        vote = self._sign(
            Vote(self.state.community, self.state.number + 1, move.round, move.phase, move.checkpoint)
        )
        self._send(WITNESSES, {vote, *made, *move.evidence})
        if move.phase == "prepare" and move.checkpoint:
            # However long the rest takes, members now have half the shortest time in which to vote.
            opens = self._library.plain(move.checkpoint, Checkpoint).opens
            self._send(
                MEMBERS,
                {
                    cid
                    for each in opens
                    for cid in (each.version, self._library.act(each.version).proposal)
                    if cid
                },
            )

    def _sign(self, body: Body) -> CID:
        return self._store(signed.sign(body, self._signer).block)

    def _store(self, block: bytes) -> CID:
        self._keep(block)
        self._holdings.add(cid := CID.of(block), type_of(block), self._now)
        return cid

    def _send(self, audience: str, blocks: set[CID]) -> None:
        if blocks:
            self._acted.send.setdefault(audience, set()).update(blocks)
