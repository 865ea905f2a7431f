"""`gov create`, `communities`, `members` and `leave`."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import click

from node import units
from node.cli import gov_session, session, shell
from node.cli.gov_session import command, indented, names, share
from node.ids import short
from node.services.voting import Community, Create, Leave, ListCommunities, ListMembers, Member

_STANDING = {
    "member": "",
    "joining": "you are waiting to be admitted",
    "removed": "you have been removed",
    "left": "you have left",
}


@click.command(cls=shell.Command, short_help="Found a community.")
@click.argument("name")
@click.option("--member", "members", multiple=True, metavar="WHO", help="A contact. Repeatable.")
@click.option(
    "--witness",
    "witnesses",
    multiple=True,
    metavar="WHO",
    help="A member whose node certifies results; `me` for you. Name them all [you alone].",
)
@click.option("--area", "areas", multiple=True, metavar="NAME", help="A subject to delegate by. Repeatable.")
@click.option("--min-duration", type=gov_session.Span(), default="1d", help="The shortest vote [1d].")
@click.option("--turnout", default="0%", metavar="SHARE", help="How many must take part [0%].")
@click.option("--majority", default="1/2", metavar="SHARE", help="What a proposal must exceed [1/2].")
@click.option(
    "--amendment-majority",
    default="2/3",
    metavar="SHARE",
    help="The same, to change rules or witnesses [2/3].",
)
@click.option(
    "--admission",
    type=click.Choice(["founder", "vote"]),
    default="founder",
    help="Whether you may admit members without a vote [founder].",
)
def create(
    name: str, members: Sequence[str], witnesses: Sequence[str], areas: Sequence[str], **rules: Any
) -> None:
    """Found a community: one member, one vote.

    Its witnesses make results final. One is enough to start with; five can do without any one of them.
    """

    def render(founded: Community) -> Iterator[str]:
        yield from _charter(founded)
        yield f"\nInvite members from a spreadsheet: {command('invite', founded.name)} --csv members.csv -o links.csv"
        yield f"Put a question to them:            {command('propose', founded.name)} 'TITLE'"

    founded = gov_session.call(Create(name, list(members), list(witnesses), list(areas), **rules))
    shell.emit(founded, render)
    gov_session.warn(founded.warnings)


@click.command(cls=shell.Command, short_help="List your communities and their rules.")
@click.argument("community", required=False)
def communities(community: str | None) -> None:
    """List your communities, or just COMMUNITY, with the rules that are in force."""

    def render(found: list[Community]) -> Iterator[str]:
        if not found:
            yield from gov_session.NO_COMMUNITY
        for place, each in enumerate(found):
            yield from [""] * bool(place)
            yield from _charter(each)
            yield from indented(shell.one_line(f"Warning: {warning}") for warning in each.warnings)

    shell.emit(gov_session.call(ListCommunities(community)), render)


def _charter(community: Community) -> Iterator[str]:
    count = len(community.witnesses)
    quorum = f"{'all' if community.quorum == count else f'{community.quorum} of'} {count} needed: " * (
        count > 1
    )
    rows = [
        ("Standing", _STANDING[community.standing]),
        ("Members", f"{community.members:,}, founded by {community.founder.name}"),
        ("Admission", "by vote" if community.admission == "vote" else "by the founder, or by vote"),
        ("Witnesses", quorum + names(community.witnesses, count)),
        ("Areas", ", ".join(community.areas)),
        ("Shortest vote", units.show_duration(community.min_duration)),
        ("Turnout", f"at least {share(community.turnout)}"),
        (
            "Majority",
            f"over {share(community.majority)}; to amend, over "
            + share(max(community.majority, community.amendment_majority, key=Fraction)),
        ),
    ]
    yield shell.one_line(f"{community.name} ({short(community.id)})")
    yield from indented(shell.table([row for row in rows if row[1]]))


@click.command(cls=shell.Command, short_help="List a community's members.")
@click.argument("community")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Show at most N.")
def members(community: str, limit: int | None) -> None:
    """List the members of COMMUNITY. `gov seats` lists those whom you have invited."""

    def row(member: Member) -> tuple[str, ...]:
        marks = ["witness"] * member.witness + ["no address yet"] * (not member.reachable)
        return (member.name, member.did, ", ".join(marks))

    found = gov_session.call(ListMembers(community, limit))
    session.emit_listing(found, lambda members: shell.table([*map(row, members)]), "No members.")


@click.command(cls=shell.Command, short_help="Take no more part in a community.")
@click.argument("community")
@click.option("--undo", is_flag=True, help="Take part again.")
def leave(community: str, undo: bool) -> None:
    """Take no more part in COMMUNITY. Only a vote takes you off its roll, so you still count towards turnout."""

    def render(left: Community) -> Iterator[str]:
        if undo:
            yield shell.one_line(f"You take part in {left.name} again.")
        else:
            yield shell.one_line(f"You have left {left.name}. You stay on its roll until a vote removes you.")
            yield f"To come back: {command('leave', left.name, '--undo')}"

    shell.emit(left := gov_session.call(Leave(community, undo)), render)
    gov_session.warn(left.warnings)


COMMANDS = (create, communities, members, leave)
