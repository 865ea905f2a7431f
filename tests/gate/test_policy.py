"""The policy file: what it may look like, what its forms mean, and how its faults are reported."""

import re
import textwrap
from pathlib import Path

import pytest

from node.gate import Policy, PolicyError, Request, decide, default_policy_text
from node.gate.outline import MAX_SIZE

TEXT = default_policy_text()
HEAD = """#+POLICY_VERSION: 1
#+begin_src lisp
(declare size int) (declare host hostname) (declare effect (one-of "read" "write")) (role contact)
(declare file path) (declare command words) (declare note str) (relation owns)
#+end_src
"""
RULE = '(forbid f "No." :when true)'


def block(forms):
    return f"#+begin_src lisp\n{forms}\n#+end_src\n"


def heading(title, properties):
    return f"{title}\n:PROPERTIES:\n{properties}\n:END:\n"


def meaning(policy):
    return policy.tree


def fault(text):
    with pytest.raises(PolicyError) as caught:
        Policy.parse(text)
    return caught.value


SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-8 bytes": lambda text: text.encode("utf-8-sig"),
    "utf-16 bytes": lambda text: text.encode("utf-16"),
    "no last newline": str.rstrip,
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "margin": lambda text: textwrap.indent(text, "    "),
    "indented bodies": lambda text: textwrap.indent(text, "\t ", lambda line: line[0] != "*"),
    "case": lambda text: re.sub(r"(?m)^(#\+\w+|:[A-Z]+:)", lambda found: found[0].swapcase(), text),
    "tags": lambda text: text.replace("* Network", "* Network   :net:mine:"),
    "emacs id": lambda text: text.replace(":END:", ":ID: 1f2e\n:END:"),
    "commented block": lambda text: f"{text}#+begin_comment\n{block(RULE)}#+end_comment\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_how_a_file_was_saved_does_not_matter(way):
    assert meaning(Policy.parse(SAVED[way](TEXT))) == meaning(Policy.parse(TEXT))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (heading("* A", ":ACTOINS: *"), 3, "did you mean `ACTIONS`"),
        (heading("* A", "ACTIONS: *"), 3, "`:NAME: value`"),
        (heading("* A", ":ACTIONS: Message.Send"), 3, "lower-case"),
        (heading("* A", ":ACTIONS: message*"), 3, "can match nothing"),
        (heading("* A", ":EFFECTS: raed"), 3, "one of read, write"),
        (heading("* A", ":HOSTS: http://nas:80"), 3, "no scheme, port or path"),
        (heading("* A", ":PATHS: src"), 3, "starts with `/`"),
        (heading("* A", ':PATHS: "/a b'), 3, "quote is not closed"),
        (heading("* A", ":COMMANDS: git *"), 3, "needs no `*`"),
        (heading("*A", ":ACTIONS: *"), 1, "a heading is"),
        (heading("  * A", ":ACTIONS: *"), 1, "a heading is"),
        (heading("* A\nProse.", ":ACTIONS: *"), 3, "right under a heading"),
        ("* A\n:PROPERTIS:\n:ACTIONS: *\n:END:", 2, "between `:PROPERTIES:`"),
        ("* A\n:PROPERTIES:\n:ACTIONS: *\n" + block(RULE), 2, "not closed"),
        ("* A\n#+ACTIONS: *", 2, "no effect"),
        ("* A\n" + block(RULE), 1, "no action reaches"),
        ("* A\n** A", 2, "already names"),
        ("* COMMENT A", 1, "does not switch rules off"),
        ("*" * 17 + " A", 1, "more than 16 deep"),
        (block(RULE).replace("begin_src", "begin_scr"), 1, "did you mean `src`"),
        (block(RULE).replace("begin_src", "begn_src"), 1, "neither"),
        (block(RULE).replace("#+begin", "# +begin"), 2, "outside a block"),
        (block(RULE).replace("lisp", "lsip"), 1, "#+begin_src lisp"),
        (block(RULE).replace("end_src", "end_scr") + block(""), 1, "not closed"),
        ("#+end_src", 1, "none is open"),
        ("#+INCLUDE: more.org", 1, "no effect"),
        ("#+POLICY_VERSION: 2", 1, "only policy version 1"),
        ("\nred \x1b[31m", 2, "U+001B"),
    ],
)
def test_a_slip_in_the_outline_is_an_error(text, line, cause):
    error = fault(HEAD + text)
    assert error.line == HEAD.count("\n") + line
    assert cause in str(error)


@pytest.mark.parametrize(
    ("forms", "cause"),
    [
        ('(forbid f "No." :when (is owner)', "lacks 1 `)`"),
        (RULE + ")", "closes nothing"),
        ('(forbid f "No. :when true)', "string is not closed"),
        ("(forbid f “No.” :when true)", "straight double quotes"),
        (r'(forbid f "\n" :when true)', "backslash"),
        ("(" * 33, "more than 32 deep"),
        ("x" * 4097, "longer than 4096"),
        ("9" * 19, "more than 18 digits"),
        ("# a note", "a comment starts with `;`"),
        ('(frobid f "No." :when true)', "did you mean `forbid`"),
        ('(forbid f "No." :wehn true)', "did you mean `:when`"),
        ('(forbid f "No." :when true :when false)', "given twice"),
        ("(forbid f :when true)", "is written (forbid NAME"),
        ('(permit p "Yes.")', "is written (permit NAME"),
        ('(boundary b "No." :when true)', ":require TEST"),
        ('(boundary b "No." :require (related owns principal note))', "write a forbid"),
        ('(forbid f "No." :when true :spares-owner)', "unknown option of a forbid"),
        ('(relation owns "a" "b")', 'is written (relation NAME ("from" "to")'),
        (RULE + RULE, "already named `f`"),
        ("(declare size str)", "already has another type"),
        ("(declare principal str)", "already has another type"),
        ("(declare n integer)", "unknown type"),
        ("(group owner contact)", "already a kind of principal"),
        ('(group family "alice")', "a principal is"),
        ("(group family freinds)", "unknown kind, role or group"),
    ]
    + [
        (f'(forbid f "No." :when {test})', cause)
        for test, cause in [
            ("(> szie 1)", "did you mean `size`"),
            ("(is contcat)", "did you mean `contact`"),
            ('(within "Nowhere")', "unknown domain"),
            ("size", "`size` has type int, but bool is needed"),
            ("(< host 1)", "`host` has type hostname, but int is needed"),
            ("(= size host)", "`host` has type hostname, but int is needed"),
            ('(= size "1")', "must be of type int"),
            ("(= size true)", "must be of type int"),
            ("(> size 1,000)", "neither a whole number nor a name"),
            ('(= effect "raed")', "one of read, write"),
            ('(= "effect" "read")', "compares two constants"),
            ('(matches size "*")', "use `one-of`"),
            ('(under note "/a")', "`under` needs path"),
            ('(under file "/a/../b")', "has no `..`"),
            ('(under file "/a/*")', "a path has no `*`"),
            ('(under file "~bob/a")', "starts with `/`"),
            ('(has-segment file ".git/hooks")', "with no `/`"),
            ('(has-segment file "a*b")', "a segment is written"),
            ('(starts command "cd x && make")', "judged alone"),
            ('(starts command " ")', "at least one word"),
            ('(has-word command "\ufffd")', "no rule can name it"),
            ("(= file note)", "`note` has type str, but path is needed"),
            ("(related own principal note)", "did you mean `owns`"),
            ("(related owns principal host)", "links join text"),
            ("(not true false)", "is written (not TEST)"),
            ("(and)", "is written (and TEST…)"),
        ]
    ],
)
def test_a_slip_in_a_form_is_an_error(forms, cause):
    error = fault(HEAD + block(f'; "(\n(permit first "Two\nlines." :when true)\n{forms}'))
    assert error.line == HEAD.count("\n") + 5
    assert cause in str(error)


def test_what_is_no_policy_is_refused():
    assert "lacks the line `#+POLICY_VERSION: 1`" in str(fault(""))
    assert "longer than" in str(fault(HEAD + " " * MAX_SIZE))
    assert str(fault(HEAD.encode() + b"caf\xe9")).startswith("line 6: this is not UTF-8")
    assert "not closed" in str(fault(HEAD + block('"' + '\\"' * 900_000)))


def test_groups_are_transitive_and_may_form_cycles():
    groups = '(group a "agent:x" c) (group b a contact) (group c b) (group d system)'
    policy = Policy.parse(HEAD + block(f'(permit p "Yes." :when (is c)) {groups}'))
    assert decide(Request("a", "agent:x"), policy).permit
    assert decide(Request("a", "did:key:z", frozenset({"contact"})), policy).permit
    assert not decide(Request("a", "did:key:z", frozenset({"c"})), policy).permit
    assert not decide(Request("a", "system"), policy).permit


@pytest.mark.parametrize("facts", [{}, {"size": "1"}, {"size": True}, {"size": 1.0}])
@pytest.mark.parametrize("rule", ['permit r "R." :when', 'forbid r "R." :when', 'boundary r "R." :require'])
def test_a_fact_that_cannot_be_read_denies_even_where_another_rule_permits(rule, facts):
    policy = Policy.parse(HEAD + block(f'(permit all "Yes." :when true) ({rule} (not (> size 9)))'))
    decision = decide(Request("a", "owner", facts=facts), policy)
    assert (decision.permit, decision.layer, decision.rule) == (False, "error", "r")
    assert "`size`" in decision.reason


def test_a_host_has_one_spelling():
    policy = Policy.parse(HEAD + block('(permit p "Yes." :when (one-of host "Bücher.example" "[0::1]"))'))
    for host in ("xn--bcher-kva.example", "BÜCHER.EXAMPLE.", "::1", "0:0:0:0:0:0:0:1"):
        assert decide(Request("a", "owner", facts={"host": host}), policy).permit


def test_unrelated_domains_are_not_visited():
    domains = [
        heading(f"* D{n}", f":ACTIONS: s{n}.*, other{n}\n:ACTIONS+: more{n}")
        + block(RULE.replace(" f ", f" f{n} "))
        for n in range(1000)
    ]
    policy = Policy.parse(HEAD + "".join(domains))
    for action in ("s7.get", "other7", "more7"):
        assert [domain.name for domain in policy.domains_of({"action": action})] == ["top", "D7"]


def test_the_manuals_example_does_what_it_says():
    manual = (Path(__file__).parents[2] / "docs" / "rules.md").read_text()
    policy = Policy.parse(TEXT + re.search(r"```org\n(.*?)```", manual, re.DOTALL)[1])

    def send(principal, size):
        return decide(
            Request("message.send", principal, facts={"effect": "write", "size": size}), policy
        ).rule

    assert send("agent:secretary", 10) == "staff-send"
    assert send("agent:secretary", 100_001) == "staff-keep-it-short"
    assert send("owner", 100_001) == "owner-acts"
    assert send("owner", 5_000_001) == "no-huge-messages"
