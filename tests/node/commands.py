"""People at a terminal: each command is a real process."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

PROGRAM = [sys.executable, "-m", "node"]


def until(found, seconds=60):
    """Wait for another process to get somewhere."""
    deadline = time.monotonic() + seconds
    while not (result := found()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class User:
    def __init__(self, home):
        self.home = Path(home)
        self.log = self.home.with_suffix(".log")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PASSEPARTOUT_")}
        self.env["PASSEPARTOUT_HOME"] = str(home)

    def start(self, *arguments, **options):
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | options
        line = [*PROGRAM, *(each if isinstance(each, bytes) else str(each) for each in arguments)]
        return subprocess.Popen(line, **{"env": self.env} | options)

    def run(self, *arguments, stdin=b"", status=0, **options):
        """What it printed, on both streams."""
        out, err = self._finish(arguments, stdin, status, options)
        return out + err

    def json(self, *arguments, stdin=b"", status=0):
        return json.loads(self._finish(("--json", *arguments), stdin, status, {})[0])

    def error(self, status, *arguments, stdin=b""):
        """The failure as JSON, which always says what to do next."""
        error = self.json(*arguments, stdin=stdin, status=status)["error"]
        assert error.keys() == {"code", "message", "hint"}
        assert error["message"]
        assert error["hint"]
        return error

    def _finish(self, arguments, stdin, status, options):
        with self.start(*arguments, stdin=subprocess.PIPE, **options) as process:
            out, err = (text.decode() if text else "" for text in process.communicate(stdin, timeout=150))
        assert "Traceback" not in err
        assert process.returncode == status, f"{arguments}: {out}{err}"
        return out, err

    def init(self, name, *relays):
        made = self.json("init", "--name", name, *(f"--relay={relay.url}" for relay in relays))
        self.did, self.sheet = made["did"], Path(made["recovery_file"])
        return self

    def befriend(self, other):
        other.run("join", self.json("invite")["url"])
        self.run("sync")

    def texts(self, *arguments):
        return [message["text"] for message in self.json(*arguments)]

    @contextlib.contextmanager
    def serving(self):
        log = self.log
        with log.open("ab") as err, self.start("serve", stderr=err) as process:
            try:
                assert process.stdout.readline() == b"ready\n", log.read_text()
                yield process
            finally:
                process.terminate()
        assert process.returncode in (0, -9)
        assert "Traceback" not in log.read_text()
