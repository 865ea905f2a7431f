"""The Schulze method on a table of pairwise preferences. Options are numbered by age, the oldest first.

A link from one option to another is as strong as the weight that prefers the first, and of two such the one with
less against it is stronger. Drawn links are weaker than all won ones, and lost links weaker still. A path is as
strong as its weakest link, and an option beats another if its best path there is stronger than the best one back.

That can leave ties, which `beats` keeps. `duel` breaks them as LiquidFeedback does, and never by a hash, which a
proposer could grind:

1. Equal links are ordered by age: older to newer first, then the older source, then the newer target.
2. If the two best paths then share their weakest link, it is banned for that pair, and they look again.

The outcome is a total order that agrees with `beats`.
"""

import struct
from collections.abc import Collection, Iterable, Sequence
from functools import cmp_to_key
from itertools import islice, permutations, starmap
from typing import NamedTuple

import numpy as np

Link = tuple[int, int]

_BATCH = 8192  # ballots compared at once, which bounds memory and stays in the cache
_DRAWN, _LOST = (0, 0), (-1, 0)


def pairwise(options: int, ballots: Iterable[Sequence[int]], weights: Collection[int]) -> list[list[int]]:
    """`[a][b]` is the weight that grades a above b, with the status quo put first as an option graded 0.

    Each grade must fit in 32 bits, and the total weight in 63.
    """
    table = np.zeros((options + 1, options + 1), np.int64)
    weight, pack = np.fromiter(weights, np.int64, len(weights)), struct.Struct(f"={options}i").pack
    packed = starmap(pack, ballots)  # twice as fast as letting numpy read them
    for start in range(0, len(weight), _BATCH):
        batch = weight[start : start + _BATCH]
        grades = np.zeros((options + 1, len(batch)), np.int32)
        grades[1:] = np.frombuffer(b"".join(islice(packed, _BATCH)), np.int32).reshape(len(batch), options).T
        for row, own in zip(table, grades, strict=True):
            row += np.einsum("ob,b->o", own > grades, batch)
    return [[int(cell) for cell in row] for row in table]


class Duel(NamedTuple):
    winner: int
    weakest: Link  # of the winner's best path
    banned: list[Link]


class Contest:
    def __init__(self, preferred: Sequence[Sequence[int]]) -> None:
        self.preferred, self.options = preferred, range(len(preferred))
        self._links = sorted(permutations(self.options, 2), key=self._order, reverse=True)
        levels = sorted({_LOST, _DRAWN, *map(self._strength, self._links)})
        self._levels = {strength: level for level, strength in enumerate(levels)}
        best = np.zeros((len(preferred),) * 2, np.int64)
        for link in self._links:
            best[link] = self._levels[self._strength(link)]
        for via in self.options:
            best = np.maximum(best, np.minimum(best[:, via, None], best[via]))
        self._best: list[list[int]] = best.tolist()

    def _strength(self, link: Link) -> tuple[int, int]:
        source, target = link
        ayes, noes = self.preferred[source][target], self.preferred[target][source]
        return (ayes, -noes) if ayes > noes else _DRAWN if ayes == noes else _LOST

    def _order(self, link: Link) -> tuple[tuple[int, int], bool, int, int]:
        source, target = link
        return self._strength(link), source < target, -source, target

    def beats(self, one: int, other: int) -> bool:
        """Without any tie-break."""
        return self._best[one][other] > self._best[other][one]

    def reaches(self, one: int, other: int) -> bool:
        """Whether there is a path with no lost link in it."""
        return self._best[one][other] >= self._levels[_DRAWN]

    def unbeaten(self, among: Sequence[int]) -> list[int]:
        """All the winners, before any tie is broken."""
        return [one for one in among if not any(self.beats(other, one) for other in among)]

    def ranking(self) -> list[int]:
        """The best first."""

        def compare(one: int, other: int) -> int:
            lead = self._best[other][one] - self._best[one][other]
            return lead or (-1 if self.duel(one, other).winner == one else 1)

        return sorted(self.options, key=cmp_to_key(compare))

    def duel(self, one: int, other: int) -> Duel:
        """Lay links from the strongest down, until one of the two can reach the other and not be reached.

        The link that completes a path is its weakest, so one that would complete both is the one to ban.
        """
        reach = [1 << option for option in self.options]  # as bits
        banned = []
        for link in self._links:
            source, target = link
            if reach[source] >> target & 1:
                continue
            there = reach[one] >> source & reach[target] >> other & 1
            back = reach[other] >> source & reach[target] >> one & 1
            if there and back:
                banned.append(link)
            elif there or back:
                return Duel(one if there else other, link, banned)
            else:
                reach = [found | reach[target] if found >> source & 1 else found for found in reach]
        raise AssertionError("the link between the two completes one path alone")

    def path(self, duel: Duel, loser: int) -> list[Link]:
        """The shortest of the winner's best paths."""
        banned = set(duel.banned)
        onward: dict[int, list[int]] = {option: [] for option in self.options}
        for source, target in self._links[: self._links.index(duel.weakest) + 1]:
            if (source, target) not in banned:
                onward[source].append(target)
        paths: dict[int, list[Link]] = {duel.winner: []}
        for at in (queue := [duel.winner]):
            for target in onward[at]:
                if target not in paths:
                    paths[target] = [*paths[at], (at, target)]
                    queue.append(target)
        return paths[loser]
