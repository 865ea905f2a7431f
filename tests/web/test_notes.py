"""Searching and reading notes on the page."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.web.looking import MARKUP, inspect, tab_to
from tests.web.using import press, stays_quiet

pytestmark = pytest.mark.long

NOTES = {
    "boat.org": """#+title: The boat
#+filetags: :sea:
Moored at /Dingle/, on berth =14b=. The [[https://example.org/tides][tide tables]] are
worth a look, as is [[file:trips/plan.org][the plan]].
* Engine :diesel:
*** TODO Bilge pump
:PROPERTIES:
:ID: pump
:COST: 40
:END:
The check valve *sticks* when it is cold.
- [X] Order a spare
- [ ] Fit it
  1. Drain the bilge
  2. Undo the clips

| Part     | Price |
|----------+-------|
| Impeller |    12 |
#+begin_src sh
,* not a heading
#+end_src
""",
    "trips/plan.org": "* Before we sail\nMend [[id:pump][the pump]]; see [[../boat.org][the boat]].\n",
    "odd.org": f"""* {MARKUP} valve
{MARKUP} [[javascript:alert(1)][script]] [[shell:ls][shell]] [[data:text/html,x][data]]
#+begin_export html
{MARKUP}
#+end_export
""",
    "journal/day.org": "* A private valve\n",
}


@pytest.fixture(scope="module")
def ada(net):
    for name, text in NOTES.items():
        (path := net.folder / "org" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return net.person("Ada")


def test_from_no_folder_to_a_note_and_its_links_by_keyboard(net, ada):
    page = ada.visit("#/notes")
    tab_to(page, page.get_by_label("Folder", exact=True))
    page.keyboard.type(f"{net.folder}/absent\n")
    expect(page.get_by_role("alert")).to_contain_text("is not a folder")
    inspect(page, "notes-first")
    page.get_by_label("Folder", exact=True).fill(str(net.folder / "org"))
    page.keyboard.press("Tab")
    page.keyboard.type("journal\n")
    expect(page.get_by_role("link", name="The boat")).to_be_visible()

    tab_to(page, page.get_by_role("searchbox"))
    page.keyboard.type("valves")
    expect(page.get_by_text("2 notes")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_be_focused()
    expect(page.get_by_role("listitem").filter(has_text="Bilge pump").locator("mark")).to_have_text("valve")
    inspect(page, "notes-search")
    stays_quiet(page)

    press(page.get_by_role("link", name="Bilge pump"))
    expect(page.get_by_role("heading", level=1)).to_have_text("TODO Bilge pump")
    press(page.get_by_role("link", name="Before we sail"))
    press(page.get_by_role("link", name="the boat", exact=True))
    note = page.get_by_role("article")
    expect(note.get_by_role("heading", level=3)).to_have_text("TODO Bilge pump")
    expect(note.locator("em, strong, p > code")).to_have_text(["Dingle", "14b", "sticks"])
    expect(note.locator("ul > li > ol > li")).to_have_text(["Drain the bilge", "Undo the clips"])
    expect(note.get_by_role("columnheader")).to_have_text(["Part", "Price"])
    expect(note.locator("pre")).to_have_text("* not a heading")
    expect(page.get_by_role("link", name="Before we sail")).to_be_visible()
    inspect(page, "notes-note")


def test_markup_and_links_that_would_run_stay_text(net, ada):
    ada.call("memex.add", folder=str(net.folder / "org"))
    page = ada.visit("#/notes?q=onerror")
    page.get_by_role("link", name=MARKUP).click()
    note = page.get_by_role("article")
    expect(note.locator("p, pre")).to_have_text([f"{MARKUP} script shell data", MARKUP])
    expect(note.locator("a, img, b")).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("onerror")
    page.get_by_role("searchbox").fill("zeppelin")
    expect(page.get_by_text("No note matches")).to_be_visible()
    ada.visit("#/notes/read/id:nothing")
    expect(page.get_by_role("alert")).to_contain_text("There is no note")


def test_a_note_that_grew_huge_in_an_editor_is_shown_on_return(net, ada):
    (path := net.folder / "org" / "huge.org").write_text("Small")
    ada.call("memex.add", folder=str(path.parent))
    page = ada.visit(f"#/notes/read/{quote(str(path), safe='')}")
    expect(page.get_by_role("article")).to_have_text("Small")
    path.write_text("".join(f"{' ' * depth}- deep\n" for depth in range(300)) + "[[ *a " * 100_000)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_text("This is too long to show whole.")).to_be_visible()
    path.unlink()


def test_folders_are_checked_and_removed(net, ada):
    (net.folder / "org" / "twin.org").write_text("* Twin\n:PROPERTIES:\n:ID: pump\n:END:\n")
    ada.call("memex.add", folder=str(net.folder / "org"))
    page = ada.visit("#/notes/folders")
    press(page.get_by_role("button", name="Check the files"))
    expect(page.get_by_text("the ID pump is also in another file")).to_have_count(2)
    inspect(page, "notes-folders")
    press(page.get_by_role("button", name="Remove"))
    press(page.get_by_role("button", name="Stop reading"))
    expect(page.get_by_role("heading", name="Add your first folder")).to_be_visible()
