"""Laws of the gate, on generated policies. The reference works on plain tuples, not on the gate's tree."""

import operator
from fnmatch import fnmatchcase

from hypothesis import given, settings
from hypothesis import strategies as st

from node.gate import Policy, PolicyError, Request, decide, default_policy_text
from node.gate.syntax import Rule, show

FACTS = {"n": int, "m": int, "flag": bool, "note": str}
VOCABULARY = """(declare n int) (declare m int) (declare flag bool) (declare note str)
(role contact) (group inner "agent:x" contact) (group outer inner system)"""
ACTIONS = ["a", "a.x", "a.x.y", "ab.x", "b.x"]
PATTERNS = [*ACTIONS, "*", "a.*", "a.x.*", "b.*"]
PARENTS = {"A": None, "A1": "A", "A11": "A1", "A2": "A", "B": None}
LEVELS = {"A": 1, "A1": 2, "A11": 3, "A2": 2, "B": 1}
NOTES = ["", "x", 'q"; (', "\\", "é\n y"]
KINDS = {"owner": "owner", "system": "system", "agent:x": "agent", "did:key:z": "peer"}
COMPARE = {"=": operator.eq, "/=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt}
COMPARE |= {">=": operator.ge, "iff": operator.eq}


class Text(str):
    """A string constant; a plain `str` is a word."""


def among(*choices):
    return st.sampled_from(choices)


def form(head, *arguments):
    return st.tuples(among(*head.split()), *arguments)


numbers = st.integers(-2, 2)
notes = among(*NOTES).map(Text)
patterns = among(*PATTERNS).map(Text)
expressions = st.recursive(
    st.one_of(
        among(True, False, "flag"),
        form("= /= < <= > >=", among("n", "m"), numbers | among("n", "m")),
        form("= /=", notes, among("note")),
        form("one-of", among("note"), notes, notes),
        form("matches", among("action"), patterns, patterns),
        form("carries", among(*FACTS)),
        form("is", among("owner", "agent", "peer", "contact", "inner", "outer")),
        form("within", among(*PARENTS).map(Text)),
    ),
    lambda inner: st.one_of(
        form("not", inner), form("and or implies iff", inner, inner), form("and or", inner, inner, inner)
    ),
    max_leaves=5,
)


def rules(*kinds):
    return st.tuples(among(*PARENTS), among(*kinds), expressions, expressions)


any_rules = st.lists(rules("boundary", "forbid", "permit", "permit"), max_size=4)
mappings = st.fixed_dictionaries(dict.fromkeys(PARENTS, among(*PATTERNS)))
good_facts = {"n": numbers, "m": numbers, "flag": st.booleans(), "note": among(*NOTES)}
requests = st.builds(
    Request,
    among(*ACTIONS),
    among(*KINDS),
    st.frozensets(among("contact", "outer")),
    st.fixed_dictionaries(good_facts) | st.dictionaries(among(*FACTS), among(0, 1, True, "x")),
)
batches = st.lists(requests, min_size=4, max_size=4)
OPEN = [("A", "permit", True, True), ("B", "permit", True, True)]


def source(item):
    if isinstance(item, tuple):
        return f"({' '.join(map(source, item))})"
    if isinstance(item, Text):
        return '"' + "".join("\\" + letter if letter in '"\\' else letter for letter in item) + '"'
    return str(item).lower()


def build(mapping, rule_list):
    text = f"#+POLICY_VERSION: 1\n#+begin_src lisp\n{VOCABULARY}\n#+end_src\n"
    for name, level in LEVELS.items():
        text += f"{'*' * level} {name}\n:PROPERTIES:\n:ACTIONS: {mapping[name]}\n:END:\n#+begin_src lisp\n"
        for number, (domain, kind, when, require) in enumerate(rule_list):
            if domain == name:
                claim = f":require {source(require)}" if kind == "boundary" else ""
                text += f'({kind} r{number} "Why." :when {source(when)} {claim})\n'
        text += "#+end_src\n"
    return Policy.parse(text)


def evaluate(item, request, domains):
    """Raises KeyError where a fact cannot be read."""

    def value(argument):
        return evaluate(argument, request, domains)

    match item:
        case Text() | int():
            return item
        case str():
            if type(request.facts[item]) is not FACTS[item]:
                raise KeyError(item)
            return request.facts[item]
        case ("and", *arguments):
            return all(map(value, arguments))
        case ("or", *arguments):
            return any(map(value, arguments))
        case ("not", argument):
            return not value(argument)
        case ("implies", premise, conclusion):
            return value(conclusion) if value(premise) else True
        case ("one-of", fact, *choices):
            return value(fact) in choices
        case ("matches", _, *globs):
            return any(fnmatchcase(request.action, glob) for glob in globs)
        case ("carries", fact):
            return fact in request.facts
        case ("within", domain):
            return domain in domains
        case ("is", "contact"):
            return "contact" in request.roles
        case ("is", "inner"):
            return request.principal == "agent:x" or value(("is", "contact"))
        case ("is", "outer"):
            return request.principal == "system" or value(("is", "inner"))
        case ("is", kind):
            return KINDS[request.principal] == kind
        case (comparison, left, right):
            return COMPARE[comparison](value(left), value(right))


def reference(request, mapping, rule_list):
    """Whether the request is permitted, by looking at every rule."""
    domains = set()
    for name, pattern in mapping.items():
        while name and fnmatchcase(request.action, pattern):
            domains.add(name)
            name = PARENTS[name]
    try:
        spoken = {
            kind
            for domain, kind, when, require in rule_list
            if domain in domains
            and evaluate(when, request, domains)
            and not (kind == "boundary" and evaluate(require, request, domains))
        }
    except KeyError:
        return False
    return spoken == {"permit"}


@settings(max_examples=300)
@given(mappings, expressions, batches)
def test_closures_agree_with_the_reference(mapping, expression, batch):
    # With the test and with its negation, so that "false" and "cannot be read" are told apart.
    for test in (expression, ("not", expression)):
        rule_list = [("A", "permit", test, True)]
        policy = build(mapping | {"A": "*"}, rule_list)
        for request in batch:
            assert decide(request, policy).permit == reference(request, mapping | {"A": "*"}, rule_list)


@given(mappings, any_rules, among([], OPEN), batches)
def test_layers_agree_with_the_reference(mapping, rule_list, base, batch):
    policy = build(mapping, base + rule_list)
    for request in batch:
        assert decide(request, policy).permit == reference(request, mapping, base + rule_list)


@given(mappings, any_rules, among([], OPEN), rules("boundary", "forbid"), batches)
def test_adding_a_boundary_or_a_forbid_lifts_no_denial(mapping, rule_list, base, added, batch):
    before, after = build(mapping, base + rule_list), build(mapping, [added, *base, *rule_list])
    for request in batch:
        assert decide(request, after).permit <= decide(request, before).permit


@given(mappings, st.lists(rules("permit"), max_size=3), among("A", "A1"), requests)
def test_ancestors_bind(mapping, permits, ancestor, request):
    mapping |= {"A": "elsewhere", "A1": "elsewhere", "A11": request.action}
    rule_list = [(ancestor, "boundary", True, False), ("A11", "permit", True, True), *permits]
    decision = decide(request, build(mapping, rule_list))
    assert (decision.permit, decision.layer, decision.domain) == (False, "boundary", ancestor)


def statements(policy):
    return [statement for domain in policy.domains for statement in domain.statements]


def reprinted(policy):
    headings = "".join(f"* {domain.name}\n" for domain in policy.domains[1:])
    forms = "\n".join(map(show, statements(policy)))
    return Policy.parse(f"#+POLICY_VERSION: 1\n#+begin_src lisp\n{forms}\n#+end_src\n{headings}")


@given(mappings, any_rules)
def test_print_then_read_is_the_identity(mapping, rule_list):
    policy = build(mapping, rule_list)
    assert sum(isinstance(statement, Rule) for statement in statements(policy)) == len(rule_list)
    assert statements(reprinted(policy)) == statements(policy)


def test_the_default_policy_prints_back():
    policy = Policy.parse(default_policy_text())
    assert statements(reprinted(policy)) == statements(policy)


WORDS = default_policy_text().replace("(", "( ").replace(")", " )").replace("\n", " \n ").split(" ")
pieces = among(*sorted(set(WORDS)), "()", "-", "1", "\n*", "\n#+", "\n:", "\ud800") | st.text(max_size=3)
damaged = st.lists(st.tuples(st.integers(0, len(WORDS) - 1), pieces), min_size=1, max_size=3).map(
    lambda edits: " ".join(dict(edits).get(at, word) for at, word in enumerate(WORDS)).replace(" \n ", "\n")
)


@settings(max_examples=600)
@given(st.one_of(damaged, st.text(), st.binary()))
def test_any_text_gives_a_policy_or_a_policy_error(text):
    try:
        result = Policy.parse(text)
    except PolicyError as error:
        result = error
    assert isinstance(result, Policy) or 1 <= result.line <= len(text.splitlines()) + 1
