"""Models in notes: read, studied, written back, and enforced."""

import difflib
import runpy

import pytest

from node import BadInput, Denied, NotFound
from node.context import Principal
from node.gate import Range
from node.services.gate.rules import AddEveryday, ApproveSnapshot, ReadSnapshot
from node.services.memex import provenance as p
from tests.docs.manual import blocks, run
from tests.market.conftest import market  # noqa: F401
from tests.memex.notebooks import Notebook
from tests.node.commands import User
from tests.provenance.conftest import EXAMPLE, PENDULUM

MODEL, _, TIMINGS = PENDULUM.partition("* Timings")
TIMINGS = f"* Timings{TIMINGS}"
HELPER = '(permit helper "It may." :when (and (is agent) (matches action "provenance.*")))'


def as_agent(lab, action):
    return lab.owner.node.dispatch(Principal.agent("helper"), action)


def test_the_examples_measurements_are_its_simulations():
    assert runpy.run_path(str(EXAMPLE / "simulate.py"))["table"]() in PENDULUM


async def test_the_pendulum_finds_its_gravity_and_its_limits(lab):
    call = lab.owner.call
    first = await call(p.Compare("pendulum"))
    assert [(each.shape, each.input) for each in first.biases[:2]] == [("offset", None), ("trend", "length")]
    with pytest.raises(BadInput, match="recalibrate it first"):
        await call(p.Record("pendulum", "envelope"))
    g, offset = (await call(p.Recalibrate("pendulum"))).estimates
    assert abs(g.new - 9.780) < 2 * g.error < 0.02
    assert abs(offset.new - 0.012) < 2 * offset.error < 0.001
    assert lab.file.read_text() == PENDULUM

    await call(p.Record("pendulum", "parameters"))
    second = await call(p.Compare("pendulum"))
    assert (second.biases, second.missed, second.rms < first.rms / 10) == ([], 0, True)
    with pytest.raises(BadInput, match="no more than noise"):
        await call(p.Record("pendulum", "parameters"))
    await call(p.Record("pendulum", "envelope"))
    (listed,) = await call(p.ListModels())
    assert (listed.parameters["g"], listed.envelope["amplitude"]) == (g.new, Range("0", "15"))
    assert "9.80665 (standard gravity) ->" in lab.file.read_text()


@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig crlf", "utf-16 crlf"])
@pytest.mark.parametrize("text", [PENDULUM, TIMINGS + MODEL.rstrip()], ids=["first", "last and unended"])
async def test_a_write_back_touches_only_its_rows_and_keeps_one_profile(lab, saved, text):
    encoding, end = saved.split()[0], "\r\n" if "crlf" in saved else "\n"
    lab.write({"lab.org": text.replace("\n", end).encode(encoding)})
    for what in ("profile", "parameters", "profile", "envelope", "profile"):
        await lab.owner.call(p.Record("pendulum", what))
    after = lab.file.read_bytes().decode(encoding)
    assert after.count("\n") == after.count(end)
    gone = [line for line in difflib.ndiff(text.splitlines(), after.splitlines()) if line.startswith("- ")]
    assert [line.split()[2] for line in gone] == ["g", "offset", "amplitude"]
    assert (after.count("| bias along"), after.count("\n- ["), after.count(":PROVENANCE:")) == (1, 5, 1)
    assert (await lab.owner.call(p.ListModels()))[0].envelope["amplitude"].high == "15"


async def test_tables_as_people_write_them(lab):
    rows = "\n".join(f"  | {n} | \N{MINUS SIGN}{3 * n + 1}.0{n % 3} | ok" for n in range(1, 17))
    line = f"""* Bicycle
:PROPERTIES:
:MODEL: Brompton
:END:
* Line
:properties:
:model: line
:predicts: value = -a * x - 1
:end:
  | Parameter | Value | Fit | Unit | Source |
  | a (V/m)   | 2     | Y
** Runs
  | x [m] | value (V) | note |
  | <r>   |           |      |
  |-------+-----------+------|
{rows}
  | 99    |           | to do |
  #+TBLFM: $3=1
"""
    lab.write({"lab.org": line})
    await lab.owner.call(p.Record("line", "parameters"))
    (listed,) = await lab.owner.call(p.ListModels())
    assert (round(listed.parameters["a"], 2), listed.sources["a"][:6]) == (3, "fitted")
    assert (await lab.owner.call(p.Compare("line"))).rows == 16


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("9.80665", "9,81", r"line 16: `value` is '9,81'"),
        ("1.1236", "nan", r"lab.org, line 32: `period`"),
        ("1.1236", "0", "no finite error"),
        ("|    6 |", "|   -6 |", "line 22: a range"),
        ("| offset ", "| g      ", "given twice"),
        ("| offset ", "| ofset  ", "does not use the parameter `ofset`"),
        ("| length | amplitude |", "| length | angle |", "needs one column `amplitude`"),
        ("0.5%", "tight", "a tolerance is"),
        ("2 * pi", "2 pi", "malformed"),
        (":MEASURES: pendulum", "", "needs 5 measurements"),
        (":MEASURES: pendulum", ":MODEL: pendulum\n:PREDICTS: y = x", "Two models"),
    ],
)
async def test_a_slip_is_named(lab, old, new, said):
    lab.write({"lab.org": PENDULUM.replace(old, new)})
    with pytest.raises(BadInput, match=said):
        await lab.owner.call(p.Compare("pendulum"))
    assert await lab.owner.call(p.ListModels())


async def test_nothing_is_written_while_emacs_holds_the_note(lab):
    (lab.folder / ".#lab.org").symlink_to("ada@host.1")
    with pytest.raises(BadInput, match="Emacs"):
        await lab.owner.call(p.Record("pendulum", "parameters"))
    assert lab.file.read_text() == PENDULUM


async def test_the_gate_follows_approval_and_not_the_note(lab):
    call, wide = lab.owner.call, p.Predict("pendulum", {"length": 1, "amplitude": 12})
    await call(ApproveSnapshot(envelopes={"other": {"x": Range("1")}}))
    await call(p.Approve("pendulum"))
    lab.write({"lab.org": PENDULUM.replace("|    6 |", "|   12 |", 1)})
    assert not (await call(p.ListModels()))[0].approved
    for outside in (
        wide,
        p.Predict("pendulum", {"length": 1}),
        p.Predict("pendulum", {"length": float("nan")}),
    ):
        with pytest.raises(Denied, match="holds only where"):
            await call(outside)
    await call(p.Approve("pendulum"))
    assert (await call(wide)).value == pytest.approx(2.00641, abs=1e-5)
    await call(p.Approve("pendulum", withdraw=True))
    assert list((await call(ReadSnapshot())).envelopes) == ["other"]


@pytest.mark.long
async def test_a_market_job_outside_the_envelope_is_denied_at_either_end(market):  # noqa: F811
    def job(amplitude):
        parameters = {"length": 1.0, "amplitude": amplitude}
        return market.run(model="pendulum", parameters=parameters, providers=["bob"], replicas=1)

    for name in ("bob", "alice"):
        await Notebook(market.people[name], market.town.folder / f"{name}-org").add({"lab.org": PENDULUM})
    await market.people["bob"].call(p.Approve("pendulum"))
    (declined,) = await job(40.0)
    assert "holds only where `amplitude` is from 0 to 6" in declined.orders[0].reason
    await market.alice.call(p.Approve("pendulum"))
    with pytest.raises(Denied, match="`amplitude` is from 0 to 6"):
        await job(41.0)
    assert not market.people["bob"].bench.inputs
    assert (await job(5.0))[0].state == "done"


async def test_an_agent_meets_no_hidden_model_or_measurement(lab):
    secret = TIMINGS.replace("(simulated)", ":journal:").replace("1.1236", "a secret")
    lab.write({"more.org": secret, "hidden.org": MODEL + MODEL.replace("pendulum", "swing")})
    await lab.rule(HELPER, '(forbid j "No." :when (and (= action "memex.note") (has-word tags "journal")))')
    await lab.owner.call(AddEveryday("forbid", "agent", [("read", (str(lab.folder / "hidden.org"),))]))
    assert [each.file for each in await as_agent(lab, p.ListModels())] == [str(lab.file)]
    assert (await as_agent(lab, p.Compare("pendulum"))).rows == 30
    with pytest.raises(NotFound, match="No model is called swing"):
        await as_agent(lab, p.Compare("swing"))


async def test_an_agent_writes_only_where_it_may_and_never_approves(lab):
    await lab.rule(HELPER)
    with pytest.raises(Denied, match=r"file\.write"):
        await as_agent(lab, p.Record("pendulum", "parameters"))
    await lab.owner.call(AddEveryday("permit", "agent", [("write", (str(lab.folder),))]))
    assert "agent:helper recalibrated" in (await as_agent(lab, p.Record("pendulum", "parameters"))).said
    with pytest.raises(Denied, match="Only the owner"):
        await as_agent(lab, p.Approve("pendulum"))


@pytest.mark.long
def test_the_manuals_walk_through(tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLE.parent)
    ada = User(tmp_path / "ada").init("ada")
    out = run(tmp_path, "sh", "-ec", blocks("docs/provenance.md", "sh")[0], PASSEPARTOUT_HOME=str(ada.home))
    for line in blocks("docs/provenance.md", "text")[0].splitlines():
        assert line in out
    assert ada.error(3, "memex", "provenance", "predict", "pendulum", "length=1", "amplitude=40")
    assert ada.error(2, "memex", "provenance", "predict", "pendulum", "length=long")

    ben, update = User(tmp_path / "ben").init("ben"), tmp_path / "pendulum.model"
    (notes := tmp_path / "ben-org").mkdir()
    ben.run("memex", "add", notes)
    ada.run("memex", "provenance", "share", "pendulum", "-o", update)
    *_, next_step = ben.run("memex", "provenance", "review", update).splitlines()
    ben.run(*next_step.split()[2:-1], notes / "models.org", "--force")
    assert "from 0 to 15" in ben.run("memex", "provenance", "list")
