"""The picture of delegations at sizes that no testnet reaches, and the arithmetic of a ranking."""

import random
import re

import pytest
from playwright.sync_api import expect

from governance import delegation
from node.catalogue import plain
from node.services.voting import flows
from tests.web.looking import MARKUP, PHONE, inspect

pytestmark = pytest.mark.long

NAMES = "Ada Ben Cleo Dev Eli Farah Gus Hana Ivo Jun Kofi Lena Mo Nia Omar Pia".split()  # noqa: SIM905
SURNAMES = "Adeyemi Brandt Costa Diaz Eriksen Fox Gill Haas Ito Jovanović Khan Lund Moreau".split()  # noqa: SIM905

DRAW = """async (stakes) => {
    const { flow } = await import("/views/votes/flow.js");
    const picture = flow(new AbortController().signal, "0", "yes-no");
    picture.update(stakes);
    document.querySelector(".view-votes").replaceChildren(picture.element);
}"""

OVERLAPS = """() => {
    const boxes = [...document.querySelectorAll(".spot")].map((each) => each.getBoundingClientRect());
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return boxes.flatMap((one, place) => boxes.slice(0, place).filter((other) => meet(one, other))).length;
}"""


@pytest.fixture(scope="module")
def page(net):
    page = net.person("Ada").visit("#/votes")
    page.get_by_text("You are in no community yet").wait_for()
    return page


def stakes(size, trustees, cast):
    called = {str(n): f"{NAMES[n % len(NAMES)]} {SURNAMES[n % len(SURNAMES)]}" for n in range(size)} | {
        "5": MARKUP
    }
    edges = [(str(truster), "community", str(trustee)) for truster, trustee in trustees.items()]
    cast = {str(voter): choice for voter, choice in cast.items()}
    found = flows.stakes(delegation.resolve(called, edges, cast), cast, called)
    return plain(sorted(found, key=lambda stake: int(stake.did)))


def a_coop(size):
    """A few are widely trusted. There is also a circle, and one who trusts an outsider."""
    chance = random.Random(size)
    trustees = {n: 1 + int(chance.random() ** 3 * (n - 1)) for n in range(10, size) if chance.random() < 0.65}
    trustees |= {0: 6, 6: 1, 7: 8, 8: 7, 9: "outsider"}
    voters = [1, 2, 3, *(n for n in range(10, size) if n not in trustees and chance.random() < 0.7)]
    return stakes(size, trustees, {n: ("yes", "yes", "no", "abstain")[n % 7 % 4] for n in voters})


@pytest.mark.parametrize("size", [40, 200])
def test_every_vote_is_in_a_picture_that_stays_small(net, page, size):
    page.evaluate(DRAW, found := a_coop(size))
    captions = dict(re.findall(r"(.+) · (\d+) vote", "\n".join(page.locator("figcaption").all_inner_texts())))
    assert sum(map(int, captions.values())) == size
    assert int(captions["Yes"]) == sum(stake["choice"] == "yes" for stake in found)
    assert page.locator(".spot").count() <= 40
    assert page.evaluate(OVERLAPS) == 0
    expect(page.get_by_text("Ada Adeyemi → Gus Gill → Ben Brandt, who voted")).to_be_visible()
    inspect(page, f"votes-flow-{size}")

    folded = page.locator(".spot").count()
    page.get_by_role("button", name=re.compile(r"^\d+ members")).first.press("Enter")
    assert page.locator(".spot").count() > folded
    expect(page.locator(".spot:focus")).to_have_count(1)
    page.get_by_text("Show as a table").click()
    expect(page.get_by_role("row")).to_have_count(size + 1)


def test_a_chain_too_long_for_a_phone_is_followed_step_by_step(net, page):
    desktop = page.viewport_size
    page.set_viewport_size(PHONE)
    page.evaluate(DRAW, stakes(3_000, {n: n + 1 for n in range(2_999)}, {2_999: "no"}))
    expect(page.get_by_text("→ 2,994 more →")).to_be_visible()
    page.get_by_role("button", name="2,999 votes").click()
    expect(page.get_by_role("button", name="2,998 votes")).to_be_visible()
    page.get_by_role("button", name="Back to the whole picture").click()
    expect(page.get_by_text("No · 3,000 votes")).to_be_visible()
    page.set_viewport_size(desktop)


def test_any_moves_and_ties_give_grades_that_say_what_is_shown(net, page):
    chance = random.Random(1)
    steps = [(chance.randrange(6), chance.choice([None, None, *range(-1, 7)])) for _ in range(500)]
    seen = page.evaluate(
        """async (steps) => {
            const { gradesOf, moved, orderOf, tieToggled } = await import("/views/votes/order.js");
            let order = orderOf(5);
            return steps.map(([entry, row]) => {
                order = row === null ? tieToggled(order, entry) : moved(order, entry, row);
                return [order, gradesOf(order), orderOf(5, gradesOf(order))];
            });
        }""",
        steps,
    )
    before = [1, 2, 3, 4, 5, 0]
    for (entry, row), (order, grades, again) in zip(steps, seen, strict=True):
        if row is not None:
            before.remove(entry)
            before.insert(max(row, 0), entry)
        assert [each for tier in order for each in tier] == before
        levels = [{[0, *grades][each] for each in tier} for tier in order]
        assert levels == [{max(levels[0]) - place} for place in range(len(order))]
        assert len(order) == 1 or [*map(set, again)] == [*map(set, order)]
    assert any(len(order) < 5 for order, _, _ in seen)
