"""Starting a server, and finding it again later without mistaking another process for it.

A pid alone proves nothing, since the system hands it out again. So each process inherits a lock on the file
that records its pid, and the kernel frees that lock when it ends. A pid is believed only while its file is locked.
"""

import contextlib
import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from node.errors import BY_STATUS, HomeTrouble, NodeError, Unreachable

PYTHON = (sys.executable, "-P")  # -P: a folder called `node` in the working directory is not ours
PROGRAM = (*PYTHON, "-m", "node")

START_TIME = 120  # seconds; a hundred may be starting at once
STOP_TIME = 10  # seconds after each signal


def environment() -> dict[str, str]:
    """Ours, less any setting that would point a command at the user's own home or relay."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PASSEPARTOUT_")}


class Process:
    """A server that prints one line of JSON when it is ready, and logs to standard error."""

    def __init__(self, folder: Path, name: str, command: Sequence[str | Path] = ()) -> None:
        self.name = name
        self.command = command
        self.log = folder / "logs" / f"{name}.log"
        self._record = folder / "run" / f"{name}.pid"
        self._child: subprocess.Popen[bytes] | None = None

    def start(self, *, detach: bool = False) -> None:
        """Returns at once. With `detach`, it outlives the terminal."""
        for path in (self.log, self._record):
            path.parent.mkdir(exist_ok=True)
        with self._record.open("ab", buffering=0) as record, self.log.open("ab") as log:
            fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
            record.truncate(0)
            self._child = subprocess.Popen(
                self.command,
                cwd="/",
                env=environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=[record.fileno()],
                start_new_session=detach,
            )
            record.write(b"%d\n" % self._child.pid)

    def ready(self) -> dict[str, Any]:
        """Wait for what it says once it has started, or raise the error with which it gave up."""
        assert self._child
        assert self._child.stdout
        with self._child.stdout as output:
            if not select.select([output], [], [], START_TIME)[0]:
                raise Unreachable(f"{self.name} did not start in time.", f"See {self.log}.", code="timeout")
            said: dict[str, Any] = json.loads(output.readline() or "{}")
        if said and "error" not in said:
            return said
        kind = BY_STATUS.get(self._child.wait(), NodeError)
        error = said.get("error") or {"message": "It gave no reason.", "hint": f"See {self.log}."}
        raise kind(f"{self.name} did not start. {error['message']}", error["hint"], code="did_not_start")

    def is_running(self) -> bool:
        try:
            with self._record.open("rb") as record:
                fcntl.flock(record, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            return False
        if self._child:
            self._child.wait()
        return False

    def pid(self) -> int | None:
        """None unless the recorded pid is still the process that was started."""
        if not self.is_running() or not (text := self._record.read_bytes().strip()).isdigit():
            return None
        return int(text) if int(text) > 1 and _has_open(int(text), self._record) else None

    def signal(self, number: int) -> None:
        if pid := self.pid():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


def stop(processes: Sequence[Process], signals: Sequence[int] = (signal.SIGTERM, signal.SIGKILL)) -> None:
    """End them all, side by side, and return once they are gone."""
    for number in signals:
        for process in processes:
            process.signal(number)
        deadline = time.monotonic() + STOP_TIME
        while (processes := [p for p in processes if p.is_running()]) and time.monotonic() < deadline:
            time.sleep(0.01)
    if processes:
        names = ", ".join(process.name for process in processes)
        hint = "Run this as the user, and on the machine or in the container, that started it."
        raise HomeTrouble(f"Could not stop {names}.", hint, code="still_running")


def _has_open(pid: int, path: Path) -> bool:
    """Where the system can tell. A folder that is shared with a container holds pids from another world."""
    if not Path("/proc/self/fd").is_dir():
        return True
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                if descriptor.samefile(path):
                    return True
    return False
