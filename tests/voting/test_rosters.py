"""Inviting from a member list, as an action."""

import pytest

from node import BadInput, tables
from node.services import voting
from tests.voting.coop import Coop


async def test_a_list_comes_back_with_links_and_pasted_names_need_no_headings(town, relay):
    ann = (await Coop.of(town, relay, "ann")).founder

    async def invite(table, bare=True):
        return await ann.call(voting.InviteList("coop", table.encode(), bare))

    pasted = await invite("Ben Okafor\tben@example.org\r\n\r\nCy, <cy@example.org>\nDi\ndi\n")
    assert [(seat.name, seat.key) for seat in pasted.seats] == [
        ("Ben Okafor", "ben@example.org"),
        ("Cy", "cy@example.org"),
        ("di", ""),
    ]
    for bare in (True, False):
        again = await invite("Plot;Name;Email\n=1+1;Benjamin Okafor;ben@example.org\n", bare)
        assert again.seats == pasted.seats[:1]
        assert b'"\'=1+1"' in again.table
        assert tables.people(again.table)[0].cells["Invitation link"] == pasted.seats[0].url

    for table, bare, complaint in (
        ("Eli\nFay,Plot 7\n", True, "Line 2 is not just a name"),
        ("eli@example.org\n", True, "Line 1 is not just a name"),
        ("Eli\nFay\n", False, "no column of names"),
        ("", True, "no column of names"),
        ("\n".join(f"Guest {number}" for number in range(10_001)), True, "at most 10,000"),
    ):
        with pytest.raises(BadInput, match=complaint):
            await invite(table, bare)
    assert len(await ann.call(voting.ListSeats("coop"))) == 3
