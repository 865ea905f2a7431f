"""A co-op of forty votes, from its spreadsheet. Nobody stays online, and some hardly ever are.

The command line runs inside this process, as some 130 commands would otherwise spend minutes on starting.
"""

import re
import textwrap

import pytest

from node.units import DAY, HOUR
from tests.node.commands import User
from tests.stories.advice import offered
from tests.voting import terminals
from tests.voting.test_commands import rows

pytestmark = pytest.mark.long

FIRST = ("Ada", "Björn", "Chloé", "Dmitri", "Esi", "Femi", "Gül", "Hiro")
LAST = ("Ash", "O'Brien", "de la Cruz", "Müller", "Eze")
MEMBERS = [(first, last) for last in LAST for first in FIRST]
SHEET = "\r\n".join(  # as a spreadsheet saves it where the comma is the decimal sign
    [
        "Orchard Co-op;;;;",
        ";;;;",
        "Flat;First Name;Last Name;E-mail;Paid",
        *(f"{n};{first};{last};{n}@example.org;12,50" for n, (first, last) in enumerate(MEMBERS)),
        ";;;;",
        "Total;;;;500,00",
    ]
)


@pytest.fixture
def village(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with terminals.village(tmp_path) as made:
        yield made


def make_links(ada, folder):
    """With the slips that a first try has."""
    (sheet := folder / "members.csv").write_bytes(SHEET.encode("cp1252"))
    command = offered(ada.error(2, "gov", "invite", "Orchard", "members.csv")["hint"])
    assert "CSV UTF-8" in ada.error(2, *command)["hint"]
    sheet.write_bytes(SHEET.encode("utf-8-sig"))
    said = ada.run(*command)
    assert "40 seats" in said
    assert "Ada Ash is you" in said
    ada.run(*offered(next(line for line in said.splitlines() if "Ada Ash is you" in line)))
    return rows(folder / "links.csv")[1:]


def join_over_a_week(village, ada, listed):
    people = [village.newcomer(f"member{number}") for number in range(len(listed))]
    for number, (person, row) in enumerate(zip(people, listed, strict=True)):
        as_mail_shows_it = "<{}>".format("\n".join(textwrap.wrap(row["Invitation link"], 76)))
        person.run("join", as_mail_shows_it, "--name", row["First Name"])
        village.skew += 4 * HOUR
        if number == 20:
            assert "once its inviter has been online" in person.run("gov", "list")
            ada.run("inbox")
    village.newcomer("lodger").run("join", listed[0]["Invitation link"], "--name", "Lodger")
    seats = ada.run("gov", "seats", "Orchard")
    assert "40 seats (member: 39, link cancelled: 1)" in seats
    assert re.findall(r"(?m)^(\w+) \(did:\S+\) answered (.*)'s link", seats) == [("Lodger", "Björn Ash")]
    return people


def test_forty_members_who_are_online_now_and_then(village, tmp_path):
    ada = village.founder("Ada")
    community = ada.json("gov", "create", "Orchard", "--turnout", "50%")["id"]
    people = join_over_a_week(village, ada, make_links(ada, tmp_path))
    names = [" ".join(name) for name in MEMBERS[1:]]
    assert sorted(each["name"] for each in ada.json("gov", "members", "Orchard")) == sorted(["Ada", *names])

    # Each of these is online once. The last twelve never are.
    author, other, trusters, voters, away = people[0], people[1], people[2:14], people[14:27], people[27:]
    for number, truster in enumerate(trusters[:8]):  # two chains of four
        truster.run("gov", "delegate", "Orchard", names[number])
    options = ("--option", "Slate", "--option", "Tin", "--option", "Thatch")
    author.run("gov", "propose", "Orchard", "The roof", *options, "--closes", "7d")
    ada.run("inbox")
    guess = other.error(1, "gov", "vote", "roof", "Tin")["hint"]
    roof = re.match(r"Did you mean (\w+) \('The roof'\)", guess)[1]
    for truster in trusters[8:]:
        truster.run("gov", "delegate", "Orchard", names[-1], "--proposal", roof)
    for voter, choices in [(author, "tin"), (other, "3,2"), *((voter, "1 2") for voter in voters[:9])]:
        village.skew += 6 * HOUR
        assert voter.json("gov", "vote", roof, *choices.split(), "--timeout", "0")["status"] == "relayed"
    village.skew += 3.9 * DAY
    assert "closing" in [notice["kind"] for notice in voters[9].json("gov", "notices")]
    voters[9].run("gov", "vote", roof, "abstain", "--timeout", "0")

    village.skew += 2 * DAY
    assert voters[10].json("gov", "result", roof)["status"] == "counting"
    assert voters[11].error(2, "gov", "vote", roof, "Slate")["code"] == "closed"
    result = ada.json("gov", "result", roof)
    # Slate is the first choice of the most, but ten put Tin above it, and nine below.
    assert (result["final"], result["winner"], result["turnout"]) == (True, "Tin", 20)
    assert sorted(result["weights"].values()) == [1] * 10 + [5, 5]
    assert len(trusters[7].json("gov", "explain", roof)["hops"]) == 4
    assert trusters[8].json("gov", "explain", roof)["end"] == "silent"

    assert "Tin" in away[0].run("inbox")
    away[1].run("gov", "export", roof, "-o", "roof.result")
    checked = User(tmp_path / "auditor").json("verify", "roof.result", "--community", community)
    assert (checked["winner"], checked["weights"]) == ("Tin", result["weights"])
