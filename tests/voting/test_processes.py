"""Finality with real processes and real deadlines."""

import contextlib
import sys
import time
from datetime import datetime

import pytest

from tests.docs.manual import blocks, run
from tests.node.commands import User, until
from tests.relay.running import RelayProcess
from tests.voting.terminals import Terminal

pytestmark = pytest.mark.long

# The command line, on a machine whose clock has been set back by some seconds.
BACKDATED = (
    "import time; real = time.time; time.time = lambda: real() - {}; from node.cli import main; main()"
)


@pytest.fixture
def relay(tmp_path):
    with RelayProcess(tmp_path / "relay", "--rate", "0") as relay:
        yield relay


@pytest.fixture
def town(tmp_path, relay):
    """Makes a founder and her contacts. Only that is done in this process, which is quicker."""

    def people(*names):
        founder, *others = made = [Terminal(tmp_path / name).init(name, relay) for name in names]
        for other in others:
            founder.befriend(other)
        users = [User(each.home) for each in made]
        for user, each in zip(users, made, strict=True):
            user.did = each.did
        return users

    return people


def found(founder, members, witnesses=()):
    named = [*(f"--member={each.did}" for each in members), *(f"--witness={each.did}" for each in witnesses)]
    return founder.json("gov", "create", "Club", "--min-duration", "1s", *named)


def test_five_witnesses_finish_with_one_killed(town, tmp_path):
    ada, ben, cleo, *_ = five = town("ada", "ben", "cleo", "dev", "eli")
    club = found(ada, five[1:], five)
    assert (club["quorum"], club["warnings"]) == (4, [])
    with contextlib.ExitStack() as stack:
        founder, *_ = (stack.enter_context(each.serving()) for each in five)
        until(lambda: ben.json("gov", "communities"))
        question = ben.json("gov", "propose", "Club", "Paint it?", "--closes", "12s")["id"]
        until(lambda: any(each["status"] == "open" for each in ada.json("gov", "list")))
        assert ada.json("gov", "vote", question, "yes", "--timeout", "30")["status"] == "receipted"
        founder.kill()
        founder.wait()
        cast = cleo.json("gov", "vote", question, "yes", "--timeout", "30")
        assert (cast["status"], cast["receipts"], cast["needed"]) == ("receipted", 4, 4)
        results = [each.json("gov", "result", question, "--wait") for each in five[1:]]
        ben.run("gov", "export", question, "-o", tmp_path / "result")
    results.append(ada.json("gov", "result", question))  # she catches up from her mail
    for result in results:
        assert (result["final"], result["winner"], result["weights"]) == (
            True,
            "yes",
            {ada.did: 1, cleo.did: 1},
        )
    checked = User(tmp_path / "nobody").json("verify", tmp_path / "result", "--community", club["id"])
    assert set(checked["witnesses"]) == {each.did for each in five[1:]}


def test_with_the_lone_founder_offline_only_ballots_sent_in_time_count(town, monkeypatch):
    ada, ben, cleo = town("ada", "ben", "cleo")
    found(ada, [ben, cleo])
    proposal = ada.json("gov", "propose", "Club", "Paint it?", "--closes", "8s")
    question, closes = proposal["id"], datetime.fromisoformat(proposal["closes"]).timestamp()
    assert ben.json("gov", "vote", question, "yes", "--timeout", "0")["status"] == "relayed"

    time.sleep(max(0, closes + 2 - time.time()))
    assert cleo.error(2, "gov", "vote", question, "no")["code"] == "closed"
    with monkeypatch.context() as patch:
        for late in (ben, cleo):
            program = BACKDATED.format(time.time() - (closes - 7))
            patch.setattr("tests.node.commands.PROGRAM", [sys.executable, "-c", program])
            assert late.json("gov", "vote", question, "no", "--timeout", "0")["status"] == "relayed"
    assert not ben.json("gov", "result", question)["final"]

    for each in (ada, ben, cleo):
        result = each.json("gov", "result", question, "--wait")
        assert (result["final"], result["totals"]) == (True, {"yes": 1, "no": 0, "abstain": 0})
        assert result["weights"] == {ben.did: 1}
    assert cleo.json("gov", "show", question)["ballot"]["status"] == "uncounted"


def test_the_manual_as_it_is_written_but_for_its_deadline(town, tmp_path):
    town("ada")
    (tmp_path / "members.csv").write_text("Name\nBen\nCleo\n")
    founding, *rest = blocks("docs/governance.md", "sh")
    links = "bens_link=$(sed -n 2p links.csv); cleos_link=$(sed -n 3p links.csv)"
    script = "\n".join([founding.replace("--turnout", "--min-duration 1s --turnout"), links, *rest])
    said = run(tmp_path, "sh", "-ec", script.replace("--closes 3d", "--closes 10s"))
    assert "Ben voted, with a weight of 2: Tin > Slate" in said
    assert "Winner: Tin" in said
