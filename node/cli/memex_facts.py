"""`memex facts`, `approve`, `extract` and `domains`."""

import re
from collections.abc import Iterator, Sequence

import click
from msgspec.structs import replace

from node.cli import session, shell
from node.errors import NotFound
from node.services.memex.facts import (
    Approval,
    ApproveFacts,
    Extracted,
    ExtractFacts,
    Fact,
    FindFacts,
    Match,
    Offer,
    OfferDomains,
)


@click.command(cls=shell.Command)
@click.argument("pattern", nargs=-1, required=True)
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=100, metavar="N", help="Show at most N (100)."
)
@click.option("--as", "agent", metavar="agent:NAME", help="See what that agent would see.")
def facts(pattern: Sequence[str], limit: int, agent: str | None) -> None:
    """Find what links, tags, properties and tables assert.

    PATTERN is a word or two, or clauses like '?who works-on ?team, ?team part-of "Web shop"'. A * is any text.
    """

    def lines(matches: list[Match]) -> Iterator[str]:
        for match in matches:
            first, *rest = map(_line, match.facts)
            yield from (first, *(f"  and {line}" for line in rest))

    text = pattern[0] if len(pattern) == 1 else " ".join(map(_requoted, pattern))
    acting = agent and agent.removeprefix("agent:")
    found = session.run(lambda client: client.call(FindFacts(text, limit)), agent=acting)
    session.emit_listing(found, lines, "No fact matches.")


@click.command(cls=shell.Command)
@click.argument("predicate")
@click.option("--prose", is_flag=True, help="Include what a model read in prose.")
@click.option("--withdraw", is_flag=True, help="Take the whole relation from the gate.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def approve(predicate: str, prose: bool, withdraw: bool, yes: bool) -> None:
    """Give the gate the facts with PREDICATE, for its rules to use. It shows the change first."""
    action = ApproveFacts(predicate, prose, withdraw)
    found = session.call(action)
    if not shell.wants_json():
        shell.emit(found, _changes)
    if not found.in_force and (yes or (shell.interactive() and click.confirm("Approve these?", err=True))):
        found = session.call(replace(action, digest=found.digest))
    shell.emit(found, _outcome)


@click.command(cls=shell.Command)
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, metavar="N", help="Read at most N (20).")
@click.option("--again", is_flag=True, help="Also those that it has read before.")
def extract(query: Sequence[str], limit: int, again: bool) -> None:
    """Have your model read facts in the prose of the notes that match QUERY. It is sent those notes."""

    def said(done: Extracted) -> str:
        return (
            f"Notes: {done.read:,} read, {done.known:,} read before. "
            f"Facts: {done.facts:,} kept, {done.ungrounded:,} dropped as not in the text."
        )

    shell.emit(session.call(ExtractFacts(" ".join(query), limit, again)), said)


@click.command(cls=shell.Command)
@click.argument("name", required=False)
def domains(name: str | None) -> None:
    """Offer clusters of notes that the gate often asks about as new domains.

    With a NAME, print that one for policy.org.
    """

    def lines(offers: list[Offer]) -> Iterator[str]:
        for each in offers:
            who = ", ".join(each.principals)
            yield f"{each.name}: asked {each.asked:,} times for {who}; {each.permitted:,} permitted"
            yield from (f"  {thing}" for thing in (*each.files, *each.hosts))
        yield f"Next: passepartout memex domains NAME >> {session.home().policy}"
        yield "Then give it rules there, and run `passepartout gate apply`."

    offers = session.call(OfferDomains())
    if name is None:
        shell.emit(offers, lambda _: lines(offers) if offers else "No cluster of notes is often asked about.")
    elif chosen := next((each for each in offers if each.name.casefold() == name.casefold()), None):
        shell.emit(chosen, lambda _: f"\n{chosen.org}")
    else:
        raise NotFound(f"No domain called {name} is on offer.", "`passepartout memex domains` lists them.")


def _requoted(word: str) -> str:
    """The shell took the quotes from around a name of several words."""
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", word)) if len(word.split()) > 1 else word


def _line(fact: Fact) -> str:
    origin = f'a model\'s reading of "{fact.quote}"' if fact.origin == "prose" else fact.origin
    said = f"{fact.subject} -{fact.predicate}-> {fact.object} ({origin}{', filed' * fact.filed})"
    return shell.one_line(f"{fact.file}:{fact.line}: {said}")


def _changes(found: Approval) -> Iterator[str]:
    yield from (f"+ {_line(fact)}" for fact in found.added)
    yield from (
        shell.one_line(f"- {source} -{found.predicate}-> {target}") for source, target in found.removed
    )
    yield f"{len(found.added):,} to add, {len(found.removed):,} to remove, {found.kept:,} as they were."
    if found.left_out:
        yield f"Left out: {found.left_out:,} from filed notes or, without --prose, from prose."


def _outcome(found: Approval) -> Iterator[str]:
    yield "That is in force." if found.in_force else "Nothing was approved. To approve it, add --yes."
    for form in found.undeclared:
        yield shell.one_line(
            f"It counts only once the policy has {form}; `passepartout gate rule add` adds it."
        )


COMMANDS = (facts, approve, extract, domains)
