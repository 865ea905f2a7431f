import json
import re

import pytest

from node import ballots
from node.errors import BadInput
from tests.node.commands import User

# One election: two for Beech > Ash > Cedar, and one for Cedar > Ash = Beech.
GRID = "Voter,Ash,Beech,Cedar\nAnn,2,1,3\nBo,2,1,\nCy,2,2,1\n"
PREFLIB = """# DATA TYPE: toi
# NUMBER VOTERS: 3
# ALTERNATIVE NAME 1: Ash
# ALTERNATIVE NAME 2: Beech
# ALTERNATIVE NAME 3: Cedar
2: 2,1
1: 3, {1, 2}
"""
OLD_PREFLIB = "3\n1,Ash \n2,Beech \n3,Cedar \n3,3,2\n2,2,1,3\n1,3,{1,2}\n"
DOCUMENT = {
    "members": ["a", "b", "c"],
    "options": ["x", "y"],
    "majority": "1/2",
    "no_reverse_beat_path": False,
    "delegations": [["a", "community", "b"], ["c", "area", None]],
    "ballots": {"b": {"x": 2, "y": -1}},
}


def document(**changes):
    return json.dumps(DOCUMENT | changes)


def counted(text, status_quo=None):
    return ballots.read(text.encode(), status_quo).counted()


@pytest.mark.parametrize(
    "text",
    [
        GRID,
        PREFLIB,
        OLD_PREFLIB,
        "\ufeff\n" + PREFLIB.replace("\n", "\r\n\r\n"),
        "\ufeffTrees, 2026;;\r\nSeats;1\r\n;;;\r\n"
        + GRID.replace(",", ";").replace("Voter", "VOTER")
        + "Total;6;4;4",
        GRID.replace("Voter", ""),
        GRID.replace("Voter", "Wähler"),
        "Ash,Beech,Cedar\n2,1,3\n2.0,1.0,n/a\n,,1",
        "Ash\tBeech\tCedar\tWeight\n2\t1\t3\t2\n2\t2\t1\t1\n1\t2\t3\t0",
        "Timestamp,Tree? [Ash],Tree? [Beech],Tree? [Cedar],Why\n1/2/26,2nd,First choice,,Shade\n,2nd,1st\n,,,1st",
        "Name,2nd Choice,1st choice,Rank 3\nAnn,Ash,Beech,Cedar\nBo,ASH,beech.,Beech\nCy,Ash = Beech,Cedar",
        "Count,Ballot\n2,Beech > Ash > Cedar\n1,cedar>ash=beech",
    ],
)
def test_every_layout_gives_the_same_count(text):
    count = counted(text)
    assert (count.winner, count.ranks, count.status_quo_rank) == (
        "Beech",
        {"Beech": 1, "Ash": 2, "Cedar": 3},
        None,
    )
    assert [(win.direct.ayes, win.direct.noes) for win in count.why.wins] == [(2, 0), (2, 1)]


def test_an_option_can_be_the_status_quo():
    for count in (counted(GRID, "beech"), counted(GRID.replace("Beech", "Status Quo"))):
        assert (count.winner, count.ranks, count.status_quo_rank) == (None, {"Ash": 2, "Cedar": 3}, 1)
    assert counted(PREFLIB, "Ash").winner == "Beech"
    with pytest.raises(BadInput, match="No option is called"):
        counted(GRID, "Oak")


def test_an_option_may_have_the_name_of_a_column_that_is_usually_passed_over():
    assert counted("Date,Fig,Time\n1,2,9:30").ranks == {"Date": 1, "Fig": 2}


def test_what_was_left_out_is_said():
    assert "Why" in ballots.read(b"A,B,Why\n1,2,Shade").notes[0]
    assert "read as options" in ballots.read(b"Choice 1,Choice 2\n2,1").notes[0]
    assert '"z"' in ballots.read(document(ballots={"z": {}}).encode()).notes[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\n", "is empty"),
        ("A,B\n1E+00,2", 'Line 2 has "1E+00"'),
        ("1,2,3\n2,1,3", "no headings"),
        ("Voter,Ash,Beech", "no ballots"),
        ("Voter,Ash,Beech\nAnn,x,x", "holds ranks"),
        (GRID + "ann,1,2,3", 'Lines 2 and 5 are both the ballot of "ann"'),
        (GRID + "Di,0,1,2", 'Line 5 has "0" under "Ash"'),
        (GRID + "Di,1,2,10", 'Line 5 has "10" under "Cedar"'),
        (GRID + "Di,1,yes", 'Line 5 has "yes" under "Beech"'),
        (GRID + "Di,1,2,3,4", "Line 5 has more cells"),
        (GRID.replace("Cedar", "ASH"), 'has "ASH" twice'),
        (GRID.replace("Beech", ""), "no heading for column 3"),
        ("Weight,A,B\n1.000,1,2", 'Line 2 has the weight "1.000"'),
        ("Ranking\n" + ">".join(map(str, range(200))), "too many"),
        (PREFLIB.rpartition("1: 3")[0], "says that it has 3 voters, but its orders have 2"),
        (PREFLIB + "1: 1,1", "Line 8 ranks an alternative twice"),
        (PREFLIB + "1: 4", "Line 8 ranks an alternative that the file does not name"),
        (PREFLIB + "1: {1,2", "Line 8 is not an order"),
        (PREFLIB + "1: 1 2", "Line 8 is not an order"),
        (PREFLIB.replace("toi", "wmd"), "not rankings"),
        (OLD_PREFLIB[:16], "ends before"),
        (document()[:-9], "cannot be counted"),
        (document(balots={}), "unknown field `balots`"),
        (document(delegations=[["a", "world", "b"]]), "world"),
        (document(options=["x", "y", "x"]), '"x" is listed twice'),
        (document(options=[], ballots={}), "no option"),
        (document(ballots={"a": {"w": 1}}), '"w", which is not an option'),
        (document(ballots={"a": {"x": 2**40}}), "Expected `int` <"),
        (document(majority="3/0"), 'majority cannot be "3/0"'),
        (document(turnout="1e999999"), "turnout cannot be"),
        (document(method="yes-no"), 'the one option "yes"'),
        (document().replace('{"b": ', '{"b": {}, "b": '), '"b" is given twice'),
    ],
    ids=lambda value: value[-24:],
)
def test_what_could_only_be_guessed_at_is_refused(text, said):
    with pytest.raises(BadInput, match=re.escape(said)):
        counted(text)


def test_the_command_needs_no_home(tmp_path):
    user = User(tmp_path / "nobody")
    result = user.json("gov", "tally", "-", stdin=document().encode())
    assert (result["winner"], result["ranks"], result["weights"]) == ("x", {"x": 1, "y": 3}, {"b": 2})

    (file := tmp_path / "votes.txt").write_text(GRID.replace("Beech", '"Be\x1b[2J\nech"'))
    said = user.run("gov", "tally", file)
    assert said.startswith("Winner: Be\\x1b[2J ech\n")
    assert "\x1b" not in said
    assert user.json("gov", "tally", file, "--status-quo", "cedar", "--majority", "70%")["winner"] is None
    assert "status quo" in user.error(2, "gov", "tally", file, "--majority", "2/3")["message"]
    assert not user.home.exists()
