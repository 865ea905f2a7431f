"""How long a coding agent waits for `gate hook`, beyond a bare interpreter's start.

CPU time of whole processes and their children, taken in turns; the median is reported, with the wall time beside it.
Each call is parsed, judged under the shipped policy and `RULES` more, and logged to disk.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.node.commands import User

ROUNDS = 15
RULES = 1_000
MOST_MS = 150
AGENT = "agent:coder"


def main() -> int:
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
        left_open = {"left open (no target)": call("Bash", command="make")}
        rounds = [[_timed(*case) for case in (cases | left_open).values()] for _ in range(ROUNDS)]

    medians = [
        [statistics.median(each) for each in zip(*times, strict=True)] for times in zip(*rounds, strict=True)
    ]
    bare_cpu, bare_wall = medians[0]
    for label, (cpu, wall) in zip(cases | left_open, medians, strict=True):
        print(
            f"{label:24}{cpu:5.0f} ms of CPU {cpu - bare_cpu:+5.0f}   {wall:5.0f} ms in all {wall - bare_wall:+5.0f}"
        )
    print(f"What the rules settle may take {MOST_MS} ms more than the bare interpreter.")
    return int(any(cpu - bare_cpu > MOST_MS for cpu, _ in medians[: len(cases)]))


def _timed(command: list[str], given: bytes) -> tuple[float, float]:
    cpu, wall = _cpu(), time.perf_counter()
    subprocess.run(command, input=given, check=True, stdout=subprocess.DEVNULL)
    return (_cpu() - cpu) * 1e3, (time.perf_counter() - wall) * 1e3


def _cpu() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


if __name__ == "__main__":
    sys.exit(main())
