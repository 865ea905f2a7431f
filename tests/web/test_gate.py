"""The owner answers an agent at the gate, and reads what was decided."""

import copy

import pytest
from playwright.sync_api import expect

from tests.web.looking import MARKUP, inspect
from tests.web.using import press, stays_quiet

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def ada(net):
    return net.person("Ada")


@pytest.fixture(scope="module")
def scribe(ada):
    agent = copy.copy(ada)
    agent.token = ada.call("web.token.add", agent="scribe")["token"]
    return agent


def is_let(agent, action, **arguments):
    try:
        agent.call(action, **arguments)
    except AssertionError as refusal:
        if "The gate denied" not in str(refusal):
            raise
        return False
    return True


def test_what_waits_is_allowed_once_or_rejected_by_keyboard(net, ada, scribe):
    page = ada.visit("#/gate")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    inspect(page, "gate-empty")

    writing = {"path": "/minutes.txt", "data": MARKUP}
    assert not is_let(scribe, "store.put", **writing)
    assert not is_let(scribe, "contact.list")
    acts = [["shell.run", [["command", "greet"]], False, "none"]]
    ada.call("gate.check", principal="agent:coder", user="/", subject=f"greet\n{MARKUP}\u202eeh", acts=acts)
    write, look, run = (
        page.get_by_role("article", name=name)
        for name in ("Agent scribe asked to write to your store", "list your contacts", "run a command")
    )
    expect(write).to_contain_text(MARKUP)
    expect(write).to_contain_text("No rule permits it, and there is no model to ask.")
    expect(run).to_contain_text(f"greet↵ {MARKUP}U+202Eeh")
    inspect(page, "gate-waiting")
    stays_quiet(page)

    press(look.get_by_role("button", name="Reject"))
    expect(look).to_contain_text("Rejected")
    expect(look).to_be_focused()
    press(write.get_by_role("button", name="Allow once"))
    expect(page.get_by_role("article")).to_contain_text(["Allowed once", "Rejected", "Waiting"])
    assert is_let(scribe, "store.put", **writing)
    expect(page.get_by_role("article")).to_contain_text(["Settled", "Rejected", "Waiting"])
    assert not is_let(scribe, "store.put", **writing)
    assert not is_let(scribe, "contact.list")


def test_always_adds_a_rule_that_can_be_taken_back(net, ada, scribe):
    assert not is_let(scribe, "home.id")
    page = ada.visit("#/gate/waiting")
    press(page.get_by_role("article", name="see who you are").get_by_role("button", name="Always allow"))
    expect(page.get_by_role("dialog")).to_contain_text("wider than this one request")
    inspect(page, "gate-always")
    press(page.get_by_role("button", name="Add the rule"))
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert is_let(scribe, "home.id")
    assert is_let(scribe, "home.id")

    press(page.get_by_role("link", name="Rules"))
    expect(page.get_by_text("Agent scribe may see who you are")).to_be_visible()
    inspect(page, "gate-rules")
    press(page.get_by_role("button", name="Remove approved-"))
    press(page.get_by_role("dialog").get_by_role("button", name="Remove"))
    expect(page.get_by_text("There are none.")).to_be_visible()
    assert not is_let(scribe, "home.id")


def test_the_log_is_filtered_paged_and_checked(net, ada, scribe):
    for _ in range(51):
        assert not is_let(scribe, "config.set", key="notarize", value="on")
    ada.call("store.put", path="/mine", data="x")
    page = ada.visit("#/gate/log")
    rows = page.get_by_role("table", name="Decisions").locator("tbody tr")
    expect(rows.nth(0)).to_contain_text("write to your store")
    expect(rows.nth(1)).to_contain_text("Only the owner may change the settings")

    press(page.get_by_label("Show"), "ArrowDown")
    expect(rows.nth(0)).to_contain_text("Refused")
    expect(rows).to_have_count(50)
    press(page.get_by_role("button", name="Check the log"))
    expect(page.get_by_text("is unbroken")).to_be_visible()
    inspect(page, "gate-log")
    page.get_by_role("button", name="Show older").click()
    expect(rows).to_have_count(len(ada.call("gate.log", denied=True)["items"]))
