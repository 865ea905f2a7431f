"""What the prover says of policies that someone might write."""

import re
from pathlib import Path

import pytest

from node.gate import Policy, Snapshot, decide, default_policy_text
from node.gate.proving import conflicts, difference, prove, solver
from tests.gate.proving.policies import block, heading, policy

SHIPPED = Policy.parse(default_policy_text())
ANYONE = '(permit all "Yes." :when true)'
INNER = '(permit p "Yes." :when (is inner))'
READS_K = '(permit p "Yes." :when (= k k))'


def shipped_with(forms):
    return Policy.parse(default_policy_text() + block(forms))


def verdict(options, mapping=":ACTIONS: *"):
    (found,) = prove(policy("", heading("Here", mapping, f'(boundary b "Why." {options})')))
    return found


def test_the_shipped_policy_is_proved_and_has_no_futile_rule():
    assert {found.status for found in prove(SHIPPED)} == {"proved"}
    assert conflicts(SHIPPED, overlaps=False) == []


@pytest.mark.parametrize(
    "options",
    [
        ":require (<= n 100) :conjecture (< n 101)",
        ':require (under file "/work") :conjecture (not (under file "/etc" "/workshop"))',
        ':require (not (has-segment file ".*")) :conjecture (/= file "/a/.env")',
        ':require (not (has-segment file "*.pem")) :conjecture (not (has-segment file "*-key.pem" "a.pem"))',
        ':require (not (has-word command "-f")) :conjecture (not (starts command "git push -f"))',
        ':require (matches host "*.a.org") :conjecture (/= host "a.org")',
        ':when (is outer) :require flag :conjecture (implies (= principal "agent:x") flag)',
        ':require (and (= file cwd) (under cwd "/a")) :conjecture (under file "/a")',
        ':require (= note "\\\\u{41}") :conjecture (/= note "A")',
        ":require flag :spares-owner :conjecture (implies (is agent) flag)",
        ":when (is agent) :require false",
        ":require (and (= note label) (= label host)) :conjecture (= host note)",
    ],
)
def test_a_true_conjecture_is_proved(options):
    assert verdict(options).status == "proved"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (":require (<= n 100) :conjecture (< n 100)", "n is 100"),
        (':require (not (starts command "git push -f")) :conjecture (not (has-word command "-f"))', "-f"),
        (':require (not (under file "/a/.ssh")) :conjecture (not (has-segment file ".ssh"))', "/.ssh"),
        (":require flag :spares-owner :conjecture flag", "the owner"),
        (":when (carries n) :require (< n 9) :conjecture (< n 9)", "missing or malformed"),
    ],
)
def test_a_false_conjecture_has_a_counterexample_in_words(options, said):
    found = verdict(options)
    assert found.status == "false"
    assert said in found.reason
    assert decide(found.counterexample, policy(f'{ANYONE} (boundary b "Why." {options})')).permit


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (":when (and (is owner) (is agent)) :require flag", "can deny nothing"),
        (':when (= action "b") :require flag', "can deny nothing"),
        (":when (is owner) :require flag :spares-owner", "can deny nothing"),
        (":require (or (< n 5) (> n 0))", "can deny nothing"),
        (":require (and (< n 0) (> n 5))", "lets nothing through"),
        (":require flag :conjecture (implies (and (< n 0) (> n 0)) false)", "meets the hypotheses"),
        (":require flag :conjecture (implies (> n 5) (> n 0))", "without it"),
        (':require flag :conjecture (matches action "a.*")', "without it"),
    ],
)
def test_a_vacuous_conjecture_says_how(options, said):
    found = verdict(options, ":ACTIONS: a.*")
    assert found.status == "vacuous"
    assert said in found.reason


def test_what_z3_gives_up_on_is_not_proved(monkeypatch):
    monkeypatch.setattr(solver, "EFFORT", 1)
    assert verdict(":require (<= n m) :conjecture (< n 101)").status == "unknown"
    found = difference(SHIPPED, shipped_with('(permit p "Yes." :when (is agent))'))
    assert not found.only_narrows


def test_each_edited_rule_gets_an_example_that_the_node_could_meet():
    edited = shipped_with("""
        (permit push "Yes." :when (and (= principal "agent:c") (carries command) (starts command "git push")))
        (forbid short "No." :when (and (= action "message.send") (carries size) (> size 9) (< size 11)))""")
    found = difference(SHIPPED, edited, {"message.send": "write"})
    assert [(c.words, c.was, c.after.rule) for c in found.widened] == [
        ("agent:c runs `git push`", "open", "push")
    ]
    assert [(c.words, c.was, c.after.rule) for c in found.narrowed] == [
        ('the owner does message.send, where effect is "write" and size is 10', "permitted", "short")
    ]


@pytest.mark.parametrize(
    ("old", "new", "only_narrows", "only_widens"),
    [
        ('(permit a "Yes." :when (< n 5))', '(permit b "Other words." :when (not (>= n 5)))', True, True),
        ("", '(forbid f "No." :when (is agent))', True, False),
        ('(forbid f "No." :when (is agent))', "", False, True),  # the oracle might now permit it
        ("", "(group heard contact)", False, True),
        ("(group heard contact)", "", True, False),
        (INNER, f'{INNER} (group inner "agent:y")', False, True),
        (ANYONE, f'{ANYONE} (permit p "Reads what may be absent." :when flag)', True, False),
        ('(forbid f "No." :when flag)', '(forbid f "No." :when (and (carries flag) flag))', False, True),
        (f'(declare k (one-of "a")) {READS_K}', f'(declare k (one-of "a" "b")) {READS_K}', False, True),
        (f"(declare k int) {READS_K}", f"(declare k str) {READS_K}", False, False),
    ],
)
def test_which_way_an_edit_goes(old, new, only_narrows, only_widens):
    found = difference(policy(old), policy(new))
    assert (found.only_narrows, found.only_widens) == (only_narrows, only_widens)
    assert (bool(found.widened), bool(found.narrowed)) == (not only_narrows, not only_widens)


def test_a_difference_follows_the_relations_of_a_snapshot():
    snapshot = Snapshot(relations={"leads": {"a.org": ("z",)}})
    old, new = policy(), policy('(permit p "Yes." :when (and (carries note) (related leads note "z")))')
    assert difference(old, new).only_narrows
    assert not difference(old.given(snapshot), new.given(snapshot)).only_narrows


def test_many_changes_are_cut_short_and_say_so():
    forms = "".join(f'(permit p{n} "Yes." :when (= principal "agent:{n}"))' for n in range(20))
    found = difference(policy(), policy(forms))
    assert (len({change.after.rule for change in found.widened}), found.more) == (8, True)


def test_conflicts_name_the_rules_to_blame():
    found = conflicts(
        policy("""
        (permit dead "Yes." :when (and (is agent) (under file "/a/b" "/c")))
        (permit partly "Yes." :when (and (is system) (under file "/")))
        (forbid idle "No." :when (and (is owner) (is peer)))
        (forbid not-a "No." :when (under file "/a"))
        (boundary not-c "No." :when (is agent) :require (not (under file "/c")))""")
    )
    assert [(c.kind, c.rule, sorted(c.others)) for c in found] == [
        ("dead", "dead", ["not-a", "not-c"]),
        ("idle", "idle", []),
        ("overlap", "partly", ["not-a"]),
    ]


def test_a_rule_with_thousands_of_alternatives_is_proved():
    alternatives = " ".join(f'(= note "{n}")' for n in range(2000))
    assert verdict(f':require (or {alternatives}) :conjecture (/= note "x")').status == "proved"


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (":require flag", "proved"),
        (':when (= host "49.org") :require flag', "proved"),
        (':require flag :conjecture (and flag (matches host "*.org"))', "proved"),
        (':require flag :conjecture (and flag (/= host "49.org"))', "false"),
        (':when (= host "50.org") :require flag', "vacuous"),
    ],
)
def test_every_pattern_of_a_large_domain_counts(options, status):
    assert verdict(options, ":HOSTS: " + " ".join(f"{n}.org" for n in range(50))).status == status


def test_only_a_malformed_request_is_called_odd():
    for when, odd in [
        ("(and (is agent) (is contact))", False),  # a snapshot can give an agent a role
        ('(and (= action "shell.run") (not (carries command)))', True),
    ]:
        (change,) = difference(policy(), policy(f'(forbid f "No." :when {when})')).narrowed
        assert change.odd == odd


def test_the_manuals_example():
    page = (Path(__file__).parents[3] / "docs" / "proofs-of-rules.md").read_text()
    rule, mended = re.search(r"```lisp\n(.*?)```.*?reads `(.*?)`", page, re.DOTALL).groups()
    found = prove(shipped_with(rule))[-1]
    assert f"{found.status}   {found.rule}  {found.reason}" in page
    assert prove(shipped_with(re.sub(":require .*", mended, rule)))[-1].status == "proved"
