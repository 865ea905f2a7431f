"""Seeded policies and requests that use the whole language, over values few enough to collide."""

from msgspec.structs import replace

from node.gate import Policy, Request
from node.gate.reader import quote
from node.gate.snapshot import Range, Snapshot

VOCABULARY = """
(declare n int) (declare m int) (declare flag bool) (declare note str) (declare other str)
(declare effect (one-of "read" "write" "outside")) (declare host hostname)
(declare file path) (declare cwd path) (declare command words)
(role contact) (role blocked)
(group inner "agent:x" contact outer) (group outer inner system) (group staff "agent:y" "did:key:z" blocked)
(group all staff outer)
(relation above ("x" "y") ("y" "é") ("é" "y") ("agent:x" "x"))
"""
VALUES = {
    "n": [-1, 0, 1, 2, 10**17],
    "m": [-1, 0, 1, 2],
    "flag": [True, False],
    "note": ["", "x", "y", "é", 'q"; #.(\\', "agent:x"],
    "other": ["x", "y", "é", "a.x"],
    "effect": ["read", "write", "outside"],
    "host": ["x.org", "a.x.org", "b.a.x.org", "ax.org", "A.X.org.", "::1"],
    "file": ["/", "/a", "/a/b", "/ab", "/a/.ssh/é.pem", "/b//./.env.local", "/a/b/.env"],
    "cwd": ["/", "/a", "/a/b", "/b/.ssh"],
    "command": ["git", "git push", "git push --force", "git pushy", "rm -r 'a b'", "'git push'"],
    "action": ["a", "a.x", "a.x.y", "ab.x", "b.x"],
    "principal": ["owner", "system", "stranger", "agent:x", "agent:y", "did:key:z"],
}
PATTERNS = {
    "action": [*VALUES["action"], "*", "a.*", "a.x.*", "b.*"],
    "host": ["x.org", "a.x.org", "*", "*.org", "*.x.org", "*.a.x.org"],
}
SEGMENTS = ["a", "b", ".ssh", ".env", ".env*", ".e*", "*.pem", "*m", "é*"]
WORDS = ["git", "push", "--force", "a b", "a"]
WHO = ["owner", "system", "agent", "peer", "stranger", "contact", "blocked", "inner", "outer", "staff", "all"]
LEVELS = {"A": 1, "A1": 2, "A11": 3, "A2": 2, "B": 1}
SELECTORS = {
    "ACTIONS": PATTERNS["action"],
    "EFFECTS": [*VALUES["effect"], "*"],
    "HOSTS": PATTERNS["host"],
    "PATHS": ["/", "/a", "/a/b", "/b"],
    "COMMANDS": ["git", "git push", "rm"],
}
MALFORMED = [1, True, "", "/a/../b", "'", "x y", "did:"]
NUMBERS = ["-1", "0", "0.1", "1e-1", "0.10000000000000001", "1.5", "2", 1, "warm"]
RANGES = [Range("0", "0.1"), Range("0.1"), Range(None, "1.5")]


def form(*items):
    return f"({' '.join(items)})"


def literal(value):
    return quote(value) if isinstance(value, str) else str(value).lower()


def some(random, choices):
    return [literal(choice) for choice in random.sample(choices, random.randint(1, 2))]


def leaf(random, related=False):
    pick = random.choice
    fact, patterned, path = pick(list(VALUES)), pick(list(PATTERNS)), pick(["file", "file", "cwd"])
    twins = pick([("n", "m"), ("note", "other"), ("other", "action"), ("note", "principal"), ("file", "cwd")])
    tests = [
        pick(["true", "false", "flag", "flag"]),
        form(pick(["=", "/="]), *random.sample([fact, literal(pick(VALUES[fact]))], 2)),
        form(pick(["=", "/="]), *twins),
        form(pick(["<", "<=", ">", ">="]), "n", pick(["m", "0", "1"])),
        form("one-of", fact, *some(random, VALUES[fact])),
        form("matches", patterned, *some(random, PATTERNS[patterned])),
        form("under", path, *some(random, VALUES["file"])),
        form("has-segment", path, *some(random, SEGMENTS)),
        form("starts", "command", *some(random, VALUES["command"])),
        form("has-word", "command", *some(random, WORDS)),
        form("carries", fact),
        form("is", pick(WHO)),
        form("within", quote(pick(["top", *LEVELS]))),
    ]
    if related:
        tests.append(form("related", "above", pick(["note", "principal"]), pick(["other", '"y"', '"é"'])))
    return pick(tests)


def expression(random, depth=2, related=False):
    if not depth or random.random() < 0.35:
        return leaf(random, related)
    head, count = random.choice(
        [("not", 1), ("and", 2), ("and", 3), ("or", 1), ("or", 2), ("or", 3), ("implies", 2), ("iff", 2)]
    )
    return form(head, *(expression(random, depth - 1, related) for _ in range(count)))


def rule(random, name):
    kind = random.choice(["boundary", "forbid", "permit", "permit", "permit"])
    when = expression(random, related=kind != "boundary")
    if kind != "permit":  # or nearly every request would be denied
        when = form("and", leaf(random), leaf(random), when)
    more = [":require", expression(random), random.choice(["", ":spares-owner"])] * (kind == "boundary")
    return form(kind, name, '"Why."', ":when", when, *more)


def conjectured(random, name):
    """A boundary with a conjecture that is near enough to it to be true as often as false."""
    when, require, extra = expression(random, 1), expression(random, 1), leaf(random)
    sibling = next(
        test for test in iter(lambda: leaf(random), None) if "(" not in require or _alike(test, require)
    )
    conjecture = random.choice(
        [
            "",
            form("implies", form("and", when, extra), require),
            form("implies", when, form("or", require, extra)),
            form("implies", when, sibling),
            form("implies", form("and", when, form("not", extra)), form("or", sibling, extra)),
            sibling,
        ]
    )
    options = [":conjecture", conjecture] * bool(conjecture) + [":spares-owner"] * (random.random() < 0.15)
    return form("boundary", name, '"Why."', ":when", when, ":require", require, *options)


def _alike(test, other):
    """Whether a test's first argument is a word of another test."""
    words = test.replace(")", " ").split()
    return len(words) == 1 or words[1] in other.replace(")", " ").split()


def policy(random, count, make=rule):
    rules = [(random.choice(["top", *LEVELS]), make(random, f"r{number}")) for number in range(count)]
    text = "#+POLICY_VERSION: 1\n"
    for title, level in {"top": 0, **LEVELS}.items():
        if level:
            names = random.sample(list(SELECTORS), random.randint(1, 2))
            properties = "".join(f":{name}: {random.choice(SELECTORS[name])}\n" for name in names)
            text += f"{'*' * level} {title}\n:PROPERTIES:\n{properties}:END:\n"
        forms = [VOCABULARY] * (not level) + [source for domain, source in rules if domain == title]
        text += "#+begin_src lisp\n" + "\n".join(forms) + "\n#+end_src\n"
    return Policy.parse(text)


def snapshot(random):
    envelopes = {"gas": {"t": random.choice(RANGES), "p": random.choice(RANGES)}}
    roles = {random.choice(VALUES["principal"]): ("contact", "staff")}
    return Snapshot(random.choice([envelopes, {}]), roles, {"above": {"": ("x",), "y": ("a.x",)}})


def request(random):
    facts = {name: random.choice(choices) for name, choices in VALUES.items()}
    if random.random() < 0.2:
        facts |= {"model": random.choice(["gas", "gas", "gas", "other", 1])}
        facts |= {f"param.{name}": random.choice(NUMBERS) for name in "tp" if random.random() < 0.9}
    if random.random() < 0.1:
        facts[random.choice(list(VALUES))] = random.choice(MALFORMED)
    action, principal = str(facts.pop("action")), str(facts.pop("principal"))
    for name in random.sample(list(facts), random.choice([0, 0, 0, 1, 2])):
        del facts[name]
    roles = random.sample(["contact", "blocked", "staff", "owner"], random.randint(0, 2))
    return Request(action, principal, frozenset(roles), facts)


def neighbours(random, count):
    """A request, and others that differ from it in one fact, which a remembered decision might confuse."""
    first = request(random)
    names = random.choices(["file", "file", "command", "command", "cwd", "flag", "n", "host"], k=count - 1)
    return [
        first,
        *(replace(first, facts={**first.facts, name: random.choice(VALUES[name])}) for name in names),
    ]
