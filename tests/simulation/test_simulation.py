"""A slice of the campaign, and proof that it repeats and that it can fail."""

import os
import subprocess
import sys
from collections import Counter
from itertools import chain, repeat
from unittest.mock import Mock

import pytest

from node.services.messaging import asking, cuts
from node.services.messaging.conversation import Conversation
from node.services.messaging.group import Group
from node.services.messaging.history import History
from tests.conftest import ROOT
from tests.simulation.run import Simulator

pytestmark = pytest.mark.long

PASSING_FAULT = chain([KeyError] * 3, repeat(True))  # a letter is tried with its like, its batch, and alone


@pytest.fixture(scope="module")
def simulator():
    with Simulator.open() as simulator:
        yield simulator


def test_a_slice_converges_and_meets_every_mishap(simulator):
    tally = Counter()
    for outcome in map(simulator.play, range(10)):
        assert not outcome.faults, str(outcome)
        tally += outcome.tally
    mishaps = {"drop", "repeat", "delay", "mute", "sever", "kills", "skew", "forks", "void"}
    assert tally.keys() >= mishaps | {"remove", "leave", "cancel", "forget", "move", "restore", "mend"}


def test_one_seed_gives_one_run_in_any_process():
    def digest(seed, hash_seed):
        command = [sys.executable, "-m", "tests.simulation", "--schedules", "1", "--seed", seed]
        printed = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": hash_seed})
        return printed.splitlines()[:2]  # what happened, and the digest

    assert digest("5", "1") == digest("5", "2")


@pytest.mark.parametrize(
    ("owner", "name", "planted", "fault"),
    [
        (History, "mark_read", lambda *_: None, "twice"),
        (Conversation, "acknowledge", lambda *_: None, "ended expired"),
        (asking, "ask", lambda *_: None, "hold different events"),
        (Group, "horizon", lambda *_: None, "written after their removal was known"),
        (Group, "is_void", lambda _, event: event.body.kind == "message", "neither out nor revoked"),
        (Group, "is_for_us", Mock(side_effect=PASSING_FAULT), "a fault in this node"),
        (cuts, "catch_up", lambda *_: 1 / 0, "A fault in sync.audit"),
    ],
)
def test_a_planted_fault_is_found_and_reported_with_its_seed(
    simulator, monkeypatch, owner, name, planted, fault
):
    monkeypatch.setattr(owner, name, planted)
    outcome = next((each for each in map(simulator.play, range(5, 30)) if each.faults), None)
    assert fault in str(outcome)
    assert f"--seed {outcome.schedule.seed} " in str(outcome)
    assert str(outcome.schedule.steps[-1]) in str(outcome)
