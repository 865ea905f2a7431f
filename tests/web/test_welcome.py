"""The first run, with no terminal: a new identity, a locked one, and one brought back."""

import pytest
from playwright.sync_api import expect

from identity.phrase import Sheet
from tests.node.commands import until
from tests.web.looking import MARKUP, inspect, tab_to

pytestmark = pytest.mark.long


def test_join_lock_and_recover(net):
    alice, bob = net.person("Alice"), net.newcomer()
    page = bob.page
    tab_to(page, page.get_by_label("Your name"))
    inspect(page, "welcome")
    page.keyboard.insert_text(MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Paste an invitation")
    page.get_by_label("Invitation link").fill(alice.call("contact.invite")["url"])
    page.get_by_text("Protect it with a passphrase").click()
    page.get_by_label("Passphrase").fill("open sesame")
    page.get_by_label("The same again").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The two passphrases differ")
    page.get_by_label("The same again").fill("open sesame")
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", name="Keep your recovery sheet")).to_be_focused()
    inspect(page, "welcome-sheet")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download").click()
    sheet = saved.value.path()
    shown = page.get_by_role("region", name="Recovery sheet").get_by_role("listitem")
    expect(shown).to_have_text(list(Sheet.parse(sheet.read_text()).phrase.words))
    page.get_by_label("I have put the sheet somewhere safe").check()
    (copy,) = bob.home.parent.glob("*-recovery-*")
    page.get_by_label("Delete the copy").check()
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()
    expect(page).to_have_url(f"{bob.url}/#/chats/{alice.did}")
    assert not copy.exists()
    did = bob.call("home.id")["did"]
    until(lambda: [each["did"] for each in alice.call("contact.list")["items"]] == [did])
    until(
        lambda: any(each["updated"] and not each["waiting"] for each in bob.call("mirror.status")["relays"])
    )

    page.goto("about:blank")
    bob.stop()
    page.goto(bob.start().link)
    page.get_by_label("Passphrase").fill("open barley")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not this home's passphrase")
    inspect(page, "welcome-locked")
    page.get_by_label("Passphrase").fill("open sesame")
    page.keyboard.press("Enter")
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()
    page.close()
    bob.stop()

    again = net.newcomer()
    page = again.page
    page.get_by_role("button", name="Use my recovery sheet").click()
    inspect(page, "welcome-recover")
    page.get_by_label("Recovery sheet").set_input_files(sheet)
    page.get_by_role("button", name="Recover", exact=True).click()
    expect(page.get_by_role("heading", name=f"Welcome back, {MARKUP}")).to_be_visible(timeout=90_000)
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("link", name="People").click()
    expect(page.get_by_role("list", name="Contacts")).to_contain_text("Alice")

    again.visit("#/settings/devices")
    page.get_by_role("button", name="Cut off").click()
    page.get_by_label("Or its 24 words").fill(sheet.read_text())
    inspect(page, "settings-cut-off")
    page.get_by_role("button", name="Cut it off").click()
    expect(page.get_by_role("button", name="Cut off")).to_have_count(0)
    assert sorted((each["this"], each["revoked"]) for each in again.call("home.id")["devices"]) == [
        (False, True),
        (True, False),
    ]


def test_a_sheet_that_was_left_is_deleted_from_the_check_up(net):
    carol = net.person("Carol")
    page = carol.visit("#/settings/checkup")
    page.get_by_role("button", name="Delete it").click()
    page.get_by_label("The 24 words").fill(" ".join(Sheet.parse(carol.user.sheet.read_text()).phrase.words))
    inspect(page, "settings-delete-sheet")
    page.get_by_role("button", name="Delete the copy").click()
    expect(page.get_by_text("No recovery sheet lies")).to_be_visible()
    assert not carol.user.sheet.exists()
