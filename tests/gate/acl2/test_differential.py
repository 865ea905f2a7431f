"""What ties the proofs to the code: the model, the closures and Z3 must agree on generated input."""

from collections import Counter
from fractions import Fraction
from random import Random

import pytest

from node.gate import Policy, Request, decide, default_policy_text, layers, proving
from node.gate.acl2 import claims, process
from node.gate.acl2.forms import Printer, listed, string
from tests.gate.acl2 import generated

pytestmark = [pytest.mark.usefixtures("real_acl2"), pytest.mark.long]

ANSWERS = {True: ":permit", False: ":deny", None: "nil"}
LAYERS = {"constraint": "forbid", "default": "open", "oracle": "refused"}

# Each case is (RULES VOCABULARY ENVELOPES (REQUEST . ANSWER)...).
JUDGE = [
    '(include-book "layers")',
    """(defun judge (rules vocabulary envelopes asked)
         (and (consp asked)
              (list* (decide (caar asked) rules vocabulary envelopes)
                     (settle (caar asked) rules vocabulary envelopes (cdar asked))
                     (judge rules vocabulary envelopes (cdr asked)))))""",
    """(defun judge-all (cases)
         (and (consp cases)
              (append (judge (nth 0 (car cases)) (nth 1 (car cases)) (nth 2 (car cases)) (nthcdr 3 (car cases)))
                      (judge-all (cdr cases)))))""",
]


def number(text):
    try:
        return str(Fraction(str(text)))
    except ValueError:
        return "nil"


def use(facts):
    if "model" not in facts:
        return "nil"
    model = string(facts["model"]) if isinstance(facts["model"], str) else ":malformed"
    given = {name.removeprefix("param."): value for name, value in facts.items() if name.startswith("param.")}
    return listed(model, *(listed(string(name), ".", number(value)) for name, value in given.items()))


def case(policy, asked):
    printer = Printer(policy)
    rules = (printer.rule(rule, domain) for domain in policy.domains for rule in domain.rules)
    envelopes = (
        listed(
            string(model),
            *(listed(string(name), number(r.low), number(r.high)) for name, r in ranges.items()),
        )
        for model, ranges in policy.snapshot.envelopes.items()
    )
    requests = (listed(printer.request(one, use(one.facts)), ".", ANSWERS[answer]) for one, answer in asked)
    return listed(listed(*rules), printer.vocabulary(), listed(*envelopes), *requests)


def outcome(decision):
    return "permitted" if decision.permit else LAYERS.get(decision.layer, decision.layer)


def compare(cases):
    """Fail where the model and the code differ, and count the outcomes."""
    constant = f"(defconst *cases* '{listed(*(case(policy, asked) for policy, asked in cases))})"
    said = process.certify(
        claims.MODEL, [*JUDGE, constant], "(with-guard-checking :none (judge-all *cases*))"
    )
    said = [word.removeprefix(":").lower() for word in said]
    flat = [(policy, request, answer) for policy, asked in cases for request, answer in asked]
    for (policy, request, answer), *modelled in zip(flat, said[::2], said[1::2], strict=True):
        real = [outcome(decide(request, policy)), outcome(layers.settle(request, policy, answer))]
        assert modelled == real, (request, answer, [domain.rules for domain in policy.domains])
    return Counter(said)


def asked(random, requests):
    return [(request, random.choice(list(ANSWERS))) for request in requests]


def shipped_requests(random, policy, count):
    """Each fact is absent, or has a value that the shipped policy has a view on."""
    texts = {
        "hostname": ["x.org"],
        "path": ["/a/b", "/a/.ssh/id", "/a/.bashrc", "/a/.git/hooks/x", "/a/.claude/settings.json"],
        "words": ["git push", "passepartout gate apply"],
        "int": [1, 5 * 10**9],
        "bool": [True, False],
    }
    actions = ["contact.request", "group.join", "net.connect", "sharing.access", "market.admit"]
    actions += ["shell.run", "file.read", "file.write"]
    for _ in range(count):
        facts = {
            name: random.choice(fact.type.choices or texts.get(fact.type.name, ["x"]))
            for name, fact in policy.facts.items()
            if random.random() < 0.9
        }
        roles = frozenset(random.sample(["contact", "member", "grantee", "device", "fellow", "blocked"], 1))
        yield Request(random.choice(actions), random.choice(generated.VALUES["principal"]), roles, facts)


def test_the_model_decides_and_settles_as_the_code_does(monkeypatch):
    monkeypatch.setattr(layers, "REMEMBER_AFTER", 1)
    random, cases = Random(1), []
    for _ in range(100):
        # Past a few rules in a domain, the code finds them through its index; the model has no index or memo.
        policy = generated.policy(random, random.choice([1, 3, 6, 30])).given(generated.snapshot(random))
        requests = [request for _ in range(6) for request in generated.neighbours(random, 5)]
        cases.append((policy, asked(random, requests)))
    shipped = Policy.parse(default_policy_text())
    cases.append((shipped, asked(random, list(shipped_requests(random, shipped, 300)))))
    seen = compare(cases)
    assert min(seen[name] for name in ["permitted", "boundary", "envelope", "error", *LAYERS.values()]) >= 30


def test_acl2_and_z3_never_contradict_each_other():
    policy = generated.policy(Random(2), 60, generated.conjectured)
    verdicts, boundaries = proving.prove(policy), claims.boundaries(policy)
    attempts = [
        claim for boundary in boundaries.values() for claim in (boundary.holds(), *boundary.vacuous())
    ]
    refutations = {
        v.rule: boundaries[v.rule].refuted_by(v.counterexample) for v in verdicts if v.counterexample
    }
    proved = claims.theorems(policy, [*attempts, *refutations.values()])

    confirmed = Counter()
    for verdict in verdicts:
        boundary = boundaries[verdict.rule]
        holds, vacuous = boundary.holds() in proved, not proved.isdisjoint(boundary.vacuous())
        if verdict.status == "false":
            assert (holds, refutations[verdict.rule] in proved) == (False, True), verdict
        elif verdict.status == "proved":
            assert not vacuous, verdict
        confirmed[verdict.status] += {"proved": holds, "vacuous": holds and vacuous}.get(verdict.status, True)
    # ACL2 is no decision procedure, but it should seldom fail to follow.
    for status in ("proved", "false", "vacuous"):
        assert confirmed[status] >= max(10, 0.9 * sum(verdict.status == status for verdict in verdicts))
