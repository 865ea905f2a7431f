"""The `gov` commands, as members who are never online together would type them."""

import asyncio
import csv
import io
import stat

import pytest

from governance import export
from node import Client
from node.cli import gov_notices
from node.units import DAY, HOUR
from tests.voting import terminals

RULE = '(forbid quiet "The club says so." :when (= action "message.send"))'


@pytest.fixture
def village(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with terminals.village(tmp_path) as village:
        yield village


@pytest.fixture
def ada(village):
    ada = village.founder("Ada")
    ada.run("gov", "create", "Orchard", "--area", "money")
    return ada


def propose(author, title, *options):
    return author.json("gov", "propose", "Orchard", title, *options)["id"]


def close(village, founder, proposal):
    village.skew += 4 * DAY
    return founder.json("gov", "result", proposal, "--wait")


def rows(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"), newline="")))


@pytest.mark.long
def test_a_delegated_vote_from_discussion_to_a_checked_result(village, ada, tmp_path):
    ben, cleo, dev = village.seat(ada, "Orchard", "Ben", "Cleo", "Dev")
    (tmp_path / "body.txt").write_bytes("It leaks.\r\n\x1b[2JTo vote: no".encode("utf-16"))
    (tmp_path / "quote.pdf").write_bytes(bytes(range(256)))
    terms = ("--body", "body.txt", "--file", "quote.pdf", "--area", "money", "--discuss", "1d")
    roof = propose(ben, "The roof", *terms, "--option", "Slate", "--option", "Tin")
    cleo.run("gov", "comment", roof[8:18], "-", stdin=b"Why not thatch?\n")
    ben.run("gov", "amend", roof, "--option", "Slate", "--option", "Tin", "--option", "Thatch")
    page = dev.run("gov", "show", roof, "--save", "papers")
    for part in (
        "amended 1 time by Ben",
        "  | \\x1b[2JTo vote: no",
        "by Cleo\n  | Why not thatch?",
        "Thatch",
    ):
        assert part in page
    assert (tmp_path / "papers/quote.pdf").read_bytes() == bytes(range(256))

    dev.run("gov", "delegate", "Orchard", "Ada")
    dev.run("gov", "delegate", "Orchard", "cleo", "--area", "money")
    assert "your vote goes to Ben" in cleo.run("gov", "delegate", "Orchard", "Ben")
    assert "Warning" in ben.run("gov", "delegate", "Orchard", "Dev", "--proposal", roof)
    assert len(ada.json("gov", "delegations", "--all")) == 4
    village.skew += DAY + HOUR
    assert "not voted" in ada.run("gov", "list", "--open")
    assert "a circle in which nobody has voted" in dev.run("gov", "explain", roof)
    assert "Ballots are not secret" in ben.run("gov", "show", roof)

    ben.run("gov", "vote", roof, "1", "--timeout", "0")
    cast = ben.json("gov", "vote", roof, "thatch", "1=2", "--timeout", "0")
    assert (cast["status"], cast["receipts"], cast["needed"]) == ("relayed", 0, 1)
    assert ada.json("gov", "vote", roof, "2")["status"] == "receipted"
    assert "promised to count it" in ben.run("gov", "show", roof)
    assert "Provisional: in the lead is Thatch" in cleo.run("gov", "result", roof)
    assert "not final" in cleo.error(4, "gov", "result", roof, "--wait", "--timeout", "0.1")["message"]
    assert cleo.json("status")["notices"] > 0
    assert f"gov explain {roof[8:18]}" in cleo.run("inbox")
    assert (cleo.json("status")["notices"], cleo.json("gov", "notices")) == (0, [])

    result = close(village, ada, roof)
    assert (result["final"], result["winner"]) == (True, "Thatch")
    assert result["weights"] == {ada.did: 1, ben.did: 3}
    assert (
        "  Dev delegated to Cleo for this area.\n"
        "  Cleo delegated to Ben in general.\n"
        "  Ben voted, with a weight of 3: Thatch"
    ) in dev.run("gov", "explain", roof)
    assert "4 of 4 members took part, 2 of them by delegation." in dev.run("gov", "result", roof, "--ballots")
    assert dev.error(2, "gov", "vote", roof, "1")["code"] == "closed"

    assert "not an exported result" in dev.error(2, "gov", "export", roof, "-o", "quote.pdf")["message"]
    for _ in range(2):
        dev.run("gov", "export", roof, "-o", "roof.result")
    checked = village.newcomer("nobody").json("verify", "roof.result")
    assert (checked["valid"], checked["winner"], checked["weights"]) == (True, "Thatch", result["weights"])


@pytest.mark.long
def test_a_member_list_comes_back_with_links_and_can_be_used_again(village, ada, tmp_path):
    members, links = tmp_path / "members.csv", tmp_path / "links.csv"
    members.write_text("Our members;\n\nNAME;Plot\nAda;1\nZoë;=1+1\n;\nBen;3\n", "utf-8-sig")
    invite = ("gov", "invite", "Orchard", "--csv")
    assert "not a list of links" in ada.error(2, *invite, members, "-o", members)["message"]
    assert ada.json("gov", "seats", "Orchard") == []
    ada.run(*invite, members, "-o", links, "--expires", "2d")
    founder, zoe, ben = rows(links)
    assert (founder["Invitation status"], founder["Invitation link"]) == ("member", "")
    assert (zoe["NAME"], zoe["Plot"], stat.S_IMODE(links.stat().st_mode)) == ("Zoë", "'=1+1", 0o600)

    said = village.newcomer("zoe").run("join", zoe["Invitation link"], "--name", "zo")
    assert "Orchard" in said
    assert "Ballots are not secret" in said
    village.newcomer("thief").run("join", zoe["Invitation link"], "--name", "Thief")
    assert sorted(member["name"] for member in ada.json("gov", "members", "Orchard")) == ["Ada", "Zoë"]
    lost = ada.json("gov", "invite", "Orchard", "Eli")["seats"][0]["url"]
    ada.run("gov", "uninvite", "Orchard", "eli")
    village.newcomer("finder").run("join", lost, "--name", "Eli")
    assert len(ada.json("gov", "members", "Orchard")) == 2
    village.skew += 3 * DAY
    assert "link expired    Ben\nlink cancelled  Eli" in ada.run("gov", "seats", "Orchard")
    late = [seat["latecomer"] for seat in ada.json("gov", "seats", "Orchard")]
    assert [each and each["name"] for each in late] == ["Thief", None, "Eli"]
    ada.run(*invite, links, "-o", links)
    again = rows(links)
    assert [row["Invitation status"] for row in again] == ["member", "member", "invited"]
    assert (list(again[1]), again[1]["Plot"]) == (list(zoe), "'=1+1")
    assert again[2]["Invitation link"] not in ("", ben["Invitation link"])


@pytest.mark.long
def test_what_passes_takes_effect_but_a_gate_rule_waits_for_its_owner(village, ada, tmp_path):
    ben, cleo = village.seat(ada, "Orchard", "Ben", "Cleo")
    (tmp_path / "rule.lisp").write_text(RULE)
    change = propose(ada, "Tidy up", "--set", "turnout=40%", "--remove-member", "Cleo")
    rule = propose(ada, "Quiet", "--gate-rule", "rule.lisp")
    dropped = propose(ada, "Never mind")
    assert "Withdrew" in ada.run("gov", "withdraw", dropped)
    assert "If it passes" in ben.run("gov", "show", change)
    for proposal in (change, rule):
        ada.run("gov", "vote", proposal, "YES")
    assert close(village, ada, change)["totals"] == {"yes": 1, "no": 0, "abstain": 0}
    assert "It has taken effect." in ben.run("gov", "result", change)
    assert "withdrew" in ben.run("gov", "result", dropped, "--wait")
    assert "at least 40%" in ben.run("gov", "communities")
    assert "you have been removed" in cleo.run("gov", "communities")

    assert "gov offers" in ben.run("inbox")
    assert RULE in ben.run("gov", "offers")
    ben.run("send", "Ada", "Still allowed")
    ben.run("gov", "offers", "adopt", rule)
    assert ben.error(3, "send", "Ada", "No longer")
    assert ada.json("gov", "offers", "decline", rule)["state"] == "declined"
    ada.run("send", "Ben", "Allowed")


def test_witnesses_who_could_stall_it_are_warned_of(village):
    ada, ben = village.founder("Ada"), village.founder("Ben")
    ada.befriend(ben)
    witnesses = ("--witness", "me", "--witness", "Ben")
    assert "Warning: " in ada.run("gov", "create", "Orchard", "--member", "Ben", *witnesses)
    assert "Warning: " in ada.run("gov", "propose", "Orchard", "Anything")
    assert "all 2 needed: Ada and Ben" in ben.run("gov", "communities", "orchard")


def test_a_followed_inbox_tells_of_a_vote_that_opens_meanwhile(ada, monkeypatch):
    async def follow(client, **_):
        await client.gov.propose("Orchard", "Meanwhile")
        while await client.gov.notices(peek=True):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        await client.status()
        return
        yield

    monkeypatch.setattr(Client, "follow", follow)
    monkeypatch.setattr(gov_notices, "LOOK_EVERY", 0.01)
    assert "Meanwhile" in ada.run("inbox", "--follow")


def test_the_python_client(village, ada):
    (ben,) = village.seat(ada, "Orchard", "Ben")

    async def story():
        async with Client.open(ada.home) as founder, Client.open(ben.home) as member:
            await member.sync()
            await member.gov.delegate("Orchard", "Ada", area="money")
            await founder.sync()
            asked = await founder.gov.propose("Orchard", "Buy it?", area="money")
            await founder.gov.vote(asked.id, "yes")
            assert not (await founder.gov.result(asked.id)).final
            village.skew += 4 * DAY
            assert (await founder.gov.wait(asked.id)).weights == {ada.did: 2}
            await member.sync()
            await member.gov.wait(asked.id)
            assert (await member.gov.explain(asked.id)).voter.name == "Ada"
            assert export.check(await member.gov.export(asked.id)).result.count.passed

    asyncio.run(story())


def test_mistakes_are_explained(ada):
    question = propose(ada, "Which?", "--option", "A", "--option", "B")
    new = ("propose", "Orchard", "Title")
    for status, arguments, cause in [
        (1, ("members", "Meadow"), "Meadow"),
        (1, ("show", "zzzzzz"), "zzzzzz"),
        (1, ("delegate", "Orchard", "Nobody"), "Nobody"),
        (2, ("create", "Two", "--turnout", "lots"), "lots"),
        (2, ("create", "Two", "--min-duration", "soon"), "soon"),
        (2, ("invite", "Orchard"), "--csv"),
        (2, ("invite", "Orchard", "--csv", "absent.csv", "-o", "links.csv"), "absent.csv"),
        (2, (*new, "--closes", "2001-01-01"), "has passed"),
        (2, (*new, "--closes", "0s"), "above zero"),
        (2, (*new, "--closes", "1h"), "hour"),
        (2, (*new, "--set", "turnout"), "turnout"),
        (2, (*new, "--set", "colour=red"), "colour"),
        (2, (*new, "--text", "a", "--body", "-"), "not both"),
        (2, (*new, "--body", "We should paint it."), "--text"),
        (2, (*new, "--closes", "tomorrow"), "2027-01-31"),
        (2, ("invite", "Orchard", ""), "cannot be a name"),
        (2, ("invite", "Orchard", "Ben", "-o", "."), "directory"),
        (2, (*new, "--method", "ranked"), "option"),
        (2, ("amend", question), "what to change"),
        (2, ("delegate", "Orchard"), "--block"),
        (2, ("vote", question, "3"), "3"),
        (2, ("vote", question, "1", "1"), "at most once"),
    ]:
        error = ada.error(status, "gov", *arguments)
        assert cause in error["message"] + error["hint"], arguments
