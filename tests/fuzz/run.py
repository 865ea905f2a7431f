"""Fuzz one target, or each in turn, with atheris. Exits 1 if any fails.

An input that crashes, hangs or takes too much memory is written to `findings/TARGET/`, where the tests
replay it. Fix the fault, and commit the file under a name that says what it was.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

FINDINGS = Path(__file__).with_name("findings")
LIMITS = ["-timeout=10", "-rss_limit_mb=512", "-max_len=16384"]


def fuzz(name, seconds, corpus):
    """libFuzzer ends the process, so each target has one of its own."""
    import atheris

    with atheris.instrument_imports(include=["dag", "identity", "node", "relay"]):
        from tests.fuzz.targets import TARGETS

    for number, seed in enumerate(TARGETS[name].seeds):
        (corpus / str(number)).write_bytes(seed)
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={FINDINGS / name}/", *LIMITS]
    atheris.Setup([sys.argv[0], str(corpus), *options], lambda data: TARGETS[name](data))
    atheris.Fuzz()


def survives(name, seconds):
    (FINDINGS / name).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as corpus:
        command = [sys.executable, "-m", __spec__.name, name, f"--seconds={seconds}", f"--corpus={corpus}"]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
    with contextlib.suppress(OSError):  # a folder goes only if nothing was found
        (FINDINGS / name).rmdir()
        FINDINGS.rmdir()
    lines = [line for line in done.stdout.splitlines() if not line.startswith(("#", "INFO", '"'))]
    print(f"{name:22}", "\n".join(["FAILED", *lines]) if done.returncode else lines[-1], flush=True)
    return not done.returncode


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz.run", description=__doc__)
    parser.add_argument("target", nargs="*", help="all of them, if none is named")
    parser.add_argument("--seconds", type=int, default=20, help="for each target [20]")
    parser.add_argument("--corpus", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.corpus:
        fuzz(*options.target, options.seconds, options.corpus)

    from tests.fuzz.targets import TARGETS  # not above: in `fuzz`, atheris must see it being imported

    if not TARGETS.keys() >= set(options.target):
        parser.error(f"the targets are {', '.join(TARGETS)}")
    if options.seconds < 1:
        parser.error("--seconds is at least 1")
    failed = [name for name in options.target or TARGETS if not survives(name, options.seconds)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
