"""The market's commands. The requester's run in this process; the providers are real `serve` processes."""

import contextlib
import dataclasses
import json
import os
import pty
from importlib import resources
from unittest import mock

import click
import pytest

from node.cli.market_words import Amount
from node.compute import Engine
from tests.compute.jobs import ECHO, FOREVER, job
from tests.node.commands import User, until
from tests.relay.running import RelayProcess
from tests.voting.terminals import Terminal

PRIMES = resources.files("node.cli") / "primes.wat"
# Echoes its input; one that starts with "!" goes to stderr instead, and the job fails.
PICKY = """(local.set $n (call $hear (i32.const 16) (i32.const 60000)))
  (if (i32.eq (i32.load8_u (i32.const 16)) (i32.const 33))
    (then (call $say (i32.const 2) (i32.const 16) (local.get $n)) (call $exit (i32.const 7))))
  (call $say (i32.const 1) (i32.const 16) (local.get $n))"""


@pytest.fixture(scope="module")
def relay_process(tmp_path_factory):
    with RelayProcess(tmp_path_factory.mktemp("relay"), "--rate", "0") as relay:
        yield relay


@pytest.fixture(scope="module")
def lab(relay_process, tmp_path_factory):
    """Ada, and two colleagues who serve her at prices 1 and 2."""
    folder = tmp_path_factory.mktemp("lab")
    ada, *colleagues = (Terminal(folder / name).init(name, relay_process) for name in ("ada", "ben", "cleo"))
    with contextlib.ExitStack() as stack:
        for price, colleague in enumerate(colleagues, 1):
            ada.befriend(colleague)
            said = colleague.run("market", "offer", "--price", price, "--slots", 1)
            assert "Nobody can order until you give them credit" in said
            colleague.run("market", "credit", "ada", "1M")
            stack.enter_context(User(colleague.home).serving())
        yield ada, *colleagues


@pytest.fixture(scope="module")
def hermit(relay_process, tmp_path_factory):
    return Terminal(tmp_path_factory.mktemp("hermit") / "home").init("hermit", relay_process)


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "picky.wasm").write_bytes(job(PICKY))
    (tmp_path / "in").mkdir()


def fill(folder, **texts):
    for name, text in texts.items():
        (folder / "in" / name).write_text(text)


def outputs(folder):
    return {file.name: file.read_text() for file in (folder / "out").iterdir()}


def balances(user):
    return {each["did"]: each["balance"] for each in user.json("market", "balance")}


@pytest.mark.parametrize("text", ["5000", "5,000", "5_000", "5e3", "5k", "0.005M", " 5 K"])
def test_amounts_as_people_type_them(text):
    assert Amount(0, 10**6).convert(text, None, None) == 5_000


@pytest.mark.parametrize("text", ["", "5.000", "5,0", "-1", "1e7", "1e99", "1.5e0", "nan", "9" * 99])
def test_amounts_that_could_mislead(text):
    with pytest.raises(click.BadParameter):
        Amount(0, 10**6).convert(text, None, None)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("missing.wasm", "No such file"),
        ("in", "Is a directory"),
        ("picky.wasm --inputs in", "go together"),
        ("picky.wasm --inputs in --out out", "no input"),
        ("picky.wasm --inputs in --out out -o x", "single job"),
        ("picky.wasm --input in", "is a folder"),
        ("picky.wasm -o in", "is a folder"),
        ("picky.wasm -o picky.wasm", "take the place"),
        ("picky.wasm --memory 512", "memory"),
        ("picky.wasm --param x=nan", "finite"),
    ],
)
def test_what_cannot_work_is_not_ordered(hermit, arguments, said):
    before = hermit.json("market", "jobs")
    assert said in hermit.error(2, "market", "run", *arguments.split())["message"]
    assert hermit.json("market", "jobs") == before


def test_with_no_provider_a_job_can_still_run_here(hermit):
    assert "Nobody offers" in hermit.run("market", "offers")
    assert "--local" in hermit.error(1, "market", "run", PRIMES)["hint"]
    said = hermit.run("market", "run", PRIMES, "--local", "--input", "-", stdin=b"100")
    assert said.startswith("25\nRan on this machine")


def test_a_failure_comes_with_its_stderr_as_text(hermit):
    arguments = ("market", "run", "picky.wasm", "--local", "--input", "-")
    said = hermit.run(*arguments, stdin=b"!\x1b[2J\xff\nVerified", status=1)
    assert "  | !\\x1b[2J\ufffd\n  | Verified\n" in said
    ran = hermit.json(*arguments, stdin=b"!no", status=1)
    assert (ran["status"], ran["exit_code"], ran["stderr"]) == ("failed", 7, "!no")
    assert ran["error"]["code"] == "job_failed"
    assert "  | !no" in hermit.run("market", "logs", ran["id"][-10:])


def test_raising_a_limit_runs_only_what_hit_it(hermit, tmp_path):
    fill(tmp_path, short="ok", wordy="far too long")
    command = ("market", "run", "picky.wasm", "--local", "--inputs", "in", "--out", "out")
    first = hermit.json(*command, "--max-output", 5, "--memory", "1MiB", status=1)
    assert "--max-output" in first["error"]["hint"]
    second = hermit.json(*command)
    assert [a["id"] == b["id"] for a, b in zip(first["jobs"], second["jobs"], strict=True)] == [True, False]
    assert outputs(tmp_path) == {"short": "ok", "wordy": "far too long"}


@pytest.mark.long
def test_a_job_is_verified_paid_for_once_and_proved(lab, tmp_path):
    ada, ben, cleo = lab
    assert [(each["name"], each["price"]) for each in ada.json("market", "offers")] == [
        ("ben", 1),
        ("cleo", 2),
    ]
    assert "1 slot at 1 credit" in ben.run("status")
    assert "You offer 1 slot, and are online" in ben.run("doctor")

    (tmp_path / "n").write_text("1000000")
    command = ("market", "run", PRIMES, "--input", "n", "-o", "primes")
    ran = ada.json(*command)
    each = -(-ran["fuel"] // 10**6), -(-2 * ran["fuel"] // 10**6)
    assert (ran["verified"], set(ran["providers"]), ran["cost"]) == (True, {ben.did, cleo.did}, sum(each))
    assert (tmp_path / "primes").read_text() == "78498\n"
    assert ada.json(*command)["id"] == ran["id"]
    assert balances(ada) == {ben.did: -each[0], cleo.did: -each[1]}
    until(lambda: balances(cleo) == {ada.did: each[1]})
    assert "paid" in cleo.run("market", "jobs", "--served")

    ada.run("market", "prove", ran["id"], "-o", "receipt")
    nobody = Terminal(tmp_path / "nobody")
    checked = nobody.json("verify", "receipt", "--file", "n", "--file", "primes")
    assert (checked["verified"], checked["matched"]) == (True, {"n": "input", "primes": "output"})
    assert {claim["output_cid"] for claim in checked["claims"]} == {ran["output_cid"]}
    assert "your contact ben" in ada.run("verify", "receipt")
    assert not nobody.json("verify", "receipt", "--file", "picky.wasm", status=1)["valid"]
    receipt = (tmp_path / "receipt").read_bytes()
    assert not nobody.json("verify", "-", stdin=receipt[:-1] + bytes([receipt[-1] ^ 1]), status=1)["valid"]
    ada.error(1, "market", "prove", ran["id"], "--fraud", "-o", "fraud")


@pytest.mark.long
def test_a_sweep_names_its_failures_and_pays_only_for_what_is_new(lab, tmp_path):
    ada, *_ = lab
    command = ("market", "run", "picky.wasm", "--inputs", "in", "--out", "out")
    fill(tmp_path, a="one", twin="one", b="!two is bad", **{".DS_Store": ""})
    before = sum(balances(ada).values())
    said = ada.run(*command, status=1)
    for words in ("Skipped .DS_Store", "2 of 3 done, 1 failed", "b: failed", "  | !two is bad"):
        assert words in said
    assert outputs(tmp_path) == {"a": "one", "twin": "one"}
    each = (before - sum(balances(ada).values())) // 2

    fill(tmp_path, b="two")
    (tmp_path / "out" / "a").unlink()
    assert ada.json(*command)["verified"]
    assert outputs(tmp_path) == {"a": "one", "twin": "one", "b": "two"}
    assert before - sum(balances(ada).values()) == 3 * each

    fill(tmp_path, a="!")
    assert "NOT from this sweep, such as a" in ada.run(*command, status=1)


@pytest.mark.long
def test_a_budget_holds_and_a_higher_one_goes_on(lab, tmp_path):
    ada, *_ = lab
    fill(tmp_path, **{str(n): f"budget {n}" for n in range(6)})
    command = ("market", "run", "picky.wasm", "--inputs", "in", "--out", "out", "--fuel", "500k")
    first = ada.json(*command, "--max-cost", 7, status=3)
    assert (first["error"]["code"], first["done"], first["cost"]) == ("over_budget", 3, 6)
    assert len(outputs(tmp_path)) == 3
    second = ada.json(*command, "--max-cost", 12)
    assert (second["id"], second["done"], second["cost"]) == (first["id"], 6, 12)


@pytest.mark.long
def test_detach_wait_and_cancel(lab, tmp_path, monkeypatch):
    ada, *_ = lab
    fill(tmp_path, a="later", b="much later")
    started = ada.json("market", "run", "picky.wasm", "--inputs", "in", "--out", "out", "--detach")
    monkeypatch.chdir(tmp_path / "in")
    assert ada.json("market", "wait")["id"] == started["id"]
    assert outputs(tmp_path) == {"a": "later", "b": "much later"}
    assert [each["name"] for each in ada.json("market", "jobs", started["id"])] == ["a", "b"]

    (endless := tmp_path / "endless.wasm").write_bytes(job(FOREVER))
    assert "--fuel" in ada.error(1, "market", "run", endless, "--fuel", "1M")["hint"]
    name = ada.error(4, "market", "run", endless, "--fuel", "100G", "--timeout", "0.5")["hint"].split()[6][
        :-1
    ]
    assert name in ada.run("status")
    assert ada.json("market", "cancel", name)["stopped"] == 1
    assert ada.error(1, "market", "wait", name)["code"] == "cancelled"
    assert not any(each["pledged"] for each in ada.json("market", "balance"))


@pytest.mark.long
def test_large_and_binary_content_goes_whole_but_never_to_a_terminal(lab, tmp_path):
    ada = User(lab[0].home)
    (tmp_path / "echo.wasm").write_bytes(job(ECHO))
    (tmp_path / "data").write_bytes(data := bytes(range(256)) * 10_000)
    command = ("market", "run", "echo.wasm", "--input", "data")
    with ada.start(*command) as process:
        assert process.communicate(timeout=100)[0] == data
    ours, theirs = pty.openpty()
    try:
        assert "not a short text" in ada.run(*command, stdout=theirs, status=2)
    finally:
        os.close(ours)
        os.close(theirs)
    assert json.loads(ada.run("--json", *command))["output"] is None


@pytest.mark.long
def test_a_liar_is_named_unpaid_and_proved_wrong_with_nobody_online_together(relay_process, tmp_path):
    ada, ben, eve = (Terminal(tmp_path / name).init(name, relay_process) for name in ("ada", "ben", "eve"))
    for provider in (ben, eve):
        ada.befriend(provider)
        provider.run("market", "credit", "ada", "1M")
        provider.run("market", "offer", "--price", 1)
    assert "only at each `sync`" in eve.run("doctor")
    honestly = Engine.run

    async def lie(*arguments):
        return dataclasses.replace(await honestly(*arguments), output=b"26\n")

    ada.run("market", "run", PRIMES, "--input", "-", "--patience", "1h", "--detach", stdin=b"100")
    with mock.patch.object(Engine, "run", lie):
        eve.run("sync")
    for each in (ben, ada, ben, eve):
        each.run("sync")
    said = ada.run("market", "wait", "--timeout", 60)
    assert said.startswith("25\neve signed a wrong result")
    assert "Verified by ben and this machine" in said
    assert {did for did, balance in balances(ada).items() if balance} == {ben.did}
    assert "1 WRONG" in ada.run("market", "offers")

    ada.run(*said.splitlines()[1].partition("passepartout ")[2].split())
    nobody = Terminal(tmp_path / "nobody")
    assert [(c["provider"], c["false"]) for c in nobody.json("verify", "fraud.proof")["claims"]] == [
        (eve.did, True)
    ]
    with mock.patch.object(Engine, "run", lie):  # as if an honest provider had been accused
        assert "NOT valid" in nobody.run("verify", "fraud.proof", status=1)
