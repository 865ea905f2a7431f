"""`gate hook --install`: adding the hook to an agent's settings, and leaving the rest of them as they are."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from dag import files
from node.cli import session, shell
from node.cli.gate_hook import PATIENCE
from node.errors import BadInput, file_trouble
from node.home import Home

MAX_SETTINGS = 4 << 20  # bytes

_OURS = " -m node gate hook "
_AGENTS = {  # the variable that moves its folder; its file for a user, and for a project
    "claude": ("CLAUDE_CONFIG_DIR", "settings.json", "settings.local.json"),
    "codex": ("CODEX_HOME", "hooks.json", "hooks.json"),
}


def install_hook(agent: str, who: str | None, *, project: bool, skip_prompts: bool) -> None:
    if skip_prompts and agent == "codex":
        raise BadInput("Codex does not let a hook approve a call.", "Leave out --skip-prompts.")
    home, who = Home(shell.chosen_home()), who or f"agent:{agent}"
    home.require()
    # -P, or a project's own `node` folder would be run in our place. `exit 2` blocks even if Python has gone.
    words = [sys.executable, "-P", *_OURS.split(), "--home", str(home.folder), "--as", who]
    command = shlex.join(words + ["--skip-prompts"] * skip_prompts) + " || exit 2"
    path = _settings_file(agent, project)
    settings = _with_hook(path, {"type": "command", "command": command, "timeout": PATIENCE + 10})
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o600
        files.replace(path, json.dumps(settings, indent=2, ensure_ascii=False).encode() + b"\n", mode)
    except OSError as error:
        raise file_trouble(error, f"write {path}") from None
    lines = [
        f"The hook is in {path}. {who} may do only what you permit, as with:",
        f"  passepartout gate allow {shlex.quote(who)} --read . --write . --command 'git status'",
        "Start Codex, and trust the hook under /hooks." if agent == "codex" else "Restart Claude Code.",
    ]
    shell.emit({"file": str(path), "principal": who, "command": command}, lambda _: lines)


def _settings_file(agent: str, project: bool) -> Path:
    variable, for_user, for_project = _AGENTS[agent]
    folder = Path(os.environ.get(variable) or Path.home() / f".{agent}")
    return (Path(f".{agent}", for_project) if project else folder / for_user).resolve()


def _with_hook(path: Path, hook: dict[str, Any]) -> Any:
    """The settings, with this in place of any earlier hook of ours."""
    text = session.read_text(path, MAX_SETTINGS) if path.exists() else ""
    try:
        settings = json.loads(text.strip() or "{}")
        groups = settings.setdefault("hooks", {}).setdefault("PreToolUse", [])
        for group in list(groups):
            others = [each for each in group["hooks"] if _OURS not in each.get("command", "")]
            if others:
                group["hooks"] = others
            elif group["hooks"]:
                groups.remove(group)
        groups.append({"matcher": "*", "hooks": [hook]})
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = (
            error
            if isinstance(error, ValueError)
            else "its hooks are not laid out as the agent's manual says"
        )
        raise BadInput(
            f"{path} cannot be read: {cause}.", "Mend it and try again. It was not changed."
        ) from None
    return settings
