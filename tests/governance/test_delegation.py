from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.delegation import Hop, Path, resolve

PEOPLE = st.sampled_from("abcdefgh")
SCOPES = ("community", "area", "proposal")
GIVEN = st.dictionaries(st.tuples(PEOPLE, st.sampled_from(SCOPES)), st.none() | PEOPLE)


def edges(chosen):
    return [(truster, scope, trustee) for (truster, scope), trustee in chosen.items()]


def chain(people):
    return [(truster, "community", trustee) for truster, trustee in pairwise(people)]


@given(st.sets(PEOPLE), GIVEN, st.sets(PEOPLE, max_size=4))
def test_each_members_weight_is_counted_once_at_the_end_of_its_path_or_not_at_all(members, chosen, voters):
    def walked(member):
        for _ in members:
            if member not in members or member in voters:
                break
            member = next((chosen[member, s] for s in reversed(SCOPES) if (member, s) in chosen), None)
        return member if member in members & voters else None

    flow = resolve(members, edges(chosen), voters)
    assert flow.weights == Counter(filter(None, map(walked, members)))
    assert flow.weights.keys() == members & voters
    assert sum(flow.weights.values()) <= len(members)
    for member in members:
        path = flow.path(member)
        assert (path.at if path.end == "voted" else None) == walked(member)


@given(st.sets(PEOPLE), GIVEN, st.sets(PEOPLE), st.randoms())
def test_any_order_gives_the_same_weights(members, chosen, voters, dice):
    shuffled = [
        dice.sample(each, len(each)) for each in (sorted(members) * 2, edges(chosen), sorted(voters) * 2)
    ]
    assert resolve(*shuffled).weights == resolve(members, edges(chosen), voters).weights


def test_a_truster_who_votes_keeps_their_own_weight():
    assert resolve("ab", chain("ab"), "ab").weights == {"a": 1, "b": 1}


def test_a_second_delegation_replaces_the_first():
    assert resolve("abc", chain("ab") + chain("ac"), "bc").weights == {"b": 1, "c": 2}


def test_voters_split_a_cycle_between_them():
    assert resolve("abcd", chain("abcda"), "ac").weights == {"a": 2, "c": 2}


@pytest.mark.parametrize(
    ("delegations", "at", "end"),
    [
        ([], "a", "silent"),
        (chain("abv"), "v", "voted"),
        (chain("ab"), "b", "silent"),
        (chain("aa"), "a", "cycle"),
        (chain("abcb"), "b", "cycle"),
        (chain("axv"), "x", "outsider"),
        ([*chain("ab"), ("b", "area", None)], "b", "blocked"),
    ],
)
def test_a_path_says_where_and_why_it_ended(delegations, at, end):
    hops = [Hop(*each) for each in delegations if each[0] != "x"]
    assert resolve("abcv", delegations, "v").path("a") == Path(hops, at, end)


def test_a_path_names_the_scope_that_was_used_and_does_not_fall_back():
    flow = resolve("abv", [("a", "proposal", "b"), ("a", "area", "v"), ("a", "community", "v")], "v")
    assert flow.path("a") == Path([Hop("a", "proposal", "b")], "b", "silent")


def test_a_long_chain_needs_no_stack():
    people = [*map(str, range(50_000))]
    flow = resolve(people, reversed(chain(people)), people[-1:])
    assert flow.weights == {people[-1]: len(people)}
    assert len(flow.path("0").hops) == len(people) - 1
