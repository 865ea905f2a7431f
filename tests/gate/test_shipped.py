"""Offering a later release's rules to a policy that its owner has changed."""

from pathlib import Path

import pytest

from node.gate import Policy, Request, decide, default_policy_text, editing, proving, shipped
from tests.gate.test_editing import YAML

FIRST = Path(__file__).with_name("edition-1.org").read_bytes()
NOW = default_policy_text().encode()
OWN = '(permit mine "It may." :when (= principal "agent:a")) ; as I wrote it'


def states(text, **options):
    return {offer.name: offer.state for offer in shipped.offers(text, **options)}


def upgraded(text):
    return shipped.adopt(text, shipped.offers(text))


def reads_a_key(text):
    facts = {"effect": "outside", "file": "/home/a/.ssh/id", "in-home": False}
    return decide(Request("file.read", "agent:a", facts=facts), Policy.parse(text))


def test_each_edition_is_on_record():
    """If this fails, default.org has changed: append its digests to `EDITIONS`."""
    assert [set(each.split()) for each in shipped.EDITIONS] == [shipped.digests(FIRST), shipped.digests(NOW)]


@pytest.mark.long
def test_the_first_edition_upgraded_is_proved_to_decide_as_the_latest():
    found = proving.difference(Policy.parse(upgraded(FIRST)), Policy.parse(NOW), {})
    assert (found.only_narrows, found.only_widens) == (True, True)


def test_an_owner_keeps_what_they_added_removed_and_edited():
    text = editing.remove(editing.add(FIRST, OWN), "contacts-write").replace(b'"group.*" ', b"")
    offers = {offer.name: offer for offer in shipped.offers(text)}
    assert "contacts-write" not in offers
    names = ("keys-are-private", "local-addresses-by-consent", "members-keep-in-step")
    assert [offers[name].state for name in names] == ["new", "revised", "edited"]

    after = shipped.adopt(text, [offers[name] for name in names[:2]])
    assert OWN.encode() in after
    assert reads_a_key(after).rule == "keys-are-private"
    assert states(after) == {}
    assert Policy.parse(after).facts == Policy.parse(NOW).facts
    assert states(after, everything=True).keys() == offers.keys() - set(names[:2]) | {"contacts-write"}


def test_a_policy_made_from_the_latest_is_offered_nothing():
    assert states(editing.remove(NOW, "large-jobs").replace(b"4000000000", b"1")) == {}


def test_a_rule_that_is_no_longer_shipped_is_offered_for_removal(monkeypatch):
    later = editing.remove(NOW, "large-jobs")
    monkeypatch.setattr(shipped, "default_policy_text", later.decode)
    monkeypatch.setattr(shipped, "EDITIONS", (*shipped.EDITIONS, " ".join(shipped.digests(later))))
    declined = shipped.adopt(NOW, [])
    assert (states(NOW), states(declined)) == ({"large-jobs": "retired"}, {})
    assert shipped.digests(upgraded(NOW)) == shipped.digests(later)
    monkeypatch.undo()  # a device that still has this release
    assert states(editing.remove(declined, "no-grant"), everything=True) == {}


@pytest.mark.parametrize(
    "text",
    [
        FIRST + b"* Agents\n:PROPERTIES:\n:ACTIONS: agent.*\n:END:\n",  # the title, for something else
        FIRST.decode().replace("\n", "\r\n").encode("utf-16"),
        YAML.encode(),
    ],
    ids=["title", "windows", "yaml"],
)
def test_a_boundary_holds_in_whatever_policy_takes_it(text):
    chosen = [offer for offer in shipped.offers(text) if offer.name == "keys-are-private"]
    assert reads_a_key(shipped.adopt(text, chosen)).rule == "keys-are-private"
