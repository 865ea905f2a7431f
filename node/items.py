"""All that must outlive a device, as items that merge.

A service declares each kind that it keeps with `Service.keep`, and tells `ctx.changes` when one changes. Three
carriers move the same items: letters between a person's devices, the mirror, and the archive.

A merge is idempotent and commutative, and checks whatever is signed. It may count on the items that were
noted before it. It sends nothing, since the device that made the item has done that.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import msgspec

from dag import codec
from dag.blob import chunk
from dag.errors import Invalid
from node.context import Context
from node.errors import HomeTrouble, NodeError

PAGE_BYTES = 512 << 10  # a page ends with the item that passes this
PAGE_ITEMS = 1_000
MAX_PAGE = 8 << 20  # bytes
INLINE = 64 << 10  # bytes of chunks that travel inside their item

_FRAMING = 128  # bytes that an encoded item takes besides its value and chunks


class Dumped(NamedTuple):
    value: Any  # a struct that DAG-CBOR can hold
    holder: bytes | None = None  # of its blobs, and the same on every device


class Kind(Protocol):
    """What `Service.keep` names: a class, of which one is made for each page."""

    def __init__(self, ctx: Context) -> None: ...

    def dump(self, key: bytes) -> Dumped | None:
        """The item as it stands now; None if it is gone."""

    def merge(self, value: bytes) -> None:
        """Take in an encoded value, and `hold` its blobs with `reuse`. Raises `Invalid` if it cannot stand."""


@runtime_checkable
class Salvaging(Protocol):
    def salvage(self, key: bytes) -> Dumped:
        """What is left of an item whose content is damaged, for the sake of those that lean on it."""


class Item(msgspec.Struct):
    kind: str
    value: bytes
    holder: bytes | None
    chunks: list[bytes]  # all of the holder's, if they are few; otherwise the carrier moves them apart


class Page(msgspec.Struct):
    items: list[Item]
    upto: int  # the last change that it covers
    damaged: list[
        tuple[str, bytes, str]
    ]  # the kind and key of each item that could not be read whole, and why


class Merged(NamedTuple):
    faults: list[str]  # why each item that was left out was
    unfinished: list[bytes]  # holders whose chunks are still to come


def page(ctx: Context, after: int, *, except_from: bytes | None = None, room: int = MAX_PAGE) -> Page:
    """The next items that changed after a number. There are no more once `upto` is `ctx.changes.latest()`.

    Encoded, they take no more than `room` bytes, unless the first alone does.
    """
    kinds, size, last = _Kinds(ctx), 0, None
    found = Page([], after, [])
    for number, kind, key, origin in ctx.changes.after(after):
        before, found.upto = found.upto, number
        if (origin and origin == except_from) or (kind, key) == last or kind not in ctx.node.registry.kinds:
            continue
        last = (kind, key)
        try:
            dumped = kinds[kind].dump(key)
        except (HomeTrouble, Invalid) as error:
            found.damaged.append((kind, key, str(error)))
            dumped = keeper.salvage(key) if isinstance(keeper := kinds[kind], Salvaging) else None
        if dumped:
            item = Item(kind, codec.encode(dumped.value), dumped.holder, _inline(ctx, dumped))
            size += len(item.value) + sum(map(len, item.chunks))
            if found.items and size + _FRAMING * (len(found.items) + 1) > room:
                found.upto = before
                break
            found.items.append(item)
        if size > PAGE_BYTES or len(found.items) == PAGE_ITEMS:
            break
    return found


def _inline(ctx: Context, dumped: Dumped) -> list[bytes]:
    if not dumped.holder or sum(ctx.chunks.progress(dumped.holder)) > INLINE:
        return []
    found = (ctx.chunks.find(each.cid) for each in ctx.chunks.held(dumped.holder))
    try:
        return [ctx.chunks.files.read(stored) for stored in found if stored]
    except HomeTrouble:  # one damaged chunk must not hold up all that follows it
        return []


def encode(items: list[Item]) -> bytes:
    return codec.encode(items)


def decode(data: bytes) -> list[Item]:
    return codec.decode_as(data, list[Item], limit=MAX_PAGE)


def merge(ctx: Context, items: Iterable[Item], origin: bytes | None = None) -> Merged:
    """Each item goes in whole or not at all. `origin` names the carrier, for `page` to leave these out.

    A savepoint copies each page of the database that is written under it, so the items share one unless some fail.
    """
    merged, before, together = Merged([], []), ctx.changes.latest(), list(items)
    with ctx.changes.gathered():
        if _merge_all(ctx, together, merged.unfinished):
            faults = (_merge_all(ctx, [item], merged.unfinished) for item in together)
            merged.faults.extend(filter(None, faults))
    if origin:
        ctx.changes.credit(origin, before)
    return merged


def _merge_all(ctx: Context, items: list[Item], unfinished: list[bytes]) -> str | None:
    """Or else none of them, and then it says why."""
    kinds, lacking = _Kinds(ctx), []
    try:
        with ctx.step():
            for item in items:
                kinds[item.kind].merge(item.value)
                for block in item.chunks:
                    ctx.chunks.offer(item.holder or b"", chunk(block).cid, block)
                if item.holder and not ctx.chunks.is_whole(item.holder):
                    lacking.append(item.holder)
    except HomeTrouble:
        raise
    except (Invalid, NodeError) as error:
        return f"{item.kind[:64]}: {error}"
    unfinished += lacking
    return None


class _Kinds(dict[str, Kind]):
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def __missing__(self, name: str) -> Kind:
        if name not in self._ctx.node.registry.kinds:
            raise Invalid("no installed service keeps this kind of item")
        kind = cast(type[Kind], self._ctx.node.registry.kinds[name].load())
        return self.setdefault(name, kind(self._ctx))
