"""Agents' tool calls and forms, judged in this process."""

import pytest

from dag.errors import Invalid
from node.outside import Unclear
from node.outside.forms import of_form
from node.outside.tools import ToolCall

PATCH = "*** Begin Patch\n*** Update File: src/app.py\n{}@@\n-made up\n+*** Add File: ../a\n*** End Patch\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "layer"),
    [
        ("Bash", {"command": "git status", "description": "git push"}, None),
        ("Bash", {"command": ["bash", "-lc", "git push"]}, "constraint"),
        ("Bash", {"command": "cat diary.txt", "workdir": "../notes"}, "default"),
        ("Read", {"file_path": "README.md"}, None),
        ("Read", {"file_path": "keys/id_ed25519"}, "boundary"),
        ("Read", {"file_path": "~/node/node.db"}, "boundary"),
        ("Write", {"file_path": "src/new.py", "content": "git push"}, None),
        ("Edit", {"file_path": ".claude/settings.json"}, "boundary"),
        ("NotebookEdit", {"notebook_path": "../a.ipynb"}, "default"),
        ("Grep", {"pattern": "TODO"}, None),
        ("Grep", {"pattern": "KEY", "path": "~"}, "boundary"),
        ("Grep", {"pattern": "TODO", "glob": "*.{py,md}"}, None),
        ("Grep", {"pattern": "KEY", "glob": "*.py **/.env"}, "constraint"),
        ("Glob", {"pattern": "**/*.py"}, None),
        ("Glob", {"pattern": "../.ssh/*"}, "boundary"),
        ("WebFetch", {"url": "https://docs.example/a"}, None),
        ("WebFetch", {"url": "https://elsewhere.example/a"}, "default"),
        ("apply_patch", {"command": PATCH.format("")}, None),
        ("apply_patch", {"command": PATCH.format("*** Move to: ../.bashrc\r\n")}, "boundary"),
        ("TodoWrite", {"todos": []}, None),
        ("mcp__mail__send", {"to": "x"}, "default"),
    ],
)
def test_a_tool_call(desk, tool, arguments, layer):
    objection = desk.against(ToolCall(tool, arguments, str(desk.project)).acts())
    assert (objection and objection.partition(":")[0]) == layer


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {}),
        ("Bash", {"command": 1}),
        ("Read", {"file_path": "a\0"}),
        ("apply_patch", {"command": "?"}),
    ],
)
def test_a_call_without_its_argument_is_unclear(desk, tool, arguments):
    with pytest.raises(Unclear):
        ToolCall(tool, arguments, str(desk.project)).acts()


def test_the_oracle_is_not_shown_a_files_content_yet_two_writes_differ():
    one, other = (
        ToolCall("Write", {"file_path": "a", "content": text}, "/").subject for text in ("plum", "pear")
    )
    assert one != other
    assert "plum" not in one


def test_a_form_is_judged_as_what_it_names(desk):
    assert desk.against(of_form('(shell.run :command "cat app.py" :cwd "src")', desk.place, {})) is None
    assert desk.against(of_form('(file.read :file "keys/a")', desk.place, {})).startswith("boundary")
    (act,) = of_form('(config.set :effect "read" :size 3)', desk.place, {"config.set": "admin"})
    assert act.request("owner").facts == {"effect": "admin", "size": 3}


@pytest.mark.parametrize(
    "form",
    ["a", "(nothing)", "(file.read)", "(file.read :file 3)", '(file.read :file "a" :file "b")', "(a b c)"],
)
def test_a_form_that_is_no_action_is_refused(desk, form):
    with pytest.raises(Invalid):
        of_form(form, desk.place, {})
