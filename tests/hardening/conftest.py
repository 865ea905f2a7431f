import json

import pytest
from aiohttp import web

from node.services.home import SetSetting
from tests.node.conftest import alice, bob, new_relay, relay, server, town  # noqa: F401


class Drafter:
    """A model that gives every request one `decision`, and answers each request for a draft with `test`."""

    def __init__(self):
        self.decision, self.test, self.asked = "permit", None, []

    async def complete(self, request):
        instructions, question = (message["content"] for message in (await request.json())["messages"])
        self.asked.append(question)
        answer = (
            {"test": self.test}
            if '"test"' in instructions
            else {"decision": self.decision, "reason": "Why not."}
        )
        return web.json_response({"choices": [{"message": {"content": json.dumps(answer)}}]})


@pytest.fixture
async def model(alice):  # noqa: F811
    drafter, app = Drafter(), web.Application()
    app.router.add_post("/v1/chat/completions", drafter.complete)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    await alice.call(SetSetting("llm.url", f"http://127.0.0.1:{runner.addresses[0][1]}/v1"))
    yield drafter
    await runner.cleanup()
