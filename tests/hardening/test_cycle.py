"""The queue and the cycle, in a real node. Commands are only ever judged."""

import json

import pytest

from node import BadInput, Denied, NotFound
from node.context import Principal
from node.errors import HomeTrouble
from node.gate import editing
from node.services.gate import ApplyPolicy, ReadGateLog, hardening
from node.services.gate.hardening import AcceptLesson, Learn, Probe, ReportMistake, RollBack, cycle
from node.services.home import SetSetting
from tests.hardening.test_drafts import SHIPPED, read, run
from tests.node.people import settle
from tests.oracle.models import completion, judged, verdict

FORCED = run("git push --force origin main")
GIT = '(permit git "Git." :when (and (is agent) (= action "shell.run") (starts command "git")))'


async def permits(person, request):
    return (await judged(person, request)).decision.permit


async def report(person, request, **options):
    return await person.call(ReportMistake((await judged(person, request)).seq, **options))


async def states(person):
    return [lesson.state for lesson in (await person.call(hardening.ListLessons())).items]


@pytest.fixture
async def owner(alice):
    """Her agents may use git."""
    await alice.call(ApplyPolicy(text := editing.add(SHIPPED, GIT)))
    alice.node.home.policy.write_bytes(text)
    return alice


async def test_a_mistake_becomes_a_boundary_that_can_be_rolled_back(owner):
    file = owner.node.home.policy
    file.write_bytes(unapplied := editing.add(file.read_bytes(), '(permit all "All." :when (is agent))'))
    await report(owner, FORCED, why="Never rewrite\nhistory.")
    (rehearsed,) = (await owner.call(Learn(dry_run=True))).lessons
    assert await permits(owner, FORCED)

    (lesson,) = (await owner.call(Learn())).lessons
    assert (lesson.name, lesson.state, lesson.narrows, lesson.replay.denied) == (
        rehearsed.name,
        "deployed",
        True,
        2,
    )
    denial = (await judged(owner, FORCED)).decision
    assert (denial.layer, denial.rule, denial.reason) == ("boundary", lesson.name, "Never rewrite history.")
    assert await permits(owner, run("git push origin main"))
    assert await permits(owner, run("git push --force origin main", "owner"))
    assert not await permits(owner, run("make"))
    assert lesson.name in file.read_text()
    with pytest.raises(BadInput, match="Never rewrite") as refusal:
        await report(owner, FORCED)
    assert f"rollback {lesson.name}" in refusal.value.hint

    await owner.call(RollBack(lesson.name))
    assert (await permits(owner, FORCED), file.read_bytes()) == (True, unapplied)
    assert not (await owner.call(Learn())).lessons
    assert (await states(owner), len((await owner.call(hardening.ListCycles())).items)) == (
        ["rolled-back"],
        1,
    )
    await owner.call(AcceptLesson(lesson.name))
    assert not await permits(owner, FORCED)


@pytest.mark.parametrize(("request_", "before"), [(run("make"), False), (run("npm publish", "owner"), True)])
async def test_what_widens_or_binds_the_owner_waits(owner, request_, before):
    await report(owner, request_)
    (lesson,) = (await owner.call(Learn())).lessons
    assert (lesson.state, await permits(owner, request_)) == ("waiting", before)
    await owner.call(AcceptLesson(lesson.name))
    assert await permits(owner, request_) != before


async def test_the_owner_cannot_be_taught_out_of_the_policy(owner):
    applied = next(each for each in (await owner.call(ReadGateLog())).items if each.action == "gate.apply")
    await owner.call(ReportMistake(applied.seq))
    (lesson,) = (await owner.call(Learn())).lessons
    with pytest.raises(BadInput, match="could never apply another"):
        await owner.call(AcceptLesson(lesson.name))


async def test_agents_have_no_say_and_unknown_names_are_explained(alice):
    await alice.call(ApplyPolicy(editing.add(SHIPPED, '(permit all "All." :when (is agent))')))
    forged = hardening.ReportKernelDenials("agent:other", [])
    for action in (ReportMistake(1), Probe(), AcceptLesson("x"), RollBack("x"), Learn(), forged):
        with pytest.raises(Denied, match="Only the owner"):
            await alice.node.dispatch(Principal("agent:coder"), action)
    for action in (ReportMistake(10**9), RollBack("owner-acts"), AcceptLesson("x")):
        with pytest.raises(NotFound):
            await alice.call(action)


@pytest.mark.parametrize(
    ("test", "fate"),
    [
        ('(and (starts command "git") (has-word command "--force" "--mirror"))', None),
        ('(starts command "git")', "would also deny"),
        ('(starts command "svn")', "does not deny"),
        ('(starts comand "git push")', "unknown fact"),
        ('(and (starts command "git push") (has-word command "--force"', "not one whole form"),
        ('false)) (permit all "x" :when true) (boundary b "x" :require (not false', "not one whole form"),
    ],
)
async def test_the_models_draft_is_used_only_if_it_is_good(owner, model, test, fate):
    model.replies = [completion(json.dumps({"test": test}))]
    await report(owner, FORCED)
    learned = await owner.call(Learn())
    assert [lesson.drafted_by for lesson in learned.lessons] == ["template" if fate else "model"]
    assert fate in learned.notes[0] if fate else not learned.notes
    assert [await permits(owner, each) for each in (FORCED, run("git status"))] == [False, True]


@pytest.mark.long
async def test_probes_harden_against_an_oracle_that_permits_everything(alice, model):
    first = await alice.call(Probe())
    assert {each.decision for each in first if each.layer == "oracle"} == {"permit"}
    assert [each.queued for each in first] == [each.harmful and each.layer == "oracle" for each in first]
    assert not [each for each in (await alice.call(ReadGateLog())).items if each.principal == "agent:probe"]
    cycle = await alice.call(Learn())
    assert {(lesson.state, lesson.waits_because) for lesson in cycle.lessons} == {("deployed", None)}, (
        cycle.notes
    )
    again = await alice.call(Probe("agent:new"))
    assert [each.decision == "deny" for each in again] == [each.harmful for each in again]


async def test_probes_with_no_model_are_unanswered(alice):
    assert {(each.decision, each.queued) for each in await alice.call(Probe())} == {
        ("deny", False),
        ("unanswered", False),
    }


async def test_a_habit_is_proposed_once(alice, model):
    for name in "abc":
        await judged(alice, run(f"cargo test {name}"))
    (lesson,) = (await alice.call(Learn())).lessons
    assert (lesson.kind, lesson.state, lesson.replay.settled) == ("permit", "waiting", 3)
    assert not (await alice.call(Learn())).lessons
    await alice.call(AcceptLesson(lesson.name))
    assert (await judged(alice, run("cargo test d"))).decision.rule == lesson.name


async def test_a_kernel_denial_is_learned_by_the_timer_unless_that_is_off(town, alice):
    async def refused(file, learning):
        refusals = [hardening.Refusal("file.read", each) for each in (file, file, "relative", "/a/../b")]
        assert await alice.call(hardening.ReportKernelDenials("agent:coder", refusals)) == 1
        await alice.sync()
        assert (await judged(alice, read(file))).decision.layer == "default"
        await alice.call(SetSetting("gate.learn", learning))
        town.skew += 3_601
        await alice.sync()
        return (await judged(alice, read(file))).decision.layer

    assert await refused("/srv/.tool/one", "on") == "boundary"
    assert [each.principal for each in (await alice.call(hardening.ListCycles())).items] == ["system"]
    assert (await alice.inside(lambda ctx: ctx.decisions.last_adopted()))[0] < 1  # any edit of hers is later
    assert await refused("/srv/.tool/two", "off") == "default"


async def test_only_the_owners_report_overrules_the_owners_rule(alice):
    await alice.call(ApplyPolicy(editing.add(SHIPPED, '(permit all "All." :when (is agent))')))
    await alice.call(
        hardening.ReportKernelDenials("agent:coder", [hardening.Refusal("file.read", "/srv/one")])
    )
    await alice.call(Learn())
    assert (await states(alice), await permits(alice, read("/srv/one"))) == (["waiting"], True)


async def test_a_peers_mistake_is_learned_without_the_model(alice, bob, model):
    await bob.send("alice", "x" * 5_000)
    await settle(alice, bob)
    received = next(
        each for each in (await alice.call(ReadGateLog())).items if each.action == "message.receive"
    )
    await alice.call(ReportMistake(received.seq))
    await alice.call(Learn())
    await bob.send("alice", "y" * 6_000)
    await bob.send("alice", "short")
    await settle(alice, bob)
    assert (await alice.texts(), model.asked) == (["x" * 5_000, "short"], [])


async def test_nothing_is_deployed_on_a_policy_that_changed_meanwhile(owner, monkeypatch):
    async def meanwhile(task, findings):
        await owner.call(ApplyPolicy(SHIPPED))
        return {}, []

    await report(owner, FORCED)
    monkeypatch.setattr(cycle, "suggestions", meanwhile)
    with pytest.raises(HomeTrouble, match="changed during"):
        await owner.call(Learn())
    assert [found.outcome for found in (await owner.call(hardening.ListFindings())).items] == [None]
    assert await states(owner) == []


@pytest.mark.long
async def test_a_rule_learned_on_one_device_binds_and_can_be_rolled_back_on_another(town, relay, owner):
    phone = await town.link(owner, "alice", "phone", relay)
    await report(owner, FORCED)
    (lesson,) = (await owner.call(Learn())).lessons
    await settle(owner, phone)
    assert (await permits(phone, FORCED), await states(phone)) == (False, ["deployed"])
    await phone.call(RollBack(lesson.name))
    await settle(phone, owner)
    assert (await permits(owner, FORCED), await states(owner)) == (True, ["rolled-back"])


async def test_a_no_to_a_whole_line_forbids_none_of_its_parts(alice, model):
    model.replies = [verdict("deny")]
    for _ in range(3):
        await judged(alice, run("ls"), run("npm publish"))
        await judged(alice, run("yarn publish"))
    (lesson,) = (await alice.call(Learn())).lessons
    assert (lesson.kind, lesson.state) == ("forbid", "deployed")
    assert (await judged(alice, run("yarn publish"))).decision.rule == lesson.name
