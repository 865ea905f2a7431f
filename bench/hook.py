"""How long a coding agent waits for `gate hook`, beyond a bare interpreter's start.

CPU time of whole processes and their children, taken in turns; the median is reported.
Each call is parsed, judged under the shipped policy and `RULES` more, and logged to disk.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.meters import cpu_of_children
from bench.table import Row, alone
from tests.node.commands import User

RULES = 1_000
MOST_MS = 150
AGENT = "agent:coder"


def measure(full: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        project = Path(name) / "project"
        (project / "src").mkdir(parents=True)
        owner = User(Path(name) / "home").init("Ann")
        commands = [f"--command={each}" for each in ("git", "grep", "head")]
        others = [f"--command=tool{number} run" for number in range(RULES - 5)]
        owner.run("gate", "allow", AGENT, "--read", project, "--write", project, *commands, *others)
        hook = [sys.executable, "-P", "-m", "node", "gate", "hook", "--home", str(owner.home), "--as", AGENT]

        def call(tool: str, **arguments: str) -> tuple[list[str], bytes]:
            return hook, json.dumps(
                {"cwd": str(project), "tool_name": tool, "tool_input": arguments}
            ).encode()

        cases = {
            "a bare interpreter": ([sys.executable, "-c", "pass"], b""),
            "a file, permitted": call("Read", file_path="src/a.py"),
            "a pipeline, permitted": call("Bash", command="cd src && grep -rn x . | head -5 > ../found.txt"),
            "a line, denied": call("Bash", command="git status; grep x ../home/node.db"),
        }
        left_open = {"left open": call("Bash", command="make")}
        rounds = [[_timed(*case) for case in (cases | left_open).values()] for _ in range(15 if full else 7)]

    bare, *medians = (statistics.median(times) for times in zip(*rounds, strict=True))
    for label, took in zip(list(cases | left_open)[1:], medians, strict=True):
        most = MOST_MS if label in cases else None
        yield Row(
            f"`gate hook`, {label}", took - bare, "CPU ms", beside="beyond a bare interpreter", most=most
        )


def _timed(command: list[str], given: bytes) -> float:
    before = cpu_of_children()
    subprocess.run(command, input=given, check=True, stdout=subprocess.DEVNULL)
    return (cpu_of_children() - before) * 1e3


if __name__ == "__main__":
    alone(measure)
