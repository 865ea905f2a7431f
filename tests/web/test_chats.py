"""Conversations and groups on the page."""

import json
import random

import pytest
from playwright.sync_api import expect

from tests.node.commands import until
from tests.web.histories import write_history
from tests.web.looking import MARKUP, inspect, tab_to
from tests.web.using import downloaded, named, press

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def pair(net):
    alice, bob = net.person("Alice"), net.person("Bob")
    alice.befriend(bob)
    return alice, bob


def messages(page):
    return page.get_by_role("list", name="Messages", exact=True).get_by_role("listitem")


def message(page, words):
    return messages(page).filter(has=page.locator(".prose", has_text=words))


def box(page):
    return page.get_by_role("textbox", name="Message", exact=True)


def write(page, words):
    box(page).fill(words)
    box(page).press("Enter")
    expect(message(page, words)).to_be_visible()


def test_from_an_invitation_to_a_verified_proof_by_keyboard(net):
    ana, ben = net.person("Ana").visit("#/chats"), net.person("Ben").visit("#/people")
    expect(ana.get_by_text("No chats yet")).to_be_visible()
    inspect(ana, "chats-none")
    press(named(ana, "Add people", "link"))
    press(named(ana, "Invite someone"))
    press(named(ana, "Make the link"))
    invitation = ana.get_by_role("textbox", name="Invitation link").input_value()
    ana.keyboard.press("Escape")

    press(named(ben, "Join with a link"))
    ben.keyboard.insert_text(invitation)
    press(named(ben, "Join"))
    press(named(ben, "Write to them", "link"))
    expect(ben.get_by_text("Write the first one below")).to_be_visible()
    inspect(ben, "chat-empty")
    tab_to(ben, box(ben))
    ben.keyboard.type("I will deliver 40 crates on Friday.\n")
    expect(message(ben, "40 crates")).to_contain_text("Delivered")

    press(ana.get_by_role("link", name="Chats"))
    press(ana.get_by_role("link", name="Ben").filter(has_text="1 unread"))
    press(named(ana, "Reply"))
    ana.keyboard.type("Agreed.\n")
    expect(message(ben, "Agreed.")).to_contain_text("40 crates")
    expect(ana.get_by_text("1 unread")).to_have_count(0)

    tab_to(ana, message(ana, "Agreed."))
    ana.keyboard.press("ArrowUp")
    press(named(message(ana, "40 crates"), "Make a proof"))
    ana.keyboard.press("ArrowUp")  # from the first choice round to the last
    expect(ana.get_by_label("Show it")).to_be_checked()
    inspect(ana, "chat-proof")
    press(named(ana, "Make the proof"))
    with ana.expect_download() as certificate:
        press(named(ana, "Save the certificate"))
    inspect(ana, "chat-proof-ready")
    with ana.context.expect_page() as opened:
        press(named(ana, "Check it now", "link"))
    expect(opened.value.get_by_role("heading", name="This proof is genuine")).to_be_visible()
    expect(opened.value.get_by_text("Trusted notary")).to_be_visible()

    arbitrator = net.browser_page()
    arbitrator.goto(f"{net.relay.url}/verify")
    arbitrator.get_by_label("Proof or certificate").set_input_files(certificate.value.path())
    expect(arbitrator.get_by_role("heading", name="This proof is genuine")).to_be_visible()
    expect(arbitrator.get_by_text("Unknown notary")).to_be_visible()
    expect(arbitrator.get_by_text("I will deliver 40 crates on Friday.")).to_be_visible()


def test_a_proof_gives_away_only_what_was_chosen(pair):
    alice, bob = pair
    page = alice.visit(f"#/chats/{bob.did}")
    write(page, "The code is 4711.")
    named(message(page, "4711"), "Make a proof").click()
    for label in ("Who it was sent to", "The names that you use"):
        page.get_by_label(label).uncheck()
    named(page, "Make the proof").click()
    proof = downloaded(named(page, "Save the bare proof")).read_text()
    certificate = downloaded(named(page, "Save the certificate")).read_text()
    assert json.loads(proof)["time"]
    for given in (proof, certificate):
        assert (alice.did in given, bob.did in given, "code is 4711" in given) == (True, False, False)
    assert "Alice" not in certificate
    page.keyboard.press("Escape")

    named(message(page, "4711"), "Details").click()
    named(page, "Erase").click()
    named(page.get_by_role("dialog", name="Erase this message?"), "Erase").click()
    expect(messages(page).last).to_contain_text("Erased from your node")
    expect(page.get_by_text("4711")).to_have_count(0)


def test_a_text_with_windows_line_ends_can_be_compared(pair):
    alice, bob = pair
    sent = alice.call("message.send", who=bob.did, text="One\r\nTwo")["id"]
    page = alice.visit("verify")
    proof = alice.call("proof.make", id=sent, checkable=True).encode()
    page.get_by_label("Proof or certificate").set_input_files({"name": "p", "mimeType": "", "buffer": proof})
    for text, finding in (("One\nToo", "No match."), ("One\nTwo", "It matches.")):
        page.get_by_label("Text", exact=True).fill(text)
        expect(page.get_by_text(finding)).to_be_visible()


def test_files_of_any_size_go_and_are_only_ever_saved(pair, tmp_path):
    alice, bob = pair
    files = {
        "minutes.html": b"<script>alert(1)</script>",
        "empty": b"",
        "plan.bin": random.Random(1).randbytes(5 << 20),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    bob.call("config.set", key="attachments.fetch", value="1MB")
    page, theirs = alice.visit(f"#/chats/{bob.did}"), bob.visit(f"#/chats/{alice.did}")
    with page.expect_file_chooser() as chooser:
        named(page, "Attach files").click()
    chooser.value.set_files([tmp_path / name for name in files])
    dropped = page.evaluate_handle(
        "() => { const data = new DataTransfer(); data.items.add(new File(['x'], 'a\\u202egpj.exe')); return data }"
    )
    box(page).dispatch_event("drop", {"dataTransfer": dropped})
    named(page, "Have the time witnessed").click()
    inspect(page, "chat-attaching")
    write(page, "The papers, and see https://example.org/agenda.")
    expect(message(page, "The papers")).to_contain_text("Witnessed")
    expect(named(page, "https://example.org/agenda", "link")).to_have_attribute("rel", "noreferrer")

    expect(message(theirs, "The papers")).to_contain_text("a\ufffdgpj.exe")
    expect(theirs.get_by_role("button", name="Download")).to_have_count(0)
    press(theirs.get_by_role("button", name="Fetch"))
    for name, data in files.items():
        assert downloaded(theirs.get_by_role("button", name=f"Download {name}")).read_bytes() == data
    expect(message(page, "The papers")).to_contain_text("Delivered")
    inspect(theirs, "chat-files")


def test_nothing_typed_is_lost_and_nothing_is_sent_twice(pair):
    alice, bob = pair
    page = alice.visit(f"#/chats/{bob.did}")
    box(page).fill("Half a thought")
    bob.call("message.send", who=alice.did, text="An interruption")
    expect(message(page, "An interruption")).to_be_visible()
    expect(box(page)).to_be_focused()
    page.reload()
    expect(box(page)).to_have_value("Half a thought")

    page.route("**/message.send", lambda route: (route.fetch(), route.abort()), times=1)  # the answer is lost
    box(page).press("Enter")
    unsent = page.get_by_role("list", name="Not sent yet")
    expect(unsent).to_contain_text("does not answer")
    inspect(page, "chat-unsent")
    page.reload()
    named(unsent, "Try again").click()
    expect(unsent).to_be_hidden()
    assert len(alice.call("message.log", who=bob.did, grep="Half a thought")["items"]) == 1


def test_ticks_wait_for_the_receipt_and_the_graph_shows_what_crossed(pair):
    alice, bob = pair
    page = alice.visit(f"#/chats/{bob.did}")
    bob.stop()
    write(page, "Shall we meet at six?")
    expect(message(page, "at six")).to_contain_text("Sent")
    named(message(page, "at six"), "Details").click()
    expect(page.get_by_role("list", name="Delivery")).to_contain_text("No receipt has come back")
    inspect(page, "chat-details")
    bob.user.json("send", "Alice", "Is seven too late?")
    bob.start()
    expect(page.get_by_role("list", name="Delivery")).to_contain_text("Delivered")
    page.keyboard.press("Escape")
    expect(message(page, "seven")).to_be_visible()
    write(page, "Seven, then.")
    inspect(page, "chat")

    named(page, "Graph", "link").click()
    events = page.get_by_role("list", name="Events").get_by_role("listitem")
    expect(events.first).to_contain_text("Seven, then.Joins")
    expect(events.filter(has_text="Crossed").filter(has_text="at six")).to_have_count(1)
    expect(page.locator(".dag .dot")).to_have_count(events.count())
    inspect(page, "chat-graph")
    events.get_by_role("link", name="Is seven too late?").click()
    expect(message(page, "too late")).to_be_focused()


def test_a_fork_gets_a_lane_of_its_own(pair):
    def vertex(name, device, seq, *parents):
        return {"id": name, "device": device, "seq": seq, "parents": parents}

    story = [vertex("a1", "a", 1), vertex("a2", "a", 2, "a1"), vertex("twin", "a", 2, "a1")]
    story += [vertex("b1", "b", 1, "a2", "twin"), vertex("a3", "a", 3, "a2", "b1")]
    lay_out = """async (story) => (await import("/views/chats/lanes.js")).layOut(story)
        .map((each) => [each.vertex.id, each.column, each.crossed, each.after.map((parent) => parent.vertex.id)])"""
    assert pair[0].page.evaluate(lay_out, story) == [
        ["a3", 0, False, ["b1"]],
        ["b1", 2, False, ["a2", "twin"]],
        ["twin", 1, True, ["a1"]],
        ["a2", 0, True, ["a1"]],
        ["a1", 0, False, []],
    ]


def test_a_group_in_which_every_word_is_markup(net, pair):
    alice, bob = pair
    alice.befriend(eve := net.person(MARKUP))
    page = alice.visit("#/chats")
    named(page, "New group").click()
    page.get_by_label("Name", exact=True).fill(f"{MARKUP} club")
    page.get_by_role("checkbox", name="Bob").check()
    inspect(page, "chat-new-group")
    named(page, "Create the group").click()
    named(page, "Members", "link").click()
    named(page, "Add people").click()
    page.get_by_role("checkbox", name=MARKUP).check()
    named(page, "Add").click()
    expect(page.get_by_text("Group of 3 people")).to_be_visible()
    inspect(page, "chat-members")

    (group,) = until(lambda: [each for each in eve.call("group.list")["items"] if each["member"]])
    first = eve.call("message.send", who=group["id"], text=MARKUP, files=[{"name": MARKUP, "data": MARKUP}])
    eve.call(
        "message.send", who=group["id"], text=f"javascript:alert(1) {'W' * 5000}end", reply_to=first["id"]
    )
    named(page, "Messages", "link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{MARKUP} club")
    expect(messages(page)).to_have_count(2)
    assert messages(page).first.inner_text().count(MARKUP) == 3  # the sender, the text and the file
    expect(messages(page).get_by_role("link")).to_have_count(0)
    inspect(page, "chat-markup")
    named(page, "Read all of it").click()
    expect(page.get_by_role("dialog")).to_contain_text("Wend")
    for part in ("search?q=<b>", "graph"):
        alice.visit(f"#/chats/{group['id']}/{part}")
        expect(named(page, MARKUP, "link").or_(page.locator("mark"))).to_have_count(1)
        inspect(page, f"chat-markup-{part[:5]}")

    theirs = bob.visit(f"#/chats/{group['id']}/members")
    named(theirs, "Leave the group").click()
    named(theirs, "Leave").click()
    named(theirs, "Messages", "link").click()
    expect(theirs.get_by_text("To write here again")).to_be_visible()
    expect(box(theirs)).to_be_hidden()
    named(page, "Members", "link").click()
    named(page, f"Remove {MARKUP}").click()
    named(page, "Remove").click()
    expect(page.get_by_text("Group of 1 person")).to_be_visible()


def test_a_long_chat_is_a_window_that_keeps_its_place(net, pair):
    alice, dora = pair[0], net.person("Dora")
    alice.befriend(dora)
    write_history(alice, dora, range(400), unread=True)
    page = alice.visit(f"#/chats/{dora.did}")
    expect(message(page, "Message 1.")).to_contain_text("New messages")
    expect(message(page, "Message 1.")).to_be_in_viewport()
    until(lambda: 180 < alice.call("message.count")["unread"] < 200)  # only what was seen
    named(page, "Go to the latest").click()
    expect(message(page, "Message 399.")).to_be_in_viewport()
    until(lambda: not alice.call("message.page", who=dora.did)["chat"]["unread"])

    messages(page).last.focus()
    for number in range(398, 270, -1):
        expect(message(page, f"Message {number}.")).to_be_attached()
        page.keyboard.press("ArrowUp")
    reading = message(page, "Message 271.")
    expect(reading).to_be_focused()
    place = reading.bounding_box()
    alice.call("message.send", who=dora.did, text="Meanwhile")
    expect(page.get_by_role("link", name="Meanwhile")).to_be_visible()
    expect(reading).to_be_focused()
    assert reading.bounding_box() == pytest.approx(place, abs=1)
    assert messages(page).count() <= 101

    named(page, "Search", "link").click()
    page.get_by_label("Search this chat").fill("MESSAGE 1")
    expect(page.get_by_text("20 messages so far")).to_be_visible()
    inspect(page, "chat-search")
    named(page, "Search further back").click()
    page.get_by_role("link", name="Message 165.").click()
    expect(message(page, "Message 165.")).to_be_in_viewport()

    named(page, "Graph", "link").click()
    named(page, "Earlier", "link").click()
    expect(page.get_by_role("list", name="Events").get_by_role("link").first).to_have_text("Message 360.")


def test_a_chat_that_is_not_there_says_where_to_go(pair):
    page = pair[0].visit("#/chats/nobody")
    expect(page.get_by_role("alert")).to_contain_text("You have no contact")
    expect(page.get_by_role("alert").get_by_role("link")).to_be_visible()
    inspect(page, "chat-unknown")
    expect(pair[0].visit("#/chats").get_by_text("No chat is open")).to_be_visible()
    inspect(page, "chats")
