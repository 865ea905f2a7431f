"""Running a program under `node.confine`, and noticing what the kernel refused it.

Only root can read the kernel's own record of denials. So we read what the program says on standard error, and keep each
path that it was refused which the confinement does withhold and ordinary permissions would not.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator

import msgspec

from node import confine
from node.outside.acts import READ, WRITE, printable
from node.outside.reach import Reach

MAX_REFUSALS = 20
MAX_LINE = 8_192  # bytes of a line of standard error that are searched

_WRITING = re.compile(
    r"(?i)\b(cannot|can't|could not|failed to|unable to) (create|touch|remove|move|make|write)"
)


def run(command: list[str], reach: Reach, version: int) -> tuple[int, list[tuple[str, str]]]:
    """Its exit status, and the action and path of each refusal. With `version` 0 it is not confined."""
    refusals: dict[tuple[str, str], None] = {}
    with contextlib.ExitStack() as stack:
        scratch = os.path.realpath(
            stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        )
        reach = msgspec.structs.replace(reach, reads=[*reach.reads, scratch], writes=[*reach.writes, scratch])
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PASSEPARTOUT_")
        }
        watched = version and not sys.stderr.isatty()  # a program at a terminal must find it there
        child = subprocess.Popen(
            command,
            env={**environment, "TMPDIR": scratch},
            stderr=subprocess.PIPE if watched else None,
            preexec_fn=stack.enter_context(confine.confinement(reach, version)) if version else None,
        )
        stack.enter_context(_passing_signals(child))
        watcher = threading.Thread(target=_watch, args=(child, reach, refusals), daemon=True)
        watcher.start()
        status = child.wait()
        watcher.join(2)  # something that it started may still hold the pipe
    return (status if status >= 0 else 128 - status), list(refusals)


@contextlib.contextmanager
def _passing_signals(child: "subprocess.Popen[bytes]") -> Iterator[None]:
    def forward(number: int, frame: object) -> None:
        if number != signal.SIGINT or not sys.stdin.isatty():  # a terminal has sent it to both of us
            child.send_signal(number)

    before = {
        number: signal.signal(number, forward) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _watch(child: "subprocess.Popen[bytes]", reach: Reach, refusals: dict[tuple[str, str], None]) -> None:
    rest = b""
    while child.stderr and (data := os.read(child.stderr.fileno(), 1 << 16)):
        with contextlib.suppress(OSError), open(sys.stderr.fileno(), "wb", closefd=False) as out:
            out.write(data)
        *lines, rest = (rest[-MAX_LINE:] + data).split(b"\n")
        for line in lines:
            if b"ermission denied" in line and len(refusals) < MAX_REFUSALS:
                refusals.update(dict.fromkeys(refused(line[:MAX_LINE].decode(errors="replace"), reach)))


def refused(line: str, reach: Reach) -> Iterator[tuple[str, str]]:
    """The refusal that a complaint is about, if the confinement explains it."""
    quoted = re.findall(r"""['"‘`]([^'"’`]+)['"’`]""", line)
    plain = re.findall(r"(?i)([^\s:]+): permission denied", line)
    for name in (quoted or plain)[-1:]:
        if "\0" in name or len(path := printable(os.path.realpath(name))) > 4_096:
            return
        there = os.path.exists(path)
        action = WRITE if _WRITING.search(line) or not there or reach.covers(READ, path) else READ
        usual = os.access(path if there else os.path.dirname(path), os.R_OK if action == READ else os.W_OK)
        if usual and not reach.covers(action, path):
            yield action, path
