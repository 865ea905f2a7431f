"""A co-op of forty, from its spreadsheet. Nobody stays online, and some hardly ever are."""

import pytest

from node.units import DAY, HOUR
from tests.voting import terminals
from tests.voting.test_commands import rows

FIRST = ("Ada", "Björn", "Chloé", "Dmitri", "Esi", "Femi", "Gül", "Hiro")
LAST = ("Ash", "O'Brien", "de la Cruz", "Dąb", "Eze")


@pytest.mark.long
def test_forty_members_who_are_online_now_and_then(tmp_path):
    listed = [f"{first};{last};{n}@example.org" for n, (last, first) in enumerate(_names())]
    sheet, links, file = (tmp_path / name for name in ("members.csv", "links.csv", "roof.result"))
    lines = ["Orchard Co-op;;", ";;", "First Name;Last Name;E-mail", *listed, ";;"]
    sheet.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    with terminals.village(tmp_path) as village:
        ada = village.founder("Ada Ash")
        community = ada.json("gov", "create", "Orchard", "--turnout", "50%")["id"]
        ada.run("gov", "invite", "Orchard", "--csv", sheet, "-o", links)
        people, names = [], []
        for number, row in enumerate(rows(links)[1:]):
            people.append(village.newcomer(f"member{number}"))
            names.append(f"{row['First Name']} {row['Last Name']}")
            people[-1].run("join", row["Invitation link"], "--name", row["First Name"])
            village.skew += 4 * HOUR
            if number == 20:
                ada.run("inbox")
        assert sorted(m["name"] for m in ada.json("gov", "members", "Orchard")) == sorted(["Ada Ash", *names])

        # Each of these is online once, for one command. The last twelve never are.
        author, other, trusters, voters, away = people[0], people[1], people[2:14], people[14:27], people[27:]
        for number, truster in enumerate(trusters[:8]):  # two chains of four
            truster.run("gov", "delegate", "Orchard", names[number])
        options = ("--option", "Slate", "--option", "Tin", "--option", "Thatch")
        roof = author.json("gov", "propose", "Orchard", "The roof", *options, "--closes", "7d")["id"]
        ada.run("inbox")
        for truster in trusters[8:]:
            truster.run("gov", "delegate", "Orchard", names[-1], "--proposal", roof)
        for voter, choices in [(author, "Tin"), (other, "3 2"), *((voter, "1 2") for voter in voters[:9])]:
            village.skew += 6 * HOUR
            assert voter.json("gov", "vote", roof, *choices.split(), "--timeout", "0")["status"] == "relayed"
        village.skew += 3.9 * DAY
        assert "closing" in [notice["kind"] for notice in voters[9].json("gov", "notices")]
        voters[9].run("gov", "vote", roof, "abstain", "--timeout", "0")

        village.skew += 2 * DAY
        assert voters[10].json("gov", "result", roof)["status"] == "counting"
        result = ada.json("gov", "result", roof)
        # Slate is the first choice of the most, but ten put Tin above it, and nine below.
        assert (result["final"], result["winner"], result["turnout"]) == (True, "Tin", 20)
        assert sorted(result["weights"].values()) == [1] * 10 + [5, 5]
        assert len(trusters[7].json("gov", "explain", roof)["hops"]) == 4
        assert trusters[8].json("gov", "explain", roof)["end"] == "silent"

        assert "Tin" in away[0].run("inbox")
        away[1].run("gov", "export", roof, "-o", file)
        checked = village.newcomer("auditor").json("verify", file, "--community", community)
        assert (checked["winner"], checked["weights"]) == ("Tin", result["weights"])


def _names():
    return [(last, first) for last in LAST for first in FIRST]
