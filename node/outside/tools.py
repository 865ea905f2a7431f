"""A coding agent's tool call, as Claude Code and Codex describe it to a `PreToolUse` hook."""

import hashlib
import os
import re
from typing import Any

import msgspec

from node import outside
from node.outside.acts import READ, USE, WRITE, Act, Beneath, Place, Unclear, files_named, of_file, of_url

MAX_SHOWN = 16_000  # bytes of a tool's arguments

_FILES: dict[str, tuple[str, str, Beneath]] = {  # what it does, and the argument that says to what
    "Read": (READ, "file_path", "none"),
    "Write": (WRITE, "file_path", "none"),
    "Edit": (WRITE, "file_path", "none"),
    "MultiEdit": (WRITE, "file_path", "none"),
    "NotebookEdit": (WRITE, "notebook_path", "none"),
    "view_image": (READ, "path", "none"),
}
# These only talk, or start work whose own tool calls come here in turn.
_INWARD = {
    *(
        "Agent",
        "Task",
        "TaskCreate",
        "TaskGet",
        "TaskList",
        "TaskOutput",
        "TaskStop",
        "TaskUpdate",
        "TodoWrite",
    ),
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "BashOutput", "KillShell", "ToolSearch", "Skill"),
    *("update_plan", "spawn_agent", "request_user_input"),
}


class ToolCall(msgspec.Struct):
    tool_name: str
    tool_input: dict[str, Any]
    cwd: str

    @property
    def subject(self) -> str:
        """How it is shown to the oracle and the owner: never a file's content, yet an approval fits no other call."""
        if self.tool_name == "Bash":
            return str(self.tool_input.get("command"))
        arguments = msgspec.json.encode(self.tool_input, order="sorted")
        if self.tool_name in (*_FILES, "apply_patch") or len(arguments) > MAX_SHOWN:
            return f"{self.tool_name} (arguments with the SHA-256 {hashlib.sha256(arguments).hexdigest()})"
        return f"{self.tool_name} {arguments.decode()}"

    def acts(self) -> list[Act]:
        if not os.path.isabs(self.cwd) or "\0" in self.cwd:
            raise Unclear("which folder the agent is in")
        name, place = self.tool_name, Place.here(self.cwd)
        if name == "Bash":
            return self._shell(place)
        if name == "apply_patch":
            return _patched(self._text("command"), place)
        if name == "WebFetch":
            return of_url(self._text("url"), place)
        if name in _FILES:
            action, argument, beneath = _FILES[name]
            return of_file(action, os.path.expanduser(self._text(argument)), place, beneath=beneath)
        if name in ("Glob", "Grep"):
            return self._search(place)
        return [Act(USE, (("tool", name[:200]),), incidental=name in _INWARD)]

    def _shell(self, place: Place) -> list[Act]:
        place = Place.here(os.path.join(place.cwd, self._text("workdir", ".")))
        words = self.tool_input.get("command")
        if isinstance(words, list) and all(isinstance(word, str) for word in words):
            return outside.of_words(words, place)
        return outside.of_line(self._text("command"), place)

    def _search(self, place: Place) -> list[Act]:
        """`Glob` gives only names, but its pattern can start anywhere."""
        root = os.path.expanduser(self._text("path", "."))
        if self.tool_name == "Grep":
            named = files_named(os.path.join(place.cwd, root), self._text("glob", "").split())
            opened = [act for path in named for act in of_file(READ, path, place, incidental=True)]
            return of_file(READ, root, place, beneath="some") + opened
        fixed, *wild = re.split(r"[^/]*[*?\[{]", os.path.expanduser(self._text("pattern")), maxsplit=1)
        if ".." in "".join(wild):
            raise Unclear("where that pattern leads")
        return of_file(READ, os.path.join(root, fixed), place)

    def _text(self, argument: str, default: str | None = None) -> str:
        if not isinstance(value := self.tool_input.get(argument) or default, str):
            raise Unclear(f"what `{self.tool_name}` would do without the text `{argument}`")
        return value


def _patched(patch: str, place: Place) -> list[Act]:
    paths = re.findall(r"(?m)^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$", patch)
    if not paths:
        raise Unclear("which files the patch changes")
    return [act for path in paths for act in of_file(WRITE, path.strip(), place)]
