"""Merging logs."""

import json

import pytest

from node import NotFound
from node.testnet.logs import Logs
from tests.node.commands import User

REFUSAL = {"level": "info", "event": "refused", "code": "too_large", "reason": "it is too large"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "testnet.json").touch()
    write(
        tmp_path, "alice", "2030-01-01T12:00:01+0200 first\nTraceback\n2030-01-01T10:00:03+0000 \x1b[2Jlast\n"
    )
    write(tmp_path, "relay1", json.dumps({"time": "2030-01-01T10:00:02.500+00:00", **REFUSAL}) + "\n")
    return tmp_path


def write(folder, name, text):
    with (folder / "logs" / f"{name}.log").open("a", errors="surrogateescape") as log:
        log.write(text)


def texts(logs):
    return [line.text for line in logs.read()]


def test_lines_merge_by_time_and_a_traceback_stays_together(folder):
    assert texts(Logs(folder)) == [
        "first",
        "Traceback",
        "refused code=too_large: it is too large",
        "\x1b[2Jlast",
    ]


def test_each_read_gives_only_new_and_whole_lines(folder):
    logs = Logs(folder)
    texts(logs)
    write(folder, "alice", "half")
    write(folder, "bob", "new\n")
    assert texts(logs) == ["new"]
    write(folder, "alice", " and half\n")
    assert texts(logs) == ["half and half"]


@pytest.mark.parametrize("line", ["{", '{"time": 1}', '{"a":' * 5_000, "9999-99-99T99 x", "\udcff"], ids=len)
def test_an_odd_line_is_shown_as_it_is(folder, line):
    write(folder, "bob", f"{line}\n")
    assert texts(Logs(folder, ["bob"])) == [line.replace("\udcff", "\ufffd")]


def test_the_command_filters_cuts_and_keeps_a_terminal_safe(folder):
    said = User(folder / "nobody").run("testnet", "logs", "alice", "--limit", 1, "--dir", folder)
    line, note = said.splitlines()
    assert line.endswith(r"alice  \x1b[2Jlast")
    assert note.startswith("Cut at 1")


def test_a_wrong_name_or_folder_is_explained(folder):
    with pytest.raises(NotFound, match="no log of") as error:
        Logs(folder, ["../alice"])
    assert error.value.hint == "There are: alice, relay1."
    with pytest.raises(NotFound, match="no testnet"):
        Logs(folder / "logs")
