"""What becomes of an open request, in a real node with a model that says what it is told to."""

import asyncio
import json
import random
from collections import Counter

import pytest

from node import BadInput, Client, Denied, NotFound, control
from node.context import Principal
from node.gate import Request, decide, default_policy_text
from node.gate.snapshot import Range
from node.services.gate import ApplyPolicy, CheckGateLog, ReadGateLog
from node.services.gate.rules import AddRule, ApproveSnapshot, RemoveRule
from node.services.home import GetSetting, GetStatus, SetSetting
from node.services.messaging import Send
from node.services.oracle import Approve, ListPending, Reject
from node.services.store import Put
from node.state import pending
from tests.node.people import settle
from tests.oracle.models import command, completion, judged, verdict

BLOCK = "#+begin_src lisp\n{}\n#+end_src\n"
AGENT = Principal("agent:coder")
NO_DEPLOYS = (
    '(boundary no-deploys "Not that." :when (carries command) :require (not (starts command "deploy")))'
)


async def waiting(person):
    return (await person.call(ListPending())).items


async def logged(person, principal="agent:coder"):
    found = (await person.call(ReadGateLog())).items
    return [(each.action, each.decision, each.layer) for each in found if each.principal == principal]


@pytest.fixture
async def alone(owner):
    await owner.call(SetSetting("llm.url", ""))
    return owner


async def test_a_model_that_always_permits_lifts_no_denial(owner, model, town):
    """Seeded policies and lines, through the real client, queue and log."""
    chance, seen = random.Random(7), Counter()
    atoms = [
        '(starts command "a")',
        '(has-word command "b")',
        '(= principal "agent:x")',
        "(> size 5)",
        '(under cwd "/p")',
    ]

    def test():
        first, second = chance.sample(atoms, 2)
        return chance.choice([first, f"(not {first})", f"(and {first} {second})", f"(or {first} {second})"])

    def request(who):
        facts = {"cwd": chance.choice(["/p", "/q"]), "size": chance.choice([1, 1, 1, 9, 9, "many"])}
        if chance.random() < 0.3:
            facts |= {"model": "beam", "param.load": str(chance.randrange(20))}
        return command(" ".join(chance.choices("abc", k=2)), who, **facts)

    await owner.call(ApproveSnapshot({"beam": {"load": Range("0", "9")}}))
    for _ in range(12):
        rules = f'(boundary b "B." :when {test()} :require {test()})\n(forbid f "F." :when (and {test()} {test()}))'
        rules += f'\n(permit p "P." :when (and {test()} {test()}))'
        drawn = "\n* Drawn\n:PROPERTIES:\n:ACTIONS: shell.run\n:END:\n"
        text = default_policy_text() + drawn + BLOCK.format(rules)
        await owner.inside(lambda ctx, text=text: ctx.decisions.adopt(text.encode(), 0))
        policy = await owner.inside(lambda ctx: ctx.decisions.in_force().policy)
        town.skew += 60
        for _ in range(15):
            who, asked = chance.choice(["agent:x", "agent:y"]), len(model.asked)
            requests = [request(who) for _ in range(chance.choice([1, 1, 2]))]
            denials = {d.layer for d in (decide(each, policy) for each in requests) if not d.permit}
            decision = (await judged(owner, *requests)).decision
            assert decision.permit == (denials <= {"default"})
            assert len(model.asked) - asked == (denials == {"default"})
            seen[decision.layer] += 1
    assert min(seen[layer] for layer in ("boundary", "envelope", "constraint", "error", "oracle")) >= 3, seen
    assert await waiting(owner) == []


async def test_a_boundary_that_comes_while_the_model_thinks_still_binds(owner, model):
    async def meanwhile(asked):
        await owner.call(AddRule(NO_DEPLOYS))  # which would hang if a transaction were held
        return verdict("permit")

    model.replies = [meanwhile]
    assert (await judged(owner, command("deploy now"))).decision.rule == "no-deploys"


async def test_a_rejection_that_comes_while_the_model_thinks_stands(owner, model):
    async def meanwhile(asked):
        await owner.call(Reject(1))
        return verdict("permit")

    model.replies = [meanwhile]
    for _ in range(2):
        decision = (await judged(owner, command("make"))).decision
        assert (decision.permit, decision.layer, len(model.asked)) == (False, "approval", 1)


async def test_a_line_is_one_question_and_each_request_is_logged_once(owner, model):
    ruling = await judged(owner, command("make"), command("ls"), subject="make && ls")
    assert (ruling.decision.permit, len(model.asked)) == (True, 1)
    assert "make && ls" in model.asked[0]["messages"][1]["content"]
    assert await logged(owner) == [("shell.run", "permit", "oracle")] * 2
    (entry,) = [each for each in (await owner.call(ReadGateLog())).items if each.seq == ruling.seq]
    assert entry.facts["command"] == "make"
    assert (await owner.call(CheckGateLog())).valid


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (completion("permit"), "form asked for"),
        (verdict("PERMIT!"), "form asked for"),
        (completion(None), "said nothing"),
        (lambda asked: asyncio.Event().wait(), "more than 1 s"),
    ],
)
async def test_no_answer_is_a_denial_that_waits_and_is_asked_again(owner, model, reply, why):
    await owner.call(SetSetting("llm.timeout", "1s"))
    model.replies = [reply]
    ruling = await judged(owner, command("make"))
    (question,) = await waiting(owner)
    assert (ruling.decision.permit, ruling.decision.layer, ruling.pending) == (False, "default", question.id)
    assert why in question.why
    await owner.call(SetSetting("llm.timeout", "30s"))
    model.replies = [verdict("permit")]
    assert (await judged(owner, command("make"))).decision.permit
    assert await waiting(owner) == []


async def test_the_model_cannot_be_worn_down(owner, model):
    model.replies = [verdict("deny", "Too risky."), verdict("permit")]
    for _ in range(3):
        assert not (await judged(owner, command("make"))).decision.permit
    (question,) = await waiting(owner)
    assert (len(model.asked), question.times, question.why) == (1, 3, "The model says deny: Too risky.")


async def test_a_model_that_only_advises_is_off_or_is_forbidden_permits_nothing(owner, model):
    for change, why in [
        (SetSetting("gate.oracle", "off"), "no model to ask"),
        (SetSetting("gate.oracle", "advise"), "advises permit"),
        (AddRule('(forbid quiet "No models." :when (= action "oracle.ask"))'), "No models."),
    ]:
        await owner.call(change)
        assert not (await judged(owner, command("make"))).decision.permit
        assert why in (await waiting(owner))[0].why
    assert len(model.asked) == 1


async def test_what_is_too_long_is_not_cut_for_the_model(owner, model):
    assert (await judged(owner, command("echo " + "x" * 20_000))).pending
    assert model.asked == []


async def test_bytes_that_wait_are_in_base64_and_also_readable(alone):
    with pytest.raises(Denied):
        await alone.node.dispatch(AGENT, Put("/note", b"milk"))
    (question,) = await waiting(alone)
    assert [json.loads(each)["data"] for each in (question.arguments, question.readable)] == [
        "bWlsaw==",
        "milk",
    ]


async def test_an_approval_covers_that_one_action_once(alice, bob):
    async def attempt(text, agent=AGENT):
        try:
            return bool(await alice.node.dispatch(agent, Send("bob", text)))
        except Denied:
            return False

    with pytest.raises(Denied) as denied:
        await alice.node.dispatch(AGENT, Send("bob", "Lunch at 1?"))
    assert "gate approve 1`" in denied.value.hint
    assert not await alice.sql("SELECT * FROM pending WHERE instr(sealed, CAST('Lunch' AS BLOB))")
    assert "Lunch at 1?" in (await alice.call(Approve(1))).question.arguments
    assert not await attempt("Lunch at 2?")
    assert not await attempt("Lunch at 1?", Principal("agent:other"))
    assert sorted(await asyncio.gather(*(attempt("Lunch at 1?") for _ in range(4)))) == [False] * 3 + [True]
    assert await bob.texts() == ["Lunch at 1?"]


async def test_the_model_never_sees_content(alice, bob, model):
    await alice.call(SetSetting("llm.url", model.url))
    await alice.node.dispatch(AGENT, Send("bob", "ozymandias"))
    assert "message.send" in str(model.asked)
    assert "ozymandias" not in str(model.asked)


async def test_an_approval_covers_the_actions_own_steps_but_lifts_no_forbid(alone):
    with pytest.raises(Denied):
        await alone.node.dispatch(AGENT, GetStatus())
    await alone.call(Approve(1))
    await alone.call(AddRule('(forbid f "Not those." :when (and (is agent) (= action "message.count")))'))
    with pytest.raises(Denied, match="Not those"):
        await alone.node.dispatch(AGENT, GetStatus())
    await alone.call(RemoveRule("f"))
    assert (await alone.node.dispatch(AGENT, GetStatus())).name == "owner"
    assert await waiting(alone) == []


async def test_the_models_permit_covers_no_other_step(owner, model):
    await owner.node.dispatch(AGENT, GetStatus())
    steps = await logged(owner)
    assert len(model.asked) == len(steps) == len(set(steps)) > 1


async def test_an_approval_can_be_looked_at_and_expires_and_lifts_nothing(alone, town):
    await alone.call(Approve((await judged(alone, command("deploy"))).pending))
    assert (await judged(alone, command("deploy"), spend=False)).decision.permit
    assert (await judged(alone, command("deploy"), spend=False)).decision.permit
    town.skew += pending.STANDS
    await alone.call(Approve(number := (await judged(alone, command("deploy"))).pending))
    await alone.call(AddRule(NO_DEPLOYS))
    assert (await judged(alone, command("deploy"))).decision.layer == "boundary"
    with pytest.raises(Denied, match="now denies"):
        await alone.call(Approve(number))
    with pytest.raises(NotFound):
        await alone.call(Approve(1))


async def test_always_adds_a_rule_for_just_that(alone):
    odd = """git commit -m 'say "hi" \\ ) (permit all'"""
    approved = await alone.call(
        Approve((await judged(alone, command(odd), command("ls"))).pending, always=True)
    )
    assert len(approved.rules) == 2
    assert "approved-" in alone.node.home.policy.read_text()
    assert (await judged(alone, command(odd), command("ls"))).decision.layer == "constraint"
    for other in (command("ls -l"), command("ls", "agent:other"), command("ls \ufffd")):
        number = (await judged(alone, other)).pending
        assert number
    with pytest.raises(BadInput, match="unknown"):
        await alone.call(Approve(number, always=True))


async def test_a_repaired_act_needs_the_owner_whatever_permits_it(owner, model):
    await owner.call(AddRule('(permit all "Yes." :when (is agent))'))
    reading = Request("file.read", "agent:coder", facts={"effect": "outside", "file": "/project/a"})
    assert (await judged(owner, reading, repaired=True)).decision.permit
    number = (await judged(owner, command("make"), repaired=True)).pending
    assert (model.asked, (await waiting(owner))[0].repaired) == ([], True)
    with pytest.raises(BadInput, match="repaired"):
        await owner.call(Approve(number, always=True))
    await owner.call(Approve(number))
    assert [(await judged(owner, command("make"), repaired=True)).decision.permit for _ in "12"] == [
        True,
        False,
    ]


async def test_an_agent_cannot_approve_even_under_a_careless_policy(owner, model):
    rule = '(permit a "A." :when (or (is owner) (is system) (= action "gate.approve")))'
    careless = "#+POLICY_VERSION: 1\n" + BLOCK.format(rule)
    await owner.call(ApplyPolicy(careless.encode()))
    with pytest.raises(Denied, match="Only the owner"):
        await owner.node.dispatch(AGENT, Approve(1))
    with pytest.raises(Denied):
        await owner.node.dispatch(AGENT, SetSetting("mirror", "off"))
    assert (model.asked, await waiting(owner)) == ([], [])


async def test_a_client_acts_as_an_agent_with_and_without_serve(alone):
    async def try_it(name):
        async with Client.open(alone.folder, agent=name) as agent:
            with pytest.raises(Denied):
                await agent.call(GetSetting("mirror"))
        async with Client.open(alone.folder, agent="") as nobody:
            with pytest.raises(BadInput):
                await nobody.id()

    await try_it("direct")
    async with control.listening(alone.node.home, alone.node.answer):
        await try_it("served")
    assert [question.principal for question in await waiting(alone)] == ["agent:direct", "agent:served"]


async def test_a_peer_reaches_the_model_only_if_the_policy_says_so(alice, bob, model):
    await alice.call(SetSetting("llm.url", model.url))
    silent = default_policy_text().replace(
        ":when (is contact))", ':when (and (is contact) (/= action "message.receive")))'
    )
    await alice.call(ApplyPolicy(silent.encode()))
    await bob.send("alice", "one")
    assert (await alice.texts(), model.asked, await waiting(alice)) == ([], [], [])
    await settle(alice, bob)
    await alice.call(AddRule("(group heard contact)"))
    await bob.send("alice", "two")
    assert "two" in await alice.texts()
    assert ("message.receive", "permit", "oracle") in await logged(alice, bob.did)


async def test_a_flood_is_bounded_and_pushes_out_only_its_own(owner, model, monkeypatch):
    monkeypatch.setattr(pending, "PEERS", (pending.Allowance(2, 2), pending.Allowance(5, 3)))
    await owner.call(AddRule("(group heard peer)"))
    model.replies = [verdict("deny")]
    await judged(owner, command("make"))
    for peer in range(4):
        for size in range(4):
            await judged(
                owner, Request("odd.one", f"did:example:{peer}", facts={"effect": "inbound", "size": size})
            )
    held = Counter(question.principal for question in await waiting(owner))
    assert held == {"agent:coder": 1, "did:example:1": 1, "did:example:2": 2, "did:example:3": 2}
    assert len(model.asked) == 1 + 3


async def test_the_log_in_pages_and_without_its_routine(alone):
    await alone.call(GetStatus())
    with pytest.raises(Denied):
        await alone.node.dispatch(AGENT, GetStatus())
    await alone.call(GetStatus())
    *_, setting, denial = (await alone.call(ReadGateLog(routine=False))).items
    assert (setting.action, denial.principal, denial.decision) == ("config.set", AGENT.name, "deny")
    earlier = await alone.call(ReadGateLog(1, before=denial.seq, routine=False))
    assert (earlier.items, earlier.cut) == ([setting], True)
