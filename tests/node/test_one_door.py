"""No handler can be reached round the gate."""

import ast
import inspect
import re
import sqlite3
import typing
from pathlib import Path
from types import NoneType

import msgspec
import pytest

from dag.bases import to_base64url
from identity.didcomm import Message
from node import BadInput, Client, Denied, control, dispatch, lisp
from node.actions import Action, Declaration, Inbound, Service
from node.catalogue import Catalogue, plain
from node.context import OWNER, SYSTEM, Context, Later, Principal, Task
from node.gate import default_policy_text
from node.online import online
from node.registry import Registry
from node.services.gate import ApplyPolicy, CheckGateLog, ReadGateLog
from node.services.home import SetSetting
from node.services.messaging import Notarize
from node.services.post import Connect, Sync
from node.services.transfer import Uploaded
from tests.node.people import post, settle
from tests.web.calling import api_of

SOURCE = Path(dispatch.__file__).parent
ACTIONS = Registry.installed().actions
SAMPLES = {str: "x" * 16, bytes: b"x", bytes | Uploaded: b"x", int: 1 << 20, bool: False, list: []}


def sample(declared):
    """An action with any arguments of the right types."""
    if declared.arguments is Connect:
        return Connect("http://127.0.0.1:9", "127.0.0.1")
    return sample_of(declared.arguments)


def sample_of(kind):
    if (origin := typing.get_origin(kind)) is typing.Literal:
        return typing.get_args(kind)[0]
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        hints = typing.get_type_hints(kind, localns={"Declaration": Declaration})
        return kind(
            *(sample_of(hints[field.name]) for field in msgspec.structs.fields(kind) if field.required)
        )
    return SAMPLES.get(kind, SAMPLES.get(origin))


def as_form(name):
    arguments = plain(sample(ACTIONS[name])).items()
    return f"({name} {' '.join(f':{key} {lisp.show(value)}' for key, value in arguments)})"


def policy_with(rule):
    return (default_policy_text() + f"\n#+begin_src lisp\n{rule}\n#+end_src\n").encode()


@pytest.fixture
def loaded(monkeypatch):
    """The names of the actions whose handlers have been fetched, which is the only way to one."""
    names = []
    for way in ("load", "load_together"):
        load = getattr(Declaration, way)
        monkeypatch.setattr(Declaration, way, lambda self, load=load: names.append(self.name) or load(self))
    return names


async def contents(person):
    def dump(ctx):
        return [line for line in ctx.db.iterdump() if "decisions" not in line[:60]]

    return await person.inside(dump)


@pytest.fixture
async def shut(alice, bob):
    """Alice, under a policy that forbids everything, with mail at the relay and a timer due."""
    await bob.send("alice", "hello")
    await alice.inside(lambda ctx: ctx.timers.set(Notarize()))
    await alice.inside(lambda ctx: ctx.decisions.adopt(policy_with('(forbid all "No." :when true)'), 0))
    return alice


async def test_every_action_is_stopped_on_every_surface(shut, bob, loaded):
    before, node = await contents(shut), shut.node

    async with control.listening(node.home, node.answer):
        socket = await control.Remote.connect(node.home)
        for declared in ACTIONS.values():
            for surface in (shut.call, socket.call, Task(node, OWNER).upkeep):
                with pytest.raises(Denied):
                    await surface(sample(declared))
            with pytest.raises(Denied):
                await shut.inside(lambda ctx, declared=declared: ctx.dispatch(sample(declared)))
        await socket.close()

    logged = await shut.sql("SELECT count(*) FROM decisions")
    async with online(node):
        while await shut.sql("SELECT count(*) - 2 FROM decisions") < logged:  # listening, and the timer
            pass
    assert (loaded, await contents(shut)) == ([], before)


async def test_every_action_is_stopped_in_the_repl(shut, loaded):
    before, catalogue = await contents(shut), Catalogue.of()
    for name in catalogue:
        with pytest.raises(Denied, match=re.escape(name)):
            await lisp.evaluate(as_form(name), shut.call, catalogue)
    assert (loaded, await contents(shut)) == ([], before)


async def test_every_tool_is_stopped_over_mcp(shut, loaded):
    mcp = pytest.importorskip("mcp", reason="needs the mcp extra")
    from node import mcp_server

    before, catalogue = await contents(shut), mcp_server.offered(Catalogue.of())
    async with mcp.Client(mcp_server.server(Client._of(shut.node, "guest").call, catalogue)) as client:
        for name, entry in catalogue.items():
            calls = [
                ("eval", {"form": as_form(name)}),
                (name.replace(".", "_"), plain(sample(ACTIONS[name]))),
            ]
            for call in calls[: 1 if entry.plumbing else 2]:
                assert (await client.call_tool(*call)).structured_content["error"]["code"] == "denied", name
    assert (loaded, await contents(shut)) == ([], before)


@pytest.mark.long
async def test_every_action_is_stopped_over_http(alice, loaded):
    async with api_of(alice) as owner:
        agent = await owner.agent("guest")
        await alice.inside(lambda ctx: ctx.decisions.adopt(policy_with('(forbid all "No." :when true)'), 0))
        loaded.clear()
        before = await contents(alice)
        for api in (owner, agent):
            for name in Catalogue.of():
                assert await api.call(name, 403, **plain(sample(ACTIONS[name]))) == "denied", name
            await api.upload(b"x", 403)
            await api.json("GET", "changes", 403)
            await api.json("POST", "downloads", 403, json={"kind": "store", "path": "/x"})
    assert (loaded, await contents(alice)) == ([], before)


async def test_every_type_of_message_is_stopped(alice, bob, loaded):
    await alice.call(ApplyPolicy(policy_with('(forbid none "No." :when (= effect "inbound"))')))
    packer, card = await bob.inside(lambda ctx: (ctx.me.packer(), ctx.me.card))
    sender, address = (await bob.id()).address, (await alice.id()).address
    kinds = alice.node.registry.inbound
    for kind in kinds.values():
        body = {**msgspec.to_builtins(sample(kind.declared)), "content": "x"}
        shown = {"card": to_base64url(card.encode())}
        message = Message(type=kind.TYPE, body=body, sender=sender, to=[address], passepartout=shown)
        await post(packer, packer.anoncrypt(packer.sign(message), address), address)
    loaded.clear()
    assert [reason.partition(":")[2] for reason in await alice.rejections()] == [" No."] * len(kinds)
    assert {ACTIONS[name].effect for name in loaded} == {"upkeep", "connect"}


def test_only_dispatch_loads_a_handler_or_makes_its_context():
    calls = {
        (str(path.relative_to(SOURCE)), ast.unparse(call.func))
        for path in SOURCE.rglob("*.py")
        if path.parent not in (SOURCE / "gate", SOURCE / "gate" / "proving")  # their `Context` is another
        for call in ast.walk(ast.parse(path.read_text()))
        if isinstance(call, ast.Call)
    }

    def users(name):
        return {path for path, called in calls if re.search(rf"\b{name}$", called)}

    assert users("declared.load") == users("load_together") == users("Task") == {"dispatch.py"}
    assert users("Context") == {"dispatch.py", "context.py"}  # a Task's transactions, after its decision


def test_no_module_imports_another_services_handlers_or_calls_its_own():
    handlers = {name for each in ACTIONS.values() for name in (each.handler, each.together)}
    declaring = {
        declared.arguments.__module__ for declared in ACTIONS.values()
    }  # services within a package too
    for path in SOURCE.rglob("*.py"):
        own = path.relative_to(SOURCE).parts[:2]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("node.services."):
                for alias in node.names:
                    assert f"{node.module}:{alias.name}" not in handlers, path
                    parts = [*node.module.split("."), alias.name]
                    module = SOURCE.parent.joinpath(*parts).with_suffix(".py").exists()
                    inner = (".".join(parts) if module else node.module) not in declaring
                    assert not inner or own == ("services", parts[2]), path


@pytest.mark.parametrize("declared", ACTIONS.values(), ids=ACTIONS)
def test_each_declaration_matches_its_handler(declared):
    handler = declared.load()
    given, arguments, result = typing.get_type_hints(handler).values()
    assert given is (Task if inspect.iscoroutinefunction(handler) else Context)
    assert arguments == declared.arguments
    assert result in (declared.result, Later[declared.result])
    assert (declared.effect == "inbound") == issubclass(arguments, Inbound)
    assert arguments.__doc__
    if declared.together:
        hints = typing.get_type_hints(declared.load_together())
        assert list(hints.values()) == [
            Context,
            list[arguments],
            list[None if result is NoneType else result],
        ]


# Someone else's service, with its handlers in this file.
notes = Service("notes", __package__, ["CREATE TABLE notes (text TEXT)"])


@notes.action("notes.add", "write", "test_one_door:add_note")
class AddNote(Action[int]):
    text: str
    notarize: bool = False


def add_note(ctx, action):
    ctx.db.execute("INSERT INTO notes VALUES (?)", (action.text,))
    if action.notarize:
        ctx.dispatch(SetSetting("notarize", "on"))
    return ctx.db.execute("SELECT count(*) FROM notes").fetchone()[0]


async def test_a_nested_action_keeps_its_principal_and_decisions_survive_the_rollback(town, alice):
    alice = await town.open(alice.folder, Registry([*Registry.installed().services, notes]))
    agent = Principal("agent:scribe")
    with pytest.raises(Denied):
        await alice.node.dispatch(agent, AddNote("one"))
    await alice.call(ApplyPolicy(policy_with('(permit scribe "It may." :when (is agent))')))
    assert await alice.node.dispatch(agent, AddNote("one")) == 1
    with pytest.raises(Denied, match="Only the owner"):
        await alice.node.dispatch(agent, AddNote("secret", notarize=True))
    assert await alice.sql("SELECT * FROM notes") == [("one",)]
    last = (await alice.call(ReadGateLog(limit=2))).items
    assert [(d.principal, d.action, d.decision) for d in last] == [
        ("agent:scribe", "notes.add", "permit"),
        ("agent:scribe", "config.set", "deny"),
    ]
    assert await alice.call(AddNote("two", notarize=True)) == 2
    with pytest.raises(Denied):
        await alice.node.dispatch(SYSTEM, AddNote("three"))


async def test_a_peer_is_told_when_our_gate_denies_them(alice, bob):
    rule = '(forbid long "Keep it short." :when (and (= action "message.receive") (> size 9000)))'
    await alice.call(ApplyPolicy(policy_with(rule)))
    sent = await bob.send("alice", "x" * 9_001)
    await settle(alice, bob)
    refused = await bob.show(sent.id)
    assert (refused.status, refused.reason) == (
        "refused",
        "They said: The gate denied message.receive: Keep it short.",
    )
    await bob.send("alice", "short")
    assert await alice.texts() == ["short"]


async def test_what_the_gate_denies_as_a_message_does_not_come_in_by_sync(alice, bob):
    rule = '(forbid long "Keep it short." :when (and (= action "message.receive") (> size 9000)))'
    await alice.call(ApplyPolicy(policy_with(rule)))
    await bob.send("alice", "x" * 9_001)
    await bob.send("alice", "lost")
    await alice.lose_mail()
    await bob.send("alice", "short")
    await settle(alice, bob)
    assert await alice.texts() == ["lost", "short"]


async def test_the_snapshot_is_enforced_and_a_bad_policy_is_never_adopted(alice):
    alice.node.home.policy.write_bytes(policy_with('(forbid all "No." :when true)'))
    await alice.call(Sync())
    with pytest.raises(BadInput, match="could never apply another"):
        await alice.call(ApplyPolicy(alice.node.home.policy.read_bytes()))
    with pytest.raises(BadInput, match=r"line \d+"):
        await alice.call(ApplyPolicy(policy_with("(forbid")))
    assert await alice.sql("SELECT * FROM policies") == []


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE decisions SET entry = replace(entry, 'owner', 'other') WHERE seq = 1",
        "DELETE FROM decisions WHERE seq = 2",
        "UPDATE decisions SET hash = zeroblob(32) WHERE seq = 3",
        "DELETE FROM decisions WHERE seq = (SELECT max(seq) FROM decisions)",
    ],
)
async def test_the_log_is_a_chain_without_content(alice, bob, edit):
    await alice.send("bob", "ozymandias")
    assert not await alice.sql("SELECT * FROM decisions WHERE entry LIKE '%ozymandias%'")
    assert (await alice.call(CheckGateLog())).valid
    with sqlite3.connect(alice.node.home.database) as db:
        db.execute(edit)
    db.close()
    await alice.id()
    assert not (await alice.call(CheckGateLog())).valid
