"""How long commands take beyond a bare interpreter's start, and what an idle `serve` holds.

Wall time of whole processes, taken in turns so that a busy moment hits all alike; the median is reported.
`send` includes its commits and handing the message to a relay on loopback.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.meters import resident_megabytes
from bench.table import Row, alone
from tests.node.commands import User, until
from tests.relay.running import RelayProcess

ROUNDS = 15
PROGRAM = str(Path(sys.executable).with_name("passepartout"))
BARE = [sys.executable, "-c", "pass"]
HELP_MS, SEND_MS, IDLE_MB = 100, 350, 80


def measure(full: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, RelayProcess(Path(name) / "relay") as relay:
        alice, bob, carol = (User(Path(name) / who).init(who, relay) for who in ("alice", "bob", "carol"))
        bob.befriend(alice)
        bob.befriend(carol)
        with carol.serving() as serve:
            until(lambda: "Taking live mail" in carol.log.read_text())
            bare, helping, direct, served = _medians(
                BARE,
                [PROGRAM, "--help"],
                [PROGRAM, "--home", str(alice.home), "send", "bob", "hello"],
                [PROGRAM, "--home", str(carol.home), "send", "bob", "hello"],
            )
            held = resident_megabytes(serve.pid)
        assert len(bob.json("inbox")) == 2 * ROUNDS

    beside = "beyond a bare interpreter"
    yield Row("`--help`", helping - bare, "ms", beside=beside, most=HELP_MS)
    yield Row("`send`", direct - bare, "ms", beside=beside, most=SEND_MS)
    yield Row("`send`, through `serve`", served - bare, "ms", beside=beside, most=SEND_MS)
    yield Row("An idle `serve`", held, "MB", most=IDLE_MB)


def _medians(*commands: list[str]) -> list[float]:
    rounds = [[_milliseconds(command) for command in commands] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1e3


if __name__ == "__main__":
    alone(measure)
