"""An action's declaration as a command."""

import enum
import json
from datetime import UTC, datetime
from typing import Literal

import click
import pytest
from click.testing import CliRunner
from msgspec import Struct, field

from node import BadInput
from node.actions import Action, Service
from node.cli import call, root, session

service = Service("odd", __name__)


class Point(Struct):
    x: int


class Colour(enum.Enum):
    RED = "red"


@service.action("odd.do", "read", "none:none")
class Do(Action[None]):
    sure: bool
    tags: list[str]
    sender: str = field(name="from")
    counts: list[int]
    home: str = "here"
    careful: bool = True
    share: float | None = None
    size: Literal[1, 2] = 1
    colour: Colour | None = None
    content: bytes = b""
    when: datetime | None = None
    points: list[Point] = field(default_factory=list)


@pytest.fixture
def typed(monkeypatch):
    """The action that some words make."""

    class Recorder:
        def call(self, action):
            self.action = action

    def typed(*words):
        recorder = Recorder()
        monkeypatch.setattr(session, "run", lambda work, agent: work(recorder))
        command = call.commands_of([service])["odd"]
        CliRunner().invoke(command, ["do", *words], catch_exceptions=False, standalone_mode=False)
        return recorder.action

    return typed


LEAST = ("--no-sure", "--tags", "a", "ann", "1")


def test_required_fields_are_arguments_and_the_rest_keep_their_defaults(typed):
    assert typed(*LEAST, "2") == Do(False, ["a"], "ann", [1, 2])


def test_each_type_is_typed_in_its_own_way(typed, tmp_path):
    (file := tmp_path / "file").write_bytes(b"\xff")
    words = "--with-home there --no-careful --share .5 --size 2 --colour red --when 2030-01-02T00:00Z"
    action = typed(*LEAST, *words.split(), "--content", str(file), "--points", '{"x": 3}')
    when = datetime(2030, 1, 2, tzinfo=UTC)
    assert action == Do(
        False, ["a"], "ann", [1], "there", False, 0.5, 2, Colour.RED, b"\xff", when, [Point(3)]
    )


@pytest.mark.parametrize(
    "words",
    [
        LEAST[1:],
        LEAST[:-1],
        (*LEAST, "x"),
        (*LEAST, "9" * 30),
        (*LEAST, "--size=3"),
        (*LEAST, "--points={"),
        (*LEAST, '--points={"y": 1}'),
        (*LEAST, "--points=" + "[" * 10_000),
        (*LEAST, "--content=/no/such/file"),
    ],
    ids=lambda words: words[-1][:20],
)
def test_mistakes_are_refused(typed, words):
    with pytest.raises((click.UsageError, BadInput)):
        typed(*words)


def test_every_action_of_ours_has_its_help():
    ctx = click.Context(root)
    names = call.call.list_commands(ctx)
    assert "message.send" in names
    assert "message.receive" not in names
    for name in names:
        assert f"judges this as {name}" in " ".join(call.call.get_command(ctx, name).get_help(ctx).split())


@pytest.mark.long
def test_a_call_passes_the_gate(users):
    alice, _ = users
    alice.run("call", "message.send", "bob", "--text", "Hello")
    assert [each["text"] for each in json.loads(alice.run("call", "message.log", "bob", "--json"))] == [
        "Hello"
    ]
    assert alice.run("call", "contact.list").split()[:5] == ["NAME", "DID", "STATE", "SINCE", "bob"]
    assert alice.error(3, "call", "contact.list", "--as", "agent:a")["code"] == "denied"
    assert "`message.send`" in alice.error(2, "call", "message.sned")["message"]
