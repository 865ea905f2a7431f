"""What has happened to memory, and what the agents were asked. Rows are sealed, and only ever added."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Generic, NamedTuple, TypeVar

import msgspec

from node.actions import Listing, listing
from node.context import Context
from node.services.memex.memory import Change, Episode, Happened, ReadHistory
from node.services.memex.memory.grounds import Ground

_LABEL = b"history of memory 1 "  # with the version of its rows


class Recorded(msgspec.Struct):
    episode: Episode
    grounds: list[Ground] | None  # None if a source had gone by the end


T = TypeVar("T", Change, Recorded)


class Row(NamedTuple, Generic[T]):
    seq: int
    time: datetime
    who: str
    body: T


def append(ctx: Context, who: str, body: Change | Recorded) -> None:
    sealed = ctx.sealer.seal(msgspec.msgpack.encode(body), _LABEL + who.encode())
    row = (ctx.now, who, isinstance(body, Recorded), sealed)
    ctx.db.execute("INSERT INTO memory_history VALUES (NULL, ?, ?, ?, ?)", row)


def newest(ctx: Context, kind: type[T], since: datetime | None, who: str | None = None) -> Iterator[Row[T]]:
    query = """SELECT seq, time, who, sealed FROM memory_history
        WHERE is_episode = ? AND time >= ? AND who = coalesce(?, who) ORDER BY seq DESC"""
    for seq, time, by, sealed in ctx.db.execute(
        query, (kind is Recorded, since.timestamp() if since else 0, who)
    ):
        body = msgspec.msgpack.decode(ctx.sealer.open(sealed, _LABEL + by.encode()), type=kind)
        yield Row(seq, datetime.fromtimestamp(time, UTC), by, body)


def erase(ctx: Context, who: str) -> int:
    return ctx.db.execute("DELETE FROM memory_history WHERE who = ?", (who,)).rowcount


def read(ctx: Context, action: ReadHistory) -> Listing[Happened]:
    return listing((Happened(*row) for row in newest(ctx, Change, action.since)), action.limit, reverse=True)
