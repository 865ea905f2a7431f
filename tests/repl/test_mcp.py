"""The server, as the official client sees it."""

import contextlib
import json
import re

import jsonschema
import pytest

from node import BadInput
from node.services.gate import ReadGateLog
from tests.node.commands import PROGRAM
from tests.repl.conftest import CATALOGUE, helper_of, permit

mcp = pytest.importorskip("mcp", reason="needs the mcp extra")
mcp_server = pytest.importorskip("node.mcp_server")


def connect(call, **choice):
    return mcp.Client(mcp_server.server(call, mcp_server.offered(CATALOGUE, **choice)))


async def result(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    assert not answer.is_error, answer
    assert json.loads(answer.content[0].text) == answer.structured_content
    return answer.structured_content["result"]


async def refusal(client, tool, **arguments):
    answer = await client.call_tool(tool, arguments)
    assert answer.is_error
    return answer.structured_content["error"]["code"]


async def test_the_tools_are_those_that_a_model_can_be_given():
    async with connect(None) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert len(tools) == 1 + sum(not entry.plumbing for entry in mcp_server.offered(CATALOGUE).values())
    for name, tool in tools.items():
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,44}", name)  # a client puts the server's name before it
        assert tool.description
        assert tool.input_schema["type"] == "object"
    jsonschema.Draft202012Validator.check_schema({"anyOf": [tool.input_schema for tool in tools.values()]})
    assert (tools["store_list"].annotations.read_only_hint, tools["eval"].annotations.read_only_hint) == (
        True,
        False,
    )
    assert not {"gate_approve", "config_set", "net_connect", "post_flush", "transfer_upload"} & tools.keys()


def test_a_choice_of_tools():
    chosen = mcp_server.offered(CATALOGUE, read_only=True, only=["store.schema", "home.id"])
    assert list(chosen) == ["home.id", "store.schema.list"]
    with pytest.raises(BadInput, match="names nothing"):
        mcp_server.offered(CATALOGUE, read_only=True, only=["store.put"])


async def test_a_denied_call_waits_for_the_owner_who_can_allow_it_once(ann):
    async with connect((await helper_of(ann)).call) as client:
        assert (await result(client, "home_id"))["did"] == ann.did
        denied = await client.call_tool("store_put", {"path": "/a", "data": "x"})
        await ann.evaluate(f"(gate.approve {re.search(r'gate approve ([0-9]+)', denied.content[0].text)[1]})")
        await result(client, "store_put", path="/a", data="x")
        assert await refusal(client, "store_put", path="/a", data="x") == "denied"
    assert (await ann.call(ReadGateLog(limit=1, denied=True))).items[0].principal == "agent:helper"


async def test_read_only_holds_whatever_the_policy_permits(ann):
    async with connect((await helper_of(ann, '"read" "write"')).call, read_only=True) as client:
        assert all(tool.annotations.read_only_hint for tool in (await client.list_tools()).tools)
        assert await refusal(client, "store_put", path="/a") == "unknown_action"
        assert await refusal(client, "eval", form='(store.put "/a")') == "unknown_name"
        assert (await result(client, "store_list"))["entries"] == []


async def test_eval_composes_marks_a_repair_and_cuts_what_is_too_long(ann):
    async with connect((await helper_of(ann, '"read" "write"')).call) as client:
        await result(client, "store_put", path="/a.txt", data="tides")
        example = re.search(r"(?m)^\(let .*", mcp_server._EVAL)[0]
        assert await result(client, "eval", form=example) == "tides"
        assert (await client.call_tool("eval", {"form": example[:-1]})).structured_content["repaired"][
            "tier"
        ] == 1
        assert await refusal(client, "eval", form='(store.remove "/a.txt"') == "needs_approval"
        await result(client, "store_put", path="/a.txt", data="x" * 200_000)
        cut, said = (await client.call_tool("eval", {"form": example})).content
        assert (len(cut.text), said.text[:6]) == (mcp_server.MAX_RESULT, "Cut at")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("store_stat", {}),
        ("store_stat", {"path": 1}),
        ("store_stat", {"path": "/a", "principal": "owner"}),
        ("store_put", {"path": "/a", "data": {"base64": "?"}}),
        ("gov_result", {"proposal": "x", "wait": 10**400}),
        ("eval", {"form": 1}),
    ],
)
async def test_bad_arguments_reach_no_action(tool, arguments):
    async with connect(None) as client:
        assert await refusal(client, tool, **arguments) == "bad_input"


async def test_a_bug_tells_the_agent_nothing(caplog):
    async def faulty(action):
        raise KeyError("dear diary")

    async with connect(faulty) as client:
        for tool, arguments in (("home_id", {}), ("eval", {"form": "(try (home.id) error)"})):
            said = (await client.call_tool(tool, arguments)).model_dump_json()
            assert ("unexpected" in said, "diary" in said) == (True, False)
    assert "dear diary" in caplog.text


@pytest.mark.long
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_agent_reads_the_notes_but_not_the_journal(user, tmp_path, mode):
    (tmp_path / "sea.org").write_text(f"* Tides {mode}\nHigh water is at noon.\n")
    (tmp_path / "journal.org").write_text("* Monday\nI fear high water.\n")
    user.run("memex", "add", tmp_path)
    user.run("gate", "forbid", "agent:helper", "--read", tmp_path / "journal.org")
    user.run("repl", f"(try (gate.rule.add {json.dumps(permit())}))")
    arguments = [*PROGRAM[1:], "mcp", "--as", "agent:helper", "--read-only", "--only", "memex"]
    process = mcp.StdioServerParameters(command=PROGRAM[0], args=arguments, env=user.env)
    async with contextlib.AsyncExitStack() as stack:
        with user.serving():
            client = await stack.enter_async_context(mcp.Client(process, mode=mode))
            served = await result(client, "memex_context", query="high water")
        assert served == await result(client, "memex_context", query="high water")  # it outlasts `serve`
        titles = await result(client, "eval", form=re.search(r"(?m)^\(-> .*", mcp_server._EVAL)[0])
    assert ("noon" in served["text"], "fear" in served["text"]) == (True, False)
    assert {"title": f"Tides {mode}", "file": str(tmp_path / "sea.org")} in titles
