"""How well each entry answers a query: by its words, and by its meaning if a model is configured.

The constants here and in `corpus` were chosen on half of a public dialogue set; `bench/recall.py` reports both halves.
"""

from collections.abc import Sequence

import numpy as np

from node.services.memex.corpus import Scores

MEANING = 0.5  # what the closest meaning is worth, against the best match of words
NEAR = 0.25  # the cosine from which an entry is a hit with none of the words
LEAST = 0.001  # the score of a hit that is no nearer than most

_STOP_WORDS = frozenset(
    """
    a an the this that these those all any both each few more most other own same some such no nor not only
    i me my myself we us our ours you your yours he him his himself she her hers herself it its itself
    they them their theirs themselves what when where which who whom whose why how here there then
    am is are was were be been being do does did doing have has had having can could might should will would
    about above after at before below between by down during for from in into of off on out over through to
    under until up with and as because but if or so than while again also further just once too very
    d ll m re s t ve didn doesn don isn wasn
    """.split()  # noqa: SIM905
)


def telling(found: Sequence[str]) -> list[str]:
    """The words that say what a query is about; or all of them, for such as "to be or not to be"."""
    return [word for word in found if word not in _STOP_WORDS] or list(found)


def fused(by_words: Scores, cosines: Scores) -> Scores:
    """Each score is scaled by its best, so the balance holds for any model and any number of notes.

    Meaning only ever adds, so no entry that lacks the words passes the one that has them best.
    `cosines` has NaN for an entry with no vector. The result is above 0 for a hit.
    """
    known = ~np.isnan(cosines)
    if not known.any():
        return by_words
    closer = np.fmax(cosines - cosines[known].mean(), 0)
    total = _scaled(by_words) + MEANING * _scaled(closer)
    return np.where((by_words > 0) | (cosines >= NEAR), np.maximum(total, LEAST), 0.0)


def _scaled(values: Scores) -> Scores:
    return values / (values.max() or 1)
