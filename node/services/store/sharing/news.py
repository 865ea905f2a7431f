"""Which grants are news to their holder. Every `inbox` asks, so the usual answer, none, imports nothing more."""

from dag.cid import CID
from node.context import Context
from node.services.store.sharing import GrantInfo, ListShared, ReadNews


def read(ctx: Context, action: ReadNews) -> list[GrantInfo]:
    untold = "SELECT id FROM grants WHERE holder = ? AND id NOT IN (SELECT id FROM grants_told)"
    if not (ids := {str(CID(key)) for (key,) in ctx.db.execute(untold, (ctx.me.did,))}):
        return []
    if not action.peek:
        ctx.db.execute(f"INSERT INTO grants_told {untold}", (ctx.me.did,))
    return [info for info in ctx.dispatch(ListShared()).items if info.id in ids]
