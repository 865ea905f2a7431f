"""A service in another package reaches every surface, behind the gate; and a broken one harms nothing else."""

import contextlib
import json
import sys
import urllib.error
import urllib.request

import pytest

from node import BadInput
from node.registry import Registry
from node.services.home import Diagnose, Identify
from tests.install import packages
from tests.node.commands import PROGRAM, User

LINK = "https://tides.example/table"
READS = '(permit reads "It may read." :when (and (= principal "agent:a") (= action "bookmarks.list")))'
ADDS = """(permit adds "It may keep tide tables."
  :when (and (= principal "agent:a") (= action "bookmarks.add") (= site "tides.example")))"""


@pytest.fixture
def ann(tmp_path, server):
    ann = User(tmp_path / "ann")
    ann.env["PYTHONPATH"] = str(packages.example(tmp_path / "site"))
    return ann.init("Ann", server)


@pytest.mark.long
def test_its_actions_are_commands_with_help(ann, tmp_path, server):
    assert "Plug-ins:\n  bookmarks   Keep links, and send them" in ann.run("--help")
    assert "remove  Forget a link." in ann.run("bookmarks")
    said = ann.run("bookmarks", "add", "--help")
    assert "bookmarks add [OPTIONS] URL" in said
    assert "What to call it." in said
    assert "Did you mean `bookmarks`?" in ann.run("bookmark", status=2)

    assert ann.json("bookmarks", "add", LINK, "--title", "Tides\x1b[2J")["id"] == 1
    ann.run("call", "bookmarks.add", "https://moon.example")
    assert r"Tides\x1b[2J" in ann.run("bookmarks", "list", "--grep", "TIDES")
    assert "Cut at 1" in ann.run("bookmarks", "list", "--limit", 1)
    assert ann.error(1, "bookmarks", "remove", 7)["message"] == "There is no bookmark 7."
    assert ann.error(2, "bookmarks", "add", "tides")["message"] == "That is not a link."

    ben = User(tmp_path / "ben").init("Ben", server)
    ann.befriend(ben)
    ann.run("bookmarks", "send", 2, "Ben")
    assert ben.texts("inbox") == ["https://moon.example"]
    assert ann.run("bookmarks", "remove", 2) == ""

    del ann.env["PYTHONPATH"]
    assert ann.error(2, "bookmarks", "list")["code"] == "usage"
    assert ann.json("doctor")["ok"]


@pytest.mark.long
async def test_every_surface_offers_it_and_the_gate_judges_each(ann):
    mcp = pytest.importorskip("mcp", reason="needs the mcp extra")
    token = ann.run("web", "token", "add", "agent:a").split()[0]
    line = [*PROGRAM[1:], "mcp", "--as", "agent:a"]
    program = mcp.StdioServerParameters(command=PROGRAM[0], args=line, env=ann.env)

    async def over_each(url, *, permitted):
        status = 0 if permitted else 3
        ann.run("bookmarks", "add", f"{url}/line", "--as", "agent:a", status=status)
        ann.run("repl", "--as", "agent:a", f'(bookmarks.add "{url}/repl")', status=status)
        assert post("actions/bookmarks.add", {"url": f"{url}/api"})[0] == (200 if permitted else 403)
        assert (await tools.call_tool("bookmarks_add", {"url": f"{url}/mcp"})).is_error != permitted

    def post(route, body):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"{origin}/api/v1/{route}", json.dumps(body).encode(), headers)
        try:
            answer = urllib.request.urlopen(request)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, json.load(answer)

    with contextlib.ExitStack() as stack:
        serve = stack.enter_context(ann.start("serve", "--web", "127.0.0.1:0", "--no-link", "--json"))
        stack.callback(serve.terminate)
        origin = json.loads(serve.stdout.readline())["url"].rstrip("/")
        async with mcp.Client(program) as tools:
            await over_each(LINK, permitted=False)
            assert ann.json("bookmarks", "list") == []
            for rule in ("(declare site hostname)", ADDS, READS):
                ann.run("gate", "rule", "add", rule)
            await over_each(LINK, permitted=True)
            await over_each("https://casino.example", permitted=False)
            assert "bookmarks_list" in {tool.name for tool in (await tools.list_tools()).tools}
        kept = [each["url"] for each in post("actions/bookmarks.list", {})[1]["items"]]
    assert kept == [f"{LINK}/{surface}" for surface in ("mcp", "api", "repl", "line")]
    judged = [each["decision"] for each in ann.json("gate", "log") if each["action"] == "bookmarks.add"]
    assert judged == ["deny"] * 4 + ["permit"] * 4 + ["deny"] * 4
    assert any(path.endswith("/bookmarks.add") for path in ann.json("web", "openapi")["paths"])


START = "from node.actions import *\nservice = Service('odd', __name__)\n"


def declaring(name="odd.do", effect="read", base="Action[int]", body="pass"):
    return f"{START}@service.action({name!r}, {effect!r}, 'x:y')\nclass Do({base}): {body}"


UNFIT = {
    "import nothing_such": "ModuleNotFoundError",
    "def (": "SyntaxError",
    "print('hello'); raise SystemExit": "SystemExit",
    "service = 7": "is not a Service",
    START.replace("'odd'", "'store'"): "the name store is taken",
    START + "service.keep('k', 'a:B'); service.keep('k', 'a:C')": "the kind of item k is taken",
    declaring("home.id"): "the action home.id is taken",
    declaring("store_put"): "the action store.put is taken",
    declaring(effect="reed"): "the effect of odd.do",
    declaring(effect="inbound", base="Inbound"): "has no TYPE",
    declaring(body="thing: Service"): "JSON cannot carry",
    declaring(body="thing: 'Unknown'"): "JSON cannot carry",
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source):
        monkeypatch.syspath_prepend(packages.plug_in(tmp_path / "site", "odd", source))
        return Registry.installed()

    yield install
    sys.modules.pop("odd", None)


@pytest.mark.parametrize(("source", "reason"), UNFIT.items(), ids=UNFIT.values())
def test_one_that_does_not_fit_is_set_aside(install, capsys, source, reason):
    registry = install(source)
    assert [reason in fault.reason for fault in registry.faults] == [True]
    assert not registry.plugins
    assert registry.actions["home.id"] is Identify.declared
    assert not capsys.readouterr().out


@pytest.mark.long
@pytest.mark.parametrize(
    "mistake",
    [
        "service.schema = ['CREATE TABLE odd (a); CREATE TABLE parties (a)']",
        "service.schema = ['CREATE TABLE odd (a)']; service.attend(Do(), 'SELECT b FROM odd')",
    ],
)
async def test_so_is_one_whose_sql_fails_and_doctor_says_so(install, town, alice, mistake):
    alice = await town.open(alice.folder, install(f"{declaring()}\n{mistake}"))
    assert await alice.sql("SELECT name FROM sqlite_schema WHERE name = 'odd'") == []
    (finding,) = (each for each in await alice.call(Diagnose()) if each.check == "plug-in")
    assert (finding.state, "its SQL failed" in finding.message) == ("fail", True)
    with pytest.raises(BadInput) as refusal:
        await alice.call(sys.modules["odd"].Do())
    assert "its SQL failed" in refusal.value.hint


@pytest.mark.long
async def test_going_back_to_an_earlier_release_of_one_does_not_lock_the_home(install, town, alice):
    await town.open(alice.folder, install(START + "service.schema = ['CREATE TABLE odd (a)']"))
    sys.modules["odd"].service.schema = []
    alice = await town.open(alice.folder, Registry.installed())
    assert "later release" in alice.node.registry.faults[0].reason
    assert (await alice.call(Identify())).name == "alice"


@pytest.mark.long
def test_the_command_of_a_broken_one_says_why_it_is_missing(ann, tmp_path):
    packages.plug_in(tmp_path / "site", "odd", "print('hello'); import nothing_such")
    assert "nothing_such" in ann.error(2, "odd", "do")["message"]
    assert ann.json("bookmarks", "list") == []
