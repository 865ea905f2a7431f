"""The entries that one principal may see, as arrays, and BM25 over just those.

FTS5's own `bm25` counts every row, so its scores would tell how often a word occurs in notes that are hidden.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from node.services.memex.indexing import ORDINAL_BITS
from node.services.memex.looking import View

K1 = 0.9  # how soon repeating a word stops counting
B = 0.4  # how much length counts against an entry
TITLE = 2.0  # what a word in the title is worth, against one in the body
LENT = {
    1: 0.4,
    2: 0.25,
    -1: 0.3,
    -2: 0.15,
}  # what a word is worth to the entry so many further on in its file
COMMON = 1_000  # entries that have a term
MAX_KEPT = 2_000_000  # scores of common terms, at up to 24 bytes each

Ids = NDArray[np.int64]
Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]


class _Term(NamedTuple):
    holders: Ids  # the places of the entries that have it
    reached: Ids  # and of those that it is lent to as well
    scores: Scores  # of each that it reaches


class Corpus:
    """`ids` are in the order of the files' paths, and then of their lines. Every array here is aligned with them."""

    def __init__(self, view: View) -> None:
        rows = view.db.execute("SELECT id, lengths FROM files ORDER BY path").fetchall()
        rows = [row for row in rows if row[0] not in view.hidden.files]
        lengths = np.frombuffer(b"".join(blob for _, blob in rows), np.uint32)
        sizes = np.array([len(blob) // lengths.itemsize for _, blob in rows], np.int64)
        firsts = np.array([file << ORDINAL_BITS for file, _ in rows], np.int64)
        ids = np.repeat(firsts - (np.cumsum(sizes) - sizes), sizes) + np.arange(len(lengths))
        shown = ~np.isin(ids, np.fromiter(view.hidden.entries, np.int64))
        self.ids: Ids = ids[shown]
        self._db = view.db
        self._common: dict[str, _Term] = {}
        self._order = np.argsort(self.ids, kind="stable")
        self._sorted = self.ids[self._order]
        lengths = lengths[shown]
        self._dilution = 1 - B + B * lengths / max(lengths.mean() if len(lengths) else 0, 1)

    @classmethod
    def of(cls, view: View) -> Self:
        corpus = view.remembered("corpus", lambda: cls(view))
        corpus._db = view.db
        return corpus

    def bm25(self, words: Sequence[str]) -> Scores:
        """An entry's neighbours lend it their words, which raises its score only if it has one of its own."""
        scores, matched = np.zeros(len(self.ids)), np.zeros(len(self.ids), np.bool_)
        for term in map(self._weighed, self.terms(words)):
            matched[term.holders] = True
            scores[term.reached] += term.scores
        return scores * matched

    def _weighed(self, term: str) -> _Term:
        """Common terms are both the slowest and the most asked for, so the latest are kept."""
        weighed = self._common.pop(term, None) or self._weigh(term)
        if len(weighed.holders) >= COMMON:
            self._common[term] = weighed
            while sum(len(each.reached) for each in self._common.values()) > MAX_KEPT:
                del self._common[next(iter(self._common))]
        return weighed

    def _weigh(self, term: str) -> _Term:
        found = self._selected("SELECT doc * 2 + (col = 'title') AS id FROM occurrences WHERE term = ?", term)
        places, shown = self.places(found >> 1)
        counts = np.bincount(places, np.where(found[shown] & 1, TITLE, 1.0), len(self.ids))
        holders = np.flatnonzero(counts > 0)
        rarity = math.log(1 + (len(self.ids) - len(holders) + 0.5) / (len(holders) + 0.5))
        weights = self._lent(holders, counts[holders] / self._dilution[holders])
        reached = np.flatnonzero(weights > 0)
        return _Term(holders, reached, rarity * (K1 + 1) * weights[reached] / (weights[reached] + K1))

    def _lent(self, holders: Ids, weights: Scores) -> Scores:
        """What is hidden neither lends, nor stands between two others."""
        total, files = np.zeros(len(self.ids)), self.ids[holders] >> ORDINAL_BITS
        total[holders] = weights
        for step, share in LENT.items():
            to = holders + step
            near = (to >= 0) & (to < len(total)) & (self.ids.take(to, mode="clip") >> ORDINAL_BITS == files)
            total[to[near]] += share * weights[near]
        return total

    def terms(self, words: Sequence[str]) -> list[str]:
        """The words as the index holds them: folded and stemmed."""
        self._db.execute("DELETE FROM asked")
        self._db.execute("INSERT INTO asked VALUES (?)", (" ".join(words),))
        return [term for (term,) in self._db.execute("SELECT DISTINCT term FROM asked_terms")]

    def among(self, select: str, *parameters: Any) -> Mask:
        """Which entries an SQL query gives, as its column `id`."""
        mask = np.zeros(len(self.ids), np.bool_)
        mask[self.places(self._selected(select, *parameters))[0]] = True
        return mask

    def _selected(self, select: str, *parameters: Any) -> Ids:
        """As one text, which is several times as fast as a row each."""
        (joined,) = self._db.execute(f"SELECT group_concat(id) FROM ({select})", parameters).fetchone()
        return np.fromstring(joined or "", np.int64, sep=",")

    def places(self, ids: Ids) -> tuple[Ids, Mask]:
        """Where those that may be seen are, and which those are."""
        at = np.searchsorted(self._sorted, ids)
        shown: Mask = at < len(self.ids)
        shown[shown] = self._sorted[at[shown]] == ids[shown]
        return self._order[at[shown]], shown
