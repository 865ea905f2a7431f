"""What surrounds every view, the parts that views share, and settings."""

import pytest
from playwright.sync_api import expect

from tests.node.commands import until
from tests.relay.running import RelayProcess
from tests.web.looking import MARKUP, PHONE, fits, inspect, shot, tab_to

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def alice(net):
    return net.person(MARKUP)


def test_the_harness_notices_a_broken_policy(net, alice):
    alice.page.evaluate("setTimeout(() => { document.body.innerHTML = '<b>markup</b>' })")
    until(lambda: alice.page.wait_for_timeout(50) or any("TrustedHTML" in each for each in net.faults))
    alice.page.wait_for_timeout(100)
    net.faults.clear()


def test_moving_about_by_keyboard(alice):
    page = alice.visit("#/nowhere/%E0%A4%A")
    page.reload()
    expect(page.get_by_text("There is no such page")).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_in_viewport()
    tab_to(page, page.get_by_role("link", name="People"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1, name="People")).to_be_focused()
    expect(page.get_by_role("link", name="People")).to_have_attribute("aria-current", "page")
    expect(page).to_have_title("People · Passepartout")


def test_a_phone_reaches_every_view(net, alice):
    page = net.browser_page(viewport=PHONE)
    page.goto(alice.link)
    for place in ("People", "Votes", "Files", "Chats", "Notes", "Jobs", "Gate", "Settings"):
        within = page.get_by_role("navigation", name="Main")
        if place in ("Notes", "Jobs", "Gate", "Settings"):
            within.get_by_role("button", name="More").click()
            within = page.get_by_role("dialog")
        within.get_by_role("link", name=place).click()
        expect(page).to_have_title(f"{place} · Passepartout")
        expect(page.get_by_role("heading", level=1)).to_be_focused()
        expect(page.get_by_role("alert")).to_have_count(0)
        fits(page)
        shot(page, f"first-{place}")
    page.close()


def test_a_list_keeps_rows_and_focus(alice):
    assert alice.page.evaluate(
        """async () => {
            const { h, keyed } = await import("./dom.js");
            const list = document.body.appendChild(h("ul"));
            const update = keyed(list, ([key]) => key, ([, words]) => h("li", null, h("button", null, words)));
            const seen = [];
            const show = (...items) => {
                update(items);
                seen.push([list.textContent, document.activeElement.textContent]);
            };
            update([[1, "a"], [2, "b"], [3, "c"]]);
            const first = list.firstChild;
            list.querySelectorAll("button")[2].focus();
            show([3, "c"], [1, "a"], [2, "b"]);
            show([4, "d"], [3, "C"], [1, "a"]);
            show([4, "d"], [1, "a"]);
            list.remove();
            return [seen, list.lastChild === first];
        }"""
    ) == [[["cab", "c"], ["dCa", "C"], ["da", "a"]], True]


@pytest.mark.parametrize(
    ("code", "hint", "shown"),
    [
        ("name_taken", "Choose another name.", "Choose another name."),
        ("x", "Did you mean Bob? `passepartout contacts` lists them.", "Did you mean Bob?"),
        (
            "unknown_path",
            "Add -r for all that is under it.",
            "It may have been removed. Go back and choose again.",
        ),
        ("no_relay", "passepartout relays add URL", "A relay holds your mail while you are away."),
    ],
)
def test_advice_names_no_command(alice, code, hint, shown):
    explain = "async (error) => (await import('./ui/failures.js')).explain(error).hint"
    assert alice.page.evaluate(explain, {"code": code, "message": "No.", "hint": hint}) == shown


def test_a_failure_is_told_even_if_its_dialog_was_closed(alice):
    page, held = alice.visit("#/people/join"), []
    page.route("**/contact.join", lambda request: held.append(request), times=1)
    page.get_by_label("Invitation link").fill("no link")
    page.get_by_role("button", name="Join", exact=True).click()
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    until(lambda: page.wait_for_timeout(10) or held)[0].continue_()
    expect(page.get_by_role("alert")).to_contain_text("That invitation cannot be used")


def test_preferences_are_kept(alice):
    page = alice.visit("#/settings")
    expect(page.get_by_role("main")).to_contain_text(MARKUP)
    inspect(page, "settings")
    tab_to(page, page.get_by_label("Have my relay time every message"))
    page.keyboard.press("Space")
    until(lambda: alice.call("config.get", key="notarize")["value"] == "true")
    page.get_by_label("Dark").check()
    page.reload()
    expect(page.get_by_label("Have my relay time every message")).to_be_checked()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_label("As my system").check()


def test_moving_from_a_relay_that_is_down(net, alice):
    page = alice.visit("#/settings/relays")
    relays = page.get_by_role("list", name="Relays")
    expect(relays).to_contain_text(net.relay.url)
    expect(relays.get_by_role("button")).to_have_count(0)
    with RelayProcess(net.folder / "second", "--rate", "0") as second:
        page.get_by_role("button", name="Add a relay").click()
        page.keyboard.insert_text(second.url)
        page.keyboard.press("Enter")
        expect(relays).to_contain_text(second.url)
        inspect(page, "settings-relays")

    page.get_by_role("link", name="Check-up").click()
    worst = page.get_by_role("list", name="Findings").get_by_role("listitem").first
    expect(worst).to_contain_text(f"{second.url} cannot be used")
    expect(worst).not_to_contain_text("passepartout")
    inspect(page, "settings-checkup")
    worst.get_by_role("link").click()
    page.get_by_role("button", name=f"Remove {second.url}").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(relays).not_to_contain_text(second.url)


def test_a_passphrase_is_set_and_removed(alice):
    page = alice.visit("#/settings/you")
    page.get_by_role("button", name="Set a passphrase").click()
    for key in ("Tab", "Enter"):
        page.keyboard.insert_text("open sesame")
        page.keyboard.press(key)
    expect(page.get_by_text("A passphrase protects your keys.")).to_be_visible()
    page.get_by_role("button", name="Remove the passphrase").click()
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_role("button", name="Set a passphrase")).to_be_visible()
    assert not alice.call("home.status")["passphrase"]


def test_links_and_tokens_are_made_and_ended(net, alice):
    page, other = alice.visit("#/settings/access"), net.browser_page()

    def sign_in(link):
        other.get_by_label("Your link").fill(link)
        other.keyboard.press("Enter")

    page.get_by_role("button", name="Make a token").click()
    page.keyboard.insert_text("scribe")
    page.keyboard.press("Enter")
    token = page.get_by_role("textbox", name="Token").input_value()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Open in another browser").click()
    link = page.get_by_role("textbox", name="Your link").input_value()
    page.keyboard.press("Escape")
    expect(page.get_by_role("list", name="Programs")).to_contain_text("scribe")
    inspect(page, "settings-access")

    other.goto(alice.url)
    sign_in("my link")
    expect(other.get_by_role("alert")).to_contain_text("not a link to this page")
    inspect(other, "signed-out")
    sign_in(token)
    expect(other.get_by_text("That link is for a program")).to_be_visible()
    sign_in(link)
    other.get_by_role("link", name="Settings").click()
    expect(other.get_by_role("main")).to_contain_text(MARKUP)
    assert "token" not in other.url
    other.evaluate("sessionStorage.draft = 'unsent'")

    page.get_by_role("button", name="Revoke link").last.click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(other.get_by_role("heading", name="You are signed out")).to_be_visible()
    expect(other.locator("body")).not_to_contain_text(MARKUP)
    assert other.evaluate("sessionStorage.length") == 0
    other.close()


def test_what_is_typed_outlasts_the_node(alice):
    page = alice.visit("#/people/join")
    page.get_by_label("Invitation link").fill("half a link")
    alice.stop()
    expect(page.get_by_text("Your node does not answer.")).to_be_visible()
    inspect(page, "offline")
    alice.start()
    expect(page.get_by_text("Your node does not answer.")).to_be_hidden()
    expect(page.get_by_label("Invitation link")).to_have_value("half a link")


def test_a_view_that_could_not_be_fetched_opens_when_the_node_is_back(net, alice):
    page = alice.visit("#/people")
    page.reload()
    expect(page).to_have_title("People · Passepartout")
    alice.stop()
    expect(page.get_by_text("Your node does not answer.")).to_be_visible()
    page.get_by_role("link", name="Settings").click()
    expect(page.get_by_role("alert")).to_contain_text("did not load")
    alice.start()
    expect(page.get_by_role("main")).to_contain_text(MARKUP)
    net.faults[:] = [each for each in net.faults if "ERR_CONNECTION_REFUSED" not in each]
