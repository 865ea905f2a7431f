"""schemathesis makes requests from the OpenAPI description, as the owner of a throw-away home.

The node has a transport that dials nothing, and each path that an action would open is moved into the test's folder.
PASSEPARTOUT_EXAMPLES sets how many requests each operation gets.
"""

import asyncio
import contextlib
import os
import re
import time
import zlib

import hypothesis
import pytest
from hypothesis.errors import Unsatisfiable

from node import tokens
from node.runtime import World
from relay.transport import Unreachable
from tests.node.people import Person, settle
from tests.web.calling import api_of

pytestmark = pytest.mark.long

EXAMPLES = int(os.environ.get("PASSEPARTOUT_EXAMPLES", "6"))
LEFT_OUT = {
    **dict.fromkeys(["gate.check", "gate.reach", "gate.probe"], "they look at this machine's own files"),
    **dict.fromkeys(["memex.embed", "memex.embed.watch"], "they may download a model"),
    **dict.fromkeys(["http.changes", "memex.watch", "post.listen"], "they never end"),
}
ON_DISK = ("memex.", "memory.", "provenance.", "device.")
PATHS = ("folder", "file", "to", "sheet")
WAITS = ("wait", "timeout", "patience")
ENDINGS = (".block", ".remove", ".leave", ".withdraw", ".forget", ".revoke")


class Nowhere:
    def __init__(self, admit):
        pass

    async def request(self, *arguments, **options):
        raise Unreachable("this test dials nothing")

    def websocket(self, url):
        raise Unreachable("this test dials nothing")


async def furnished(api, bob, folder):
    """Real values for some arguments, so that requests get beyond looking them up."""
    (folder / "notes").mkdir()
    (folder / "notes" / "a.org").write_text("* Rent\n:PROPERTIES:\n:ID: rent\n:END:\nIt is due.\n")
    await api.call("memex.add", folder=str(folder / "notes"))
    sent = await api.call("message.send", who="bob", text="hello", files=[{"name": "a", "data": "b"}])
    await api.call("group.create", name="team", members=["bob"])
    await api.call("store.put", path="/a/b", data="{}")
    await api.call("gov.create", name="co-op", members=["bob"])
    proposal = await api.call("gov.propose", community="co-op", title="Plan")
    return {
        **dict.fromkeys(["who", "trustee", "member"], "bob"),
        "id": sent["id"],
        "group": "team",
        "community": "co-op",
        "proposal": proposal["id"],
        "path": "/a/b",
        "prefix": "/a",
        "note": "rent",
        "query": "rent",
        "version": (await api.call("store.stat", path="/a/b"))["version"],
    }


def confined(value, folder, key=None):
    match value:
        case str() if key in PATHS:
            return f"{folder}/{re.sub(r'[/.]', '_', value)}.org"
        case dict():
            return {name: confined(each, folder, name) for name, each in value.items()}
        case list():
            return [confined(each, folder) for each in value]
    return value


def tamed(name, body, real, folder):
    if not isinstance(body, dict):
        return body
    if name.startswith(ON_DISK):
        body = confined(body, folder / "notes")
    if name == "config.set" and "embed" in str(body.get("key")):
        body = body | {"value": "off"}
    if zlib.crc32(ascii(body).encode()) % 4 and not name.endswith(ENDINGS):
        body = body | {key: real[key] for key in real.keys() & body.keys() if isinstance(body[key], str)}
    return body | {key: min(body[key], 0.01) for key in WAITS if type(body.get(key)) in (int, float)}


def campaign(api, described, real, folder):
    import requests
    import schemathesis
    from schemathesis.checks import not_a_server_error
    from schemathesis.specs.openapi import checks

    schema = schemathesis.openapi.from_dict(described)
    schema.config.generation.update(with_security_parameters=False)  # or most would stop at the token
    schema.validate()
    wanted = [
        not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    modes = schemathesis.GenerationMode
    faults, statuses, session = {}, [], requests.Session()
    session.trust_env = False

    def exercise(operation, name, mode, examples):
        @hypothesis.settings(
            max_examples=examples, phases=["generate"], suppress_health_check=list(hypothesis.HealthCheck)
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode))
        def ask(case):
            case.body = tamed(name, case.body, real, folder)
            headers = {"Authorization": f"Bearer {api.token}"}
            with contextlib.suppress(requests.ReadTimeout):  # it waits for a peer, as it should
                response = case.call(api.url, session=session, headers=headers, timeout=3)
                statuses.append(response.status_code)
                try:
                    case.validate_response(response, checks=wanted)
                except schemathesis.errors.FailureGroup as failures:
                    faults[name] = f"{case.body!a:.300}: {[str(each)[:400] for each in failures.exceptions]}"

        ask()

    with session:
        for operation in (found.ok() for found in schema.get_all_operations()):
            if (name := operation.definition.raw["operationId"]) not in LEFT_OUT:
                exercise(operation, name, modes.POSITIVE, EXAMPLES)
                if operation.method.upper() == "POST":
                    with contextlib.suppress(Unsatisfiable):  # nothing is invalid, as for an upload
                        exercise(operation, name, modes.NEGATIVE, max(1, EXAMPLES // 3))
    return faults, statuses


async def test_no_request_gets_a_server_error_or_an_undescribed_answer(alice, bob, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with api_of(alice) as api:
        real = await furnished(api, bob, tmp_path)
    await settle(alice, bob)
    async with Person.at(alice.folder, World(transport=Nowhere)) as cut_off, api_of(cut_off) as api:
        api.door.first = tokens.row_for(api.token, None, time.time(), None)._replace(used=float("inf"))
        described = await api.json("GET", "openapi.json")
        faults, statuses = await asyncio.to_thread(campaign, api, described, real, tmp_path)
    print({status: statuses.count(status) for status in sorted(set(statuses))})
    assert not faults, "\n".join(f"{name} {fault}" for name, fault in faults.items())
    assert statuses.count(200) > len(statuses) / 10
