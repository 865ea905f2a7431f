"""A version as an item: its event with its opening. A purge is a version too."""

from msgspec import Struct

from dag import codec, signed
from dag.cid import CID
from dag.event import Event
from node.context import Context
from node.items import Dumped
from node.services.store.chain import Chain
from node.services.store.change import Opening
from node.services.store.versions import Versions


class Kept(Struct, forbid_unknown_fields=True):
    event: bytes
    topic: bytes | None  # its genesis, if the event is its device's first there
    opening: Opening


class Keeper:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._chain = Chain(ctx)
        self._versions = Versions(ctx)

    def dump(self, key: bytes) -> Dumped | None:
        for row in self._versions.where("id = ?", int.from_bytes(key)):
            event = self._chain.event(CID(row.event))
            kept = Kept(event.block, self._chain.genesis_for(event), row.opening)
            return Dumped(kept, row.version if row.opening.content else None)
        return None

    def merge(self, value: bytes) -> None:
        kept = codec.decode_as(value, Kept)
        event = signed.verify(kept.event, Event)
        kept.opening.check(event.body)
        self._chain.take(event, kept.topic)
        if (holder := self._versions.add(event, kept.opening)) and kept.opening.content:
            self._ctx.chunks.hold(holder, kept.opening.content.blob, reuse=True)
