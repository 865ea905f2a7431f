"""What happens in a run, drawn from its seed before anything starts. A step that turns out to be impossible,
such as writing to a group that one has not yet heard of, is refused by the node, and the run goes on.
"""

import random
from typing import NamedTuple

from node.units import DAY, HOUR, MINUTE
from tests.simulation.network import RELAYS, Weather
from tests.simulation.process import BEFORE_ACKNOWLEDGING

PEOPLE = ("ann", "ben", "cat", "dov")
PAIRS = (("ann", "ben"), ("ann", "cat"), ("ann", "dov"), ("ben", "cat"))  # the others meet only in groups

# How often each kind of step is drawn.
_ALWAYS = {"send": 3, "post": 7, "sync": 10, "wait": 2}
_SOMETIMES = (  # a schedule has only some of these, so that each also gets runs in which it is common
    {"add": 3, "remove": 2, "leave": 1},
    {"add": 2, "remove": 2, "create": 0.3},
    {"cancel": 1, "forget": 1},
    {"sever": 2, "join": 1},
    {"crash": 2},
    {"move": 0.7},
    {"skew": 1, "wait": 1},
    {"cross": 1},
)
_COPYING = {"restore": 0.8, "clone": 0.5, "backup": 0.4, "equivocate": 1}
_MENDING = {"mend": 0.8}


class Step(NamedTuple):
    verb: str
    who: str
    arguments: tuple = ()

    def __str__(self):
        return " ".join(map(str, [self.who, self.verb, *self.arguments]))


class Schedule(NamedTuple):
    seed: int
    weather: Weather
    steps: list[Step]

    def __str__(self):
        return "\n".join(
            [f"seed {self.seed}: {self.weather}", *(f"{n:4} {s}" for n, s in enumerate(self.steps))]
        )


def contacts(who):
    return [other for pair in PAIRS if who in pair for other in pair if other != who]


def draw(seed):
    dice = random.Random(f"schedule {seed}")
    weather = Weather(*(dice.choice([0, 0.1, 0.3]) for _ in Weather._fields))
    moods = [_ALWAYS, *(mood for mood in _SOMETIMES if dice.random() < 0.5)]
    moods += [mood for mood, chance in ((_COPYING, 0.45), (_MENDING, 0.4)) if dice.random() < chance]
    verbs, weights = zip(*(each for mood in moods for each in mood.items()), strict=True)
    author = _Author(dice)
    steps = [Step("backup", who) for who in author.careless if _COPYING in moods]
    steps += author.steps("create")
    if dice.random() < 0.7:
        steps += [Step("sync", who) for who in PEOPLE]
        steps += [Step("backup", who) for who in author.careless if _COPYING in moods]
    for verb in dice.choices(verbs, weights, k=dice.randint(20, 45)):
        steps += author.steps(verb)
    return Schedule(seed, weather, steps)


class _Author:
    """Fills in each step, and remembers enough that most make sense."""

    def __init__(self, dice):
        self._dice = dice
        self._groups = {}  # the creator and the members, by name
        self._cloned = set()
        self.careless = dice.sample(PEOPLE, dice.choice([1, 1, 2]))  # whose homes get copied

    def steps(self, verb):
        pick = self._dice.choice
        who = pick(PEOPLE)
        match verb:
            case "create":
                creator, name = pick(["ann", "ann", "ann", "ben"]), f"group{len(self._groups)}"
                members = self._dice.sample(contacts(creator), pick([2, len(contacts(creator))]))
                self._groups[name] = creator, members
                return [Step(verb, creator, (name, *members))]
            case "post" | "add" | "remove" | "leave":
                return self._in_group(verb, pick(list(self._groups)))
            case "send":
                return [Step(verb, self._copy_of(who), (pick(contacts(who)),))]
            case "cross":
                one, other = pick(PAIRS)
                return [Step("send", one, (other,)), Step("send", other, (one,))]
            case "backup" | "restore" | "clone":
                who = pick(self.careless)
                self._cloned |= {who} if verb == "clone" else set()
                return [Step(verb, who)]
            case "equivocate":
                return self._equivocate(pick(self.careless))
            case "mend":
                return [Step(verb, pick([who, *self.careless]))]
            case "wait":
                return [Step(verb, "all", (pick([MINUTE, HOUR, HOUR, 5 * HOUR, DAY]),))]
            case "skew":
                return [Step(verb, who, (pick([-DAY, -HOUR, HOUR, DAY]),))]
            case "sever" | "move":
                return [Step(verb, who, (pick(RELAYS),))]
            case "crash":
                return [Step(verb, who, (pick([BEFORE_ACKNOWLEDGING, self._dice.randint(1, 40)]),))]
        return [Step(verb, self._copy_of(who))]

    def _equivocate(self, who):
        to = (self._dice.choice([*self._groups, *self._groups, *contacts(who)]),)
        if self._dice.random() < 0.5:
            return [Step("backup", who), Step("send", who, to), Step("restore", who), Step("send", who, to)]
        self._cloned.add(who)
        return [Step("clone", who), Step("send", who, to), Step("send", f"{who}'", to)]

    def _in_group(self, verb, name):
        pick, (creator, members) = self._dice.choice, self._groups[name]
        outside = [who for who in contacts(creator) if who not in members]
        if verb == "post":  # by one who has been removed, too, and may not know it
            return [Step("send", self._copy_of(pick([creator, *contacts(creator)])), (name,))]
        if not (candidates := outside if verb == "add" else members):
            return []
        who = pick(candidates)
        (members.append if verb == "add" else members.remove)(who)
        if verb == "leave":
            return [Step(verb, self._copy_of(who), (name,))]
        return [Step(verb, self._copy_of(creator), (name, who))]

    def _copy_of(self, who):
        """A clone goes by its person's name and a prime."""
        return self._dice.choice([who, f"{who}'"]) if who in self._cloned else who
