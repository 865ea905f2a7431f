"""Forms against a real node: results compose, the gate judges each call, and a repair is distrusted."""

import json

import jsonschema
import pytest

from node import Denied
from node.catalogue import plain
from node.lisp import Environment, Malformed, run
from node.registry import Registry
from node.services.gate import ReadGateLog
from node.services.home import SetSetting
from tests.node.people import settle
from tests.oracle.models import completion
from tests.repl.conftest import CATALOGUE, helper_of

PATHS = "(map :path (:entries (store.list)))"


def test_every_action_that_a_caller_can_ask_for_is_listed_with_a_schema():
    declared = Registry.installed().actions.values()
    assert set(CATALOGUE) == {each.name for each in declared if each.effect != "inbound"}
    for entry in CATALOGUE.values():
        assert list(entry.schema["properties"]) == list(entry.parameters)
        assert "#/$defs" not in json.dumps([entry.schema, entry.result_schema])


@pytest.mark.parametrize(("given", "held"), [("é", "é".encode()), ({"base64": "/w=="}, b"\xff")])
def test_bytes_are_text_where_they_can_be(given, held):
    arguments = {"who": "bob", "files": [{"name": "a", "data": given}]}
    jsonschema.validate(arguments, CATALOGUE["message.send"].schema)
    assert CATALOGUE["message.send"].action(arguments).files[0].data == held
    assert plain([held]) == [given]


async def test_results_pass_from_service_to_service(alice, bob):
    await bob.evaluate('(map (fn (text) (message.send "alice" text)) (list "lunch at one" "rain"))')
    await settle(alice, bob)
    copied = await alice.evaluate("""
        (def lunch (-> (message.inbox) (filter (fn (m) (contains (:text m) "lunch"))) first))
        (store.put "/plan.txt" (:text lunch))
        (store.read "/plan.txt" (:version (store.stat "/plan.txt")))""")
    assert copied == "lunch at one"


async def test_the_gate_judges_each_call_as_the_agents(ann):
    helper = await helper_of(ann)
    with pytest.raises(Denied, match=r"store\.put"):
        await helper.evaluate('(store.put "/me" (:did (home.id)))')
    assert await helper.evaluate('(try (config.set "notarize" "on") (:code error))') == "denied"
    logged = [each for each in (await ann.call(ReadGateLog())).items if each.principal == "agent:helper"]
    assert [(each.action, each.decision) for each in logged] == [
        ("home.id", "permit"),
        ("store.put", "deny"),
        ("config.set", "deny"),
    ]


@pytest.fixture
async def environment(ann):
    await ann.evaluate('(store.put "/a" "x")')
    return Environment(ann.call, CATALOGUE)


@pytest.mark.parametrize("text", [PATHS[:-2], PATHS + ")", f"```lisp\n{PATHS}\n```"])
async def test_a_repaired_form_reads_and_is_marked(environment, text):
    outcome = await run(environment, text)
    assert (outcome.value, outcome.repaired.tier, outcome.repaired.text.count(PATHS)) == (["/a"], 1, 1)
    assert not (await run(environment, PATHS)).repaired


@pytest.mark.parametrize(
    "text", ['(store.remove "/a"', "(store.remove “/a”)", '(try (map store.remove (list "/a', '(wipe "/a"']
)
async def test_a_repaired_form_changes_nothing_without_approval(environment, text):
    await environment.evaluate("(def wipe (fn (path) (store.remove path)))")
    asked, answers = [], [True, False]

    async def approve(call):
        asked.append(call)
        return answers.pop()

    for approval in (None, approve):
        with pytest.raises(Denied, match="had to be repaired"):
            await run(environment, text, approval)
    assert await environment.evaluate(PATHS) == ["/a"]
    await run(environment, text, approve)
    assert await environment.evaluate(PATHS) == []
    assert asked == ['(store.remove :path "/a" :recursive false :purge false)'] * 2


async def test_a_repaired_definition_is_not_kept(environment):
    outcome = await run(environment, '(def wipe (fn () (store.remove "/" :recursive true')
    assert "not kept" in outcome.repaired.diagnostics[-1]
    assert "wipe" not in environment.defined


async def test_the_model_repairs_what_rules_cannot(ann, environment, model):
    with pytest.raises(Malformed, match="write a string"):
        await run(environment, "(store.stat '/a')")
    await ann.call(SetSetting("llm.url", model.url))
    mended = ['(:path (store.stat "/a"))', '(store.remove "/a")']
    model.replies = [completion(json.dumps({"text": text})) for text in mended]
    outcome = await run(environment, "(:path (store.stat '/a'))")
    assert (outcome.value, outcome.repaired.tier) == ("/a", 2)
    with pytest.raises(Denied, match="had to be repaired"):
        await run(environment, "(store.stat '/a')")
    assert await environment.evaluate(PATHS) == ["/a"]
