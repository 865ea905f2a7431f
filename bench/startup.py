"""How long commands take beyond a bare interpreter's start, and what an idle `serve` holds.

Wall time of whole processes, taken in turns so that a busy moment hits all alike; the median is reported.
`send` includes its commits and handing the message to a relay on loopback.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.node.commands import User, until
from tests.relay.running import RelayProcess

ROUNDS = 25
PROGRAM = str(Path(sys.executable).with_name("passepartout"))
BARE = [sys.executable, "-c", "pass"]
HELP_MS, SEND_MS, IDLE_MB = 100, 350, 80


def main() -> int:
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
            held = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(serve.pid)])) * 1024 / 1e6
        assert len(bob.json("inbox")) == 2 * ROUNDS

    print(f"{'a bare interpreter':22}{bare:6.0f} ms")
    rows = [("--help", helping, HELP_MS), ("send", direct, SEND_MS), ("send, through serve", served, SEND_MS)]
    for label, took, most in rows:
        print(f"{label:22}{took:6.0f} ms   {took - bare:+5.0f} ms (at most {most})   {took / bare:4.1f}x")
    print(f"{'an idle serve':22}{held:6.0f} MB   (under {IDLE_MB})")
    return int(held >= IDLE_MB or any(took - bare > most for _, took, most in rows))


def _medians(*commands: list[str]) -> list[float]:
    rounds = [[_milliseconds(command) for command in commands] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def _milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1e3


if __name__ == "__main__":
    sys.exit(main())
