"""Reading the notices. Every `inbox` does, so nothing heavy is imported unless there is one."""

from collections.abc import Iterator
from functools import cache

from dag.cid import CID
from node.actions import Listing, listing
from node.context import Context
from node.services.voting import Notice, ReadNotices
from node.units import when


def read(ctx: Context, action: ReadNotices) -> Listing[Notice]:
    about = None
    if action.proposal is not None:
        from node.services.voting.docket import Matter

        about = Matter.require(ctx, action.proposal).cid.raw
    found = listing(_notices(ctx, action.all, about), action.limit, reverse=action.all)
    if not action.peek:
        query = "UPDATE notices SET told = 1 WHERE id = ? AND NOT told"
        ctx.db.executemany(query, [(notice.id,) for notice in found.items])
    return found


def _notices(ctx: Context, every: bool, only: bytes | None) -> Iterator[Notice]:
    """All of them come newest first, so that a limit keeps the newest."""
    query = """SELECT id, community, proposal, kind, time, text FROM notices
               WHERE (?1 OR NOT told) AND (?2 IS NULL OR proposal = ?2) ORDER BY iif(?1, -id, id)"""
    if not (rows := ctx.db.execute(query, (every, only)).fetchall()):
        return
    from node.services.voting.replica import Replica

    replica_of = cache(lambda community: Replica(ctx, community))
    for number, community, proposal, kind, time, sealed in rows:
        replica, about = replica_of(community), str(CID(proposal)) if proposal else None
        text = replica.open(sealed, "notice").decode()
        yield Notice(number, kind, when(time), str(replica.cid), replica.name, about, text)
