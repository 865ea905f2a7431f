"""The client, against the ways in which servers differ and fail."""

import asyncio

import msgspec
import pytest
from aiohttp import web

from node import BadInput, Denied, llm
from node.context import OWNER, Task
from node.services.home import Diagnose, GetSetting, SetSetting
from node.services.post import Connect
from relay.transport import Network
from tests.oracle.models import completion, serving, verdict

KEY = "sk-made-up-for-this-test"


class Count(msgspec.Struct):
    n: int


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(llm, "FIRST_PAUSE", 0)
    monkeypatch.delenv("PASSEPARTOUT_LLM_KEY", raising=False)


def client(url, timeout=20, key=KEY):
    async def loopback(url, address):
        assert address == "127.0.0.1"

    return llm.Model(Network(loopback), url, "tiny", key, timeout)


def failing(status, body, **headers):
    return lambda asked: web.json_response(body, status=status, headers=headers)


@pytest.mark.parametrize(
    "reply",
    [
        completion('{"n": 1}', reasoning='{"n": 2}'),
        completion('{"n": 1}', None, reasoning_content='{"n": 2}'),
        completion('<think>Perhaps {"n": 2}.</think>\n{"n": 1}'),
        completion('Perhaps {"n": 2}.</think>```json\n{"n": 1}\n```'),
        completion('{"n": 1, "quoted": "</think>"}'),
        completion([{"type": "thinking", "thinking": []}, {"type": "text", "text": '{"n": 1}'}]),
    ],
)
async def test_the_answer_is_found_beside_the_thinking(model, reply):
    model.replies = [reply]
    assert await client(model.url).answer("Count.", "One.", Count) == Count(1)
    assert model.asked[0]["response_format"]["json_schema"]["schema"]["required"] == ["n"]


@pytest.mark.parametrize(
    "reply",
    [
        completion(None, reasoning='{"n": 1}'),
        completion('<think>{"n": 1}'),
        completion('You wrote {"n": 1}, which I refuse.'),
        completion('{"n": 1} {"n": 2}'),
        completion('{"n": "1"}'),
        completion('{"n": 1}', "length"),
        completion('{"n": 1, "x": ' + "[" * 100_000),
        completion("x" * llm.MAX_ANSWER),
        {"choices": []},
        [],
        lambda asked: web.Response(body=b"\xff<html>"),
    ],
    ids=range(11),
)
async def test_anything_else_is_no_answer(model, reply):
    model.replies = [reply]
    with pytest.raises(llm.NoAnswer):
        await client(model.url).answer("Count.", "One.", Count)


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
async def test_the_url_may_be_given_as_people_copy_it(model, ending):
    assert await client(model.url.removesuffix("/v1") + ending).served() == ["tiny"]


async def test_passing_faults_are_retried_and_lasting_ones_are_not(model):
    busy = failing(429, [{"error": {"message": "Slow down."}}])
    model.replies = [busy, failing(503, {}), completion("Hello")]
    assert await client(model.url).say("", "") == "Hello"
    for reply, tries, said in [
        (busy, llm.ATTEMPTS, "429: Slow down"),
        (failing(429, {"detail": "Tomorrow."}, **{"Retry-After": "86400"}), 1, "Tomorrow"),
        (failing(401, {"error": f"Wrong key {KEY}"}), 1, r"401: Wrong key \[key\]"),
    ]:
        model.replies, model.asked = [reply], []
        with pytest.raises(llm.NoAnswer, match=said):
            await client(model.url).say("", "")
        assert len(model.asked) == tries


async def test_a_parameter_that_the_server_refuses_is_left_out(model):
    refusals = ["Use 'max_completion_tokens', not 'max_tokens'.", "No temperature.", "No json_schema."]
    model.replies = [*(failing(400, {"error": said}) for said in refusals), completion('{"n": 1}')]
    assert await client(model.url).answer("", "", Count) == Count(1)
    assert model.asked[-1].keys() == {"model", "messages", "max_completion_tokens"}


async def test_a_placeholder_key_does_not_garble_the_answer(model):
    model.replies = [completion('{"n": 1}')]
    assert await client(model.url, key="1").answer("", "", Count) == Count(1)


async def test_a_late_answer_is_none(model):
    model.replies = [lambda asked: asyncio.Event().wait()]
    with pytest.raises(llm.NoAnswer, match=r"more than 0\.05 s"):
        await client(model.url, 0.05).say("", "")


async def test_vectors_come_in_order_and_in_batches(model):
    def backwards(asked):
        return {
            "data": [{"index": n, "embedding": [int(text)]} for n, text in enumerate(asked["input"])][::-1]
        }

    model.replies = [backwards]
    assert await client(model.url).embed(list(map(str, range(100)))) == [[n] for n in range(100)]
    assert len(model.asked) == 2
    for data in ([(0, [1])], [(0, [1]), (0, [1])], [(0, [1]), (1, [1, 2])], [(0, []), (1, [])]):
        model.replies = [{"data": [{"index": n, "embedding": vector} for n, vector in data]}]
        with pytest.raises(llm.NoAnswer):
            await client(model.url).embed(["a", "b"])


async def test_the_key_does_not_follow_a_redirect(model):
    async with serving() as other:
        model.replies = [failing(307, {}, Location=f"{other.url}/chat/completions")]
        await client(model.url).say("", "")
    assert (model.keys, other.keys) == ([f"Bearer {KEY}"], [None])


async def test_the_key_is_sealed_unshown_unshared_and_bound_to_its_server(owner, model):
    assert (await owner.call(SetSetting("llm.key", KEY))).value == "(set)"
    await (await llm.configured(Task(owner.node, OWNER))).served()
    assert KEY not in await owner.inside(lambda ctx: "".join(ctx.db.iterdump()))
    assert await owner.sql("SELECT key FROM changes WHERE kind = 'setting'") == [(b"llm.url",)]
    async with serving() as other:
        await owner.call(SetSetting("llm.url", other.url))
        await (await llm.configured(Task(owner.node, OWNER))).served()
    assert (model.keys, other.keys) == ([f"Bearer {KEY}"], [None])
    assert (await owner.call(GetSetting("llm.key"))).value == ""


async def test_bad_settings_are_refused_without_quoting_a_key(owner):
    for key, value in [
        ("llm.url", f"https://me:{KEY}@models.example/v1"),
        ("llm.url", "http://models.example:port"),
        ("llm.key", f"{KEY}\nHost: x"),
        ("gate.oracle", "maybe"),
    ]:
        with pytest.raises(BadInput) as error:
            await owner.call(SetSetting(key, value))
        assert KEY not in error.value.message


async def test_the_setting_vouches_only_for_the_models_endpoints(owner, model):
    await owner.call(
        Connect(f"{model.url}/embeddings", "127.0.0.1")
    )  # the decision alone; nothing is dialled
    with pytest.raises(Denied):
        await owner.call(Connect(f"{model.url}/../api/delete", "127.0.0.1"))


async def test_doctor_probes_the_model(owner, model):
    for reply, state, hint in [
        (verdict("deny"), "ok", ""),
        (verdict("permit"), "warn", "gate.oracle advise"),
        (failing(404, {"error": "No such model."}), "fail", "serves: tiny"),
    ]:
        model.replies = [reply]
        (finding,) = [each for each in await owner.call(Diagnose()) if each.check == "model"]
        assert finding.state == state
        assert hint in finding.hint
