"""Imported only once the gate has permitted one of the actions."""

from datetime import UTC, datetime

from bookmarks import Add, Bookmark, List, Remove, Send
from node import NotFound
from node.actions import Listing, listing
from node.context import Context, Task
from node.services import messaging

_COLUMNS = "id, url, title, time"


def add(ctx: Context, action: Add) -> Bookmark:
    (row,) = ctx.db.execute(
        f"""INSERT INTO bookmarks (url, title, time) VALUES (?, ?, ?)
            ON CONFLICT (url) DO UPDATE SET title = excluded.title RETURNING {_COLUMNS}""",
        (action.url, action.title, ctx.now),
    ).fetchall()
    return _bookmark(*row)


def list_bookmarks(ctx: Context, action: List) -> Listing[Bookmark]:
    rows = ctx.db.execute(
        f"SELECT {_COLUMNS} FROM bookmarks WHERE instr(lower(url || ' ' || title), lower(?)) ORDER BY id DESC",
        (action.grep,),
    )
    return listing((_bookmark(*row) for row in rows), action.limit)


def remove(ctx: Context, action: Remove) -> None:
    ctx.db.execute("DELETE FROM bookmarks WHERE id = ?", (_find(ctx, action.id).id,))


async def send(task: Task, action: Send) -> str:
    """Sending is another action, which the gate judges for the same principal."""
    bookmark = await task.transact(lambda ctx: _find(ctx, action.id))
    sent = await task.dispatch(messaging.Send(action.who, f"{bookmark.title}\n{bookmark.url}".strip()))
    return sent.id


def _find(ctx: Context, number: int) -> Bookmark:
    if row := ctx.db.execute(f"SELECT {_COLUMNS} FROM bookmarks WHERE id = ?", (number,)).fetchone():
        return _bookmark(*row)
    raise NotFound(f"There is no bookmark {number}.", "See `passepartout bookmarks list`.")


def _bookmark(number: int, url: str, title: str, time: float) -> Bookmark:
    return Bookmark(number, url, title, datetime.fromtimestamp(int(time), UTC))
