"""What comes first, by words and by meaning."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from node.services.memex.meaning.passages import MAX_PASSAGES, SIZE, passages
from node.services.memex.ranking import fused


async def ranked(book, query):
    return [hit.title for hit in await book.memex.search(query)]


async def test_neighbours_raise_a_hit_but_make_none(book):
    apart = "* First\nIt leaks.\n"
    await book.add(
        {"a.org": apart, "b.org": "* Asked\nHow is the pump?\n* Answered\nIt leaks.\n* Then\nTea.\n"}
    )
    assert (await ranked(book, "pump leaks"))[1:] == ["Answered", "First"]
    assert await ranked(book, "pump") == ["Asked"]


async def test_nothing_is_lent_across_files(book):
    await book.add({"a.org": "* A\nleaks\n", "b.org": "* B\nleaks\n", "c.org": "pump\n"})
    scores = {hit.title: hit.score for hit in await book.memex.search("pump leaks")}
    assert scores["A"] == scores["B"]


async def test_stop_words_count_only_where_there_is_nothing_else(book):
    await book.add({"a.org": "* Hamlet\nTo be or not to be.\n", "b.org": "* Boat\nA pump.\n"})
    assert await ranked(book, "what is to be the pump") == ["Boat"]
    assert await ranked(book, "to be or not") == ["Hamlet"]


def test_meaning_orders_and_adds_but_never_passes_the_best_words():
    scores = fused(np.array([2.0, 1, 1, 0, 0, 0]), np.array([-0.2, 0.1, 0.6, 0.9, 0.1, np.nan]))
    assert scores[0] > scores[2] > scores[1] >= scores[3] > 0
    assert not scores[4:].any()


def test_notes_that_are_all_as_near_are_all_hits():
    assert fused(np.zeros(3), np.array([0.6, 0.6, 0.5])).all()


@settings(max_examples=30, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "word ", "End. ", "水", "。", "é", "🌊", "\n"]),
            st.sampled_from([1, 7, 400]),
        )
    )
)
def test_passages_are_short_and_lose_nothing(runs):
    body = "".join(text * times for text, times in runs[:8])
    found = [each.removeprefix("T") for each in passages("T", body)]
    assert all(len(each.encode()) < SIZE + 8 for each in found)
    assert "".join("".join(found).split()) == "".join(body.split())


def test_passages_are_prose_and_bounded():
    body = ":LOGBOOK:\nCLOCK: [2024-01-01]\n:END:\n#+begin_quote\nSee [[id:1][the pump]].\n#+end_quote\n"
    assert passages("Boat", body) == ["Boat\nSee the pump."]
    assert len(passages("Long", "word " * 10**6)) == MAX_PASSAGES
    assert passages("", "\n") == []
