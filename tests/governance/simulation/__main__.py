"""The campaign. It prints each schedule that fails, and then what happened in all of them."""

import hashlib
import time
from collections import Counter

from tests.campaign import Campaign
from tests.governance.simulation import checks

SHARE = 250  # schedules that a worker takes at once


def play(seeds):
    began = time.process_time()
    return list(map(checks.play, seeds)), time.process_time() - began


def main():
    campaign = Campaign(__package__, __doc__, 10_000)
    tally, met, digest = Counter(), Counter(), hashlib.sha256()
    for outcome in campaign.outcomes(play, SHARE):
        tally += outcome.tally
        met.update(outcome.tally.keys())
        digest.update(outcome.head.encode())
    for what, count in sorted(tally.items()):
        print(f"{count:>8} {what}, in {met[what]} schedules")
    campaign.conclude(digest, "held")


if __name__ == "__main__":
    main()
