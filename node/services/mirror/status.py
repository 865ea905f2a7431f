"""How the mirrors stood when we last saw them."""

from node import transfers, units
from node.context import Context
from node.services.mirror import GetMirrorStatus, GetProgress, Mirrors, MirrorStatus, Progress
from node.services.mirror.ledger import Ledger
from node.state.relays import Relay


def status(ctx: Context, action: GetMirrorStatus) -> Mirrors:
    recovering = bool(ctx.db.execute("SELECT 1 FROM mirror_recovery").fetchone())
    mirrors = [_of(ctx, relay, action) for relay in ctx.relays.listed()]
    return Mirrors(ctx.settings.is_on("mirror"), mirrors, recovering)


def _of(ctx: Context, relay: Relay, action: GetMirrorStatus) -> MirrorStatus:
    ledger = Ledger(ctx, relay.did)
    standing = ledger.standing
    if standing.declined:
        return MirrorStatus(relay.url, offered=False)
    files = [
        (sum(ctx.chunks.progress(holder)), need)
        for holder, need in (ledger.files() if action.files else ())
        if _is_to_be_had(ctx, holder)
    ]
    left_out = [size for size, need in files if need and size]
    return MirrorStatus(
        relay.url,
        updated=units.when(standing.updated) if standing.updated else None,
        size=standing.used,
        quota=standing.quota,
        waiting=max(0, ctx.changes.latest() - standing.written),
        waiting_bytes=sum(size for size, need in files if not need),
        full=standing.full,
        left_out=len(left_out),
        left_out_bytes=sum(left_out),
        damaged=len(ledger.objects([""], ["damaged"])),
        revoked=standing.revoked,
        trouble=standing.trouble,
    )


def _is_to_be_had(ctx: Context, holder: bytes) -> bool:
    return ctx.chunks.is_whole(holder) or transfers.is_under_way(ctx, holder)


def progress(ctx: Context, action: GetProgress) -> Progress:
    query = "SELECT total(size) FILTER (WHERE state != 'new'), total(size) FROM mirror_objects"
    return Progress(*map(int, ctx.db.execute(query).fetchone()))
