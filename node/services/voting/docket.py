"""A proposal as this node sees it: its version, how far it has come, its ballots and its count."""

from functools import cached_property

from msgspec import Struct

from dag.cid import CID
from dag.errors import Invalid
from governance import checkpoint, delegation, result, stored
from governance.events import Act, Ballot, Delegation, Motion, Said, Withdrawal
from governance.state import Ended, Open
from governance.testimony import Receipt
from identity.keylog import KeyEntry
from node import names
from node.context import OWNER, Context
from node.errors import BadInput, NotFound
from node.ids import is_named, short
from node.services.voting.replica import Replica
from node.services.voting.reports import Stage

ENDED: tuple[Stage, ...] = ("closed", "withdrawn", "void")


class _Ending(Struct):
    ended: Ended


class Matter:
    def __init__(self, replica: Replica, cid: CID) -> None:
        self.replica, self.cid, self.short = replica, cid, short(cid)
        self.first = replica.library.act(cid)
        self.author = self.first.author
        query = "SELECT checkpoint, ended FROM endings WHERE proposal = ? AND community = ?"
        row = replica.ctx.db.execute(query, (cid, replica.number)).fetchone()
        self.ended_at: int | None = row[0] if row else None  # the checkpoint
        self.ended = stored.decode(replica.open(row[1], str(cid)), _Ending).ended if row else None
        self.opened = self.ended.opened if self.ended else replica.state.opened(cid)
        self.version = self.opened.version if self.opened else self._newest()
        self.motion = result.motion_of(replica.library, self.version)

    def _acts(self, kind: type[Said], author: str) -> list[Act]:
        return self.replica.blocks.acts(
            "proposal = ? AND kind = ? AND author = ?", self.cid, kind.KIND, author
        )

    def _newest(self) -> CID:
        acts = self._acts(Motion, self.author)
        sound = [act for act in acts if act.cid == self.cid or self.replica.vouches_for(act)]
        return max((act.said.revision, act.cid) for act in sound if isinstance(act.said, Motion))[1]

    @classmethod
    def all(cls, replica: Replica, *, live: bool = False) -> list["Matter"]:
        """Those by members, and by devices that are not revoked unless a checkpoint has taken them."""
        rows = replica.blocks.where(f"kind = ? AND cid = proposal {'AND live' * live}", Motion.KIND)
        matters = [cls(replica, row.cid) for row in rows if replica.is_enrolled(row.label.author)]
        return [each for each in matters if each.is_sound and not (live and each.stage in ENDED)]

    @property
    def is_sound(self) -> bool:
        replica = self.replica
        return bool(self.opened or self.ended) or (
            replica.is_enrolled(self.author) and replica.vouches_for(replica.library.act(self.version))
        )

    @classmethod
    def require(cls, ctx: Context, typed: str) -> "Matter":
        query = "SELECT community, cid FROM community_blocks WHERE kind = ? AND cid = proposal"
        rows = [(number, CID(cid)) for number, cid in ctx.db.execute(query, (Motion.KIND,))]
        named = (cls(Replica(ctx, number), cid) for number, cid in rows if is_named(cid, typed))
        found = [matter for matter in named if matter.is_sound]
        if len(found) > 1:
            raise BadInput(f"More than one proposal's id starts with {typed}.", "Give more of it.")
        if not found:
            guess = cls._guess(ctx, typed) if ctx.principal == OWNER else ""
            hint = f"{guess}`passepartout gov list` shows ids."
            raise NotFound(f"There is no proposal {typed[:70]!r}.", hint, code="unknown_proposal")
        return found[0]

    @classmethod
    def _guess(cls, ctx: Context, words: str) -> str:
        """A title is only offered, never taken for an id: any member can give a proposal a look-alike."""
        communities = ctx.db.execute("SELECT DISTINCT community FROM community_blocks").fetchall()
        matters = (each for (number,) in communities for each in cls.all(Replica(ctx, number)))
        alike = [each for each in matters if names.fold(words) in names.fold(each.motion.title)][-3:]
        offered = " or ".join(f"{short(each.cid)} ({each.motion.title[:70]!r})" for each in alike)
        return f"Did you mean {offered}? " if offered else ""

    @cached_property
    def terms(self) -> Open:
        """What it is pinned to, or would be if it opened now."""
        return self.opened or Open(
            self.cid, self.version, self.author, self.motion.closes, self.replica.state.roll
        )

    @property
    def stage(self) -> Stage:
        now = self.replica.ctx.now
        if self.ended:
            return self.ended.how
        if self.opened:
            return "open" if now <= self.opened.closes else "counting"
        if self.author not in self.replica.state.roll.members:
            return "void"
        return "discussion" if now < self.motion.opens else "waiting"

    @property
    def is_eligible(self) -> bool:
        return self.replica.me.did in self.terms.roll.members and bool(self.opened or not self.ended)

    @property
    def obstacle(self) -> str | None:
        """Why one that has not opened could not now."""
        try:
            if not (self.opened or self.ended):
                checkpoint.check_motion(self.replica.state, self.author, self.motion)
        except Invalid as error:
            return str(error)
        return None

    @property
    def is_being_withdrawn(self) -> bool:
        return not self.ended and any(map(self.replica.vouches_for, self._acts(Withdrawal, self.author)))

    @cached_property
    def counted(self) -> result.Result:
        """Final once it has closed. Until then, from all that we hold which may have been in time."""
        replica, terms = self.replica, self.terms
        if self.ended:
            return result.of(replica.library, terms, self.ended.events, self.ended.keys)
        blocks = replica.blocks
        rows = blocks.where(
            "live AND (proposal = ? OR proposal IS NULL AND kind = ?)", self.cid, Delegation.KIND
        )
        said = (row for row in rows if row.label.kind in (Ballot.KIND, Delegation.KIND))
        timely = [
            r.cid
            for r in said
            if min(r.arrived, replica.library.act(r.cid).event.body.time) <= terms.closes or not self.opened
        ]
        keys = (row.cid for row in blocks.where("live AND type = ?", KeyEntry.TYPE))
        return result.of(replica.library, terms, timely, keys)

    @cached_property
    def flow(self) -> delegation.Flow:
        return delegation.resolve(self.terms.roll.members, self.counted.delegations, self.counted.ballots)

    def ballots(self) -> list[Act]:
        """The owner's on this version, from all their devices, oldest first."""
        acts = self._acts(Ballot, self.replica.me.did)
        return [act for act in acts if result.bears_on(act, self.terms, self.motion)]

    @property
    def needs_new_ballot(self) -> bool:
        """The owner has voted, but only on another version."""
        return self.is_eligible and bool(self._acts(Ballot, self.replica.me.did)) and not self.ballots()

    def ballot(self) -> Act | None:
        """The one of them that has not been replaced, or the last to come of several."""
        acts = self.ballots()
        return next(
            reversed(result.survivors([act for act in acts if self.replica.vouches_for(act)] or acts)), None
        )

    def receipts(self, event: CID) -> dict[bytes, CID]:
        """By witness."""
        library, devices = self.replica.library, {witness.device for witness in self.terms.roll.witnesses}
        rows = self.replica.blocks.where("proposal = ? AND type = ?", self.cid, Receipt.TYPE)
        signed = (library.signed(row.cid, Receipt) for row in rows if row.label.device in devices)
        return {receipt.key: receipt.cid for receipt in signed if event in receipt.body.events}


def record(replica: Replica, number: int, ended: Ended) -> None:
    sealed = replica.seal(stored.encode(_Ending(ended)), str(ended.proposal))
    replica.ctx.db.execute(
        "INSERT INTO endings VALUES (?, ?, ?, ?)", (replica.number, ended.proposal, number, sealed)
    )
