"""Real Chromium, against real `serve --web` processes and a real relay.

Playwright keeps an event loop running while its browser is open, so a module that uses `net` has no async tests.
"""

import contextlib
import shutil

import pytest

from tests.node.conftest import alice, bob, new_relay, relay, server, town  # noqa: F401
from tests.relay.running import RelayProcess
from tests.web.members import Net


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        # Nothing but loopback resolves, so that the browser's own errands go nowhere.
        hermit = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        chromium = playwright.chromium.launch(executable_path=program, args=[hermit, "--no-proxy-server"])
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def net(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("net")
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(RelayProcess(folder / "relay", "--rate", "0"))
        yield Net(folder, process, browser, stack)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A test fails if any page logged an error, broke its policy or asked another origin for something."""
    if not (net := item.funcargs.get("net")):
        return (yield)
    try:
        return (yield)
    finally:
        faults, net.faults[:] = list(net.faults), []
        assert not faults
