"""A tiny campaign finds no fault, and its evidence, once spoiled in each way, is found faulty."""

import asyncio
import copy

import pytest
from click.testing import CliRunner

from tests.chaos import __main__ as command
from tests.chaos import campaign
from tests.chaos.audit import audit
from tests.relay.postgres import find_binaries

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    if not find_binaries():
        pytest.skip("PostgreSQL is not installed")
    options = campaign.Options(seed=1, nodes=3, messages=90, kill_every=25, resend="1s", down_for=(0, 0))
    return asyncio.run(campaign.run(tmp_path_factory.mktemp("chaos"), options))


def test_nothing_is_lost_repeated_or_reordered(outcome):
    assert outcome.faults == []
    assert outcome.kills.keys() == {"nodes", "relays", "postgres"}
    assert sum(len(held.inbox) for held in outcome.holdings.values()) == len(outcome.letters) == 90


def lose(alice, bob):
    alice.inbox.pop()


def lose_from_the_log(alice, bob):
    alice.logs["bob"].pop(0)


def repeat(alice, bob):
    alice.inbox.append(alice.inbox[-1])


def misdeliver(alice, bob):
    alice.inbox.append(next(message for message in bob.inbox if message.name == "carol"))


def reverse_the_inbox(alice, bob):
    alice.inbox.reverse()


def reverse_both_ends_and_hide_the_parents(alice, bob):
    for log in (alice.logs["bob"], bob.logs["alice"]):
        log.reverse()
        for message in log:
            message.parents = []


def fork(alice, bob):
    alice.forks.append("two events at number 7")


def withhold_a_receipt(alice, bob):
    next(message for message in alice.logs["bob"] if message.outgoing).status = "relayed"


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lose, "lost"),
        (lose_from_the_log, "lost"),
        (repeat, "shown twice"),
        (misdeliver, "unexpected"),
        (reverse_the_inbox, "out of order"),
        (reverse_both_ends_and_hide_the_parents, "out of order"),
        (fork, "forks"),
        (withhold_a_receipt, "undelivered"),
    ],
)
def test_the_audit_finds_each_kind_of_fault(outcome, spoil, kind):
    holdings = copy.deepcopy(outcome.holdings)
    spoil(holdings["alice"], holdings["bob"])
    assert {fault.kind for fault in audit(outcome.letters, holdings)} == {kind}


def test_the_two_ends_must_agree_even_on_what_is_concurrent(outcome):
    holdings = copy.deepcopy(outcome.holdings)
    for held in holdings.values():
        for message in (message for log in held.logs.values() for message in log):
            message.parents = []
    holdings["alice"].logs["bob"].reverse()
    (fault,) = audit([letter._replace(after=()) for letter in outcome.letters], holdings)
    assert fault.detail == "alice and bob list their conversation in different orders"


def test_a_fault_fails_the_command(outcome, monkeypatch, tmp_path):
    async def spoiled(*_):
        return outcome._replace(faults=audit(outcome.letters[:-1], outcome.holdings))

    monkeypatch.setattr(campaign, "run", spoiled)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    result = CliRunner().invoke(command.main)
    assert (result.exit_code, "unexpected    3\n" in result.output) == (1, True)
