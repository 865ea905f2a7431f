"""What the store's commands share: whose store is meant, and saying what became of a folder."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import click

from node import units
from node.cli import session, shell
from node.client import Client
from node.store.client import AnyStore, Queued
from node.store.folders import Skipped

T = TypeVar("T")

SILENCE = 4.0  # seconds for which a person is left to wonder why nothing happens


class Whose(NamedTuple):
    """Which store a command is about."""

    who: str | None
    timeout: float | None
    queue: bool

    def store(self, client: Client) -> AnyStore:
        if self.who is None:
            return client.store
        from node.store.peer import PeerStore

        return PeerStore(client, self.who, timeout=self.timeout, queue=self.queue)

    async def answer(self, asked: Awaitable[T]) -> T:
        """Wait for a command's first answer, and say why if it is slow to come."""
        if self.who is None or self.queue or shell.wants_json():
            return await asked
        why = f"Waiting for {self.who}, whose node must be online to answer. With --queue you need not wait."
        with contextlib.ExitStack() as stack:
            stack.callback(asyncio.get_running_loop().call_later(SILENCE, shell.note, why).cancel)
            return await asked


def whose(*flags: str) -> Callable[[session.F], session.F]:
    """Add the options that make a `Whose`."""

    def add(command: session.F) -> session.F:
        who = click.option(*flags, "who", metavar="WHO", help="Use that person's store, under their grant.")
        timeout = click.option("--timeout", type=session.Seconds(), help="How long to wait for their answer.")
        queue = click.option("--queue", is_flag=True, help="If they are away, leave the request waiting.")
        return who(timeout(queue(command)))

    return add


@contextlib.contextmanager
def queueing(path: str) -> Iterator[None]:
    """A read that was left waiting, as asked, is no failure."""
    try:
        yield
    except Queued as queued:
        if shell.wants_json():
            shell.emit({"path": path, "status": "queued"}, str)
        else:
            shell.note(f"{queued.message} {queued.hint}")


def amount(files: int, size: int) -> str:
    return f"{units.counted(files, 'file')} ({units.show_size(size)})" if files else "nothing new"


def report(result: dict[str, Any], said: str, counts: dict[str, int], skipped: list[Skipped]) -> None:
    shown = [Skipped(shell.plain(name), shell.plain(reason)) for name, reason in skipped]
    for name, reason in shown:
        shell.note(shell.one_line(f"Skipped {name}: {reason}."))
    rest = "".join(
        f"; {count:,} {what}" for what, count in {**counts, "skipped": len(shown)}.items() if count
    )
    shell.emit({**result, "skipped": [each._asdict() for each in shown]}, lambda _: f"{said}{rest}.")
