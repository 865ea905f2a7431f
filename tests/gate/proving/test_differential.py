"""Z3 against the closures, on seeded random policies. Whatever is proved must survive every request tried."""

from collections import Counter
from random import Random

import pytest

from node.gate import decide
from node.gate.proving import conflicts, difference, prove
from tests.gate.proving.policies import (
    VALUES,
    any_mapping,
    any_request,
    any_rule,
    any_test,
    literal,
    planted,
)

REQUESTS = [any_request(Random(seed)) for seed in range(250)]
SEEDS = [range(25), pytest.param(range(25, 120), marks=pytest.mark.long)]


def rank(request, policy):
    decision = decide(request, policy)
    return 2 if decision.permit else int(decision.layer == "default")


def pinned(request):
    """A test that is true of this well-formed request, and of none that a rule could tell from it."""
    facts = {**request.facts, "action": request.action, "principal": request.principal}
    tests = [f"(= {n} {literal(facts[n])})" if n in facts else f"(not (carries {n}))" for n in VALUES]
    tests += [f"(is {r})" if r in request.roles else f"(not (is {r}))" for r in ("contact", "blocked")]
    return f"(and {' '.join(tests)})"


@pytest.mark.parametrize("seeds", SEEDS)
def test_on_one_request_z3_finds_true_false_or_unreadable_as_the_closures_do(seeds):
    seen = Counter()
    for rng in map(Random, seeds):
        request, mapping = any_request(rng, malformed=0), any_mapping(rng)
        tests = [any_test(rng) for _ in range(8)]
        tests += [f"(not {test})" for test in tests]
        forms = [f'(forbid r{n} "No." :when (and {pinned(request)} {test}))' for n, test in enumerate(tests)]
        idle = {conflict.rule for conflict in conflicts(planted(mapping, [], "".join(forms)))}
        for n, form in enumerate(forms):
            layer = decide(request, planted(mapping, [], form)).layer
            assert (f"r{n}" not in idle) == (layer == "constraint"), (request, tests[n])
            seen[layer] += 1
    assert seen.keys() == {"constraint", "default", "error"}


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_difference_is_decided_and_no_request_contradicts_it(seeds):
    seen = set()
    for rng in map(Random, seeds):
        mapping, rules = any_mapping(rng), [any_rule(rng, f"r{n}") for n in range(4)]
        old = planted(mapping, rules[: rng.randint(2, 4)])
        new = planted(rng.choice([mapping, mapping, any_mapping(rng)]), rng.sample(rules, rng.randint(2, 4)))
        found = difference(old, new)
        moves = {rank(request, new) - rank(request, old) for request in REQUESTS}
        assert not (found.only_narrows and max(moves) > 0)
        assert not (found.only_widens and min(moves) < 0)
        assert (found.only_narrows, found.only_widens) == (not found.widened, not found.narrowed)
        assert all(rank(c.request, new) > rank(c.request, old) for c in found.widened)
        assert all(rank(c.request, new) < rank(c.request, old) for c in found.narrowed)
        seen.add((found.only_narrows, found.only_widens))
    assert len(seen) == 4


@pytest.mark.parametrize("seeds", SEEDS)
def test_no_request_contradicts_a_verdict(seeds):
    seen = set()
    for rng in map(Random, seeds):
        mapping, (domain, form) = any_mapping(rng), any_rule(rng, "b", ["boundary"])
        premise, conclusion = any_test(rng, 1, related=False), any_test(rng, 1, related=False)
        if rng.random() < 0.5:  # then it has a fair chance to be true
            form = f'(boundary b "Why." :when {premise} :require (or {conclusion} {any_test(rng, 0, False)}))'
        bounded = planted(mapping, [(domain, f"{form[:-1]} :conjecture (implies {premise} {conclusion}))")])
        met, concluded = (
            planted(mapping, [(domain, f'(permit p "Yes." :when {test})')]) for test in (premise, conclusion)
        )

        def refutes(request, bounded=bounded, met=met, concluded=concluded):
            passes = decide(request, bounded).layer == "default"
            return passes and decide(request, met).permit and not decide(request, concluded).permit

        (verdict,) = prove(bounded)
        seen.add(verdict.status)
        if verdict.status == "false":
            assert refutes(verdict.counterexample)
        else:
            assert not any(map(refutes, REQUESTS))
        if "can deny nothing" in verdict.reason:
            assert all(decide(request, bounded).layer != "boundary" for request in REQUESTS)
    assert seen == {"proved", "false", "vacuous"}


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_dead_permit_permits_nothing_beside_the_rules_that_are_blamed(seeds):
    dead = 0
    for rng in map(Random, seeds):
        mapping, rules = any_mapping(rng), {f"r{n}": any_rule(rng, f"r{n}") for n in range(6)}
        whole = planted(mapping, rules.values())
        for conflict in conflicts(whole, overlaps=False):
            if conflict.kind == "dead":
                dead += 1
                alone = planted(mapping, [rules[name] for name in (conflict.rule, *conflict.others)])
                assert all(
                    decide(r, alone).rule != conflict.rule or not decide(r, alone).permit for r in REQUESTS
                )
    assert dead
