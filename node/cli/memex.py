"""`memex`: its folders, search and links. The other parts bring their own commands."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TypeVar

import click

from node.cli import memex_facts, memex_memory, memex_org, session, shell
from node.cli.memex_meaning import embed, then_embedding
from node.cli.memex_provenance import provenance
from node.client import Client
from node.services.memex import Added, Excerpt, Hit, Indexed, Note, Root, Trouble

T = TypeVar("T")

SHOWN_TROUBLES = 20
PASSING = {"ignore_unknown_options": True, "help_option_names": ["--help"]}  # `-tags:done` is no option

query_words = click.argument("query", nargs=-1, required=True)
token_budget = click.option(
    "--tokens",
    type=click.IntRange(1, 10**6),
    default=3_000,
    show_default=True,
    metavar="N",
    help="The budget.",
)
as_agent = click.option("--as", "agent", metavar="agent:NAME", help="See what that agent would see.")


@shell.menu(shell.Sections)
def memex() -> None:
    """Search your Org notes, and let agents read the part that you choose."""


@memex.command()
@click.argument("folder", metavar="DIR")
@click.option(
    "--exclude", multiple=True, metavar="GLOB", help="Never index such files or folders. Repeatable."
)
@click.option("--exclude-tag", multiple=True, metavar="TAG", help="Nor subtrees or files with that tag.")
def add(folder: str, exclude: Sequence[str], exclude_tag: Sequence[str]) -> None:
    """Index the Org files under DIR. Adding it again adds to its exclusions."""

    def lines(added: Added) -> Iterator[str]:
        yield from _root(added.root)
        yield from _report(added.indexed)

    added = session.run(
        lambda client: then_embedding(
            client, client.memex.add(folder, exclude=exclude, exclude_tags=exclude_tag)
        )
    )
    shell.emit(added, lines)
    for glob in added.unused:
        shell.note(f"Nothing matches --exclude {glob!r} at present. Check its spelling.")


@memex.command()
@click.argument("folder", metavar="DIR")
def remove(folder: str) -> None:
    """Stop indexing DIR, and forget its exclusions. Its files are left alone."""
    removed = session.run(lambda client: client.memex.remove(folder))
    shell.emit(removed, lambda root: f"{root.folder} is no longer in the memex.")


@memex.command()
def folders() -> None:
    """List the folders that are indexed, and what they exclude."""
    roots = session.run(lambda client: client.memex.folders())
    shell.emit(roots, lambda roots: [line for root in roots for line in _root(root)] or _NO_FOLDERS)


@memex.command()
@click.option("--rebuild", is_flag=True, help="Throw the index away first.")
def index(rebuild: bool) -> None:
    """Bring the index up to date, erase deleted words from it, and list the files that gave trouble."""
    shell.emit(
        session.run(lambda client: then_embedding(client, client.memex.index(rebuild=rebuild))), _report
    )


@memex.command(context_settings=PASSING)
@query_words
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, metavar="N", help="Show at most N (10).")
@as_agent
def search(query: Sequence[str], limit: int, agent: str | None) -> None:
    """Find notes, best first.

    QUERY mixes words, "a phrase", -unwanted, todo:NEXT, tags:boat, file:projects/ and PROPERTY=value.
    """

    def lines(hits: list[Hit]) -> Iterator[str]:
        for hit in hits:
            yield _line(hit)
            if hit.snippet:
                yield f"    {hit.snippet}"

    hits = _ask(agent, lambda client: client.memex.search(_joined(query), limit=limit))
    shell.emit(hits, lambda hits: lines(hits) if hits else _nothing("Nothing matches."))


@memex.command(context_settings=PASSING)
@query_words
@token_budget
@as_agent
def context(query: Sequence[str], tokens: int, agent: str | None) -> None:
    """Print the best matches as Org text that fits a model's budget."""
    _print(_ask(agent, lambda client: client.memex.context(_joined(query), tokens=tokens)))


@memex.command()
@click.argument("note")
@token_budget
@as_agent
def read(note: str, tokens: int, agent: str | None) -> None:
    """Print a note and all beneath it. NOTE is its ID, a FILE or FILE:LINE."""
    _print(_ask(agent, lambda client: client.memex.read(memex_org.note_name(note), tokens=tokens)))


@memex.command()
@click.argument("note", metavar="ID")
@click.option("--limit", type=click.IntRange(1, 10_000), default=1_000, metavar="N", help="Show at most N.")
@as_agent
def backlinks(note: str, limit: int, agent: str | None) -> None:
    """List the notes that link to the one with that ID."""
    notes = _ask(agent, lambda client: client.memex.backlinks(note, limit=limit))
    shell.emit(notes, lambda notes: map(_line, notes) if notes else _nothing("Nothing links to that ID."))


memex.add_section("Folders", add, folders, remove, index, embed)
memex.add_section("Finding", search, context, read, backlinks)
memex.add_section("Org files", *memex_org.COMMANDS)
memex.add_section("Facts and models", *memex_facts.COMMANDS, provenance)
memex.add_section("Memory", memex_memory.remember, memex_memory.memory)

_NO_FOLDERS = "The memex has no folders. Add one with `passepartout memex add DIR`."


def _ask(agent: str | None, work: Callable[[Client], Awaitable[T]]) -> T:
    return session.run(work, agent=agent and agent.removeprefix("agent:"))


def _joined(query: Sequence[str]) -> str:
    for word in query:
        if re.fullmatch(r"--[a-z][\w=-]*", word):
            raise click.NoSuchOption(word, ctx=click.get_current_context())
    return " ".join(query)


def _nothing(said: str) -> str:
    return said if session.run(lambda client: client.memex.folders()) else _NO_FOLDERS


def _print(excerpt: Excerpt) -> None:
    shell.emit(excerpt, lambda excerpt: [excerpt.text.removesuffix("\n")] if excerpt.text else [])
    if excerpt.cut:
        shell.note("There is more than fits. Raise --tokens to see it.")
    elif not excerpt.notes and not shell.wants_json():
        shell.note(_nothing("Nothing matches."))


def _line(note: Note) -> str:
    """As grep prints it, so that an editor can jump there."""
    tags = f":{':'.join(note.tags)}:" if note.tags else ""
    return shell.one_line(f"{note.file}:{note.line}: {note.todo or ''} {note.title} {tags}")


def _root(root: Root) -> Iterator[str]:
    yield root.folder
    yield from (f"  excludes {glob}" for glob in root.exclude)
    yield from (f"  excludes the tag :{tag}:" for tag in root.exclude_tags)


def _report(indexed: Indexed) -> Iterator[str]:
    yield (
        f"Files: {indexed.files:,} ({indexed.changed:,} read now, {indexed.removed:,} gone). "
        f"Headings: {indexed.headings:,}. Files and folders excluded: {indexed.excluded:,}."
    )
    yield from _troubles("skipped", indexed.skipped)
    yield from _troubles("warning", indexed.warnings)


def _troubles(kind: str, troubles: list[Trouble]) -> Iterator[str]:
    for each in troubles[:SHOWN_TROUBLES]:
        yield shell.one_line(f"{each.file}:{each.line or 1}: {kind}: {each.reason}")
    if len(troubles) > SHOWN_TROUBLES:
        yield "There are more like that, which --json lists."
