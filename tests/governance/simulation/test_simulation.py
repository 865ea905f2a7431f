"""A slice of the campaign, and proof that it repeats and that it can fail."""

import os
import subprocess
import sys
from collections import Counter

import pytest
from msgspec.structs import replace

from governance.box import Box
from governance.checkpoint import Draft
from governance.rounds import Rounds, Stance
from governance.testimony import Seal
from governance.witness import Memory
from tests.conftest import ROOT
from tests.governance.simulation.checks import play

SLICE = 12
ATTACKS = {
    "backdated ballots under the cheat's seal",
    "ballots judged by a wrong clock",
    "ballots of a device revoked during the vote",
    "ballots of a member removed during the vote",
    "ballots with a quorum of receipts",
    "closers who equivocated",
    "closers who omitted a receipted ballot",
    "closers who vanished",
    "closings with another proposal's seals",
    "concurrent changes to the charter",
    "double seals",
    "letters held by a 2|3 partition",
    "proposals against a lock",
    "requests for withheld bodies",
    "restarts after signing",
    "seals over another proposal's ballots",
}


def held(seeds):
    tally = Counter()
    for outcome in map(play, seeds):
        assert not outcome.faults, str(outcome)
        tally += outcome.tally
    return tally


def test_a_slice_holds():
    assert held(range(SLICE))["final results"] >= SLICE


@pytest.mark.long
def test_a_longer_slice_holds_and_meets_every_attack():
    assert held(range(SLICE, SLICE + 150)).keys() >= ATTACKS


@pytest.mark.long
def test_one_seed_gives_one_run_in_any_process():
    def printed(hash_seed):
        command = [sys.executable, "-m", "tests.governance.simulation", "--schedules", "5"]
        output = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": hash_seed})
        return output.splitlines()[:-1]  # what happened, and the digest

    assert printed("1") == printed("2")


def forgetful(data, decode=Memory.decode):
    return replace(decode(data), stance=Stance())


def lenient(box, opened, holdings, collect=Box.collect):
    return collect(box, replace(opened, closes=opened.closes + 600), holdings)


def any_seal_will_do(draft, lists):
    return tuple(sorted({cid for each in lists for cid in each if draft._library.find(cid)}))


def every_seal_must_agree(_, lists):
    return tuple(sorted(set.intersection(*map(set, lists))))


def unread_seals(draft, _, cids):
    return [draft._library.signed(cid, Seal).body for cid in cids]


@pytest.mark.parametrize(
    ("owner", "name", "planted", "first", "fault"),
    [
        (Rounds, "_lock_allows", lambda *_: True, 57, "two final results"),
        (Memory, "decode", forgetful, 23, "voted twice"),
        (Draft, "_agreed", any_seal_will_do, 1, "a backdated ballot counted"),
        (Draft, "_agreed", every_seal_must_agree, 0, "receipts did not count"),
        (Draft, "_seals", unread_seals, 159, "receipts did not count"),
        (Box, "collect", lenient, 1, "a backdated ballot counted"),
        (Rounds, "_wish", lambda _: None, 4, "never ended"),
    ],
    ids=["no lock", "votes not on disk", "one seal", "all seals", "replayed seals", "late mail", "one round"],
)
def test_it_fails_when_a_safeguard_is_taken_out(monkeypatch, owner, name, planted, first, fault):
    """`first` only saves time: the search starts at a seed that has shown the fault."""
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, planted)
        outcome = next((each for each in map(play, range(first, first + 300)) if fault in str(each)), None)
    assert outcome
    assert f"--seed {outcome.seed} " in str(outcome)
    assert not play(outcome.seed).faults
