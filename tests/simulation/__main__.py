"""The campaign. It prints each schedule that fails, and then what happened in all of them."""

import hashlib
import time
from collections import Counter

from tests.campaign import Campaign
from tests.simulation.run import Simulator

SHARE = 25  # schedules that a worker takes at once


def play(seeds):
    began = time.process_time()
    with Simulator.open() as simulator:
        return list(map(simulator.play, seeds)), time.process_time() - began


def main():
    campaign, tally, digest = Campaign(__package__, __doc__, 1_000), Counter(), hashlib.sha256()
    for outcome in campaign.outcomes(play, SHARE):
        tally += outcome.tally
        digest.update(outcome.digest.encode())
    print(", ".join(f"{count} {what}" for what, count in sorted(tally.items())))
    campaign.conclude(digest, "converged")


if __name__ == "__main__":
    main()
