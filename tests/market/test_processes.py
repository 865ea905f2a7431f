"""Whole stories on separate nodes, each a process with a home of its own."""

import contextlib
import sys

import pytest

from tests.compute.jobs import EXAMPLES, compile_c
from tests.compute.python_jobs import CACHE
from tests.docs.manual import blocks, run
from tests.market.test_commands import balances, relay_process  # noqa: F401
from tests.node.commands import User
from tests.voting.terminals import Terminal

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

CHANCY = """
import math, os, random, time
print(sum(math.sin(random.gauss()) ** 2 for _ in range(1000)), time.time(), os.urandom(4), {"a", "b", "c"})
"""


@pytest.fixture(scope="module")
def lab(relay_process, tmp_path_factory):  # noqa: F811
    """Ada and two colleagues, none of them online. What each compiles is kept between runs."""
    folder = tmp_path_factory.mktemp("lab")
    ada, *colleagues = people = [
        Terminal(folder / name).init(name, relay_process) for name in ("ada", "ben", "cleo")
    ]
    for colleague in colleagues:
        (kept := CACHE / colleague.home.name).mkdir(0o700, parents=True, exist_ok=True)
        (colleague.home / "cache").symlink_to(kept)
        ada.befriend(colleague)
        colleague.run("market", "credit", "ada", "1M")
        colleague.run("market", "offer", "--price", 1, "--slots", 1)
    return people


@contextlib.contextmanager
def online(*people):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(User(each.home).serving()) for each in people]


@pytest.mark.parametrize("language", ["C", "Python"])
def test_separate_nodes_give_the_same_output_for_the_same_fuel(lab, tmp_path, language):
    ada, *colleagues = lab
    if language == "C":
        compile_c(EXAMPLES / "ising.c", tmp_path)
        program = tmp_path / "ising.wasm"
    else:
        pytest.importorskip("componentize_py")
        (program := tmp_path / "chancy.py").write_text(CHANCY)
    with online(*colleagues):
        ran = ada.json("market", "run", program, "--input", "-", stdin=b"16 200 2.0")
    assert (ran["verified"], ran["local"], len(ran["orders"])) == (True, False, 2)
    ada.run("market", "prove", ran["id"], "-o", tmp_path / "receipt")
    claims = User(tmp_path / "nobody").json("verify", tmp_path / "receipt")["claims"]
    signed = {claim["provider"]: (claim["output_cid"], claim["fuel"]) for claim in claims}
    assert signed == {each.did: (ran["output_cid"], ran["fuel"]) for each in colleagues}


def test_the_manual_as_it_is_written(lab, tmp_path):
    pytest.importorskip("componentize_py")
    ada, *colleagues = lab
    (tmp_path / "examples").symlink_to(EXAMPLES.parent)
    providing, *requesting = blocks("docs/market.md", "sh")
    with online(*colleagues):
        run(
            tmp_path,
            "sh",
            "-ec",
            providing.replace("passepartout serve", ""),
            PASSEPARTOUT_HOME=str(lab[1].home),
        )
        said = run(tmp_path, "sh", "-ec", "\n".join(requesting), PASSEPARTOUT_HOME=str(ada.home))
        (program,) = blocks("docs/market.md", "python")
        assert "True" in run(tmp_path, sys.executable, "-c", program, PASSEPARTOUT_HOME=str(ada.home))
    assert "6 of 6 done" in said
    assert "The receipt is valid." in said
