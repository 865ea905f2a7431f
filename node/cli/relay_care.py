"""Looking after a relay: `relay usage`, `ban`, `backup`, `restore` and `new-log`."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from node import units
from node.cli import shell
from node.cli.relay_place import located, place, run
from node.errors import BadInput, NotFound, file_trouble
from relay import backup, notary, state
from relay.settings import Settings
from relay.storage import accounts


@click.command(cls=shell.Command)
@place
@click.option(
    "--limit", type=click.IntRange(0, 10**6), default=20, metavar="N", help="Accounts to list. [20]"
)
def usage(data: str | None, db: str | None, limit: int) -> None:
    """Show what the relay holds, and for whom the most."""

    async def survey(settings: Settings) -> dict[str, Any]:
        async with state.opened(settings, create=False) as storage:
            totals, largest = (
                await storage.survey(accounts.totals),
                await storage.survey(accounts.usage, limit),
            )
        listed = [each._asdict() | {"enrolled": units.when(each.enrolled)} for each in largest]
        return totals._asdict() | {"largest": listed}

    def render(found: dict[str, Any]) -> Iterator[str]:
        yield f"{_holdings(found)}."
        rows = [
            [
                units.show_size(e["bytes"]),
                units.counted(e["messages"], "message"),
                f"mirror {units.show_size(e['mirror_bytes'])}" * bool(e["mirror_bytes"]),
                "banned" * e["banned"],
                e["did"],
            ]
            for e in found["largest"]
        ]
        yield from shell.table(rows)
        if len(rows) < found["accounts"]:
            yield f"These are the largest {len(rows)}; --limit shows more."

    shell.emit(run(survey(Settings(**located(data, db)))), render)


@click.command(short_help="Stop serving an account, or serve it again.", cls=shell.Command)
@place
@click.argument("did")
@click.option("--purge", is_flag=True, help="Also delete its waiting mail and its mirror.")
@click.option("--undo", is_flag=True, help="Lift the ban.")
def ban(data: str | None, db: str | None, did: str, purge: bool, undo: bool) -> None:
    """Stop serving an account, named by its DID, one of its addresses, or the DID of its mirror's owner."""
    if purge and undo:
        raise BadInput("--purge and --undo do not go together.", "Give one of them.")

    async def change(settings: Settings) -> str | None:
        async with state.opened(settings, create=False) as storage:
            return await storage.run(accounts.ban, did.strip(), banned=not undo, purge=purge)

    if not did.isascii() or not (account := run(change(Settings(**located(data, db))))):
        raise NotFound(
            "The relay has no such account or address.", "`passepartout relay usage` lists accounts."
        )
    words = f"Lifted the ban on {account}." if undo else f"Banned {account}. Add --undo to lift it."
    shell.emit({"did": account, "banned": not undo}, lambda _: words)


@click.command("backup", cls=shell.Command)
@place
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    required=True,
    metavar="FILE",
    help="Where to write it, or -. Only an earlier backup is replaced.",
)
def back_up(data: str | None, db: str | None, output: Path) -> None:
    """Copy the relay, running or not, into one file. It holds the relay's secret key."""
    settings = Settings(**located(data, db))
    if str(output) in ("-", "/dev/stdout"):
        _pour_backup(settings)
        return
    totals = run(backup.back_up(settings, output))._asdict()
    words = f"Wrote {output}: {_holdings(totals)}. It holds the relay's secret key; keep it private."
    shell.emit(totals | {"file": str(output)}, lambda _: words)


def _pour_backup(settings: Settings) -> None:
    if sys.stdout.isatty():
        raise BadInput("A backup is not for a terminal.", "Name a file, or pipe it.")
    with _scratch_file() as file:
        totals = run(backup.back_up(settings, file))._asdict()
        with file.open("rb") as source:
            while piece := source.read(1 << 20):
                shell.pour(piece)
    shell.note(f"Wrote {_holdings(totals)}. It holds the relay's secret key; keep it private.")


@contextlib.contextmanager
def _scratch_file() -> Iterator[Path]:
    """SQLite cannot use a pipe, so a backup passes through a private folder."""
    try:
        with tempfile.TemporaryDirectory(prefix="passepartout-") as folder:
            yield Path(folder) / "backup"
    except OSError as error:
        raise file_trouble(error, f"pass the backup through {tempfile.gettempdir()}") from None


@click.command(cls=shell.Command)
@place
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
def restore(data: str | None, db: str | None, file: Path) -> None:
    """Fill an empty folder or database from a backup. FILE may be - for standard input."""
    settings = Settings(**located(data, db))
    with contextlib.ExitStack() as stack:
        if str(file) == "-":
            with (file := stack.enter_context(_scratch_file())).open("wb") as copy:
                shutil.copyfileobj(sys.stdin.buffer, copy)
        totals, urls = run(backup.restore(settings, file))._asdict(), backup.urls_in(file)
    where = f", at the URL that its users' addresses name: {' or '.join(urls)}" * bool(urls)
    words = [
        f"Restored {_holdings(totals)}.",
        f"Start the relay with the options that it had{where}",
        "Its notary begins a new log under the same key.",
    ]
    shell.emit(totals, lambda _: words)


@click.command("new-log", short_help="Start the notary's log afresh.", cls=shell.Command)
@place
def new_log(data: str | None, db: str | None) -> None:
    """Start the notary's log afresh, after putting the database back in time by other means."""

    async def begin(settings: Settings) -> None:
        async with state.opened(settings, create=False) as storage:
            await notary.begin_log(storage, replace=True)

    run(begin(Settings(**located(data, db))))
    shell.emit({"size": 0}, lambda _: "The notary has a new log. Stamps from the old one still verify.")


def _holdings(totals: dict[str, Any]) -> str:
    mail = f"{units.counted(totals['messages'], 'message')} ({units.show_size(totals['bytes'])})"
    mirrors = f", {units.counted(totals['mirrors'], 'mirror')} ({units.show_size(totals['mirror_bytes'])})"
    return f"{units.counted(totals['accounts'], 'account')}, {mail}{mirrors * bool(totals['mirrors'])}"


COMMANDS = (usage, ban, back_up, restore, new_log)
