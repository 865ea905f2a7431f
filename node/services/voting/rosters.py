"""Inviting everyone on a member list, from a spreadsheet or pasted."""

import re

from node import tables
from node.context import Context
from node.errors import BadInput
from node.member_lists import MAX_LIST, with_links
from node.services.voting import Guest, InviteList, InviteMembers, Roster
from node.units import show_size

MAX_GUESTS = 10_000

_WORD = re.compile(r"[^\s,;<>]+")


def invite(ctx: Context, action: InviteList) -> Roster:
    too_large = BadInput(
        f"A member list has at most {MAX_GUESTS:,} people, in {show_size(MAX_LIST)}.",
        "Leave out what is not needed.",
        code="too_large",
    )
    if len(action.table) > MAX_LIST:
        raise too_large
    people = _people(action.table, bare=action.bare)
    if len(people) > MAX_GUESTS:
        raise too_large
    guests = [Guest(person.name, person.email) for person in people]
    seats = ctx.dispatch(InviteMembers(action.community, guests, action.expires))
    return Roster(seats, with_links(people, seats))


def _people(table: bytes, *, bare: bool) -> list[tables.Person]:
    rows = tables.read(table) if bare else []
    if not rows or any(map(tables.name_columns, rows[: tables.MAX_ABOVE])):
        return tables.people(table)
    return list({(tables.folded(each.name), each.email): each for each in map(_unheaded, rows)}.values())


def _unheaded(row: tables.Row) -> tables.Person:
    """A name and perhaps an address. What any further cell means is not guessed."""
    called, addresses = list[str](), list[str]()
    for cell in row.cells:
        found = [word for word in _WORD.findall(cell) if "@" in word[1:-1]]
        words = [word for word in _WORD.findall(cell) if "@" not in word[1:-1]] if found else cell.split()
        addresses += found
        if name := " ".join(words):
            called.append(name)
    if len(called) != 1 or len(addresses) > 1:
        hint = 'Give one person a line, or put headings such as "Name" and "Email" above the columns.'
        raise BadInput(f"Line {row.line} is not just a name and perhaps an e-mail address.", hint)
    name, address = called[0], "".join(addresses)
    return tables.Person(row.line, name, address, {"Name": name, "Email": address})
