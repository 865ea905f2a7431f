"""What every test shares: the outside vectors, a disk to fill, seeded property tests, and the rule on skips."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from node.state import decisions

ROOT = Path(__file__).parent.parent

# A shell's background job ignores Ctrl-C, and so would every program that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def vectors():
    """The folder of other people's test vectors, which this project does not carry."""
    folder = Path(os.environ.get("PASSEPARTOUT_VECTORS", ROOT.parent / "shared" / "vectors"))
    if not folder.is_dir():
        pytest.skip("no test vectors: set PASSEPARTOUT_VECTORS")
    return folder


@pytest.fixture(scope="module", autouse=True)
def _no_policy_remembered():
    """A compiled policy has `~` spelled out. A real process keeps its HOME, but some modules here change theirs."""
    decisions._in_force.clear()
    decisions.compiled.cache_clear()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With PASSEPARTOUT_NO_SKIPS set, as in CI, a test that lacks a peer or a server fails."""
    report = yield
    if report.skipped and os.environ.get("PASSEPARTOUT_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"this test may not skip here. {report.longrepr[-1]}"
    return report
