"""Reading and forgetting messages."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import msgspec

from dag.store import Fork
from node.actions import Listing, Moment, listing
from node.content import Content
from node.context import Context, Later, Task
from node.services.messaging import (
    CountMessages,
    Counts,
    FileInfo,
    Forget,
    Forgotten,
    ForkInfo,
    Inbox,
    Log,
    MarkRead,
    Message,
    Show,
    short,
)
from node.services.messaging.history import History, Row
from node.services.messaging.outgoing import status_of
from node.units import when

SLICE = 1_000  # messages read in one transaction


@dataclass
class _Reading:
    """A listing, made a slice at a time so that a long history does not hold up the node."""

    rows: Callable[[Context, Row | None], Iterator[Row]]  # those that come after the last one read
    limit: int | None
    backwards: bool
    sought: str | None = None
    _found: list[Message] = field(default_factory=list)
    _last: Row | None = None
    _is_done: bool = False

    def read_slice(self, ctx: Context) -> None:
        history, sought = History(ctx), self.sought
        for count, row in enumerate(self.rows(ctx, self._last), 1):
            if not sought or any(sought in fold(text) for text in searchable(history.content(row.event))):
                self._found.append(message(ctx, row))
            if self.limit and len(self._found) > self.limit:
                break
            if count == SLICE:
                self._last = row
                return
        self._is_done = True

    async def in_slices(self, task: Task) -> Listing[Message]:
        while not self._is_done:
            await task.transact(self.read_slice)
        return listing(self._found, self.limit, reverse=self.backwards)

    def at_once(self, ctx: Context) -> Listing[Message]:
        while not self._is_done:
            self.read_slice(ctx)
        return listing(self._found, self.limit, reverse=self.backwards)


async def inbox(task: Task, action: Inbox) -> Listing[Message]:
    """A limit keeps the newest of all, but the oldest of what is new."""
    since, newest = _from(action.since), action.all and not action.after

    def rows(ctx: Context, last: Row | None) -> Iterator[Row]:
        history = History(ctx)
        if newest:
            return history.received_since(since, last)
        after = last.number if last else history.find(action.after).number if action.after else 0
        which = "author IS NOT NULL" if action.after else "unread"
        return history.rows(
            f"{which} AND NOT void AND number > ? AND time >= ? ORDER BY number", after, since
        )

    if action.wait and not await task.until(lambda ctx: next(rows(ctx, None), None), action.wait):
        return Listing([])
    return await _Reading(rows, action.limit, backwards=newest).in_slices(task)


def mark_read(ctx: Context, action: MarkRead) -> None:
    history = History(ctx)
    rows = list(map(history.find, action.ids))
    if action.who is not None:
        rows += history.unread_in(ctx.directory.require(action.who))
    history.mark_read(*(row.event for row in rows))


def show(ctx: Context, action: Show) -> Message:
    return message(ctx, History(ctx).find(action.id))


def log(ctx: Context, action: Log) -> Later[Listing[Message]]:
    def rows(ctx: Context, last: Row | None) -> Iterator[Row]:
        return History(ctx).said_since(ctx.directory.require(action.who), _from(action.since), last)

    reading = _Reading(rows, action.limit, backwards=True, sought=action.grep and fold(action.grep))
    reading.read_slice(ctx)
    return Later(reading.in_slices, partial(reading.at_once, ctx))


def count(ctx: Context, action: CountMessages) -> Counts:
    unread = History(ctx).unread()
    undelivered = ctx.outbox.count_unreceipted()
    forks = {fork.one.key: fork for fork in ctx.dag.forks()}
    return Counts(unread, undelivered, list(filter(None, (_explain(ctx, fork) for fork in forks.values()))))


def _explain(ctx: Context, fork: Fork) -> ForkInfo | None:
    """Nothing needs saying once the device has been revoked."""
    author = ctx.directory.get(fork.one.body.author)
    card = author.card if author else ctx.me.card
    if not card or not card.log.is_live(fork.one.key):
        return None
    what = (
        f"{f'A device of {author.name}' if author else 'This device'} signed two different events as its number "
        f"{fork.one.body.seq} ({short(str(fork.one.cid))} and {short(str(fork.other.cid))}), so its home was copied, "
        "or restored from a backup. Both are kept."
    )
    if author:
        return ForkInfo(False, what, f"If {author.name} did not do that, someone else has their key.")
    return ForkInfo(True, what, "In the one copy that you keep, run `passepartout mend --phrase-file SHEET`.")


async def forget(task: Task, action: Forget) -> Forgotten:
    def erase(ctx: Context) -> Forgotten:
        history = History(ctx)
        event = history.find(action.id).event
        history.forget(event)
        return Forgotten(str(event), ctx.outbox.cancel(str(event)))

    forgotten = await task.transact(erase)
    await task.node.scrub()
    return forgotten


def message(ctx: Context, row: Row) -> Message:
    content, party = History(ctx).content(row.event), ctx.directory[row.party]
    author = ctx.me if row.author is None else ctx.directory[row.author]
    status, reason = status_of(ctx, row.event) if row.author is None else ("received", None)
    return Message(
        id=str(row.event),
        sender=author.did,
        name=author.name,
        to=content.to,
        conversation=party.name,
        group=party.state == "group",
        text=content.text,
        time=when(row.time),
        files=[FileInfo(*msgspec.structs.astuple(file)) for file in content.files],
        reply_to=content.reply,
        parents=[str(parent) for parent in ctx.dag[row.event].body.parents],
        outgoing=row.author is None,
        status="void" if row.void else status,
        reason=reason,
        unread=bool(row.unread),
        provable=bool(row.signed) or row.author is None,
        arriving=bool(content.files) and not History(ctx).has_files(row.event),
    )


def _from(since: Moment | None) -> float:
    return since.timestamp() if since else 0


def searchable(content: Content) -> list[str]:
    return [content.text or "", *(file.name for file in content.files)]


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
