"""`repl` as a process: with arguments, through a pipe, and at a terminal."""

import json
import os
import pty
import select
import signal
import subprocess

import pytest

from tests.docs.manual import blocks, run

pytestmark = pytest.mark.long


def test_a_script_as_windows_saves_it(user):
    script = '\ufeff; a comment\r\n(def me\r\n  (:name (home.id)))\r\n\r\n(str me "\\u001b[2J")\r\n(count it)'
    assert user.run("repl", stdin=script.encode()) == "ann\\x1b[2J\n7\n"


def test_a_script_stops_at_its_first_error_unless_told(user):
    script = b'(store.stat "/none")\n(+ 1 2)\n'
    assert user.error(1, "repl", stdin=script)["code"] == "unknown_path"
    assert user.run("repl", "--keep-going", stdin=script, status=1).startswith("3\n")
    assert user.error(2, "repl", stdin=b"\xff")["message"] == "The input is not UTF-8 text."


def test_a_script_that_was_cut_off_only_reads(user):
    assert user.json("repl", stdin=b"(+ 1 2")["repaired"]["text"] == "(+ 1 2)"
    assert user.error(3, "repl", stdin=b'(store.put "/cut" "x"')["code"] == "needs_approval"


def test_who_acts(user):
    assert user.error(3, "repl", "--as", "agent:nobody", "(home.id)")["code"] == "denied"
    assert user.error(2, "mcp", "--as", "owner")["code"] == "usage"


def test_a_program_converses_through_a_pipe_and_can_interrupt(user):
    with user.start("repl", "--json", stdin=subprocess.PIPE, bufsize=0) as process:
        for form, expected in ((b"(+ 1 2)\n", 3), (b"(* it\n2)\n", 6)):
            process.stdin.write(form)
            assert json.loads(process.stdout.readline()) == {"value": expected}
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read().strip()) == (130, b"")


def test_at_a_terminal(user):
    ours, theirs = pty.openpty()

    def typing(keys, expected):
        os.write(ours, keys)
        seen = b""
        while expected not in seen:
            assert select.select([ours], [], [], 30)[0], seen
            seen += os.read(ours, 65536)

    env = user.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    ready = b"\x1b[?2004h"  # each prompt turns bracketed paste on
    with user.start("repl", stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
        try:
            typing(b"", ready)
            typing(b"(:did (home.i\t", b"d")
            typing(b"))\r", b"did:key:")
            typing(b"(nonsense)\r", b"There is no `nonsense`")
            typing(b'(store.put "/typed"\r"x"\r\r', b"[y/N]")
            typing(b"y\r", b":version")
            typing(b"(* 6\r7)\r", b"42")
            os.write(ours, b"exit\r")
            assert process.wait(30) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_the_manual(user, tmp_path):
    (tmp_path / "sea.org").write_text("* TODO Read the tides\n")
    user.run("memex", "add", tmp_path)
    script = "".join(blocks("docs/repl.md", "sh") + blocks("docs/mcp.md", "sh")[1:2])
    assert "Read the tides" in run(tmp_path, "sh", "-ec", script, PASSEPARTOUT_HOME=str(user.home))
    user.run("repl", stdin="".join(blocks("docs/repl.md", "lisp")).encode())
