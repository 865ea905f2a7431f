"""The campaign. It prints each schedule that fails, and then what happened in all of them."""

import argparse
import hashlib
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.governance.simulation import checks

SHARE = 250  # schedules that a worker takes at once


def play(seeds):
    began = time.process_time()
    return list(map(checks.play, seeds)), time.process_time() - began


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.governance.simulation", description=__doc__)
    parser.add_argument("--schedules", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first schedule")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    if min(options.schedules, options.jobs) < 1:
        parser.error("--schedules and --jobs must be at least 1")
    seeds = range(options.seed, options.seed + options.schedules)
    failed, tally, met, digest, spent = [], Counter(), Counter(), hashlib.sha256(), 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for outcomes, seconds in pool.map(play, [seeds[n : n + SHARE] for n in range(0, len(seeds), SHARE)]):
            spent += seconds
            for outcome in outcomes:
                tally += outcome.tally
                met.update(outcome.tally.keys())
                digest.update(outcome.head.encode())
                if outcome.faults:
                    failed.append(outcome.seed)
                    print(outcome, end="\n\n", flush=True)
            print(f"up to seed {outcomes[-1].seed}: {len(failed)} failed", file=sys.stderr)
    for what, count in sorted(tally.items()):
        print(f"{count:>8} {what}, in {met[what]} schedules")
    print(f"digest {digest.hexdigest()[:16]}")
    print(f"{len(seeds) - len(failed)} of {len(seeds)} held, in {spent:.0f} CPU seconds")
    if failed:
        sys.exit(f"failed: {failed}")


if __name__ == "__main__":
    main()
