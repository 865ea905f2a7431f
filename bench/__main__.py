"""Measure Passepartout beside its peers and floors, and print one table.

The two ratios say how many times as fast as the peer we are, and how many times the floor's cost we pay.
"""

import argparse
import multiprocessing
import sys

from bench import table

ALL = (
    "envelopes",
    "message",
    "startup",
    "relay",
    "sync",
    "catch_up",
    "store",
    "governance",
    "compute",
    "market",
    "proving",
    "gate",
    "hook",
    "recall",
    "org",
    "memex",
    "web",
    "scale",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(ALL)}; all if none")
    parser.add_argument("--full", action="store_true", help="at the full sizes, which takes hours")
    asked = parser.parse_args()
    if unknown := set(asked.names) - set(ALL):
        parser.error(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(ALL)}")
    print(table.head())
    failed = []
    for name in asked.names or ALL:
        print(table.line(f"**{name}**"), flush=True)
        # Each has a fresh process, so that none inherits another's heap, caches or choice of cores.
        process = multiprocessing.get_context("spawn").Process(target=table.run, args=(name, asked.full))
        process.start()
        process.join()
        if process.exitcode:
            failed.append(name)
    if failed:
        print(f"\nThese missed a target, or failed: {', '.join(failed)}.", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
