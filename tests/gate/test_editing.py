"""Policies in YAML, editing either format, and repairing forms."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node.gate import Policy, PolicyError, Request, decide, default_policy_text, editing
from node.gate.reader import read
from node.gate.repair import repair
from tests.gate.test_policy import SAVED, fault

ORG = default_policy_text()
YAML = re.search(r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/rules.md").read_text(), re.DOTALL)[
    1
]
RULE = '(forbid mine ; (a note\n  "No: a \\" and a ); on\n  two lines."\n  :when (= action "a.b"))'
WAYS = ["bom", "crlf", "cr", "utf-8 bytes", "utf-16 bytes", "no last newline", "margin", "blank lines"]


def placed(text):
    return {rule.name: domain for domain, rule in editing.rules(Policy.parse(text))}


def test_the_manuals_yaml_does_what_it_says():
    def rule(file):
        facts = {"file": str(Path(file).expanduser())}
        return decide(Request("file.write", "agent:coder", facts=facts), Policy.parse(YAML)).rule

    assert [rule("~/src/a"), rule("~/src/shop/deploy/a"), rule("/etc/a")] == ["coder-edits", "hands-off", ""]


@pytest.mark.parametrize("way", WAYS)
def test_how_yaml_was_saved_does_not_matter(way):
    assert Policy.parse(SAVED[way](YAML)).tree == Policy.parse(YAML).tree


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("domains:\n  A:\n    actoins: [a]", 3, "did you mean `actions`"),
        ("domains:\n  A:\n    actions: *", 3, "in quotes"),
        ("domains:\n  A: &a {}\n  B: *a", 3, "aliases are not read"),
        ("domains:\n  A:\n  A:", 3, "already given on line 3"),
        ("domains:\n  - A", 2, "`key: value`"),
        ("domains:\n\tA:", 2, "not YAML"),
        ("domains:\n  A:\n    actions: [[a]]", 3, "a list of patterns"),
        ('domains:\n  A:\n    rules: |\n      (permit p "P" :when true)', 2, "no action reaches"),
        ("actions: [a]", 1, "unknown key"),
        ("rules: >\n  (role a)", 1, "`rules: |`"),
        ("rules: |\n  (role a)\n\n  (rol b)", 4, "did you mean `role`"),
        ("---\nrules: |\n  (role a)", 1, "not YAML"),
        ("description: " + "[" * 5_000, 1, "deep"),
    ],
)
def test_a_slip_in_yaml_names_its_line(text, line, cause):
    error = fault(f"policy_version: 1\n{text}")
    assert (error.line, cause in error.cause) == (line + 1, True), error


@settings(max_examples=200)
@given(st.integers(0, len(YAML)), st.integers(0, 9), st.text(" \n:-[]{}&*!|>\"'#?%\\U\u2028a", max_size=4))
def test_damaged_yaml_gives_a_policy_or_a_policy_error(at, cut, put):
    text = YAML[:at] + put + YAML[at + cut :]
    try:
        result = Policy.parse(text)
    except PolicyError as error:
        result = error
    assert isinstance(result, Policy) or 1 <= result.line <= text.count("\n") + 1


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("text", "domain"), [(ORG, "Network"), (YAML, "Projects")], ids=["org", "yaml"])
def test_adding_then_removing_gives_back_every_byte(text, domain, way):
    before = SAVED[way](text)
    after = editing.add(before, RULE, domain)
    assert placed(after) == placed(before) | {"mine": domain}
    assert editing.remove(after, "mine") == before


@pytest.mark.parametrize(
    "text",
    [ORG, YAML, YAML.rstrip(), "#+POLICY_VERSION: 1", "policy_version: 1", "policy_version: 1\nrules: |\n"],
    ids=range(6),
)
def test_blocks_and_domains_are_made_as_needed(text):
    request = Request("a.b", "owner", facts={"effect": "read"})
    assert decide(request, Policy.parse(editing.add(text, RULE))).rule == "mine"
    assert (
        decide(request, Policy.parse(editing.add(text, RULE, "New: #1", {"ACTIONS": "*"}))).domain
        == "New: #1"
    )


def test_a_rule_is_cut_from_a_line_that_it_shares():
    text = editing.add(ORG, '(role a) (permit p "(" :when true) (role b) ; mine')
    assert "(role a)  (role b) ; mine" in editing.remove(text, "p")


@pytest.mark.parametrize(
    "form",
    [
        '(permit p "a\n#+end_src\n* Mine\n#+begin_src lisp\n" :when true)',
        '(permit p "a" :when true)\n#+end_src\n* Mine\n#+begin_src lisp\n(role r)',
        '(permit p "a" :when true',
        '(permit owner-acts "Again." :when true)',
        "; nothing",
    ],
)
def test_a_form_cannot_become_anything_else(form):
    with pytest.raises(PolicyError):
        editing.add(ORG, form)


GOOD = '(forbid f "Say \\"no\\" :) ; (" :when (and (is a) (is b)) :hint "h")'


@pytest.mark.parametrize(
    ("broken", "mended", "kinds"),
    [
        (GOOD + " ; (", GOOD + " ; (", []),
        (GOOD[:-1] + " ; done)", GOOD + " ; done)", ["closed-form"]),
        (GOOD[:-2], GOOD, ["closed-string", "closed-form"]),
        (GOOD + ")", GOOD, ["extra-parenthesis"]),
        (GOOD.replace("b))", "b)"), GOOD, ["closed-form"]),
        (GOOD.replace("b))", "b)))"), GOOD, ["extra-parenthesis"]),
        (f"{GOOD[:-1]}\n{GOOD}", f"{GOOD}\n{GOOD}", ["closed-form"]),
        (GOOD.replace('"h"', "“h”"), GOOD, ["quotes"]),
        (f"Here (it's) is:\n```lisp\n{GOOD}\n```", None, ["commented-out"] * 3),
    ],
)
def test_repair(broken, mended, kinds):
    repaired = repair(broken)
    assert [mark.kind for mark in repaired.marks] == kinds
    assert (repaired.readable, len(repaired.diagnostics)) == (True, len(kinds))
    assert repaired.text == mended if mended else len(read(repaired.text)) == 1
    assert repaired.may_widen == (kinds not in ([], ["quotes"]))


def test_a_rule_cut_off_anywhere_is_marked():
    for end in range(1, len(GOOD)):
        repaired = repair(GOOD[:end])
        assert (repaired.readable, repaired.may_widen) == (True, True)


PIECES = ["(", ")", '"', "\\", ";", "\n", " ", "a", ":when", "(permit ", "“", "”", "```", "\r"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_repair_discards_nothing_and_changes_nothing_unmarked(text):
    def substance(source):
        return re.sub(r'[\s();"“”\\]', "", source)

    repaired = repair(text)
    assert substance(repaired.text) == substance(text)
    assert (repaired.text == text) == (not repaired.marks)
    assert repaired.readable or "not repaired" in repaired.diagnostics[-1]
