"""A member list as it is handed back, with a link for each person."""

from node import tables
from node.services.voting import Seat
from node.units import show_moment

MAX_LIST = 32 << 20  # bytes, which leaves room for a list that has its links already

ADDED = ("Invitation status", "Invitation expires", "Invitation link")  # the columns that we write
STATES = {
    "invited": "invited",
    "expired": "link expired",
    "joining": "being admitted",
    "member": "member",
    "removed": "removed",
}


def with_links(people: list[tables.Person], seats: list[Seat]) -> bytes:
    """The list's own columns, then ours. A link that is of no more use is left out."""
    headings = [heading for heading in people[0].cells if heading not in ADDED]
    rows = [[*headings, *ADDED]]
    for person, seat in zip(people, seats, strict=True):
        link = (show_moment(seat.expires), seat.url) if seat.state == "invited" else ("", "")
        rows.append([*(person.cells[heading] for heading in headings), STATES[seat.state], *link])
    return tables.write(rows)
