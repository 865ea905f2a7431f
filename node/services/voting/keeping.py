"""Communities as items (`node.items`): their blocks, files and seats, and the owner's choices.

Each device follows the checkpoints for itself. A witness's memory is no item, for a witness is one device.
"""

from msgspec import Struct

from dag import codec, signed
from dag.blob import Blob
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Genesis
from node.context import Context
from node.items import Dumped
from node.services.voting import Tend, offers, papers, seats
from node.services.voting.founding import set_gone
from node.services.voting.replica import Replica


class _Keeper:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._replicas: dict[CID, Replica] = {}

    def _replica(self, cid: CID) -> Replica:
        if not (replica := self._replicas.get(cid) or Replica.get(self._ctx, cid)):
            raise Invalid("it belongs to a community that this device lacks")
        return self._replicas.setdefault(cid, replica)

    def _row(self, table: str, column: str, condition: str, key: object) -> tuple[Replica, bytes]:
        query = f"SELECT c.cid, t.{column} FROM {table} t JOIN communities c ON c.id = community WHERE t.{condition}"
        cid, value = self._ctx.db.execute(query, (key,)).fetchone()
        return self._replica(CID(cid)), value


class _Community(Struct):
    genesis: bytes
    host: str
    gone: bool
    decided: float


class Communities(_Keeper):
    def dump(self, key: bytes) -> Dumped:
        replica = self._replica(CID(key))
        return Dumped(
            _Community(replica.blocks[replica.cid], replica.host, bool(replica.gone), replica.decided)
        )

    def merge(self, value: bytes) -> None:
        item, ctx = codec.decode_as(value, _Community), self._ctx
        genesis = signed.verify(item.genesis, Genesis)
        replica = Replica.get(ctx, genesis.cid) or Replica.found(ctx, genesis, item.host)
        if (item.decided, item.gone) > (replica.decided, replica.gone):
            set_gone(replica, item.gone, item.decided)
        ctx.timers.set(Tend(genesis.cid.raw))


class KeptBlocks(_Keeper):
    def dump(self, key: bytes) -> Dumped:
        replica, cid = self._row("community_blocks", "cid", "id = ?", int.from_bytes(key))
        return Dumped((replica.cid, replica.blocks[CID(cid)]))

    def merge(self, value: bytes) -> None:
        community, block = codec.decode_as(value, tuple[CID, bytes], limit=len(value))
        if self._replica(community).blocks.add(block, self._ctx.now):
            self._ctx.timers.set(Tend(community.raw))


class Files(_Keeper):
    def dump(self, key: bytes) -> Dumped:
        replica, sealed = self._row("community_files", "blob", "holder = ?", key)
        return Dumped((replica.cid, codec.decode_as(replica.open(sealed, "file"), Blob)), key)

    def merge(self, value: bytes) -> None:
        community, blob = codec.decode_as(value, tuple[CID, Blob])
        papers.keep(self._replica(community), blob, reuse=True)


class KeptSeats(_Keeper):
    """One that is taken stays taken, and one that is revoked stays revoked."""

    def dump(self, key: bytes) -> Dumped:
        replica, _ = self._row("seats", "seat", "invitation = ?", key.decode())
        return Dumped((replica.cid, seats.get(replica, key.decode())))

    def merge(self, value: bytes) -> None:
        community, seat = codec.decode_as(value, tuple[CID, seats.Offered])
        replica = self._replica(community)
        ours = seats.get(replica, seat.invitation)
        if not ours or (seat.did or "", -seat.expires) > (ours.did or "", -ours.expires):
            seats.save(replica, seat)


class Offers(_Keeper):
    def dump(self, key: bytes) -> Dumped:
        return Dumped((CID(key), offers.choice(self._ctx, CID(key))))

    def merge(self, value: bytes) -> None:
        proposal, theirs = codec.decode_as(value, tuple[CID, tuple[float, offers.Choice]])
        ours = offers.choice(self._ctx, proposal)
        if not ours or theirs > ours:
            offers.choose(self._ctx, proposal, *theirs)
