from datetime import UTC, datetime

from msgspec.structs import astuple

from node import tokens
from node.actions import Listing, listing
from node.context import Context, Principal, Task
from node.errors import BadInput, NotFound
from node.services.web import (
    AddToken,
    AdoptToken,
    Link,
    ListTokens,
    MakeLink,
    NewToken,
    Page,
    RevokeTokens,
    Token,
    TouchToken,
    Watch,
)
from node.tokens import Row
from node.units import DAY

MAX_TOKENS = 1_000


async def link(task: Task, action: MakeLink) -> Link:
    if not (origin := task.node.resource(Page).origin):
        hint = "Start it with `passepartout serve --web`, which prints a link."
        raise NotFound("The page is not being served.", hint, code="not_serving")
    token = tokens.generate(task.node.world.random)
    row = await task.transact(lambda ctx: _keep(ctx, token, None, ctx.now + tokens.UNOPENED))
    return Link(row.id, tokens.link(origin, token))


def adopt(ctx: Context, action: AdoptToken) -> None:
    if not tokens.FORM.fullmatch(action.token):
        raise BadInput("That is not a token.", "`passepartout web` makes a link.")
    _keep(ctx, action.token, None, ctx.now + tokens.UNOPENED)


def add(ctx: Context, action: AddToken) -> NewToken:
    Principal.agent(agent := action.agent.removeprefix("agent:"))
    if action.forever and action.expires:
        raise BadInput("A token cannot both expire and last for ever.", "Choose one.")
    expires = action.expires.timestamp() if action.expires else ctx.now + tokens.LIFETIME
    if not ctx.now < expires < ctx.now + 100 * 365 * DAY:
        raise BadInput("A token must expire in the next hundred years.", "Give a time to come, like 30d.")
    token = tokens.generate(ctx.random)
    shown = _shown(_keep(ctx, token, agent, None if action.forever else expires))
    return NewToken(*astuple(shown), token=token)  # type: ignore[misc]


def list_tokens(ctx: Context, action: ListTokens) -> Listing[Token]:
    rows = (
        row for row in _in_force(ctx)[::-1] if not action.since or row.created >= action.since.timestamp()
    )
    return listing(map(_shown, rows), action.limit, reverse=True)


def revoke(ctx: Context, action: RevokeTokens) -> list[Token]:
    if not (rows := [row for row in _in_force(ctx) if action.id in (row.id, row.principal)]):
        raise NotFound(f"There is no token {action.id[:80]!r}.", "See `passepartout web token list`.")
    ctx.db.executemany("DELETE FROM web_tokens WHERE id = ?", [(row.id,) for row in rows])
    return [_shown(row) for row in rows]


def touch(ctx: Context, action: TouchToken) -> None:
    update = """UPDATE web_tokens SET used = ?1, expires = iif(agent IS NULL, ?1 + ?2, expires)
                WHERE id = ?3 AND (expires IS NULL OR expires > ?1)"""
    ctx.db.execute(update, (ctx.now, tokens.IDLE, action.id))


def watch(ctx: Context, action: Watch) -> None:
    """The gate's permit is all there is to it."""


def _keep(ctx: Context, token: str, agent: str | None, expires: float | None) -> Row:
    """When there are too many, a link that was never opened makes room: each start of `serve` prints one."""
    ctx.db.execute("DELETE FROM web_tokens WHERE expires <= ?", (ctx.now,))
    if len(rows := _in_force(ctx)) >= MAX_TOKENS:
        if not (spare := next((row for row in rows if row.agent is None and row.used is None), None)):
            hint = "End some with `passepartout web token revoke`."
            raise BadInput(f"There are {MAX_TOKENS:,} tokens already.", hint, code="too_many")
        ctx.db.execute("DELETE FROM web_tokens WHERE id = ?", (spare.id,))
    row = tokens.row_for(token, agent, ctx.now, expires)
    ctx.db.execute("INSERT OR REPLACE INTO web_tokens VALUES (?, ?, ?, ?, ?, ?)", row)
    return row


def _in_force(ctx: Context) -> list[Row]:
    query = "SELECT * FROM web_tokens WHERE expires IS NULL OR expires > ? ORDER BY created"
    return list(map(Row._make, ctx.db.execute(query, (ctx.now,))))


def _shown(row: Row) -> Token:
    used, expires = (datetime.fromtimestamp(t, UTC) if t else None for t in (row.used, row.expires))
    return Token(row.id, row.principal, datetime.fromtimestamp(row.created, UTC), used, expires)
