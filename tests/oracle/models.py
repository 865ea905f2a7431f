"""An OpenAI-compatible server on loopback that says whatever a test wants."""

import contextlib
import inspect
import json

from aiohttp import web

from node.consulting import consult
from node.context import OWNER, Task
from node.gate import Request


def completion(content, finish="stop", **more):
    return {
        "choices": [{"message": {"role": "assistant", "content": content, **more}, "finish_reason": finish}]
    }


def verdict(decision, reason="So I think."):
    return completion(json.dumps({"decision": decision, "reason": reason}))


class Server:
    """`replies` are given in turn, and the last for ever. Each is JSON, a response, or a function that gives one."""

    def __init__(self):
        self.replies, self.asked, self.keys = [verdict("permit")], [], []

    async def handle(self, request):
        self.keys.append(request.headers.get("Authorization"))
        if request.path == "/v1/models":
            return web.json_response({"data": [{"id": "tiny"}]})
        self.asked.append(await request.json())
        reply = self.replies.pop(0) if self.replies[1:] else self.replies[0]
        reply = reply(self.asked[-1]) if callable(reply) else reply
        reply = await reply if inspect.isawaitable(reply) else reply
        return reply if isinstance(reply, web.Response) else web.json_response(reply)


@contextlib.asynccontextmanager
async def serving():
    server, app = Server(), web.Application()
    for path in ("chat/completions", "embeddings", "models"):
        app.router.add_route("*", f"/v1/{path}", server.handle)
    runner = web.AppRunner(app, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    server.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    try:
        yield server
    finally:
        await runner.cleanup()


def command(text, who="agent:coder", **facts):
    """A request to be judged. Nothing runs it."""
    return Request("shell.run", who, facts={"effect": "outside", "command": text, "cwd": "/project", **facts})


def judged(person, *requests, subject="", **options):
    return consult(Task(person.node, OWNER), requests, subject, **options)
