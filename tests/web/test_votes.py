"""A co-op that never opens a terminal. The tests share one community, which the first founds."""

import re

import pytest
from playwright.sync_api import expect

from governance import export
from node import tables
from tests.node.commands import until
from tests.web.looking import MARKUP, inspect, tab_to
from tests.web.using import downloaded, foremost, press

pytestmark = pytest.mark.long

GUEST = MARKUP.rstrip(";")  # which would end its cell


def enter(page, label, words):
    """Type into a field, or pick from a menu by its first letters."""
    tab_to(page, control := page.get_by_label(label, exact=True))
    if control.evaluate("(element) => 'select' in element"):
        page.keyboard.press("Control+A")
    page.keyboard.type(words)


def ranked(page):
    rows = page.get_by_role("list", name="Your ranking").get_by_role("listitem")
    return [" ".join(row.split()[:2]) for row in rows.all_inner_texts()]


class Coop:
    def __init__(self, net):
        self.ada, self.ben, self.cleo = self.people = [net.person(name) for name in ("Ada", "Ben", "Cleo")]
        page = self.ada.visit("#/votes")
        expect(page.get_by_text("You are in no community yet")).to_be_visible()
        inspect(page, "votes-empty")
        press(foremost(page, "New community"))
        enter(page, "Name", "Orchard")
        enter(page, "Areas", "money, garden")
        tab_to(page, page.get_by_role("dialog").get_by_text("Rules", exact=True))
        page.keyboard.press("Enter")
        enter(page, "Unit: Shortest vote", "sec")
        enter(page, "Turnout needed", "lots")
        press(foremost(page, "Create"))
        expect(page.get_by_role("alert")).to_contain_text("Write it like 60% or 2/3")
        inspect(page, "votes-founding")
        enter(page, "Turnout needed", "50%")
        press(foremost(page, "Create"))
        expect(page.get_by_role("heading", level=1)).to_have_text("Orchard")
        self.id = self.ada.call("gov.communities")[0]["id"]

        press(foremost(page, "Invite people"))
        enter(page, "Names", f"Ben, ben@example.org\nCleo\n{GUEST}")
        press(foremost(page, "Make links"))
        expect(page.get_by_role("heading", name="3 links are ready")).to_be_visible()
        links = [
            row.cells["Invitation link"]
            for row in tables.people(downloaded(foremost(page, "Download the list")).read_bytes())
        ]
        page.keyboard.press("Escape")
        for guest, link in zip((self.ben, self.cleo), links, strict=False):
            theirs = guest.visit("#/votes")
            press(foremost(theirs, "Join with a link"))
            tab_to(theirs, theirs.get_by_label("Invitation link"))
            theirs.keyboard.insert_text(link)
            press(foremost(theirs, re.compile("^Join$")))
            expect(theirs.get_by_role("dialog")).to_contain_text("your seat in Orchard")
            theirs.keyboard.press("Escape")
        for guest in (self.ben, self.cleo):
            expect(guest.page.get_by_text("3 members")).to_be_visible()

    def propose(self, title, **terms):
        """Behind the page's back, by Ada. Returns once everyone has it."""
        made = self.ada.call("gov.propose", community=self.id, title=title, **terms)["id"]
        for person in self.people:
            until(lambda person=person: made in [each["id"] for each in person.call("gov.list")["items"]])
        return made

    def open(self, person, *path):
        return person.visit("/".join(["#/votes", self.id, *path]))


@pytest.fixture(scope="module")
def coop(net):
    return Coop(net)


def test_a_delegated_vote_by_keyboard_from_founding_to_a_checked_result(net, coop):
    ada, ben, cleo = (person.page for person in coop.people)
    press(foremost(cleo, re.compile("^Orchard$"), "link"))
    press(foremost(cleo, "Delegation", "link"))
    press(foremost(cleo, "Change who votes for you on money"))
    expect(cleo.get_by_role("dialog")).to_contain_text("Ballots are not secret")
    enter(cleo, "Who votes for you", "Ben")
    press(foremost(cleo, "Save"))
    expect(cleo.get_by_text("You trust Ben")).to_be_visible()

    press(foremost(ada, "New proposal", "link"))
    enter(ada, "Title", "The new roof")
    tab_to(ada, ada.get_by_label("Yes or no"))
    ada.keyboard.press("ArrowDown")
    enter(ada, "Options", "Slate\nTin\nThatch")
    enter(ada, "Area", "money")
    enter(ada, "The vote lasts", "25")
    enter(ada, "Unit: The vote lasts", "sec")
    inspect(ada, "votes-propose")
    press(foremost(ada, re.compile("^Propose$")))

    press(foremost(ben, re.compile("^The new roof$"), "link"))
    tab_to(ben, ben.get_by_role("button", name="Move Slate"))
    ben.keyboard.press("End")
    expect(ben.get_by_text("Slate is in place 4 of 4.")).to_be_attached()
    press(foremost(ben, "Cast my vote"))
    expect(ben.get_by_text("You voted: Tin > Thatch > status quo > Slate")).to_be_visible()
    expect(ben.get_by_text(re.compile("signed for it|It was counted"))).to_be_visible()

    press(foremost(cleo, "Proposals", "link"))
    press(foremost(cleo, "The new roof", "link"))
    press(foremost(cleo, "Result", "link"))
    expect(cleo.get_by_text("Cleo → Ben, who voted with a weight of 2")).to_be_visible()
    expect(cleo.get_by_role("heading", name="Final Tin won")).to_be_visible(timeout=90_000)
    expect(cleo.get_by_role("button", name="You with 1 vote, to Ben")).to_be_visible()
    expect(cleo.get_by_text("Tin against Slate 2 to 0")).to_be_visible()
    inspect(cleo, "votes-final")
    assert export.check(downloaded(foremost(cleo, "Download the result")).read_bytes())


def test_a_ranking_is_dragged_and_tied_and_outlasts_a_live_update(net, coop):
    proposal = coop.propose("Trees", options=["Oak", "none", "#1"], text="Which go along the north fence?")
    page = coop.open(coop.ben, "proposal", proposal)

    def middle(name):
        box = page.get_by_role("button", name=f"Move {name}").bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def lift(name, to):
        x, y = middle(to)
        page.mouse.move(*middle(name))
        page.mouse.down()
        page.mouse.move(x + 60, y, steps=3)

    page.get_by_label("Your comment").fill("Half a thou")
    page.get_by_role("button", name="Move Oak").scroll_into_view_if_needed()
    lift("Oak", to="Keep")
    page.keyboard.press("Escape")
    page.mouse.up()
    assert ranked(page) == ["1 Oak", "2 none", "3 #1", "4 Keep"]
    lift("#1", to="Oak")
    coop.ada.call("gov.comment", proposal=proposal, text="Oaks are slow.")
    expect(page.get_by_text("Oaks are slow.")).to_be_attached()
    page.mouse.up()
    assert ranked(page) == ["1 #1", "2 Oak", "3 none", "4 Keep"]
    expect(page.get_by_label("Your comment")).to_have_value("Half a thou")

    finger, points = page.context.new_cdp_session(page), [middle("Oak"), middle("none"), middle("Keep")]
    for kind, at in zip(("Start", "Move", "Move", "End"), [*points, None], strict=True):
        touches = [{"x": at[0], "y": at[1]}] if at else []
        finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    page.get_by_role("button", name="none: equal to the one above").click()
    assert ranked(page) == ["1 #1", "1 none", "2 Keep", "3 Oak"]
    page.get_by_role("button", name="Cast my vote").click()
    expect(page.get_by_text("The witnesses have signed for it")).to_be_visible()
    assert coop.ben.call("gov.show", proposal=proposal)["ballot"]["grades"] == [-1, 1, 1]
    page.reload()
    expect(page.get_by_role("button", name="Change my vote")).to_be_visible()
    assert ranked(page) == ["1 none", "1 #1", "2 Keep", "3 Oak"]
    inspect(page, "votes-ranking")


def test_markup_stays_text_through_discussion_amendment_and_withdrawal(net, coop):
    page = coop.open(coop.ada, "propose")
    for label in ("Title", "Description"):
        page.get_by_label(label).fill(MARKUP)
    page.get_by_label("Approve options").check()
    page.get_by_label("Options", exact=True).fill(f"{MARKUP}\n{MARKUP}")
    page.get_by_label("Files").set_input_files(
        {"name": MARKUP, "mimeType": "text/html", "buffer": b"<p>\xff"}
    )
    page.get_by_label("Discussion first", exact=True).fill("1")
    page.get_by_role("button", name="Propose").click()
    expect(page.get_by_role("alert")).to_contain_text("Two of the options are the same")
    page.get_by_label("Options", exact=True).fill(MARKUP)
    page.get_by_role("button", name="Propose").click()
    page.get_by_label("Your comment").fill(MARKUP)
    page.get_by_role("button", name="Comment").click()
    expect(page.get_by_label("Your comment")).to_have_value("")
    page.get_by_role("link", name="Amend").click()
    page.get_by_label("Title").fill(f"{MARKUP} again")
    page.get_by_role("button", name="Amend").click()

    theirs = coop.cleo.visit("#/votes")
    news = theirs.get_by_role("link", name=f"Ada has amended “{MARKUP} again”.")
    expect(news).to_be_visible()
    expect(theirs.get_by_role("main")).not_to_contain_text("UTC")
    inspect(theirs, "votes-overview")
    news.click()
    expect(theirs.get_by_role("heading", level=1)).to_have_text(f"{MARKUP} again")
    expect(theirs.get_by_text(MARKUP, exact=True)).to_have_count(4)  # its text, option, file and comment
    assert downloaded(foremost(theirs, "4 bytes")).read_bytes() == b"<p>\xff"
    inspect(theirs, "votes-discussion")
    assert not any(MARKUP in each["text"] for each in coop.cleo.call("gov.notices", peek=True)["items"])

    page.get_by_role("button", name="Withdraw").click()
    page.get_by_role("dialog").get_by_role("button", name="Withdraw").click()
    theirs.get_by_role("link", name="Result").click()
    expect(theirs.get_by_text("It was withdrawn")).to_be_visible()


def test_yes_no_and_approval_ballots_are_counted_provisionally(net, coop):
    page = coop.open(coop.ada, "propose")
    page.get_by_label("Title").fill("A higher bar")
    page.get_by_label("Change the community").check()
    page.get_by_role("button", name="Propose").click()
    expect(page.get_by_role("alert")).to_contain_text("That would change nothing")
    page.get_by_label("Majority", exact=True).fill("60%")
    page.get_by_role("button", name="Propose").click()
    expect(page.get_by_text("Set majority to 3/5")).to_be_visible()
    page.get_by_label("No", exact=True).check()
    press(foremost(page, "Cast my vote"))
    expect(page.get_by_text("You voted: no")).to_be_visible()
    inspect(page, "votes-yes-no")
    press(foremost(page, "Result", "link"))
    expect(page.get_by_role("heading", name="Provisional It would not pass")).to_be_visible()
    expect(page.get_by_role("button", name="Download the result")).to_have_count(0)
    inspect(page, "votes-provisional")

    proposal = coop.propose("Work days", options=["Saturday", MARKUP], method="approval")
    page = coop.open(coop.cleo, "proposal", proposal)
    press(foremost(page, "Delegate this vote"))
    enter(page, "Who votes for you", "Ada")
    press(foremost(page, "Save"))
    expect(page.get_by_text("You trust Ada for this proposal")).to_be_visible()
    due = [each for each in coop.cleo.call("gov.list")["items"] if each["status"] == "open"]
    expect(page.get_by_role("link", name=f"Votes {len(due) - 1} to vote on")).to_be_visible()
    theirs = coop.open(coop.ada, "proposal", proposal)
    theirs.get_by_role("button", name="Cast my vote").click()
    expect(theirs.get_by_role("alert")).to_contain_text("Tick at least one box")
    for label in ("None of these", MARKUP):
        theirs.get_by_label(label).check()
    theirs.get_by_role("button", name="Cast my vote").click()
    expect(page.get_by_text(f"Ada voted for you: {MARKUP}")).to_be_visible()
    press(foremost(page, "Result", "link"))
    expect(page.get_by_role("heading", name=f"Provisional {MARKUP} is in the lead")).to_be_visible()
    inspect(page, "votes-approval")


def test_a_cycle_is_warned_of_and_seats_and_leaving_are_looked_after(net, coop):
    coop.cleo.call("gov.delegate", community=coop.id, trustee="Ben", area="garden")
    page = coop.open(coop.ben, "delegation")
    page.get_by_role("button", name="Change who votes for you in general").click()
    page.get_by_label("Who votes for you", exact=True).select_option(label="Cleo")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("This leads into a cycle")).to_be_visible()
    page.get_by_label("For", exact=True).select_option("garden")
    expect(page.get_by_text("Lost, unless someone on the way votes · 2 votes")).to_be_visible()
    inspect(page, "votes-delegation")

    coop.open(coop.ben, "rules").get_by_role("button", name="Leave this community").click()
    page.get_by_role("dialog").get_by_role("button", name="Leave").click()
    expect(page.get_by_text("You have left this community")).to_be_visible()
    inspect(page, "votes-rules")
    page.get_by_role("button", name="Take part again").click()
    expect(page.get_by_role("link", name="New proposal")).to_be_visible()

    page = coop.open(coop.ada, "members")
    page.get_by_role("button", name="Invite people").click()
    for table in (b"PK\3\4", "Surname;Given name\r\nÑu;Dev\r\n".encode("utf-16")):
        page.get_by_label("Or a member list").set_input_files(
            {"name": "m.csv", "mimeType": "text/csv", "buffer": table}
        )
        page.get_by_role("button", name="Make links").click()
        expect(page.get_by_role("dialog").last).to_contain_text(
            "workbook" if len(table) == 4 else "Link for Dev Ñu"
        )
    page.keyboard.press("Escape")
    inspect(page, "votes-members")
    page.get_by_role("button", name=f"Cancel the link for {GUEST}").click()
    page.get_by_role("dialog").get_by_role("button", name="Cancel the link").click()
    expect(page.get_by_text("Link expired")).to_be_visible()
    expect(coop.ada.visit("#/votes/nowhere").get_by_role("link", name="See your votes")).to_be_visible()


def test_changes_are_proposed_and_a_passed_rule_waits_to_be_adopted(net, coop):
    rule = coop.propose(
        "Quiet", gate_rule='(forbid no-exports "Not now." :when (= action "gov.export"))', length=15
    )
    for person in (coop.ada, coop.ben):
        person.call("gov.vote", proposal=rule, choices=["yes"], timeout=0)
    for change, tick, effect in (
        ("Remove members", "Cleo", "Remove Cleo"),
        ("Choose the witnesses", "Ben", "Make the witnesses Ada, Ben"),
        ("Let me invite people", None, "Let Ada admit up to 1 new member"),
    ):
        page = coop.open(coop.ada, "propose")
        page.get_by_label("Title").fill(change)
        page.get_by_label("Change the community").check()
        page.get_by_label("The change").select_option(label=change)
        if tick:
            page.get_by_role("checkbox", name=tick).check()
        page.get_by_role("button", name="Propose").click()
        expect(page.get_by_text(effect)).to_be_visible()
    page = coop.open(coop.cleo, "proposal", rule)
    page.get_by_role("button", name="Adopt the rule").click(timeout=90_000)
    expect(page.get_by_text("You have adopted this rule")).to_be_visible()
    page.get_by_role("link", name="Result").click()
    page.get_by_role("button", name="Download the result").click()
    expect(page.get_by_role("alert")).to_contain_text("Not now.")
