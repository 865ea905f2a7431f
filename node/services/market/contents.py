"""Modules, inputs and outputs. Each has one holder for whoever supplied it, kept while a job or an order uses it.

A provider also keeps some of what each requester has sent before, so that a module travels once.
"""

from dag.blob import Blob
from node import transfers
from node.context import Context
from node.market.formats import blob_of
from node.services.transfer import Scrub
from node.state.chunks import PASSING, Span
from node.state.directory import DEVICES

OURS = DEVICES  # in place of a party
INLINE = 64 << 10  # bytes; anything larger is pulled
SPARE = 256 << 20  # bytes of one requester's that are kept unused
SPARE_BLOBS = 256


def holder(ctx: Context, party: int, blob: Blob) -> bytes:
    return PASSING + b"market/" + ctx.sealer.name(b"%d/%d/" % (party, blob.size) + blob.cid.raw)


def use(ctx: Context, user: bytes, party: int, blob: Blob) -> bytes:
    """Hold a blob, which may have yet to come, and give its holder."""
    name = holder(ctx, party, blob)
    if not ctx.db.execute("UPDATE market_content SET used = ? WHERE holder = ?", (ctx.now, name)).rowcount:
        ctx.db.execute("INSERT INTO market_content VALUES (?, ?, ?, ?)", (name, party, blob.size, ctx.now))
        ctx.chunks.hold(name, blob, reuse=False)
    ctx.db.execute("INSERT OR IGNORE INTO market_uses VALUES (?, ?)", (user, name))
    return name


def add(ctx: Context, user: bytes, party: int, data: bytes, blob: Blob | None = None) -> Blob:
    blob = blob or blob_of(data)
    if not ctx.chunks.is_whole(name := use(ctx, user, party, blob)):
        ctx.chunks.add(name, data)
    return blob


def has(ctx: Context, party: int, blob: Blob) -> bool:
    name = holder(ctx, party, blob)
    return bool(ctx.chunks.find(blob.cid, name)) and ctx.chunks.is_whole(name)


def span(ctx: Context, party: int, blob: Blob, start: int = 0, size: int | None = None) -> Span:
    return ctx.chunks.span(holder(ctx, party, blob), blob, start, size)


def in_use(ctx: Context, party: int) -> int:
    query = "SELECT total(size) FROM market_content WHERE party = ? AND holder IN (SELECT holder FROM market_uses)"
    return int(ctx.db.execute(query, (party,)).fetchone()[0])


def release(ctx: Context, user: bytes, spare: list[bytes] | None = None) -> None:
    """Erase what only this user needed, but for the `spare` holders if they are whole."""
    query = "DELETE FROM market_uses WHERE user = ? RETURNING holder"
    for (name,) in ctx.db.execute(query, (user,)).fetchall():
        used = ctx.db.execute("SELECT 1 FROM market_uses WHERE holder = ?", (name,)).fetchone()
        if not used and not (name in (spare or ()) and ctx.chunks.is_whole(name)):
            _erase(ctx, name)


def trim(ctx: Context, party: int | None, before: float = 0) -> None:
    """Erase the spares that are past their limits, or have not been used since a time."""
    query = """SELECT holder FROM (
                   SELECT holder, used, sum(size) OVER newer AS size, row_number() OVER newer AS count
                   FROM market_content WHERE party = coalesce(?, party)
                   AND holder NOT IN (SELECT holder FROM market_uses)
                   WINDOW newer AS (PARTITION BY party ORDER BY used DESC, holder))
               WHERE size > ? OR count > ? OR used < ?"""
    for (name,) in ctx.db.execute(query, (party, SPARE, SPARE_BLOBS, before)).fetchall():
        _erase(ctx, name)


def _erase(ctx: Context, name: bytes) -> None:
    transfers.stop(ctx, name)
    ctx.chunks.release(name)
    ctx.db.execute("DELETE FROM market_content WHERE holder = ?", (name,))
    ctx.db.execute("DELETE FROM market_sent WHERE holder = ?", (name,))
    if ctx.db.execute("SELECT 1 FROM released").fetchone():
        ctx.timers.set(Scrub(), after=60)
