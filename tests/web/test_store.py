"""Files on the page: one's own, their history, sharing them, and someone else's."""

import random
import re

import pytest
from playwright.sync_api import expect

from tests.node.commands import User, until
from tests.web.looking import MARKUP, inspect
from tests.web.using import downloaded, named, press, stays_quiet

pytestmark = pytest.mark.long

LARGE = random.Random(9).randbytes(5 * 2**20 + 3)
PAGE_SOURCE = "<script>alert(1)</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def ada(net):
    return net.person("Ada")


@pytest.fixture(scope="module")
def ben(net, ada):
    ben = net.person(f"Ben {MARKUP}")
    ada.befriend(ben)
    return ben


def upload(page, files):
    with page.expect_file_chooser() as choosing:
        press(page.get_by_role("button", name="Upload"))
    choosing.value.set_files(
        [{"name": name, "mimeType": "text/html", "buffer": data} for name, data in files.items()]
    )


def drop(target, *paths):
    """As from a file manager."""
    browser, box = target.page.context.new_cdp_session(target.page), target.bounding_box()
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send(
            "Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data}
        )


def names(page):
    return page.get_by_role("list", name="Contents").locator("bdi")


def test_files_are_put_read_restored_and_removed_by_keyboard(net, ada):
    page = ada.visit("#/store")
    expect(page.get_by_text("You have stored nothing yet")).to_be_visible()
    inspect(page, "store-empty")

    press(page.get_by_role("button", name="New folder"))
    page.keyboard.type("..\n")
    expect(page.get_by_role("alert")).to_contain_text("Choose another name.")
    page.get_by_label("Name").fill("50% #1?")
    page.keyboard.press("Enter")
    expect(page.get_by_text("This folder is empty")).to_be_visible()
    upload(page, {"plan 10.bin": LARGE, "bad\u202ename": b"x", MARKUP: PAGE_SOURCE.encode()})
    expect(page.get_by_text("1 file could not be stored")).to_be_visible()
    expect(page.get_by_text("bad\ufffdname", exact=True)).to_be_visible()
    (minutes := net.folder / "minutes").mkdir()
    (minutes / "june.json").write_text('{"id":12345678901234567890,"a":[]}')
    (net.folder / "plan 9.txt").write_text("dropped")
    drop(page.get_by_role("list", name="Contents"), minutes, net.folder / "plan 9.txt")
    expect(names(page)).to_have_text(["minutes", MARKUP, "plan 9.txt", "plan 10.bin"])
    inspect(page, "store-folder")
    press(page.get_by_role("button", name="Dismiss"))
    assert downloaded(page.get_by_role("button", name="Download plan 10.bin")).read_bytes() == LARGE

    press(page.get_by_role("link", name=MARKUP))
    content = page.get_by_role("group", name="Content")
    expect(content).to_have_text(PAGE_SOURCE)
    ada.call("store.put", path=f"/50% #1?/{MARKUP}", data="second thoughts")
    expect(content).to_have_text("second thoughts")
    assert (
        downloaded(page.get_by_role("button", name="Download this version").last).read_bytes()
        == PAGE_SOURCE.encode()
    )
    inspect(page, "store-file")
    stays_quiet(page)

    press(page.get_by_role("button", name="Remove"))
    press(page.get_by_role("dialog").get_by_role("button", name="Remove"))
    expect(names(page)).to_have_text(["minutes", "plan 9.txt", "plan 10.bin"])
    press(page.get_by_label("Show removed files"), "Space")
    press(page.get_by_role("link", name=MARKUP))
    press(page.get_by_role("button", name="Restore").last)
    expect(content).to_have_text(PAGE_SOURCE)

    ada.visit("#/store/50%25%20%231%3F/minutes/june.json")
    expect(content).to_contain_text("id")
    assert content.text_content() == '{\n  "id": 12345678901234567890,\n  "a": []\n}'
    ada.visit("#/store/nowhere?file")
    expect(page.get_by_role("alert")).to_contain_text("There is nothing at /nowhere.")
    expect(page.get_by_role("alert")).not_to_contain_text("passepartout")


def test_an_upload_is_stopped_and_a_history_erased(net, ada):
    for words in ("first", "second"):
        ada.call("store.put", path="/drafts/old", data=words)
    page = ada.visit("#/store/drafts")
    page.route("**/uploads", lambda route: None, times=1)  # it is never let through
    with page.expect_request("**/uploads"):
        upload(page, {"slow": b"1", "after it": b"2"})
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/uploads")):
        press(named(page, "Stop"))
    expect(page.get_by_role("progressbar")).to_have_count(0)
    assert [each["path"] for each in ada.call("store.list", prefix="/drafts")["entries"]] == ["/drafts/old"]

    ada.call("store.remove", path="/drafts/old")
    ada.visit("#/store/drafts/old?file")
    expect(named(page, "Restore")).to_have_count(2)
    press(named(page, "Erase the history"))
    press(named(page, "Erase"))
    expect(page.get_by_role("heading", level=1)).to_have_text("Files")
    assert not any(each["cid"] for each in ada.call("store.history", path="/drafts/old")["items"])


def test_a_folder_is_shared_used_audited_and_taken_back(net, ada, ben):
    for path in ("/co-op/budget.csv", f"/co-op/{MARKUP}/a.txt", "/private/diary"):
        ada.call("store.put", path=path, data=f"at {path}")
    hers, his = ada.visit("#/store"), ben.visit("#/store?part=shared")
    expect(his.get_by_text("Nothing is shared with you")).to_be_visible()

    press(hers.get_by_role("button", name="Share co-op"))
    press(hers.get_by_role("radio", name=ben.name), "Space")
    press(hers.get_by_role("radio", name="Read", exact=True), "ArrowDown")
    press(hers.get_by_label("For how long"), "ArrowDown")
    inspect(hers, "store-share")
    press(hers.get_by_role("dialog").get_by_role("button", name="Share"))
    expect(his.get_by_role("row", name="co-op")).to_contain_text("Read and change")
    assert ada.call("sharing.given")["items"][0]["expires"]

    press(his.get_by_role("link", name="co-op"))
    expect(names(his)).to_have_text([MARKUP, "budget.csv"])
    assert (
        downloaded(his.get_by_role("button", name="Download budget.csv")).read_bytes()
        == b"at /co-op/budget.csv"
    )
    upload(his, {"reply.txt": b"agreed"})
    expect(names(his)).to_have_text([MARKUP, "budget.csv", "reply.txt"])
    inspect(his, "store-theirs")
    press(his.get_by_role("link", name="Files of Ada"))
    expect(names(his)).to_have_text(["co-op"])

    ada.visit("#/store/co-op/budget.csv?file")
    expect(hers.get_by_role("table", name="Requests").get_by_role("row")).to_have_count(2)
    expect(hers.get_by_text(f"Shared with {ben.name}. Change that")).to_be_visible()
    ada.visit("#/store?part=visits")
    expect(hers.get_by_role("row", name="Read /co-op/budget.csv")).to_contain_text(ben.name)
    expect(hers.get_by_role("row", name="Write /co-op/reply.txt")).to_contain_text("Done")
    inspect(hers, "store-visits")
    stays_quiet(hers)

    press(hers.get_by_role("link", name="Shared", exact=True))
    expect(hers.get_by_role("row", name="co-op")).to_be_visible()
    inspect(hers, "store-given")
    press(hers.get_by_role("button", name="Stop sharing /co-op"))
    press(hers.get_by_role("dialog").get_by_role("button", name="Stop sharing"))
    expect(hers.get_by_text("You share nothing")).to_be_visible()
    until(lambda: not ben.call("sharing.shared")["items"])
    press(his.get_by_role("link", name="co-op"))
    expect(his.get_by_text("This is no longer shared with you")).to_be_visible()


def test_a_conflict_between_two_devices_is_shown_and_ended(net, ada):
    phone = User(net.folder / "phone")
    link = phone.json("device", "link", "--relay", net.relay.url)["url"]
    ada.user.run("device", "add", link, "--phrase-file", ada.user.sheet)
    phone.run("sync")
    ada.call("store.put", path="/rota", data="Monday")
    phone.run("store", "put", "/rota", "-", stdin=b"Tuesday evening")
    phone.run("sync")

    page = ada.visit("#/store")
    page.get_by_text("Two of your devices changed a file").get_by_role("link", name="rota").click()
    expect(page.get_by_role("button", name="Keep this one")).to_have_count(2)
    inspect(page, "store-conflict")
    page.get_by_role("row", name="15 bytes").get_by_role("button", name="Keep this one").click()
    expect(page.get_by_role("button", name="Keep this one")).to_have_count(0)
    expect(page.get_by_role("group", name="Content")).to_have_text("Tuesday evening")


def test_large_folders_come_in_pages_at_both_ends(net, ada, ben):
    folder = net.folder / "many"
    (folder / "deep").mkdir(parents=True)
    for name in [*(f"deep/{number}" for number in range(520)), "last"]:
        (folder / name).write_text("x")
    ada.user.run("store", "put", "/many", folder, "-r")
    ada.call("sharing.grant", who=ben.did, prefix="/many", can=["read"])

    page = ada.visit("#/store/many/deep")
    for shown in (200, 400):
        expect(names(page)).to_have_count(shown)
        page.get_by_role("button", name="Show more").click()
    expect(names(page)).to_have_text([str(number) for number in range(520)])
    ada.visit("#/store")

    page = ben.visit("#/store?part=shared")
    page.get_by_role("link", name="many").click()
    expect(names(page)).to_have_text(["deep"])
    page.get_by_role("button", name="Show more").click()
    expect(names(page)).to_have_text(["deep", "last"])
    expect(page.get_by_role("button", name=re.compile("Upload|Remove"))).to_have_count(0)
    assert [visit["size"] for visit in ada.call("sharing.audit", prefix="/many")["items"]] == [500, 1]
