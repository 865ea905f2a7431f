"""The decision log stays within its retention and stays checkable, and a filter reads only what it shows."""

from contextlib import closing

import pytest

from dag.database import connect, migrate
from node import state
from node.gate import default_policy_text
from node.services.gate import CheckGateLog, ReadGateLog
from node.services.home import SetSetting
from node.services.transfer import CollectGarbage
from node.state import decisions
from node.state.decisions import Decisions, Entry
from node.units import DAY
from tests.scale.counting import steps_of


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name, value in {"ALWAYS_KEPT": 20, "PRUNE_EVERY": 10, "PRUNED_AT_ONCE": 50}.items():
        monkeypatch.setattr(decisions, name, value)


@pytest.fixture
def db():
    db = connect(":memory:")
    migrate(db, "node", state.SCHEMA)
    yield db
    db.close()


def decided(day, principal="owner", effect="read", permit=True):
    return Entry(1, day * DAY, principal, "x.y", {"effect": effect}, permit, "", None, None, None, "")


def fill(db, days):
    for day in days:
        Decisions(db).append([decided(day)])


def days_kept(db):
    return [entry.time / DAY for _, entry, _ in Decisions(db).newest_first() if entry.action == "x.y"]


def test_it_prunes_itself_and_still_checks(db):
    fill(db, range(400))
    assert 90 < len(days_kept(db)) <= 101
    assert days_kept(db)[:91] == list(range(399, 308, -1))
    checked = Decisions(db).check()
    assert checked.is_whole
    assert checked.seq == Decisions(db).last_seq()
    assert checked.seq - checked.pruned == db.execute("SELECT count(*) FROM decisions").fetchone()[0]


def test_an_upgraded_home_keeps_its_whole_log():
    before = next(number for number, step in enumerate(state.SCHEMA) if "TABLE pruned" in step)
    with closing(connect(":memory:")) as db:
        migrate(db, "node", state.SCHEMA[:before])
        fill(db, [0])
        migrate(db, "node", state.SCHEMA)
        fill(db, range(1, 400))
        assert len(days_kept(db)) == 400


def test_a_policy_is_kept_as_long_as_a_decision_cites_it(db):
    for day in (0, 50, 100, 180):
        Decisions(db).adopt(default_policy_text().encode(), day * DAY)
    fill(db, range(220))
    assert db.execute("SELECT adopted / ? FROM policies", (DAY,)).fetchall() == [(100,), (180,)]


def test_a_jump_of_the_clock_leaves_the_latest(db):
    fill(db, [0] * 59 + [10_000])
    assert len(days_kept(db)) == 20


@pytest.mark.parametrize(
    "edits",
    [
        ["DELETE FROM decisions WHERE seq = (SELECT min(seq) FROM decisions)"],
        ["DELETE FROM pruned"],
        ["UPDATE pruned SET hash = zeroblob(32)"],
        ["UPDATE decisions SET entry = 'not JSON' WHERE seq = (SELECT min(seq) FROM decisions)"],
        [
            "UPDATE pruned SET (seq, hash) = (SELECT seq, hash FROM decisions ORDER BY seq LIMIT 1)",
            "DELETE FROM decisions WHERE seq = (SELECT seq FROM pruned)",
        ],
    ],
)
def test_a_cut_that_the_chain_does_not_record_shows(db, edits):
    fill(db, range(200))
    for edit in edits:
        db.execute(edit)
    assert not Decisions(db).check().is_whole


def test_a_break_is_never_pruned(db):
    fill(db, range(30))
    db.execute("UPDATE decisions SET entry = replace(entry, 'owner', 'other') WHERE seq = 12")
    fill(db, range(30, 300))
    checked = Decisions(db).check()
    assert (checked.is_whole, checked.seq) == (False, 11)


RARE = [
    decided(0, permit=False),
    decided(0, effect="write"),
    decided(0, "agent:a"),
    decided(0, "agent:a", permit=False),
    decided(0, "agent:b"),
    decided(0, "system", permit=False),
]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"denied": True}, [0, 3, 5]),
        ({"routine": False}, [0, 1, 2, 3, 4, 5]),
        ({"of": "agent:a"}, [2, 3]),
        ({"of": "agent:a", "denied": True}, [3]),
    ],
)
def test_a_filter_reads_no_more_in_a_longer_log(db, filters, expected):
    def read():
        found = [entry for _, entry, _ in Decisions(db).newest_first(**filters)]
        assert found[::-1] == [RARE[each] for each in expected]

    routine = [decided(0), decided(0, "system", "upkeep")]
    Decisions(db).append(RARE + routine)
    early = steps_of(db, read)
    Decisions(db).append(routine * 100)
    assert steps_of(db, read) <= early


@pytest.mark.long
async def test_gc_prunes_all_that_is_due_by_the_setting(town, alice):
    await alice.inside(lambda ctx: ctx.decisions.append([decided(ctx.now / DAY)] * 300))
    town.skew += 2 * DAY
    await alice.call(CollectGarbage())
    assert (await alice.call(CheckGateLog())).pruned == 0
    await alice.call(SetSetting("gate.retention", "1d"))
    await alice.call(CollectGarbage())
    check = await alice.call(CheckGateLog())
    assert check.valid
    assert check.pruned > 280
    cuts = [each for each in (await alice.call(ReadGateLog())).items if each.action == "gate.prune"]
    assert cuts[-1].facts["through"] == check.pruned
