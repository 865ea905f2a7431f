"""A researcher sweeps 200 inputs over two colleagues' machines. One input has a slip in it, and machines die."""

import contextlib
import json
import subprocess
import sys

import pytest

from tests.compute.jobs import EXAMPLES
from tests.compute.python_jobs import CACHE
from tests.market.test_commands import balances
from tests.node.commands import User, until
from tests.relay.running import RelayProcess

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

JOB = EXAMPLES / "epidemic.py"
SWEEP = ("market", "run", JOB, "--inputs", "scenarios", "--out", "results", "--patience", "5m")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Ada and two colleagues. What each has compiled is kept between runs."""
    pytest.importorskip("componentize_py")
    monkeypatch.chdir(tmp_path)
    with RelayProcess(tmp_path / "relay", "--rate", "0") as relay:
        ada, *colleagues = people = [
            User(tmp_path / name).init(name, relay) for name in ("ada", "ben", "cleo")
        ]
        for colleague in colleagues:
            (kept := CACHE / colleague.home.name).mkdir(0o700, parents=True, exist_ok=True)
            (colleague.home / "cache").symlink_to(kept)
            ada.befriend(colleague)
        yield people


def scenario(number):
    return json.dumps({"r0": 1 + number / 100, "population": 50, "trials": 3})


def get_going(ada, colleagues):
    """Each refusal says what is missing."""
    assert "--inputs DIR" in ada.error(2, "market", "run", JOB, "--input", "scenarios", "--out", "r")["hint"]
    assert "market offer" in ada.run(*SWEEP, status=1)
    for colleague in colleagues:
        assert "market credit" in colleague.run("market", "offer", "--price", 1, "--slots", 1)
    assert "market credit" in ada.run(*SWEEP, status=3)
    for colleague in colleagues:
        colleague.run("market", "credit", "ada", "1M")


def sweep_through_three_deaths(ada, ben, bens_node, results, stack):
    def reach(count):
        until(lambda: len(list(results.glob("*.json"))) >= count, 400)

    with ada.start(*SWEEP) as first:
        try:
            reach(30)
        finally:
            first.kill()
    adas_node = stack.enter_context(ada.serving())
    second = stack.enter_context(ada.start(*SWEEP))
    stack.callback(second.kill)
    reach(70)
    bens_node.kill()
    bens_node.wait()
    stack.enter_context(ben.serving())
    reach(130)
    adas_node.kill()  # the command goes on without her `serve`
    said = b"".join(second.communicate(timeout=400)).decode()
    assert second.returncode == 1, said
    return said


def test_two_hundred_inputs_are_each_run_and_paid_for_once(lab, tmp_path):
    ada, ben, cleo = lab
    (inputs := tmp_path / "scenarios").mkdir()
    for number in range(200):
        (inputs / f"{number}.json").write_text(scenario(number))
    (inputs / "77.json").write_text('{"r0": 1,77}')
    (inputs / ".DS_Store").touch()
    results = tmp_path / "results"
    get_going(ada, [ben, cleo])

    with contextlib.ExitStack() as stack:
        bens_node, _ = (stack.enter_context(each.serving()) for each in (ben, cleo))
        said = sweep_through_three_deaths(ada, ben, bens_node, results, stack)
        for words in ("Skipped .DS_Store", "199 of 200 done, 1 failed", "77.json: failed", "JSONDecodeError"):
            assert words in said
        assert said.count("Verified by") == 1
        assert not (results / "77.json").exists()
        first = ada.json(*SWEEP, status=1)["jobs"]
        assert {len(job["orders"]) for job in first} == {2}

        (inputs / "77.json").write_text(scenario(77))
        mended = ada.json(*SWEEP)
        assert (mended["done"], mended["failed"], mended["verified"]) == (200, 0, True)
        (rerun,) = (job for job in mended["jobs"] if job["name"] == "77.json")
        price = sum(-(-job["fuel"] // 10**6) for job in [*first, rerun])
        assert balances(ada) == {ben.did: -price, cleo.did: -price}
        for colleague in (ben, cleo):
            until(lambda colleague=colleague: balances(colleague) == {ada.did: price})

    assert len(list(results.iterdir())) == 200
    for name in ("0.json", "77.json", "199.json"):
        natively = subprocess.check_output([sys.executable, JOB], input=(inputs / name).read_bytes())
        assert (results / name).read_bytes() == natively
    ada.run("market", "prove", rerun["id"], "-o", "receipt")
    assert User(tmp_path / "referee").json("verify", "receipt", "--file", results / "77.json")["matched"]
