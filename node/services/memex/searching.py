"""Search, and the context that a search gives a model."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from msgspec.structs import asdict

from node.context import Task
from node.errors import BadInput
from node.services.memex import Excerpt, Hit, Retrieve, Search, excerpts, meaning, ranking
from node.services.memex.corpus import Corpus
from node.services.memex.looking import NOTE_COLUMNS, View, look, note_of
from node.services.memex.query import parse, unfiltered
from node.services.memex.words import words

if TYPE_CHECKING:
    from node.services.memex.meaning.embedding import Question

R = TypeVar("R")

SMALLEST_NOTE = 8  # tokens
MAX_NOTES = 2_000  # in one context


class Found(NamedTuple):
    scores: dict[int, float]  # by entry, best first
    terms: list[str]


async def search(task: Task, action: Search) -> list[Hit]:
    def hits(view: View, found: Found) -> list[Hit]:
        def hit(entry: int, score: float) -> Hit:
            row = view.db.execute(f"SELECT {NOTE_COLUMNS}, body FROM seen WHERE id = ?", (entry,)).fetchone()
            return Hit(
                **asdict(note_of(row[:-1])), score=score, snippet=excerpts.snippet(row[-1], found.terms)
            )

        return [hit(*each) for each in found.scores.items()]

    return await _find(task, action.query, action.limit, hits)


async def retrieve(task: Task, action: Retrieve) -> Excerpt:
    def tree(view: View, found: Found) -> Excerpt:
        share = action.tokens // (2 if len(found.scores) > 1 else 1)  # so that none crowds out the rest
        return excerpts.sparse_tree(view, found.scores, found.terms, action.tokens, share)

    return await _find(task, action.query, min(action.tokens // SMALLEST_NOTE + 1, MAX_NOTES), tree)


async def _find(task: Task, query: str, limit: int, present: Callable[[View, Found], R]) -> R:
    if not query.strip():
        raise BadInput("The query is empty.", "Give some words, or a filter like todo:NEXT or tags:boat.")
    question = await _question(task, unfiltered(query))

    def work(view: View) -> R:
        corpus = Corpus.of(view)
        parsed = parse(query, view, corpus)
        wanted = ranking.telling(words(parsed.text))
        scores = corpus.bm25(wanted)
        if question:
            scores = ranking.fused(scores, question.cosines(view, corpus))
        places = np.flatnonzero(parsed.allowed & (scores > 0 if wanted else parsed.is_filtered))
        if len(places) > limit:
            places = places[scores[places] >= np.partition(scores[places], -limit)[-limit]]
        best = places[np.argsort(-scores[places], kind="stable")[:limit]]
        ranked = dict(zip(corpus.ids[best].tolist(), scores[best].round(4).tolist(), strict=True))
        return present(view, Found(ranked, corpus.terms(wanted)))

    return await look(task, work, hurried=True)


async def _question(task: Task, text: str) -> "Question | None":
    setting = await task.transact(lambda ctx: ctx.settings.get(meaning.SETTING))
    if setting == "off" or not words(text):
        return None
    from node.services.memex.meaning.embedding import question

    return await question(task, setting, text)
