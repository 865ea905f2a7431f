"""`send` and `outbox`."""

import os
import shlex
import stat
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import click

from node import streams, units
from node.cli import session, shell
from node.client import Client
from node.errors import Denied, NotFound, Unreachable, file_trouble
from node.services.messaging import Cancel, File, ListOutbox, Send, Sent, Undelivered, short

MAX_INPUT = 32 << 20  # bytes of text that are read; the node applies the exact limits

_STATUS = {"refused": Denied.status, "expired": Unreachable.status, "cancelled": NotFound.status}
_SAID = {
    "queued": "Queued {id} for {to}. It goes out at the next `sync`, or by itself under `serve`.",
    "relayed": "Sent {id} to {to}.",
    "delivered": "Delivered {id} to {to}.",
    "refused": "{id} to {to} was refused.",
    "expired": "{id} to {to} has expired.",
    "cancelled": "{id} to {to} is cancelled.",
}


@click.command(cls=shell.Command)
@click.argument("who")
@click.argument("text", required=False)
@click.option("--file", "paths", multiple=True, metavar="FILE", help="Attach a file. Repeatable.")
@click.option("--notarize", is_flag=True, help="Have your relay time it, so that you can prove when.")
@click.option("--reply-to", metavar="ID", help="The message that this answers.")
@click.option("--key", help="An idempotency key: sending again with it sends nothing new.")
@click.option("--wait", is_flag=True, help="Wait for the receipt.")
@click.option("--timeout", type=session.Seconds(), help="How long to wait; with --wait, 60 by default.")
def send(
    who: str,
    text: str | None,
    paths: Sequence[str],
    notarize: bool,
    reply_to: str | None,
    key: str | None,
    wait: bool,
    timeout: float | None,
) -> None:
    """Send TEXT to WHO. With -, or with a pipe and neither TEXT nor --file, the text is standard input.

    It succeeds once the message is safely queued, whether or not a relay can be reached.
    """
    if key == "":
        raise click.BadParameter("it is empty.", param_hint="--key")
    if text is None:
        text = "" if paths or sys.stdin.isatty() else "-"
        if paths and "-" not in paths and stat.S_ISFIFO(os.fstat(sys.stdin.fileno()).st_mode):
            shell.note("Standard input is not read with --file. Give - as the text to send it too.")
    text = session.message_text(text, MAX_INPUT)

    async def queue(client: Client) -> Sent:
        files = [await _attachment(client, path) for path in paths]
        sent = await session.call_by_name(
            client, Send(who, text, files, notarize, reply_to, key, wait, timeout)
        )
        shell.emit(sent, _sent)
        await session.warn_if_revoked(client)
        if files and sent.status in ("relayed", "delivered") and not sent.notarized:  # a stamp took it along
            await session.pass_on(client, sum(file.size for file in files))
        return sent

    try:
        sent = session.run(queue)
    except KeyboardInterrupt:
        shell.note(
            "\nIt may be queued already, and would then still go. See `passepartout outbox` before you repeat it."
        )
        raise
    if not paths and os.path.isfile(text):  # noqa: PTH113 (never raises)
        shell.note(f"That is only the file's name, as text. To send the file, use --file {shlex.quote(text)}")
    raise click.exceptions.Exit(_STATUS.get(sent.status, 0))


async def _attachment(client: Client, path: str) -> File:
    if path == "-":
        session.claim_stdin()
        return await streams.attachment(client.call, "stdin", sys.stdin.buffer)
    with session.progress(path, _size(Path(path))) as advance:
        return await client.attach(Path(path), advance)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError as error:
        raise file_trouble(error, f"read {path}") from None


def _sent(sent: Sent) -> Iterator[str]:
    yield _SAID[sent.status].format(id=short(sent.id), to=sent.to)
    if sent.reason:
        yield sent.reason
    if sent.notarized is not None:
        yield "It is notarized." if sent.notarized else "It will be notarized when your relay can be reached."


@click.group(cls=shell.Group, invoke_without_command=True)
@session.listed
@click.pass_context
def outbox(ctx: click.Context, /, limit: int | None, since: datetime | None) -> None:
    """List the messages that have no receipt yet, and those that failed."""

    def render(waiting: list[Undelivered]) -> list[str]:
        return shell.table(
            [(short(w.id), units.show_moment(w.time), w.name, w.status, w.reason or "") for w in waiting]
        )

    if not ctx.invoked_subcommand:
        found = session.call_afresh(
            ListOutbox(limit, since), lambda found: any(each.status == "relayed" for each in found.items)
        )
        session.emit_listing(found, render, "The outbox is empty.")


@outbox.command()
@click.argument("message", metavar="ID")
def cancel(message: str) -> None:
    """Stop sending a message, or dismiss its failure. A copy that a relay has taken may still arrive."""
    shell.emit(session.call(Cancel(message)), _sent)
