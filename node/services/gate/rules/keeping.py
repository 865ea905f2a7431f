"""The snapshot as an item (`node.items`): the one that was approved last stands on every device."""

import msgspec

from dag import codec
from dag.errors import Invalid
from node.context import Context
from node.errors import BadInput
from node.gate import Snapshot
from node.items import Dumped
from node.services.gate.rules import (
    SNAPSHOT,
)
from node.state.decisions import MAX_SNAPSHOT


def keep_snapshot(ctx: Context, snapshot: Snapshot, time: float) -> None:
    if len(data := msgspec.json.encode(snapshot, order="sorted")) > MAX_SNAPSHOT:
        hint = "Leave out the models and links that no rule needs."
        raise BadInput(f"A snapshot holds at most {MAX_SNAPSHOT:,} bytes of JSON.", hint, code="too_large")
    ctx.decisions.approve(data, time)
    ctx.changes.note(SNAPSHOT, b"")


class Snapshots:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def dump(self, key: bytes) -> Dumped:
        return Dumped(self._ctx.decisions.last_snapshot())

    def merge(self, value: bytes) -> None:
        time, data = theirs = codec.decode_as(value, tuple[float, bytes])
        if theirs > self._ctx.decisions.last_snapshot():
            try:
                keep_snapshot(self._ctx, msgspec.json.decode(data, type=Snapshot), time)
            except msgspec.DecodeError as error:
                raise Invalid(f"the snapshot is malformed: {error}") from None
