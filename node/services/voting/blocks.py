"""One community's blocks, sealed, with what each is and when it first reached us.

A block is **live** while it may bear on a checkpoint to come, and only live ones are read at each turn. It is
**loose** until a certified checkpoint has needed it, and loose ones are charged to an account (`shares`).
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from dag import signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Genesis
from governance.events import Act, Comment
from governance.holdings import type_of
from governance.library import Library, Readings
from governance.state import State
from governance.testimony import Receipt, Seal, Vote
from identity.card import Card
from identity.keylog import KeyEntry
from node.context import Context
from node.services.voting import BLOCK


class Label(NamedTuple):
    type: str | None  # None if it is unsigned
    kind: str | None = None  # of an event, or a witness's vote
    author: str | None = None
    device: bytes | None = None
    number: int | None = None  # an event's in its chain, or the checkpoint that a vote is on
    proposal: bytes | None = None
    live: bool | None = False  # None for a key entry that no card has borne out


class Row(NamedTuple):
    id: int
    cid: CID
    arrived: float
    size: int
    checkpoint: int | None  # the first that needed it
    label: Label


def label_of(community: CID, block: bytes) -> Label:
    """Raises `Invalid` unless the block is well signed, and of this community."""
    cid = CID.of(block)
    alone = Library(community, {cid: block}.get)
    match name := type_of(block):
        case Event.TYPE:
            act = alone.act(cid)
            body, proposal = act.event.body, act.proposal.raw if act.proposal else None
            live = not isinstance(act.said, Comment)
            return Label(name, body.kind, act.author, act.event.key, body.seq, proposal, live)
        case Vote.TYPE:
            vote = alone.signed(cid, Vote)
            return Label(name, vote.body.phase, device=vote.key, number=vote.body.number, live=True)
        case Seal.TYPE:
            seal = alone.signed(cid, Seal)
            return Label(name, device=seal.key, proposal=seal.body.proposal.raw, live=True)
        case Receipt.TYPE:
            receipt = alone.signed(cid, Receipt)
            return Label(name, device=receipt.key, proposal=receipt.body.proposal.raw)
        case KeyEntry.TYPE:
            return Label(name, author=signed.verify(block, KeyEntry).body.did, live=None)
        case Genesis.TYPE if cid == community:
            return Label(name)
        case None:
            return Label(None)
    raise Invalid("a block is of no type that a community has")


@functools.lru_cache(maxsize=8)
def _readings(head: CID) -> Readings:
    """Kept from one checkpoint to the next, so that a ballot's turn does not check all those before it again."""
    return Readings()


class Blocks:
    def __init__(self, ctx: Context, number: int, state: State) -> None:
        self._ctx, self._number, self._community = ctx, number, state.community
        self._found: dict[CID, bytes] = {}
        self.library = Library(state.community, self.find, _readings(state.head))

    def find(self, cid: CID) -> bytes | None:
        if cid not in self._found:
            query = "SELECT block FROM community_blocks WHERE community = ? AND cid = ?"
            if not (row := self._ctx.db.execute(query, (self._number, cid)).fetchone()):
                return None
            self._found[cid] = self._ctx.sealer.open(row[0], cid.raw)
        return self._found[cid]

    def __getitem__(self, cid: CID) -> bytes:
        block = self.find(cid)
        assert block is not None
        return block

    def where(self, condition: str, *values: object) -> list[Row]:
        """In the order in which they came."""
        query = f"""SELECT id, cid, arrived, size, checkpoint, {", ".join(Label._fields)} FROM community_blocks
                    WHERE community = ? AND {condition} ORDER BY +id"""
        rows = self._ctx.db.execute(query, (self._number, *values))
        return [Row(row[0], CID(row[1]), row[2], row[3], row[4], Label(*row[5:])) for row in rows]

    def get(self, cid: CID) -> Row | None:
        return next(iter(self.where("cid = ?", cid)), None)

    def acts(self, condition: str, *values: object) -> list[Act]:
        return self.library.acts(row.cid for row in self.where(condition, *values))

    def add(self, block: bytes, arrived: float, account: str = "", label: Label | None = None) -> bool:
        """Whether it is new."""
        ctx, cid = self._ctx, CID.of(block)
        if known := self.get(cid):
            if arrived < known.arrived:
                ctx.db.execute("UPDATE community_blocks SET arrived = ? WHERE id = ?", (arrived, known.id))
            return False
        row = (
            self._number,
            cid,
            arrived,
            account,
            len(block),
            ctx.sealer.seal(block, cid.raw),
            *(label or label_of(self._community, block)),
        )
        query = f"""INSERT INTO community_blocks (community, cid, arrived, account, size, block,
                    {", ".join(Label._fields)}) VALUES ({", ".join("?" * len(row))})"""
        ctx.changes.note(BLOCK, (ctx.db.execute(query, row).lastrowid or 0).to_bytes(8))
        return True

    def add_keys(self, card: Card, arrived: float) -> bool:
        """Whether any is new. Only a whole log makes entries live: anyone can sign one that names any person."""
        news = False
        for cid, entry in card.log.entries.items():
            news |= self.add(entry.block, arrived)
            query = "UPDATE community_blocks SET live = 1 WHERE community = ? AND cid = ? AND live IS NULL"
            self._ctx.db.execute(query, (self._number, cid))
        return news

    def certify(self, cids: Iterable[CID], checkpoint: int) -> None:
        query = "UPDATE community_blocks SET checkpoint = ? WHERE community = ? AND cid = ? AND checkpoint IS NULL"
        self._ctx.db.executemany(query, ((checkpoint, self._number, cid) for cid in cids))

    def live(self, state: State) -> list[Row]:
        """What the checkpoints so far have dealt with is retired on the way."""
        rolls = (state.roll, *(each.roll for each in state.open))
        pinned = set.intersection(*({*roll.keys, *roll.delegations} for roll in rolls))
        done = {cid.raw for cid in (*pinned, *state.spent)}
        live = []
        for row in self.where("live"):
            label = row.label
            if (
                row.cid.raw in done
                or label.proposal in done
                or (label.type == Vote.TYPE and (label.number or 0) <= state.number)
            ):
                self._ctx.db.execute("UPDATE community_blocks SET live = 0 WHERE id = ?", (row.id,))
            else:
                live.append(row)
        self.library.assume(row.cid for row in live)
        return live

    def owed_by(self, account: str) -> tuple[int, int, int]:
        """How many loose blocks an account has, how many of those are live, and their bytes."""
        query = """SELECT count(*), total(live), total(size) FROM community_blocks
                   WHERE community = ? AND account = ? AND checkpoint IS NULL"""
        count, live, size = self._ctx.db.execute(query, (self._number, account)).fetchone()
        return count, int(live), int(size)

    def tips(self) -> dict[bytes, int]:
        """For each device, the number up to which we have all of its events."""
        query = "SELECT device, number FROM community_blocks WHERE community = ? AND type = ? ORDER BY 1, 2"
        tips: dict[bytes, int] = {}
        for device, number in self._ctx.db.execute(query, (self._number, Event.TYPE)):
            if number == tips.get(device, 0) + 1:
                tips[device] = number
        return tips

    def last_of(self, device: bytes) -> Row | None:
        last = "number = (SELECT max(number) FROM community_blocks WHERE community = ?1 AND device = ?2 AND type = ?3)"
        return next(iter(self.where(f"device = ? AND type = ? AND {last}", device, Event.TYPE)), None)

    def heard_from(self, device: bytes) -> float | None:
        query = "SELECT max(arrived) FROM community_blocks WHERE community = ? AND device = ?"
        time: float | None = self._ctx.db.execute(query, (self._number, device)).fetchone()[0]
        return time
