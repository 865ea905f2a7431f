"""`memex outline`, `file` and `share`."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import click

from node import units
from node.cli import session, shell
from node.services.memex.filing import FileAway, Filed, Share, Shared
from node.services.store import sharing

FIELDS = ("line", "level", "todo", "title", "tags", "id")


@click.command(cls=shell.Command)
@click.argument("file")
def outline(file: str) -> None:
    """List the headings of an Org file, or of standard input for -. It needs no home."""
    from node import org

    document = org.scan(session.read_file(file, org.MAX_SIZE))

    def lines(_: object) -> Iterator[str]:
        for entry in document.headings:
            words = "*" * entry.level, entry.todo, entry.title, entry.tags and f":{':'.join(entry.tags)}:"
            yield f"{entry.line:5}  {shell.one_line(' '.join(word for word in words if word))}"
        if not document.headings:
            yield "There are no headings."

    shell.emit([{name: getattr(entry, name) for name in FIELDS} for entry in document.headings], lines)
    for flaw in document.warnings:
        shell.note(f"{file}:{flaw.line}: warning: {flaw.message}")


@click.command("file", cls=shell.Command)
@click.argument("source", metavar="ID|/PATH")
@click.option(
    "--to", metavar="FILE", help="An Org file of the memex. [default: inbox.org in its first folder]"
)
@click.option("--under", metavar="ID", help="File it beneath the heading with that ID.")
@click.option("--title", help="The heading. [default: the sender and the first words, or the path]")
@click.option("--tag", "tags", multiple=True, help="A tag besides :filed:. Repeatable.")
def file_away(source: str, to: str | None, under: str | None, title: str | None, tags: Sequence[str]) -> None:
    """File a message or a store record into Org, with its CID. Its text is quoted, and stays text."""

    def lines(filed: Filed) -> Iterator[str]:
        yield f"{'Filed' if filed.status == 'filed' else 'It is there already,'} at {filed.file}:{filed.line}"
        if not filed.whole:
            yield "Its content is too long or is not text, so the note does not hold all of it."

    if to and ("/" in to or Path(to).exists()):  # a bare new name is in the first folder
        to = str(Path(to).absolute())
    shell.emit(session.call(FileAway(source, to, under, title, tuple(tags))), lines)


@click.command(cls=shell.Command)
@click.argument("note")
@click.option("--with", "who", metavar="WHO", help="Let that contact read it.")
@click.option("--at", "path", metavar="/PATH", help="Its place in the store. [default: under /notes]")
@click.option("--expires", type=session.Moment(past=False), help="When their grant ends: 7d, or a date.")
def share(note: str, who: str | None, path: str | None, expires: datetime | None) -> None:
    """Copy a subtree to the store, less what is private. NOTE is its ID, a FILE or FILE:LINE."""
    if expires and not who:
        raise click.UsageError("--expires needs --with.")
    shell.emit(session.call(Share(note_name(note), who, path, expires)), _shared)


def note_name(note: str) -> str:
    """As the index knows it: a file is named by its whole path."""
    if ".org" in note.lower() and (path := Path(note.rpartition(":")[0] or note)).is_file():
        return str(path.parent.resolve() / Path(note).name)
    return note


def _shared(shared: Shared) -> Iterator[str]:
    left_out = f", leaving out {shared.left_out:,} private" if shared.left_out else ""
    yield f"{shared.path} holds {units.counted(shared.headings, 'heading')}{left_out}."
    yield f"To check it: passepartout store get {shlex.quote(shared.path)}"
    if shared.grant:
        yield f"{shared.to} may read it, and will find it in `passepartout store shared`."
        yield f"To end that: passepartout store revoke {sharing.short(shared.grant)}"


COMMANDS = outline, file_away, share
