"""`gate check`, `gate run` and `gate hook`, as processes, for a user whose folder is a temporary one."""

import json
import subprocess

import pytest

from node import confine
from tests.node.commands import User
from tests.outside.desk import AGENT

pytestmark = pytest.mark.long

AS = ("--as", AGENT)


@pytest.fixture(scope="module")
def owner(desk):
    owner = User(desk.user / "home")
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        owner.env.pop(name, None)
    assert owner.env["HOME"] == str(desk.user)
    owner.init("Ann")
    things = ("--read", desk.project, "--write", desk.project, "--command", "git status", "--command", "make")
    owner.run("gate", "allow", AGENT, *things, "--command", "sh job.sh")
    return owner


def call(desk, line):
    event = {
        "session_id": "s",
        "hook_event_name": "PreToolUse",
        "cwd": str(desk.project),
        "tool_name": "Bash",
    }
    return json.dumps({**event, "tool_input": {"command": line}}).encode()


def answer(owner, desk, line, *options):
    said = owner.run("gate", "hook", *AS, *options, stdin=call(desk, line))
    return json.loads(said)["hookSpecificOutput"] if said else None


def test_check_says_why_and_logs_it(owner, desk):
    def check(*asked, status):
        return owner.json("gate", "check", *AS, "--cwd", desk.project, *asked, status=status)

    assert check("--shell", "cd src && git status > ../build/a", status=0)["decision"] == "permit"
    unclear = check("--shell", "git a$X", status=3)
    assert (unclear["layer"], "the argument `a…` of `git`" in unclear["reason"]) == ("error", True)
    assert check("--url", "https://docs.example", status=3)["pending"]
    assert check("--form", '(file.read :file "README.md"', status=0)["decision"] == "permit"
    assert check("--form", '(shell.run :command "make"', status=3)["pending"]
    denied = check("--read", owner.sheet, status=3)
    logged = next(each for each in owner.json("gate", "log") if each["seq"] == denied["seq"])
    assert (logged["rule"], logged["facts"]["file"]) == ("home-is-private", str(owner.sheet))
    assert owner.error(2, "gate", "check")["code"] == "usage"


def test_the_hook_denies_and_an_approval_lets_one_call_through(owner, desk):
    assert answer(owner, desk, "git status") is None
    assert answer(owner, desk, "git status", "--skip-prompts")["permissionDecision"] == "allow"
    denied = answer(owner, desk, "make && cat keys/id_ed25519")
    assert (denied["hookEventName"], denied["permissionDecision"]) == ("PreToolUse", "deny")
    reason = answer(owner, desk, "git log")["permissionDecisionReason"]
    owner.run("gate", "approve", reason.partition("gate approve ")[2].partition("`")[0])
    assert answer(owner, desk, "git log") is None
    assert answer(owner, desk, "git log")["permissionDecision"] == "deny"
    assert owner.json("gate", "log", "--verify")["valid"]


def test_the_hook_fails_closed(owner, desk):
    for given in (b"", b"[]", b"\xff", b'{"tool_name": "Bash"}'):
        assert "denied" in owner.run("gate", "hook", stdin=given, status=2)
    assert "no home" in owner.run(
        "gate", "hook", "--home", desk.user / "none", stdin=call(desk, "ls"), status=2
    )
    assert "denied" in owner.run(
        "gate", "hook", "--home", desk.user / "node", stdin=call(desk, "ls"), status=2
    )


@pytest.mark.parametrize(
    ("agent", "options", "file"),
    [("claude", [], ".claude/settings.json"), ("codex", ["--project"], "project/.codex/hooks.json")],
)
def test_installing_keeps_other_settings_and_gives_a_command_that_works(owner, desk, agent, options, file):
    path, theirs = desk.user / file, {"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}
    path.parent.mkdir(exist_ok=True)
    path.write_text("\ufeff" + json.dumps({"model": "é", "hooks": {"PreToolUse": [theirs]}}))
    for _ in range(2):
        owner.run("gate", "hook", "--install", agent, *AS, *options, cwd=desk.project)
    settings = json.loads(path.read_text())
    kept, ours = settings["hooks"]["PreToolUse"]
    assert (settings["model"], kept) == ("é", theirs)

    (desk.project / "node.py").write_text("")  # which must not be taken for ours
    hook = ["sh", "-c", ours["hooks"][0]["command"]]
    done = subprocess.run(
        hook, input=call(desk, "ls keys/"), cwd=desk.project, capture_output=True, check=True
    )
    (desk.project / "node.py").unlink()
    assert b'"deny"' in done.stdout

    path.write_text("{ // broken")
    assert "not changed" in owner.run(
        "gate", "hook", "--install", agent, *options, cwd=desk.project, status=2
    )
    assert path.read_text() == "{ // broken"


@pytest.mark.skipif(not confine.landlock_version(), reason="this kernel has no Landlock")
def test_run_confines_and_queues_what_the_kernel_refused(owner, desk):
    assert "denied" in owner.run("gate", "run", *AS, "--", "touch", "a", cwd=desk.project, status=3)
    assert not (desk.project / "a").exists()
    (desk.project / "job.sh").write_text("cat README.md ../notes/diary.txt; exit 7\n")
    said = owner.run("gate", "run", *AS, "--", "sh", "job.sh", cwd=desk.project, status=7)
    assert said.count("made up") == 1
    assert f"{desk.user}/notes/diary.txt" in json.dumps(owner.json("gate", "learn", "queue"))
