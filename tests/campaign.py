"""Playing many seeded schedules, shared out among processes."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor


class Campaign:
    """The seeds that the command line asks for. `play(seeds)` gives their outcomes, and its CPU seconds."""

    def __init__(self, module, description, schedules):
        parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
        parser.add_argument("--schedules", type=int, default=schedules)
        parser.add_argument("--seed", type=int, default=0, help="that of the first schedule")
        parser.add_argument("--jobs", type=int, default=2)
        options = parser.parse_args()
        if min(options.schedules, options.jobs) < 1:
            parser.error("--schedules and --jobs must be at least 1")
        self._seeds, self._jobs = range(options.seed, options.seed + options.schedules), options.jobs
        self._failed, self._spent = [], 0

    def outcomes(self, play, share):
        """In the order of their seeds. Each that fails is printed."""
        shares = [self._seeds[n : n + share] for n in range(0, len(self._seeds), share)]
        with ProcessPoolExecutor(self._jobs) as pool:
            for seeds, (outcomes, seconds) in zip(shares, pool.map(play, shares), strict=True):
                self._spent += seconds
                for seed, outcome in zip(seeds, outcomes, strict=True):
                    if outcome.faults:
                        self._failed.append(seed)
                        print(outcome, end="\n\n", flush=True)
                    yield outcome
                print(f"up to seed {seeds[-1]}: {len(self._failed)} failed", file=sys.stderr)

    def conclude(self, digest, verb):
        played = len(self._seeds)
        print(f"digest {digest.hexdigest()[:16]}")
        print(f"{played - len(self._failed)} of {played} {verb}, in {self._spent:.0f} CPU seconds")
        if self._failed:
            sys.exit(f"failed: {self._failed}")
