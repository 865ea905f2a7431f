"""`serve --web` and `web`, as real processes: the first run, unlocking, restarts, services and testnets."""

import contextlib
import json
import sys
from pathlib import Path

import aiohttp
import pytest

from tests.node.commands import User, until
from tests.web.calling import Api

pytestmark = pytest.mark.long


@contextlib.asynccontextmanager
async def page_of(user, *options):
    """What it first said, and its API."""
    command = ("--json", "serve", "--web", "0", *options)
    with user.log.open("ab") as log, user.start(*command, stderr=log) as process:
        try:
            said = json.loads(process.stdout.readline())
            url, _, token = said["url"].partition("/#token=")
            async with aiohttp.ClientSession() as session:
                yield said["status"], Api(session, url.rstrip("/"), token)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert "Traceback" not in user.log.read_text()
    assert "ppt1_" not in user.log.read_text()


async def step(api, name, /, status=200, **arguments):
    return await api.json("POST", f"setup/{name}", status, json=arguments)


async def test_from_an_invitation_to_a_locked_home_and_a_new_machine(server, tmp_path):
    ann, ben = User(tmp_path / "ann").init("ann", server), User(tmp_path / "ben")
    invitation = ann.json("invite")["url"]
    async with page_of(ben) as (status, api):
        assert (status, (await api.json("GET", "session"))["state"]) == ("setup", "new")
        assert await api.call("home.id", 409) == "not_ready"
        await step(api.using(None), "create", 401, name="mallory", invitation=invitation)
        assert await step(api, "create", 400, name="ben") == "no_relay"
        assert await step(api, "create", 400, name="ben", invitation=invitation[:90]) == "bad_invitation"
        assert await step(api, "unlock", 409, passphrase="x") == "wrong_state"
        assert not ben.home.exists()

        made = await step(api, "create", name="ben", invitation=invitation, passphrase="sésame")
        assert (made["joined"]["did"], made["trouble"]) == (ann.did, None)
        assert await step(api, "create", 409, name="again", relay=server.url) == "wrong_state"
        await api.call("store.put", path="/kept", data="safe")
        await api.call("mirror.update")
        assert ben.json("id")["did"] == made["did"]  # through `serve`, so with no passphrase
        agent, browser = (await api.agent("helper")).token, api.token

    async with page_of(ben) as (status, api):
        assert status == "locked"
        await step(api.using(agent), "unlock", 403, passphrase="sésame")
        assert await step(api, "unlock", 403, passphrase="sesame") == "wrong_passphrase"
        await step(api.using(browser), "unlock", passphrase="sésame")
        for token in (api.token, browser):
            assert (await api.using(token).call("home.id"))["did"] == made["did"]

    async with page_of(User(tmp_path / "new")) as (_, api):
        await step(api, "recover", 400, sheet="these are not the words")
        assert (await step(api, "recover", sheet=made["sheet"]))["did"] == made["did"]
        assert (await api.download(kind="store", path="/kept"))[1] == b"safe"


async def test_links_and_tokens_at_a_terminal(tmp_path):
    ann = User(tmp_path / "ann")
    async with page_of(ann) as (_, api):
        ann.init("ann")  # meanwhile, at a terminal
        until((ann.home / "control.sock").exists)
        assert ann.error(5, "serve", "--web", "0")["code"] == "already_serving"
        taken = User(tmp_path / "other").error(2, "serve", "--web", api.url.removeprefix("http://"))
        assert taken["code"] == "cannot_listen"
        assert (await api.call("home.id"))["name"] == "ann"
    assert ann.error(1, "web")["code"] == "not_serving"

    made = ann.json("web", "token", "add", "agent:helper", "--expires", "3d")
    async with page_of(ann, "--no-link") as (_, api):
        assert not api.token
        url, _, token = ann.run("web").strip().partition("/#token=")
        assert url == api.url
        await api.using(token).call("home.id")
        await api.using(made["token"]).call("home.id", 403)
        assert "agent:helper" in ann.run("web", "token", "list")
        ann.run("web", "token", "revoke", "owner")
        await api.using(token).call("home.id", 401)


@pytest.mark.skipif(sys.platform != "linux", reason="reads a systemd unit")
def test_a_service_serves_the_page_and_keeps_links_out_of_its_log(tmp_path):
    ann = User(tmp_path / "ann").init("ann")
    ann.env["XDG_CONFIG_HOME"] = str(tmp_path / "config")
    ann.run("passphrase", "--file", "-", stdin=b"secret")
    ann.error(2, "serve", "--install", "--web", "0")
    unit = Path(ann.json("serve", "--install", "--web")["file"]).read_text()
    assert '"serve" "--web" "127.0.0.1:7480" "--no-link"\n' in unit


def test_the_description_needs_no_home(tmp_path):
    described = json.loads(User(tmp_path / "none").run("web", "openapi"))
    assert described["paths"]["/api/v1/actions/message.send"]["post"]["x-effect"] == "write"


async def test_a_running_testnet_gains_pages(tmp_path):
    user, where = User(tmp_path / "none"), ("--dir", tmp_path / "net")
    try:
        assert "web" not in user.json("testnet", "up", "--nodes", 1, "--relays", 1, *where)["nodes"][0]
        (node,) = user.json("testnet", "up", "--web", *where)["nodes"]
        async with aiohttp.ClientSession() as session:
            assert (await Api(session, *node["web"].split("/#token=")).call("home.id"))["did"] == node["did"]
    finally:
        user.run("testnet", "down", *where)
