"""Changing the policy a rule at a time, and the gate's snapshot."""

import json

import pytest

from node import BadInput, NotFound
from node.context import Principal
from node.gate import Policy, Range, Request, decide
from node.services.gate import ApplyPolicy
from node.services.gate.rules import (
    AddEveryday,
    AddRule,
    ApproveSnapshot,
    ListRules,
    ReadSnapshot,
    RemoveRule,
)
from node.services.store import ListPaths
from node.state import decisions
from tests.gate.test_editing import YAML
from tests.node.commands import User
from tests.node.people import settle

GIT = [("command", ("git",))]


async def judged(person, **facts):
    policy = await person.node.transaction(lambda within: within.decisions.in_force().policy)
    return decide(Request("shell.run", "agent:a", facts={"effect": "outside"} | facts), policy)


async def names(person):
    return [rule.name for rule in await person.call(ListRules())]


async def test_everyday_rules_are_in_force_at_once_and_leave_other_edits_unapplied(alice):
    path = alice.node.home.policy
    path.write_text(
        draft := path.read_text().replace(";; An agent", '(permit draft "D." :when true) ;; An agent')
    )
    (allowed,) = (await alice.call(AddEveryday("permit", "agent:a", GIT))).added
    (forbidden,) = (await alice.call(AddEveryday("forbid", "agent", [("command", ("git push",))]))).added
    assert not (await alice.call(AddEveryday("permit", "agent:a", GIT))).changed
    rules = [(await judged(alice, command=line)).rule for line in ("git log", "git push x", "gitk")]
    assert rules == [allowed.name, forbidden.name, ""]
    assert allowed.name in path.read_text()

    again = await alice.call(AddEveryday("permit", "agent:a", [("command", ("git push x",))]))
    assert list(again.overruled.values()) == [forbidden.name]
    for rule in (allowed, forbidden, *again.added):
        assert (await alice.call(RemoveRule(rule.name))).removed == [rule]
    assert path.read_text() == draft


async def test_everyday_rules_name_the_nodes_own_actions_too(alice):
    things = [("action", ("store.*",)), ("action", ("config.set",)), *GIT]
    amended = await alice.call(AddEveryday("permit", "agent:a", things))
    assert list(amended.overruled.values()) == ["only-the-owner-administers"]
    assert (await judged(alice, command="git")).permit
    assert (await alice.node.dispatch(Principal.agent("a"), ListPaths())).entries == []
    with pytest.raises(BadInput, match="No action is named") as slip:
        await alice.call(AddEveryday("forbid", "agent:a", [("action", ("store",))]))
    assert "`store.*`" in slip.value.hint


async def test_a_broken_file_is_left_alone_and_said_to_be(alice):
    alice.node.home.policy.write_text("half an edit")
    assert not (await alice.call(AddEveryday("permit", "agent:a", GIT))).in_file
    assert alice.node.home.policy.read_text() == "half an edit"
    assert (await judged(alice, command="git")).permit


async def test_a_yaml_policy_takes_everyday_rules(alice):
    (path := alice.node.home.folder / "policy.yaml").write_text(YAML)
    await alice.call(ApplyPolicy(YAML.encode()))
    assert (await alice.call(AddEveryday("permit", "agent:a", GIT))).in_file
    assert "(starts command" in path.read_text()
    assert (await judged(alice, command="git")).permit


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (AddRule('(permit p "P." :when (and (is agent)'), "cut off"),
        (AddRule('(boundary b "B." :require true)'), "vacuous"),
        (AddRule('(permit p "P." :when true)', "Agnets"), "did you mean `Agents`"),
        (RemoveRule("owner-acts"), "never apply another"),
        (RemoveRule("nothing"), "No rule is named"),
        (AddEveryday("permit", "claude", GIT), "agent:claude"),
        (AddEveryday("permit", "agent) true (is agent", GIT), "a principal is"),
        (AddEveryday("permit", "agent", [("host", ("https://a.example/",))]), "no scheme"),
        (AddEveryday("permit", "agent", [("read", ("/a\n* B",))]), "line break"),
    ],
)
async def test_a_bad_change_changes_nothing(alice, action, cause):
    before = await names(alice), alice.node.home.policy.read_bytes()
    with pytest.raises((BadInput, NotFound), match=cause):
        await alice.call(action)
    assert (await names(alice), alice.node.home.policy.read_bytes()) == before


async def test_a_new_process_does_not_read_the_text_again(alice, monkeypatch):
    await alice.call(AddEveryday("permit", "agent:a", GIT))
    decisions._in_force.clear()
    decisions.compiled.cache_clear()
    monkeypatch.delattr(Policy, "parse")
    assert (await judged(alice, command="git")).permit


@pytest.mark.parametrize("damage", ["DELETE FROM policy_tree", "UPDATE policy_tree SET tree = x'00'"])
async def test_without_a_usable_tree_the_text_is_read(alice, damage):
    await alice.call(AddEveryday("permit", "agent:a", GIT))
    await alice.sql(damage)
    decisions._in_force.clear()
    assert (await judged(alice, command="git")).permit


async def test_the_snapshot_is_enforced_on_every_device(town, relay, alice):
    await alice.call(ApproveSnapshot(envelopes={"gas": {"t": Range(high="9")}}))
    snapshot = await alice.call(ApproveSnapshot(roles={"agent:a": ("member",)}))
    phone = await town.link(alice, "alice", "phone", relay)
    await settle(alice, phone)
    assert await phone.call(ReadSnapshot()) == snapshot
    assert (await judged(phone, **{"model": "gas", "param.t": "10"})).layer == "envelope"


@pytest.mark.long
def test_from_the_command_line(tmp_path):
    ann = User(tmp_path / "ann").init("Ann")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    (rule,) = ann.json("gate", "allow", "agent:a", "--write", tmp_path / "link")["added"]
    assert f'"{tmp_path}/link" "{tmp_path}/real"' in rule["form"]
    assert rule["name"] in ann.run("gate", "rule", "list")
    assert "Removed" in ann.run("gate", "rule", "remove", rule["name"])
    assert (
        ann.error(2, "gate", "rule", "add", "-", stdin=b'(permit p "P." :when (is agent')["code"]
        == "malformed_form"
    )
    ann.run("gate", "forbid", "agent:a", status=2)
    envelopes = json.dumps({"envelopes": {"gas": {"t": {"low": "0", "high": "1.5"}}}}).encode()
    assert "t from 0 to 1.5" in ann.run("gate", "snapshot", "-", stdin=envelopes)
    assert "not a snapshot" in ann.error(2, "gate", "snapshot", "-", stdin=b'{"envelope": {}}')["message"]


@pytest.mark.long
def test_too_many_things_and_a_broken_yaml_policy_are_refused_in_plain_words(tmp_path):
    owner = User(tmp_path / "home")
    owner.init("Ann")
    error = owner.error(2, "gate", "allow", "agent:a", *(f"--host=h{n}.example" for n in range(1_001)))
    assert "the limit is 1,000" in error["message"]
    (tmp_path / "home/policy.yaml").write_text("version: [")
    assert "policy.org" not in str(owner.error(2, "gate", "apply"))


@pytest.mark.long
def test_no_summary_in_the_gates_help_is_cut_off(tmp_path):
    listed = User(tmp_path / "home").run("gate", "--help")
    assert "Agents:\n  hook" in listed
    assert "...\n" not in listed.partition("Options:")[2]
