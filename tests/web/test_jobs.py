"""A provider and a requester watch real jobs, and what they come to owe."""

import base64

import pytest
from playwright.sync_api import expect

from tests.compute import jobs
from tests.node.commands import until
from tests.web.looking import MARKUP, inspect, tab_to
from tests.web.using import downloaded, named, press, stays_quiet

pytestmark = pytest.mark.long

# It repeats its input on stdout and stderr, and fails if there is none.
PARROT = """(local.set $n (call $hear (i32.const 16) (i32.const 60000)))
    (call $say (i32.const 1) (i32.const 16) (local.get $n)) (call $say (i32.const 2) (i32.const 16) (local.get $n))
    (call $exit (i32.eqz (local.get $n)))"""


@pytest.fixture(scope="module")
def ada(net):
    return net.person("Ada")


@pytest.fixture(scope="module")
def ben(net, ada):
    ben = net.person(f"Ben {MARKUP}")
    ada.befriend(ben)
    return ben


def submit(person, inputs, **options):
    module = {"base64": base64.b64encode(jobs.job(PARROT)).decode()}
    named = [{"name": name, "data": data} for name, data in inputs.items()]
    return person.call("market.run", module=module, inputs=named, fuel=10**6, patience=600, **options)


def switch_off(person):
    person.page.goto("about:blank")
    person.stop()


def test_an_offer_a_sweep_and_the_balance_by_keyboard(net, ada, ben):
    hers, his = ada.visit("#/jobs"), ben.visit("#/jobs/balances")
    expect(hers.get_by_text("You have run no jobs")).to_be_visible()
    inspect(hers, "jobs-empty")

    press(his.get_by_role("button", name="Give credit"))
    press(his.get_by_role("radio", name="Ada"), "Space")
    press(his.get_by_role("button", name="Save"))
    expect(his.get_by_role("row", name="Ada")).to_contain_text("100,000 credits")
    press(his.get_by_role("link", name="Offers"))
    press(his.get_by_role("button", name="Offer this computer"))
    tab_to(his, his.get_by_label("Credits per million fuel"))
    his.keyboard.press("Control+a")
    his.keyboard.type("7\n")
    expect(his.get_by_text("Price: 7 credits per million fuel")).to_be_visible()
    press(hers.get_by_role("link", name="See the offers"))
    expect(hers.get_by_role("row", name=ben.name)).to_contain_text("100,000 credits")
    inspect(hers, "jobs-offers")

    switch_off(ben)
    submit(ada, {"low.json": "1", MARKUP: MARKUP, "blank.json": ""}, label=f"Sweep {MARKUP}", max_cost=500)
    press(hers.get_by_role("link", name="Yours"))
    press(hers.get_by_role("link", name=f"Sweep {MARKUP}"))
    expect(hers.get_by_text("0 of 3 done")).to_be_visible()
    tab_to(hers, hers.get_by_role("link", name="low.json"))
    ben.start()
    expect(hers.get_by_text("2 of 3 done, 1 failed")).to_be_visible(timeout=60_000)
    expect(hers.get_by_role("link", name="low.json")).to_be_focused()
    owed = ada.call("market.batches")["items"][0]["cost"]
    expect(hers.get_by_text(f"{owed} credits of at most 500")).to_be_visible()
    inspect(hers, "jobs-run")

    press(hers.get_by_role("link", name=MARKUP))
    expect(hers.get_by_text(f"Verified by {ben.name} and this computer")).to_be_visible()
    for stream in ("Output", "Log"):
        expect(hers.get_by_role("group", name=stream)).to_have_text(MARKUP)
    inspect(hers, "jobs-job")
    output = downloaded(hers.get_by_role("button", name="Download the output"))
    assert output.read_text() == MARKUP
    receipt = downloaded(hers.get_by_role("button", name="Save the receipt"))
    assert ada.user.json("verify", receipt)["valid"]
    press(hers.get_by_role("link", name="The whole run"))
    press(hers.get_by_role("link", name="Failed or stopped"))
    expect(hers.get_by_role("table").get_by_role("link")).to_have_text(["blank.json"])
    stays_quiet(hers)

    ada.visit("#/jobs/balances")
    expect(hers.get_by_text(f"You owe {owed} credits")).to_be_visible()
    ben.visit("#/jobs/served")
    expect(his.get_by_role("cell", name="Paid")).to_have_count(3)
    inspect(his, "jobs-served")
    ben.visit("#/jobs/balances")
    expect(his.get_by_text(f"Owes you {owed} credits")).to_be_visible()
    inspect(his, "jobs-balances")

    press(his.get_by_role("link", name="Offers"))
    press(named(his, "Withdraw"))
    expect(his.get_by_text("It runs no jobs for others.")).to_be_visible()
    until(lambda: not ada.call("market.offers"))


def test_a_long_run_is_paged_cancelled_and_erased(net, ada, ben):
    ben.call("market.offer", price=0)
    until(lambda: any(offer["price"] == 0 for offer in ada.call("market.offers")))
    switch_off(ben)
    submit(ada, {f"case {number}": f"case {number}" for number in range(101)}, label="Long", replicas=1)
    page = ada.visit("#/jobs")
    expect(page.get_by_text("0 of 101 done")).to_be_visible()
    inspect(page, "jobs-runs")
    press(page.get_by_role("link", name="Long"))
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("table").get_by_role("link")).to_have_text(["case 100"])
    press(page.get_by_role("link", name="case 100"))
    press(named(page, "Cancel"))
    expect(named(page, "Cancel")).to_have_count(0)
    press(page.get_by_role("link", name="The whole run"))
    expect(page.get_by_text("0 of 101 done, 1 stopped")).to_be_visible()

    press(page.get_by_role("button", name="Cancel the rest"))
    press(page.get_by_role("button", name="Cancel the jobs"))
    expect(page.get_by_text("0 of 101 done, 101 stopped")).to_be_visible()
    press(page.get_by_role("button", name="Erase"))
    press(page.get_by_role("dialog").get_by_role("button", name="Erase"))
    expect(page.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
    assert "Long" not in [batch["label"] for batch in ada.call("market.batches")["items"]]
