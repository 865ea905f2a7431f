"""Small policies: written by a test, or drawn at random over the whole language."""

from node.gate import Policy, Request
from node.gate.reader import quote

VOCABULARY = """
(declare n int) (declare m int) (declare flag bool) (declare note str) (declare label str) (declare host hostname)
(declare file path) (declare cwd path) (declare command words) (declare effect (one-of "read" "write" "outside"))
(role contact) (role blocked) (group inner "agent:x" contact) (group outer inner system outer)
(relation leads ("x" "y") ("y" "a.org"))
"""
PATHS = ["/", "/a", "/a/b", "/ab", "/a/b/.env", "/a/k.pem", "/k.pem/b", "/é \\u{41}", "/é A"]
VALUES = {
    "action": ["a", "a.x", "a.x.y", "ab.x", "shell.run"],
    "principal": ["owner", "system", "stranger", "agent:x", "agent:y", "did:key:z"],
    "n": [-2, 0, 1, 2],
    "m": [-1, 0, 2],
    "flag": [True, False],
    "note": ["", "x", "y", "a.org", "/a", "\\u{41}", "A"],
    "label": ["x", "y", "a.org"],
    "host": ["a.org", "w.a.org", "v.w.a.org", "wa.org", "::1"],
    "file": PATHS,
    "cwd": PATHS,
    "command": ["git", "git push", "git push -f", "git -f push", "gitk", "rm 'a b'", "rm a b"],
    "effect": ["read", "write", "outside"],
}
PATTERNS = {
    ("matches", "action"): [*VALUES["action"], "*", "a.*", "a.x.*"],
    ("matches", "host"): [*VALUES["host"], "*", "*.org", "*.a.org"],
    ("under", "file"): PATHS,
    ("under", "cwd"): PATHS,
    ("has-segment", "file"): ["b", ".env", ".e*", ".*", "*.pem", "*m", "k.pem", "a*"],
    ("starts", "command"): VALUES["command"],
    ("has-word", "command"): ["-f", "push", "git", "a b", "a"],
}
DOMAINS = {"A": 1, "A1": 2, "A11": 3, "B": 1}
MAPPINGS = [":ACTIONS: *", ":ACTIONS: a.*", ":ACTIONS: a a.x", ":EFFECTS: read", ":HOSTS: *.a.org"]
MAPPINGS += [":PATHS: /a", ":COMMANDS: git push"]
TWO_FACTS = ["(= file cwd)", "(= note host)", "(/= note label)", "(< n m)", "(>= n m)", "(= n m)"]


def block(forms):
    return f"#+begin_src lisp\n{forms}\n#+end_src\n"


def heading(title, mapping, forms, level=1):
    return f"{'*' * level} {title}\n:PROPERTIES:\n{mapping}\n:END:\n{block(forms)}"


def policy(forms="", headings=""):
    return Policy.parse(f"#+POLICY_VERSION: 1\n{block(VOCABULARY + forms)}{headings}")


def literal(value):
    return quote(value) if isinstance(value, str) else str(value).lower()


def any_test(rng, depth=2, related=True):
    if depth and rng.random() < 0.6:
        head, count = rng.choice([("not", 1), ("and", 2), ("and", 3), ("or", 2), ("implies", 2), ("iff", 2)])
        return f"({head} {' '.join(any_test(rng, depth - 1, related) for _ in range(count))})"
    fact, ((head, subject), patterns) = rng.choice(list(VALUES)), rng.choice(list(PATTERNS.items()))
    pattern = f"({head} {subject} {' '.join(map(literal, rng.sample(patterns, rng.randint(1, 2))))})"
    return rng.choice(
        [
            *[pattern] * 6,
            f"({rng.choice(['=', '/='])} {fact} {literal(rng.choice(VALUES[fact]))})",
            f"(one-of {fact} {' '.join(map(literal, rng.sample(VALUES[fact], 2)))})",
            f"({rng.choice(['<', '<=', '>', '>='])} n {rng.randint(-2, 2)})",
            f"(carries {fact})",
            f"(is {rng.choice(['owner', 'agent', 'peer', 'contact', 'blocked', 'inner', 'outer'])})",
            f"(within {quote(rng.choice(list(DOMAINS)))})",
            rng.choice(TWO_FACTS),
            rng.choice(["flag", "true", "false"]),
            rng.choice(['(related leads note "a.org")', "(related leads note label)"]) if related else "flag",
        ]
    )


def any_rule(rng, name, kinds=("boundary", "forbid", "permit", "permit")):
    """Its domain, and its form."""
    kind = rng.choice(kinds)
    form = f'({kind} {name} "Why." :when {any_test(rng, related=kind != "boundary")}'
    if kind == "boundary":
        form += f" :require {any_test(rng, related=False)}{rng.choice(['', ' :spares-owner'])}"
    return rng.choice(list(DOMAINS)), form + ")"


def any_mapping(rng):
    return {name: rng.choice(MAPPINGS) for name in DOMAINS}


def planted(mapping, rules, top=""):
    def forms(name):
        return "\n".join(form for domain, form in rules if domain == name)

    return policy(top, "".join(heading(name, mapping[name], forms(name), n) for name, n in DOMAINS.items()))


def any_request(rng, malformed=0.03):
    facts = {name: rng.choice(choices) for name, choices in VALUES.items()}
    action, principal = facts.pop("action"), facts.pop("principal")
    for name in list(facts):
        if rng.random() < 0.1:
            del facts[name]
        elif rng.random() < malformed:
            facts[name] = rng.choice([7, True, "../x"])
    return Request(action, principal, frozenset(rng.sample(["contact", "blocked"], rng.randint(0, 2))), facts)
