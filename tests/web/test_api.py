"""Who is let in, and what each route does."""

import asyncio
import hashlib
import io
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import aiohttp
import pytest
from yarl import URL

from identity.phrase import Sheet
from node import BadInput, tokens
from node.catalogue import plain
from node.online import online
from node.registry import Registry
from node.services.gate import ApplyPolicy
from node.services.messaging import File
from node.services.transfer import PIECE
from node.web import api as routes
from node.web import callers, changes, files, replies
from node.web.site import Site
from tests.frozen.examples import NEXT_PHRASE
from tests.node.people import settle
from tests.node.test_one_door import notes, policy_with
from tests.web.calling import api_of

long = pytest.mark.long

READS = '(permit reads "It may read." :when (and (= principal "agent:reader") (= effect "read")))'


@pytest.fixture
async def api(alice):
    async with api_of(alice) as api:
        yield api


@pytest.mark.parametrize("given", ["text/plain; a*", "text/plain;" + "(" * 3_000], ids=["cut", "deep"])
async def test_a_garbled_content_type_is_no_fault(api, given):
    for path in ("actions/home.id", "uploads"):
        assert await api.json("POST", path, 415, headers={"Content-Type": given}, data=b"{}") == "bad_type"
    await api.json("POST", "actions/home.id", headers={"Content-Type": "Application/JSON ; a*"}, data=b"{}")


async def private_routes(api):
    described = await api.json("GET", "openapi.json")
    return [
        (method, path)
        for path, methods in described["paths"].items()
        for method in methods
        if path.startswith("/api/") and ("/actions/" not in path or path.endswith("/home.id"))
    ]


async def test_nothing_under_the_api_answers_without_its_token(api, monkeypatch):
    monkeypatch.setattr(callers.Misses, "check", lambda self: None)
    near = api.token[:-1] + "01"[api.token[-1] == "0"]
    for method, path in await private_routes(api):
        for token in (None, near, api.token[:-1], "é"):
            assert await api.using(token).json(method, path, 401) == "unauthorized"
    stranger = api.using(None)
    await stranger.json("GET", f"session?token={api.token}", 401, headers={"Cookie": f"token={api.token}"})
    await stranger.json("GET", "session", 401, headers={"Authorization": f"Basic {api.token}"})
    assert (await api.call("home.id"))["name"] == "alice"


async def test_another_origin_is_refused_even_with_the_token(api):
    port = URL(api.url).port
    foreign = [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": f"{api.url}.elsewhere.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ]
    for method, path in [*await private_routes(api), ("GET", "/downloads/x"), ("OPTIONS", "session")]:
        for headers in foreign:
            assert await api.json(method, path, 403, headers=headers) == "wrong_origin"
    for host in (f"elsewhere.example:{port}", "127.0.0.1", f"localhost.elsewhere.example:{port}"):
        for path in ("/", "session"):
            assert await api.json("GET", path, 421, headers={"Host": host}) == "wrong_host"
    await api.json("GET", "session", headers={"Host": f"localhost:{port}", "Origin": api.url})

    linked = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    async with api.request("GET", "/", linked) as page:
        assert page.status == 200
    for use in ("iframe", "script"):
        await api.json("GET", "/api.js", 403, headers=linked | {"Sec-Fetch-Dest": use})
    for kind in ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data"):
        for path in ("actions/home.id", "uploads"):
            await api.json("POST", path, 415, data=b"{}", headers={"Content-Type": kind})


@long
async def test_behind_a_proxy_links_and_checks_use_its_origin(alice):
    async with api_of(alice, "https://Node.Example:443/") as api:
        proxied = {"Host": "node.example", "Origin": "https://node.example"}
        link = await api.json("POST", "actions/web.link", headers=proxied)
        assert link["url"].startswith("https://node.example/#token=")
        await api.json("GET", "session", 403, headers=proxied | {"Origin": "http://node.example"})


def test_where_it_listens():
    assert Site.parse("8080") == Site.parse(":8080") == Site("127.0.0.1", 8080)
    assert Site.parse("[::1]:80").origin == "http://[::1]"
    assert not any(Site.parse(each).warning for each in ("1", "localhost:1", "[::1]:1"))
    everywhere = Site.parse("0.0.0.0:1", "https://node.example")
    assert "TLS" in everywhere.warning
    assert Site.parse(*everywhere.options[1::2]) == everywhere
    for listen in ("", "localhost", "65536", "http://localhost:1", "::1:80", "0.0.0.0:1", "١٢"):
        with pytest.raises(BadInput):
            Site.parse(listen)
    for origin in ("node.example", "ftp://a", "https://a/node", "https://me@a", "https://a:x", "https://a b"):
        with pytest.raises(BadInput):
            Site.parse("1", origin)


async def test_only_the_pages_own_files_are_served_and_all_carry_the_policy(api):
    stranger = api.using(None)
    for path, status in {
        "/": 200,
        "/api.js": 200,
        "/verify": 200,
        "/api/v1/session": 401,
        "/none.js": 404,
    }.items():
        async with stranger.request("GET", path) as response:
            assert response.status == status
            assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
            assert response.headers["X-Content-Type-Options"] == "nosniff"
            assert not [
                name for name in response.headers if name.startswith(("Set-Cookie", "Access-Control"))
            ]
    for path in ("/../site.py", "/%2e%2e/page/api.js", "//api.js", "/views", "/%00.js", f"/{'a' * 300}.js"):
        async with api.session.get(URL(api.url + path, encoded=True)) as response:
            assert response.status == 404, path


@long
async def test_bad_requests_are_explained(api, monkeypatch):
    assert await api.call("home.di", 404) == "unknown_action"
    assert await api.call("message.receive", 404) == "unknown_action"  # only a peer may ask for it
    assert await api.call("home.id", 400, principal="system") == "bad_input"
    assert await api.call("message.show", 404, id="nothing") == "not_found"
    assert await api.call("archive.blocks", 400, handles=[""]) == "bad_input"
    assert await api.call("transfer.nudge", 404, party=-1) == "not_found"
    assert await api.call("message.check", 400, event="no CID") == "bad_input"
    assert await api.call("net.connect", 400, url="no URL", address="127.0.0.1") == "bad_input"
    assert await api.json("GET", "actions/home.id", 405) == "bad_method"
    as_json = {"Content-Type": "application/json"}
    nested = [b'{"arguments":%s%s,"name":"x"}' % (b"[" * depth, b"]" * depth) for depth in (64, 100_000)]
    for body in (b"{", b"[]", b"\xff", b'{"name":"\xff"}', b'{"name":"\\ud800"}', b'{"name":1e999}', *nested):
        await api.json("POST", "actions/agent.run", 400, data=body, headers=as_json)

    async def endless():
        while True:
            yield b" " * 4_096
            await asyncio.sleep(0)

    for body in (b" " * 100_000, endless()):
        assert await api.json("POST", "qr", 413, data=body, headers=as_json) == "too_large"

    async def stalled():
        yield b"{"
        await asyncio.Event().wait()

    monkeypatch.setattr(replies, "STALL", 0.01)
    await api.json("POST", "qr", 408, data=stalled(), headers=as_json)


@long
async def test_wrong_tokens_are_slowed_and_the_right_one_is_not(api):
    for _ in range(callers.MAX_WRONG):
        await api.using("wrong").json("GET", "session", 401)
    assert await api.using("wrong").json("GET", "session", 429) == "slow_down"
    await api.json("GET", "session")


@long
async def test_an_agents_token_gets_only_what_the_gate_permits(api, alice):
    await alice.store.put("/note", b"private")
    reader, wanted = await api.agent("agent:reader"), {"kind": "store", "path": "/note"}
    assert (await reader.json("GET", "session"))["principal"] == "agent:reader"
    assert await reader.call("store.list", 403) == "denied"
    await reader.json("GET", "changes", 403)
    await reader.json("POST", "downloads", 403, json=wanted)

    await alice.call(ApplyPolicy(policy_with(READS)))
    assert (await reader.download(**wanted))[1] == b"private"
    await reader.upload(b"x", 403)
    await (await api.agent("other")).call("store.list", 403)

    await alice.call(ApplyPolicy(policy_with('(permit all "It may." :when (is agent))')))
    for action, arguments in {"web.link": {}, "web.token.add": {"agent": "x"}, "web.token.list": {}}.items():
        await reader.call(action, 403, **arguments)
    await reader.json("POST", "setup/unlock", 403, json={"passphrase": "x"})
    assert (await api.call("gate.log", denied=True))["items"][-1]["principal"] == "agent:reader"


@long
async def test_tokens_are_kept_hashed_and_end(api, alice, town):
    made = await api.call("web.token.add", agent="brief")
    assert made["token"][-64:] not in repr(await alice.inside(lambda ctx: list(ctx.db.iterdump())))
    await api.call("web.token.add", 400, agent="a b")
    await api.call("web.token.add", 400, agent="late", expires="2001-01-01T00:00:00Z")
    unopened = (await api.call("web.link"))["url"].partition("=")[2]
    lasting = (await api.call("web.token.add", agent="lasting", forever=True))["token"]

    async def in_force(days):
        then = (datetime.now(UTC) + timedelta(days)).timestamp()
        held = (unopened, api.token, made["token"], lasting)
        return await alice.inside(lambda ctx: [bool(tokens.find(ctx.db, each, then)) for each in held])

    assert await in_force(6) == [True, True, True, True]
    assert await in_force(8) == [False, True, True, True]
    assert await in_force(91) == [False, False, False, True]

    await api.call("web.token.revoke", id=made["id"])
    await api.using(made["token"]).json("GET", "session", 401)
    await api.call("web.token.revoke", 404, id=made["id"])
    await api.json("DELETE", "session")
    await api.json("GET", "session", 401)


async def until_asked(person, action):
    while not await person.sql("SELECT 1 FROM decisions WHERE instr(CAST(entry AS TEXT), ?)", action):
        pass


async def next_event(stream):
    return await stream.content.readuntil(b"\n\n")


@long
async def test_a_change_is_told_and_a_read_is_none(api, monkeypatch):
    monkeypatch.setattr(changes, "HEARTBEAT", 0.01)
    async with api.request("GET", "changes") as stream:
        assert await next_event(stream) == b"data: changed\n\n"
        await api.call("store.list")
        assert [await next_event(stream) for _ in range(20)] == [b":\n\n"] * 20
        await api.call("store.put", path="/secret", data="x")
        while (event := await next_event(stream)) == b":\n\n":
            pass
        assert event == b"data: changed\n\n"


@long
async def test_revoking_or_forbidding_ends_what_is_under_way(api, alice, bob, monkeypatch):
    monkeypatch.setattr(changes, "AGENT_PAUSE", 0)
    await alice.store.put("/note", b"private")
    await alice.call(ApplyPolicy(policy_with(READS)))
    reader = await api.agent("reader")
    async with reader.request("GET", "changes") as stream:
        await next_event(stream)
        await alice.call(ApplyPolicy(policy_with("")))
        assert await stream.read() == b""

    await alice.call(ApplyPolicy(policy_with(READS)))
    ticket = await reader.json("POST", "downloads", json={"kind": "store", "path": "/note"})
    waiting = asyncio.create_task(reader.call("message.inbox", 401, wait=60))
    await until_asked(alice, "message.inbox")
    async with reader.request("GET", "changes") as stream:
        await api.call("web.token.revoke", id="agent:reader")
        await stream.read()
    await reader.json("GET", ticket["url"], 401)
    await bob.send("alice", "not for the reader")
    await alice.sync()
    assert await waiting == "unauthorized"


@long
async def test_streams_and_actions_are_rationed_and_hanging_up_frees_them(api, alice, monkeypatch):
    async def status(method, path):
        async with api.request(method, path) as response:
            return response.status

    monkeypatch.setattr(changes, "MAX_STREAMS", 1)
    async with api.request("GET", "changes"):
        await api.json("GET", "changes", 429)
    while await status("GET", "changes") == 429:
        pass
    waiting = asyncio.create_task(api.call("message.inbox", wait=600))
    await until_asked(alice, "message.inbox")
    monkeypatch.setattr(callers, "MAX_UNDER_WAY", 1)
    await api.call("home.id", 429)
    waiting.cancel()
    while await status("POST", "actions/home.id") == 429:
        pass


@long
@pytest.mark.parametrize("size", [0, 5, PIECE, 2 * PIECE + 1])
async def test_a_file_goes_up_and_comes_down(api, alice, size):
    data = random.Random(size).randbytes(size)
    sent = await api.upload(io.BytesIO(data))
    assert (sent["uploaded"]["size"], sent["sha256"]) == (size, hashlib.sha256(data).hexdigest())
    await api.call("store.put", path="/a/b.bin", uploaded=sent["uploaded"])
    assert await alice.store.get("/a/b.bin") == data
    assert (await api.download(kind="store", path="/a/b.bin"))[1] == data


@long
async def test_an_upload_that_is_cut_off_leaves_nothing(api, alice):
    async def cut():
        yield bytes(PIECE + 1)
        while not await alice.sql("SELECT 1 FROM uploads"):
            pass
        raise OSError("the file went away")

    with pytest.raises(aiohttp.ClientError):
        await api.upload(cut())
    while await alice.sql("SELECT 1 FROM uploads"):
        pass


@long
async def test_a_peers_file_is_only_ever_saved(api, alice, bob, monkeypatch):
    name, page = '../é"\u202e<b>.html', b"<script>alert(1)</script>"
    sent = await bob.send("alice", "see", files=[File(name, page, "text/html")])
    await settle(alice, bob)
    headers, body = await api.download(kind="attachment", id=sent.id, number=0)
    assert body == page
    assert (headers["Content-Type"], headers["X-Content-Type-Options"]) == (
        "application/octet-stream",
        "nosniff",
    )
    assert "sandbox" in headers["Content-Security-Policy"]
    assert headers["Content-Disposition"] == (
        f"attachment; filename=\"_____b_.html\"; filename*=UTF-8''{quote('_é___b_.html')}"
    )
    await api.json("POST", "downloads", 404, json={"kind": "attachment", "id": sent.id, "number": 1})

    monkeypatch.setattr(files, "TICKET_LIFE", 0)
    ticket = await api.json("POST", "downloads", json={"kind": "attachment", "id": sent.id, "number": 0})
    assert await api.json("GET", ticket["url"], 404) == "ticket_lapsed"


@long
async def test_shared_files_papers_and_outputs_come_down(api, alice, bob):
    import wasmtime

    data = random.Random(0).randbytes(PIECE // 2)
    await bob.store.put("/shared/x.bin", data)
    async with api_of(bob) as bobs, online(alice.node), online(bob.node):
        await bobs.call("sharing.grant", who="alice", prefix="/shared", can=["read"])
        while not (await api.call("sharing.shared"))["items"]:
            pass
        assert (await api.download(kind="store", who="bob", path="/shared/x.bin"))[1] == data

        await api.call("gov.create", name="co-op")
        paper = {"name": "plan.txt", "data": "the plan"}
        proposal = await api.call("gov.propose", community="co-op", title="Plan", files=[paper])
        headers, body = await api.download(kind="proposal", proposal=proposal["id"], number=0)
        assert (body, "plan.txt" in headers["Content-Disposition"]) == (b"the plan", True)

        module = plain(bytes(wasmtime.wat2wasm(GREETER)))
        batch = await api.call("market.run", module=module, inputs=[{"name": "a", "data": ""}], local=True)
        await api.call("market.wait", batch=batch["id"], timeout=60)
        (job,) = (await api.call("market.jobs", id=batch["id"]))["items"]
        assert (await api.download(kind="job", job=job["id"]))[1] == b"hi"

        endless = plain(bytes(wasmtime.wat2wasm(RECURSER)))
        batch = await api.call("market.run", module=endless, inputs=[{"name": "a", "data": ""}], local=True)
        await api.call("market.wait", batch=batch["id"], timeout=60)
        (job,) = (await api.call("market.jobs", id=batch["id"]))["items"]
        assert await api.json("POST", "downloads", 404, json={"kind": "job", "job": job["id"]}) == "no_output"


RECURSER = '(module (memory (export "memory") 1) (func $f (export "_start") (call $f)))'
GREETER = """(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\\08\\00\\00\\00\\02\\00\\00\\00hi")
  (func (export "_start") (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))))"""


@long
async def test_an_invitation_fits_a_qr_code(api, new_relay):
    for name in "bcde":
        await api.call("relay.add", url=(await new_relay(name)).url)
    rows = (await api.json("POST", "qr", json={"text": (await api.call("contact.invite"))["url"]}))["rows"]
    assert len(rows) <= 121
    assert {len(row) for row in rows} == {len(rows)}
    assert rows[0].startswith("11111110")
    await api.json("POST", "qr", json={"text": "x" * routes.MAX_QR})
    await api.json("POST", "qr", 413, json={"text": "é" * routes.MAX_QR})


@long
async def test_open_invitations_are_listed_and_only_the_owner_sees_their_ids(api, alice, town, relay):
    made = [await api.call("contact.invite", name=name, uses=2) for name in ("Dan", "Eve")]
    await api.call("contact.invite", goal="another")
    await api.call("contact.uninvite", invitation=made[1]["id"])
    await (dan := await town.person("dan", relay)).join(made[0]["url"])
    await settle(dan, alice)
    listed = {"id": made[0]["id"], "name": "Dan", "left": 1, "expires": made[0]["expires"]}
    assert (await api.call("contact.invitations"))["items"] == [listed]
    await alice.call(ApplyPolicy(policy_with(READS)))
    assert (await (await api.agent("reader")).call("contact.invitations"))["items"] == [listed | {"id": None}]


@long
async def test_the_sheet_is_deleted_only_by_an_owner_who_has_its_words(api, alice):
    copy = await alice.inside(lambda ctx: Path(ctx.me.sheet))
    sheet, other = copy.read_text(), Sheet(NEXT_PHRASE).text()
    await alice.call(ApplyPolicy(policy_with('(permit all "It may." :when (is agent))')))
    await (await api.agent("any")).call("home.sheet.delete", 403, phrase=sheet)
    assert await api.call("home.sheet.delete", 400, phrase=other) == "bad_phrase"
    for content in (other, "Something else"):
        copy.write_text(content)
        await api.call("home.sheet.delete", 400, phrase=sheet)
    copy.write_text(sheet)
    assert [await api.call("home.sheet.delete", phrase=sheet) for _ in range(2)] == [True, False]
    assert not copy.exists()


@long
async def test_someone_elses_service_is_served_and_described(town, alice):
    alice = await town.open(alice.folder, Registry([*Registry.installed().services, notes]))
    async with api_of(alice) as api:
        assert await api.call("notes.add", text="milk") == 1
        operation = (await api.json("GET", "openapi.json"))["paths"]["/api/v1/actions/notes.add"]["post"]
    assert operation["requestBody"]["content"]["application/json"]["schema"]["required"] == ["text"]
    assert operation["responses"]["200"]["content"]["application/json"]["schema"] == {"type": "integer"}
