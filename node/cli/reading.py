"""`inbox`, `show`, `log` and `forget`."""

import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import click
import msgspec

from node import units
from node.cli import gov_notices, saving, session, sharing, shell
from node.client import GLANCE, Client
from node.services.messaging import Forget, Forgotten, Inbox, Log, MarkRead, Message, short
from node.services.post import Sync

SHOWN = 1_000  # of a history, on a terminal, unless asked for more


@click.command(cls=shell.Command)
@click.option("--all", "everything", is_flag=True, help="Also those that you have read.")
@click.option("--peek", is_flag=True, help="Leave them unread.")
@click.option("--after", metavar="ID", help="Every message that came after this one, read or not.")
@click.option("--follow", is_flag=True, help="Keep showing messages as they come.")
@click.option("--timeout", type=session.Seconds(), help="Give up if fetching takes longer than this.")
@session.listed
def inbox(
    everything: bool,
    peek: bool,
    after: str | None,
    follow: bool,
    timeout: float | None,
    limit: int | None,
    since: datetime | None,
) -> None:
    """Fetch your mail and show what is new, oldest first; then news of communities and shared folders."""
    most = _for_a_screen(limit, since) if everything and not after else limit

    async def once(client: Client) -> list[Message]:
        session.warn_about(await session.within(timeout, client.call(Sync(hurry=False, patience=GLANCE))))
        await session.warn_if_revoked(client)
        found = await client.call(Inbox(everything, after, most, since))
        if follow:
            for message in found.items:
                shell.emit(message, _block)
        else:
            session.emit_listing(found, _blocks, "No messages." if everything else "No new messages.")
        if not peek and (unread := [message.id for message in found.items if message.unread]):
            await client.call(MarkRead(unread))  # only now that they have been shown
        return found.items

    async def read(client: Client) -> None:
        shown = await once(client)
        if not shell.wants_json() and (
            requests := sum(c.state == "request" for c in await client.contacts())
        ):
            shell.note(f"{units.counted(requests, 'contact request')} waiting: see `passepartout contacts`.")
        if not shell.wants_json():  # a program asks `gov notices`
            await gov_notices.tell(client, peek=peek)
            await sharing.tell(client, peek=peek)
        if follow:
            async with gov_notices.told_as_they_come(client, unless=peek or shell.wants_json()):
                async for message in client.follow(after=shown[-1].id if shown else after, peek=peek):
                    shell.emit(message, _block)

    session.run(read)


@click.command(cls=shell.Command)
@click.argument("message", metavar="ID")
@click.option(
    "--save", "folder", type=Path, metavar="DIR", help="Save its files there. Nothing is overwritten."
)
@click.option("--timeout", type=session.Seconds(), help="How long to wait for more of a large file [60].")
def show(message: str, folder: Path | None, timeout: float | None) -> None:
    """Show one message, and save its files."""

    async def read(client: Client) -> None:
        found = await client.show(message)
        saved = await _save(client, found, folder, timeout) if folder else []
        found.arriving &= not saved
        lines = [*_block(found), f"Id: {found.id}", *(f"Saved {path}" for path in saved)]
        shell.emit({**msgspec.to_builtins(found), "saved": saved}, lambda _: lines)
        if found.unread:
            await client.call(MarkRead([found.id]))

    session.run(read)


def _for_a_screen(limit: int | None, since: datetime | None) -> int | None:
    """A program, or a file, is given all that there is."""
    return limit or (SHOWN if sys.stdout.isatty() and not since and not shell.wants_json() else None)


async def _save(client: Client, message: Message, folder: Path, timeout: float | None) -> list[str]:
    with session.progress("Fetching", sum(file.size for file in message.files)) as advance:
        async for arrived in client.fetch_files(message.id, timeout):
            advance(arrived.have)
    return [
        str(await saving.save(folder, file.name, client.attachment(message.id, number)))
        for number, file in enumerate(message.files)
    ]


@click.command(cls=shell.Command)
@click.argument("who")
@click.option(
    "--grep", metavar="TEXT", help="Only messages with this in their text or a file's name, in any case."
)
@session.listed
def log(who: str, grep: str | None, limit: int | None, since: datetime | None) -> None:
    """Show your conversation with WHO, both ways, each message after all that it had seen."""
    limit = limit if grep else _for_a_screen(limit, since)
    found = session.call_afresh(
        Log(who, grep, limit, since), lambda found: any(each.status == "relayed" for each in found.items)
    )
    session.emit_listing(found, _blocks, "No messages.")


@click.command(cls=shell.Command)
@click.argument("message", metavar="ID")
def forget(message: str) -> None:
    """Erase a message's text and files from this node. Other people's copies are theirs."""

    def render(forgotten: Forgotten) -> Iterator[str]:
        yield f"Forgot the content of {short(forgotten.id)}. Who sent it, to whom and when can still be proved."
        if forgotten.cancelled:
            yield "It had no receipt yet, and will not be sent again."

    shell.emit(session.call(Forget(message)), render)


def _blocks(messages: list[Message]) -> Iterator[str]:
    for message in messages:
        yield from _block(message)


def _block(message: Message) -> Iterator[str]:
    """What others chose comes last on its line, or behind a bar, so that none of it can pass for our words."""
    if message.outgoing:
        about = f"{message.status} to {message.conversation}"
    else:
        about = f"in {message.conversation}, from {message.name}" if message.group else f"from {message.name}"
    yield f"{short(message.id)}  {units.show_moment(message.time)}  {shell.one_line(about)}"
    if message.status == "void":
        yield "  (void: its sender had been removed, or their device revoked)"
    if message.reply_to and message.provable:
        yield f"  (answers {shell.one_line(short(message.reply_to))})"
    if message.text is None:
        yield "  (forgotten)"
    elif message.text:
        yield from (f"  | {line}" for line in message.text.replace("\r\n", "\n").split("\n"))
    for file in message.files:
        yield f"  file: {shell.one_line(file.name)} ({units.show_size(file.size)})"
    if message.arriving:
        yield f"  (still arriving: `passepartout show {short(message.id)} --save DIR` waits for it)"
    yield ""
