"""`gov invite`, `uninvite`, `seats` and `admit`: how people become members."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import click

from dag import files
from node import names, tables, units
from node.cli import gov_session, session, shell
from node.cli.gov_session import command
from node.client import Client
from node.errors import BadInput, file_trouble
from node.member_lists import ADDED, MAX_LIST, STATES, with_links
from node.services.voting import Admit, Guest, InviteMembers, ListSeats, RevokeSeat, Seat

_CANCELLED = "link cancelled"
_HOW = "passepartout join 'LINK' --name 'THEIR NAME'"


@click.command(cls=shell.Command, short_help="Make a link for each person, or each row of a spreadsheet.")
@click.argument("community")
@click.argument("guests", metavar="[NAME]...", nargs=-1)
@click.option(
    "--csv", "source", metavar="FILE", help='A member list with a "Name" column, or - for standard input.'
)
@click.option(
    "-o",
    "--output",
    type=gov_session.OUTPUT,
    metavar="FILE",
    help="Where to write the list with its links, or -.",
)
@click.option("--expires", type=session.Moment(past=False), help="A duration or a date [30d].")
def invite(
    community: str, guests: Sequence[str], source: str | None, output: Path | None, expires: datetime | None
) -> None:
    """Make a single-use link to a seat in COMMUNITY for each NAME, or for each row of a member list.

    The list comes back with a column of links, ready for a mail merge. Run it again whenever the list grows:
    nobody gets a second seat, and expired links are renewed.
    """
    if bool(guests) == (source is not None):
        raise click.UsageError("Give some names, or --csv FILE.")
    if listed := next((each for each in guests if _is_spreadsheet(each)), None):
        usage = f"{command('invite', community)} --csv {shlex.quote(listed)} -o links.csv"
        raise BadInput(f"{listed} looks like a file, not a name.", f"For a member list, type: {usage}")
    if source is None:
        people = [tables.Person(0, name, "", {"Name": name}) for name in map(names.checked, guests)]
    elif output or shell.wants_json():
        people = tables.people(session.read_file(source, MAX_LIST))
    else:
        raise click.UsageError("Say where to write the links, like -o links.csv.")
    if output and str(output) != "-":
        _check_replaceable(output)

    async def work(client: Client) -> tuple[list[Seat], str]:
        made = await client.call(InviteMembers(community, [Guest(p.name, p.email) for p in people], expires))
        return made, (await client.id()).name

    seats, me = gov_session.run(work)
    if not output:
        shell.emit({"file": None, "seats": seats}, lambda _: _links(seats))
    elif str(output) == "-":
        click.echo(with_links(people, seats), nl=False)
    else:
        try:
            files.replace(output, with_links(people, seats), 0o600)
        except OSError as error:
            raise file_trouble(error, f"write {output}") from None
        shell.emit({"file": str(output), "seats": seats}, lambda _: _written(community, output, seats))
    gov_session.warn(_own_links(community, seats, me))


def _is_spreadsheet(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods", ".numbers"))


def _own_links(community: str, seats: list[Seat], me: str) -> Iterator[str]:
    """Whoever keeps the list is usually on it, and under a fuller name."""
    mine = set(names.fold(me).split())
    for seat in seats:
        if seat.state == "invited" and mine <= set(names.fold(seat.name).split()):
            cancel = command("uninvite", community, seat.key or seat.name)
            yield f"If {seat.name} is you, that link is a second seat. Cancel it: {cancel}"


def _check_replaceable(output: Path) -> None:
    try:
        if not output.is_file() or not output.stat().st_size:
            return
        with output.open("rb") as file:
            if ADDED[-1].encode() in file.readline(1 << 16):
                return
    except OSError as error:
        raise file_trouble(error, f"write {output}") from None
    hint = "Choose another name: only a list of links is replaced."
    raise BadInput(f"{output} exists, and is not a list of links.", hint)


def _written(community: str, output: Path, seats: list[Seat]) -> Iterator[str]:
    links = sum(seat.state == "invited" for seat in seats)
    yield f"Wrote {shlex.quote(str(output))}: {_summary(seats)}."
    if links:
        yield "Send each person their own link, and only theirs: whoever uses it first takes that seat."
        yield f"They type: {_HOW}"
        yield f"You admit them whenever your node is online. To see who has joined: {command('seats', community)}"


def _links(seats: list[Seat]) -> Iterator[str]:
    for seat in seats:
        if seat.state == "invited":
            yield from (
                f"For {shell.one_line(seat.name)}, until {units.show_moment(seat.expires)}:",
                seat.url,
                "",
            )
        else:
            yield f"{shell.one_line(seat.name)} needs no link: {STATES[seat.state]}."
    if any(seat.state == "invited" for seat in seats):
        yield f"Whoever uses a link first takes that seat. They type: {_HOW}"


def _state(seat: Seat) -> str:
    return STATES[seat.state] if seat.expires.timestamp() else _CANCELLED


def _latecomers(community: str, seats: list[Seat]) -> Iterator[str]:
    for seat in seats:
        if late := seat.latecomer:
            why = "someone else had used it" if seat.did else "it had ended"
            yield shell.one_line(
                f"{late.name} ({late.did}) answered {seat.name}'s link after {why}, and is not in."
            )
    if any(seat.latecomer for seat in seats):
        admit = f"`passepartout contacts accept NAME`, and `{command('admit', community, 'NAME')}`"
        yield f"Find out who they are. If they belong: {admit}. Only a vote takes a seat back."


def _summary(seats: list[Seat]) -> str:
    counts = Counter(map(_state, seats))
    parts = (f"{state}: {counts[state]:,}" for state in (*STATES.values(), _CANCELLED) if counts[state])
    return f"{units.counted(len(seats), 'seat')} ({', '.join(parts)})"


@click.command(cls=shell.Command, short_help="Cancel a link that has not been used.")
@click.argument("community")
@click.argument("guest", metavar="NAME")
def uninvite(community: str, guest: str) -> None:
    """Cancel the link that was made for NAME, or for that e-mail address. Inviting them again makes a new one."""
    revoked = gov_session.call(RevokeSeat(community, guest))
    shell.emit(revoked, lambda _: f"The link for {shell.one_line(revoked.name)} admits nobody now.")


@click.command(cls=shell.Command, short_help="See who has used their link.")
@click.argument("community")
def seats(community: str) -> None:
    """List those whom you have invited to COMMUNITY, and admit any who have answered."""

    def render(found: list[Seat]) -> Iterator[str]:
        if not found:
            yield f"You have invited nobody. Do that with `{command('invite', community)} --csv FILE -o FILE`."
            return
        yield from shell.table([(_state(seat), seat.name, seat.key) for seat in found])
        yield f"\n{_summary(found)}."
        if any(_state(seat) == STATES["expired"] for seat in found):
            yield "Invite them again to renew the links that have expired."
        yield from _latecomers(community, found)

    shell.emit(gov_session.call(ListSeats(community)), render)


@click.command(cls=shell.Command, short_help="Make members of some contacts.")
@click.argument("community")
@click.argument("members", metavar="WHO...", nargs=-1, required=True)
def admit(community: str, members: Sequence[str]) -> None:
    """Admit contacts to COMMUNITY, as its founder or with seats that a vote gave you."""
    admitted = gov_session.call(Admit(community, list(members)))
    said = f"Admitted {gov_session.names(admitted)}. That holds once the witnesses have certified it."
    shell.emit(admitted, lambda _: [said, f"To see: {command('members', community)}"])


COMMANDS = (invite, uninvite, seats, admit)
