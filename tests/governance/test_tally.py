from fractions import Fraction
from itertools import combinations, permutations, product

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance import schulze
from governance.reasons import Why, sentences
from governance.tally import Question, count
from tests.governance.test_delegation import GIVEN, PEOPLE, edges

YES_NO = Question("yes-no", ("yes",))


def counted(question, *ballots, silent=0):
    cast = {f"voter {number}": grades for number, grades in enumerate(ballots)}
    return count(question, [*cast, *map(str, range(silent))], [], cast)


def ranked(options, *orders, **rules):
    """An order is the best first, and 0 in it is the status quo, which is otherwise last."""
    grades = [tuple(f"{order}0".index("0") - order.index(option) for option in options) for order in orders]
    return counted(Question("ranked", tuple(options), **rules), *grades)


def words(result):
    return " ".join(sentences(result.why))


@pytest.mark.parametrize(
    ("yes", "no", "abstain", "rules", "winner", "said"),
    [
        (2, 1, 5, {}, "yes", "It passes: yes has more than half of the votes for and against (2 to 1)."),
        (1, 2, 0, {}, "no", "It fails"),
        (2, 2, 0, {}, None, "a tie leaves the status quo"),
        (0, 0, 3, {}, None, "All of them abstained"),
        (0, 0, 0, {}, None, "Nobody has voted"),
        (4, 2, 0, {"majority": Fraction(2, 3)}, None, "does not have more than 2/3"),
        (5, 2, 0, {"majority": Fraction(2, 3)}, "yes", "more than 2/3"),
        (
            1,
            0,
            4,
            {"turnout": Fraction(1, 2)},
            "yes",
            "5 of 10 members' votes were counted; the turnout rule asks for 5",
        ),
        (4, 0, 0, {"turnout": Fraction(41, 100)}, None, "the turnout rule asks for 5"),
        (0, 4, 0, {"turnout": Fraction(1, 2)}, None, "the turnout rule asks for 5"),
    ],
)
def test_a_majority_is_exceeded_and_a_turnout_reached(yes, no, abstain, rules, winner, said):
    ballots = [(1,)] * yes + [(-1,)] * no + [(0,)] * abstain
    result = counted(YES_NO._replace(**rules), *ballots, silent=10 - len(ballots))
    assert (result.winner, result.passed) == (winner, winner == "yes")
    assert result.totals == {"yes": yes, "no": no, "abstain": abstain}
    assert result.turnout == Fraction(len(ballots), 10)
    assert said in words(result)


def test_delegated_weight_counts_towards_the_turnout():
    result = count(YES_NO._replace(turnout=Fraction(1)), "ab", [("a", "area", "b")], {"b": (1,), "x": (-1,)})
    assert (result.winner, result.weights) == ("yes", {"b": 2})


def test_approval_goes_to_the_most_approved_and_a_tie_to_the_oldest():
    result = counted(Question("approval", tuple("zyxw")), (0, 1, 1, 0), (1, 1, 1, 0))
    assert (result.winner, result.totals) == ("y", {"z": 1, "y": 2, "x": 2, "w": 0})
    assert (result.ranks, result.status_quo_rank) == ({"y": 1, "x": 2, "z": 3, "w": 5}, 4)
    assert 'tied with "x", and the tie goes to the option that was listed first' in words(result)


def test_approval_can_reject_every_option():
    result = counted(Question("approval", tuple("ab")), (1, 0), (-1, -1))
    assert (result.winner, result.status_quo_rank) == (None, 1)


def test_a_ballot_of_the_wrong_length_is_our_mistake():
    with pytest.raises(ValueError, match="one grade for each"):
        counted(YES_NO, (1, 1))


def test_one_option():
    assert ranked("a", "a", "a", "0a").winner == "a"
    assert ranked("a", "a", "0a").winner is None


def test_a_chain_of_wins_is_shown_where_the_winner_lost_head_to_head():
    result = ranked("abc", *["abc"] * 4, *["bca"] * 3, *["cab"] * 2)
    assert result.winner == "a"
    assert 'leads back: "a" over "b" (6 to 3), "b" over "c" (7 to 2).' in words(result)
    assert "Tie-break" not in words(result)


def test_a_tie_is_kept_and_goes_by_age_not_by_name():
    for options in ("ab", "ba"):
        result = ranked(options, "ab", "ba")
        assert (result.winner, result.why.tied) == (options[0], [options[1]])
        assert [win.tie_break for win in result.why.wins] == ["age", None]
        assert "Tie-break: equal links are ordered by which options were listed first" in words(result)


def test_a_shared_weakest_link_is_banned_and_said_so():
    orders = []
    for link, times in {"ac": 4, "bc": 4, "da": 3, "db": 3, "cd": 2, "ba": 1}.items():
        rest = "".join(option for option in "abcd" if option not in link)
        orders += [link + rest, rest[::-1] + link] * times  # which cancel out, but for that link
    orders = [order[:3] + "0d" if order[3] == "d" else order for order in orders]  # d lacks the majority
    result = ranked("abcd", *orders, majority=Fraction(3, 4))
    assert (result.winner, result.why.tied, result.ranks) == ("b", ["a"], {"d": 1, "b": 2, "a": 3, "c": 4})
    said = 'both chains hang on "c" over "d" (19 to 15). Without that, this is the stronger: "b" over "a" (18 to 16).'
    assert said in words(result)


def test_a_barred_leader_gives_way_to_the_next():
    result = ranked("ab", *["ab"] * 3, *["b0a"] * 2, majority=Fraction(2, 3))
    assert (result.winner, result.ranks) == ("b", {"a": 1, "b": 2})
    assert '"a" does not have more than 2/3 against the status quo (3 for it, 2 against)' in words(result)


def test_many_options_that_all_tie_stay_in_their_order():
    options = tuple(map(str, range(32)))
    result = counted(Question("ranked", options), (1,) * 32)
    assert tuple(result.ranks) == options
    assert result.why.tied == [*options[1:]]


# Properties


@st.composite
def tables(draw):
    """Small numbers, so that ties are the rule."""
    size, cell = draw(st.integers(2, 6)), st.integers(0, draw(st.integers(1, 6)))
    return [[0 if a == b else draw(cell) for b in range(size)] for a in range(size)]


def by_the_book(table, one, other):
    """The tie-break as it is stated: find the best paths, ban the weakest link if they share it, look again."""

    def strength(a, b):
        ayes, noes = table[a][b], table[b][a]
        return (ayes, -noes) if ayes > noes else (0, 0) if ayes == noes else (-1, 0), a < b, -a, b

    options, nothing, banned = range(len(table)), ((-2, 0),), []
    while True:
        best = {link: nothing if link in banned else strength(*link) for link in permutations(options, 2)}
        for via, a, b in permutations(options, 3):
            best[a, b] = max(best[a, b], min(best[a, via], best[via, b]))
        if best[one, other] != best[other, one]:
            return one if best[one, other] > best[other, one] else other, banned
        banned.append((-best[one, other][2], best[one, other][3]))


@settings(max_examples=150)
@given(tables())
def test_the_ranking_is_the_total_order_that_the_stated_tie_break_gives(table):
    contest = schulze.Contest(table)
    ranking = contest.ranking()
    assert ranking[0] in contest.unbeaten(ranking)
    for better, worse in combinations(ranking, 2):
        duel = contest.duel(worse, better)
        assert (better, duel.banned) == by_the_book(table, better, worse)
        assert duel.winner == better
        assert not contest.beats(worse, better)
        path = contest.path(duel, worse)
        assert [better, *(target for _, target in path)] == [*(source for source, _ in path), worse]
        assert duel.weakest in path
        assert not {*path} & {*duel.banned}


GRADES = st.tuples(*[st.integers(-2, 2)] * 3)


@given(st.lists(st.tuples(GRADES, st.integers(1, 10**12)), max_size=9))
def test_the_table_is_exact_across_batches(ballots):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schulze, "_BATCH", 4)
        table = schulze.pairwise(3, [grades for grades, _ in ballots], [weight for _, weight in ballots])
    for a, b in product(range(4), repeat=2):
        assert table[a][b] == sum(weight for grades, weight in ballots if (0, *grades)[a] > (0, *grades)[b])


@given(
    st.sampled_from(["approval", "ranked"]),
    st.sets(PEOPLE),
    GIVEN,
    st.dictionaries(PEOPLE, GRADES),
    st.randoms(),
)
def test_any_order_gives_one_count_and_it_is_that_of_a_ballot_for_each_weight(
    method, members, chosen, ballots, dice
):
    question = Question(method, tuple("xyz"))
    result = count(question, members, edges(chosen), ballots)
    roll, given, cast = (
        dice.sample(each, len(each)) for each in (sorted(members), edges(chosen), [*ballots.items()])
    )
    assert count(question, roll, given, dict(cast)) == result

    copies = [ballots[voter] for voter, weight in result.weights.items() for _ in range(weight)]
    assert len(copies) <= len(members)
    assert counted(question, *copies, silent=len(members) - len(copies)).why == result.why
    assert sentences(msgspec.json.decode(msgspec.json.encode(result.why), type=Why)) == sentences(result.why)
    if result.why.wins and result.why.counted:
        assert ("Tie-break" in words(result)) == any(win.tie_break for win in result.why.wins)
