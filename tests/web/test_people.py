import textwrap

import pytest
from playwright.sync_api import expect

from tests.node.commands import until
from tests.web.looking import MARKUP, inspect
from tests.web.using import named, press

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def alice(net):
    return net.person("Alice")


@pytest.fixture(scope="module")
def mallory(net):
    return net.person(MARKUP)


def states(member):
    return {each["did"]: each["state"] for each in member.call("contact.list")["items"]}


def test_from_invitation_to_contact_by_keyboard(alice, mallory):
    page = mallory.visit("#/people")
    expect(page.get_by_text("Nobody here yet")).to_be_visible()
    inspect(page, "people-empty")
    press(named(page, "Invite someone").last)
    page.keyboard.press("Enter")
    expect(page.get_by_role("img", name="Invitation link as a QR code")).to_be_visible()
    inspect(page, "people-invitation")
    press(named(page, "Copy invitation link").last)
    expect(page.get_by_text("Copied.")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    press(named(page, "Done").last)
    expect(page.get_by_role("button", name="Invite someone")).to_be_focused()

    theirs = alice.visit("#/people")
    press(named(theirs, "Join with a link").last)
    theirs.keyboard.insert_text(link[:200])
    press(named(theirs, "Join").last)
    expect(theirs.get_by_role("alert")).to_contain_text("Copy the whole link")
    expect(theirs.get_by_label("Invitation link")).to_have_value(link[:200])
    inspect(theirs, "people-bad-link")
    theirs.get_by_label("Invitation link").fill("Join me!\n> " + "\n> ".join(textwrap.wrap(link, 70)))
    press(named(theirs, "Join").last)
    expect(theirs.get_by_role("dialog")).to_contain_text(f"{MARKUP} is now your contact")
    theirs.keyboard.press("Escape")

    expect(theirs.get_by_role("list", name="Contacts")).to_contain_text(MARKUP)
    expect(page.get_by_role("list", name="Contacts")).to_contain_text("Alice")
    inspect(theirs, "people")


def test_rename_block_unblock_and_remove(alice, mallory):
    alice.befriend(mallory)
    page = alice.visit("#/people")
    press(named(page, f"More about {MARKUP}").last)
    expect(page.get_by_role("textbox", name="Identifier")).to_have_value(mallory.did)
    inspect(page, "people-contact")
    page.get_by_label("What you call them").fill("Mal")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="More about Mal")).to_be_focused()

    page.keyboard.press("Enter")
    press(named(page, "Block").last)
    expect(page.get_by_role("dialog", name="Block Mal?")).to_be_visible()
    press(named(page, "Block").last)
    expect(page.get_by_role("list", name="Blocked")).to_contain_text("Mal")
    assert states(alice) == {mallory.did: "blocked"}

    press(named(page, "Unblock Mal").last)
    press(named(page, "More about Mal").last)
    press(named(page, "Remove").last)
    page.keyboard.press("Escape")
    assert states(alice) == {mallory.did: "contact"}
    press(named(page, "Remove").last)
    press(named(page, "Remove").last)
    expect(page.get_by_text("Nobody here yet")).to_be_visible()
    assert states(alice) == {}


def test_a_cancelled_invitation_only_lets_one_ask(net, alice):
    page = alice.visit("#/people/invite")
    page.get_by_role("button", name="Make the link").click()
    link = page.get_by_role("textbox", name="Invitation link").input_value()
    page.get_by_role("button", name="Cancel this invitation").click()
    expect(page.get_by_text("That invitation is cancelled.")).to_be_visible()

    carol = net.person("Carol")
    carol.call("contact.join", url=link)
    carol.call("message.send", who=alice.did, text="May I?")
    expect(page.get_by_role("link", name="People 1 asking to connect")).to_be_visible()
    expect(page).to_have_title("(1) People · Passepartout")
    inspect(page, "people-asking")
    press(named(page, "Accept Carol").last)
    until(lambda: states(alice).get(carol.did) == "contact")
    expect(page.get_by_role("link", name="Chats 1 unread")).to_be_visible()


def test_open_invitations_are_listed_and_cancelled_one_by_one(net, alice):
    alice.call("contact.uninvite", invitation=None)
    page = alice.visit("#/people")
    for name, uses in ((MARKUP, 1), (None, 3)):
        alice.call("contact.invite", name=name, uses=uses)
    rows = page.get_by_role("list", name="Open invitations").get_by_role("listitem")
    expect(rows).to_contain_text([f"For {MARKUP}", "Admits 3 more people"])
    inspect(page, "people-invitations")
    press(named(page, "Cancel the invitation for anyone"))
    expect(rows).to_contain_text([MARKUP])
    expect(rows).to_have_count(1)
    assert MARKUP in alice.user.run("invite", "list")
