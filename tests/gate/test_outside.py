"""Paths, commands, relations and envelopes; and that neither the index nor the memo changes a decision."""

import random
import shlex

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.gate import Policy, Range, Request, Snapshot, decide, index, layers, settle
from node.gate.syntax import show
from node.gate.tree import Tree
from node.gate.values import UNKNOWN, words
from tests.gate.test_policy import block, heading

HEAD = "#+POLICY_VERSION: 1\n" + block(
    """(declare file path) (declare cwd path) (declare command words) (declare note str) (declare n int)
    (role lead) (group leads lead) (relation in ("agent:a" "team") ("team" "x") ("x" "team"))"""
)


def holds(test, who="agent:a", snapshot=None, **facts):
    """None where the test cannot be evaluated."""
    policy = Policy.parse(HEAD + block(f'(permit p "Yes." :when {test})')).given(snapshot or Snapshot())
    decision = decide(Request("a", who, facts=facts), policy)
    return None if decision.layer == "error" else decision.permit


@pytest.mark.parametrize(
    ("test", "value", "expected"),
    [
        ('under file "/a/b/"', "/a/b", True),
        ('under file "/a/b"', "/a//./b/c", True),
        ('under file "/a/b"', "/a/bc", False),
        ('under file "/a/b"', "/a", False),
        ('under file "/"', "/", True),
        ('under file "/a/b"', "/a/b/../c", None),
        ('under file "/a"', "a/b", None),
        ('has-segment file ".env*" "*.pem"', "/a/.env.local/b", True),
        ('has-segment file ".env*" "*.pem"', "/a/key.pem", True),
        ('has-segment file ".env*" "*.pem" "b"', "/ab/x.env/a.pem.txt", False),
        ('starts command "git  push"', "git 'push' origin", True),
        ('starts command "/usr/bin/git push"', "git push", True),
        ('starts command "./git push"', "git push", False),
        ('starts command "git push"', "git pushy", False),
        ('starts command "git push"', "'git push'", False),
        ('starts command "git push"', f"git {UNKNOWN}", False),
        ("starts command \"say 'a b'\"", 'say "a b" c', True),
        ('starts command "git"', "git 'open", None),
        ('has-word command "--force"', "git push --force x", True),
        ('has-word command "--force"', "git commit -m 'no --force here'", False),
    ],
)
def test_paths_go_by_whole_segments_and_commands_by_whole_words(test, value, expected):
    assert holds(f"({test})", **{test.split()[1]: value}) is expected


@given(st.lists(st.text("a '\"\\\n\xa0$", max_size=4), min_size=1, max_size=4))
def test_words_are_split_as_shlex_does(parts):
    assert words(shlex.join(parts)) == tuple(parts)
    try:
        expected = shlex.split(" ".join(parts))
    except ValueError:
        return
    assert list(words(" ".join(parts))) == expected


def test_tilde_is_the_users_folder_by_both_its_names(tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    monkeypatch.setenv("HOME", str(tmp_path / "link"))
    assert holds('(under file "~/src")', file=f"{tmp_path}/link/src/a")
    assert holds('(under file "~/src")', file=f"{tmp_path}/real/src/a")
    tree = Policy.parse(HEAD + heading("* A", ":PATHS: ~")).tree
    assert Tree.unpack(tree.pack()) == tree
    monkeypatch.setenv("HOME", "/elsewhere")
    assert Tree.unpack(tree.pack()) is None


@pytest.mark.parametrize(
    ("properties", "inside", "beside"),
    [
        (':PATHS: /a, "/my files" /b', {"file": "/my files/x"}, {"file": "/my"}),
        (":COMMANDS: git push, rm", {"command": "git push -f"}, {"command": "git pull"}),
        (':COMMANDS: "git push" "rm"', {"command": "rm x"}, {"command": "push"}),
    ],
)
def test_paths_and_commands_map_into_domains(properties, inside, beside):
    policy = Policy.parse(HEAD + heading("* A", properties))
    assert [len(policy.domains_of(facts)) for facts in (inside, beside, {})] == [2, 1, 1]


def test_relations_and_roles_are_transitive_through_the_snapshot():
    test, known = (
        "(related in principal note)",
        Snapshot(relations={"in": {"agent:b": ("team",), "x": ("y",)}}),
    )
    assert [holds(test, note=note) for note in ("team", "x", "y", "agent:a")] == [True, True, False, False]
    assert not holds(test, "agent:b", note="y")
    assert holds(test, "agent:b", known, note="y")
    assert holds(test, "agent:c") is None
    assert holds("(is leads)", "agent:b", Snapshot(roles={"agent:b": ("lead",)}))
    assert not holds("(is owner)", "agent:b", Snapshot(roles={"agent:b": ("owner",)}))


@pytest.mark.parametrize("target", ["note", '"x"'])
def test_an_unfolded_relation_means_the_same(target):
    test = f"(related in principal {target})"
    policy = Policy.parse(HEAD + block(f'(permit p "Yes." :when {test})'))
    unfolded = show(policy.unfold(policy.domains[0].rules[0].when))
    for who in ("agent:a", "agent:b"):
        for facts in ({"note": "x"}, {"note": "z"}, {}):
            assert holds(unfolded, who, **facts) is holds(test, who, **facts)


ENVELOPES = Snapshot({"gas": {"t": Range("0.1", "3e2")}})


@pytest.mark.parametrize(
    ("value", "inside"),
    [("0.1", True), (300, True), ("3.0E+2", True), ("300.00000000000000001", False), ("0.09", False)]
    + [(odd, False) for odd in (None, "NaN", "1_0", " 1", "١", True, "1e99999")],
)
def test_a_model_is_used_only_inside_its_envelope(value, inside):
    policy = Policy.parse(HEAD + block('(permit p "Yes." :when (is owner))')).given(ENVELOPES)
    facts = {"model": "gas"} | ({} if value is None else {"param.t": value})
    assert decide(Request("a", "owner", facts=facts), policy).layer == (
        "constraint" if inside else "envelope"
    )
    assert settle(Request("a", "agent:a", facts=facts), policy, True).permit == inside
    assert decide(Request("a", "owner", facts=facts | {"model": "other"}), policy).permit


@pytest.mark.parametrize("text", ["{}", '{"low": "2", "high": "1"}', '{"low": "inf"}', '{"min": "1"}'])
def test_a_range_that_makes_no_sense_is_refused(text):
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(text, type=Range)


TESTS = [
    *('(= principal "agent:a")', '(= action "a")', '(matches action "b.*" "a")', "(is agent)", "(is leads)"),
    *('(under file "/a" "/b/c")', '(under file "/a/b")', '(= file "/a/b/c")', '(has-segment file "c" "x*")'),
    *('(starts command "a b")', '(starts command "a")', '(has-word command "c")', '(one-of command "a b c")'),
    *(
        "(carries file)",
        "(carries command)",
        "(= n 1)",
        "(> n 0)",
        "(= cwd file)",
        "(/= cwd file)",
        '(within "A")',
    ),
    *("(related in principal note)", '(not (under cwd "/a"))'),
]


def random_policy(dice):
    def test(kind):
        allowed = [each for each in TESTS if kind != "boundary" or "related" not in each]
        return f"(and {' '.join(dice.sample(allowed, dice.randint(2, 4)))})"

    def rule(number):
        kind = dice.choice(["permit"] * 4 + ["forbid", "boundary"])
        rest = f":require {test(kind)} {dice.choice([':spares-owner', ''])}" if kind == "boundary" else ""
        return f'({kind} r{number} "Why." :when {test(kind)} {rest})'

    rules = [rule(number) for number in range(dice.randint(2, 12))]
    text = HEAD + block("\n".join(rules[2:])) + heading("* A", ":PATHS: /b\n:COMMANDS: b")
    return Policy.parse(text + block("\n".join(rules[:2]))).given(ENVELOPES)


def random_request(dice):
    def pieces(*odd):
        return dice.choices([*"aaabbbc", "xy", "d", *odd], k=dice.randint(1, 4))

    facts = {"file": "/" + "/".join(pieces("..", "")), "command": " ".join(pieces("'b'", "'")), "cwd": "/a"}
    facts |= {"n": dice.choice([1, 1, 1, 0, True]), "note": dice.choice("xxxz")}
    if dice.random() < 0.2:
        del facts[dice.choice(list(facts))]
    return Request(dice.choice("aaab"), dice.choice(["agent:a"] * 3 + ["owner"]), facts=facts)


def neighbours(request):
    """The same request with a model, or a little further down, where it may or may not be alike."""
    yield request
    below = request.facts.get("file", "") + "/d"
    for value in ("1", "0"):
        yield msgspec.structs.replace(request, facts=request.facts | {"model": "gas", "param.t": value})
    for name, separator in (("file", "/"), ("command", " ")):
        for piece in ("b", "c", "d", "xy", "..") if name in request.facts else ():
            longer = request.facts[name] + separator + piece
            yield msgspec.structs.replace(request, facts=request.facts | {name: longer})
            yield msgspec.structs.replace(request, facts=request.facts | {name: longer, "cwd": below})


def test_the_index_and_the_memo_change_no_decision(monkeypatch):
    dice, seen, recalled = random.Random(1), set(), 0
    monkeypatch.setattr(layers, "REMEMBER_AFTER", 1)
    for _ in range(60):
        policy, requests = (
            random_policy(dice),
            [near for _ in range(12) for near in neighbours(random_request(dice))],
        )
        monkeypatch.setattr(index, "FEW", 1_000)
        plainly = [layers.evaluate(request, policy) for request in requests]
        monkeypatch.setattr(index, "FEW", 0)
        assert [decide(request, policy) for request in requests] == plainly
        seen |= {(decision.layer, decision.permit) for decision in plainly}
        recalled += len(set(map(repr, requests))) - len(policy.memo.decisions)
        for request, decision in zip(requests[:20], plainly, strict=False):
            assert settle(request, policy, True).permit == (decision.permit or decision.layer == "default")
            assert settle(request, policy, "yes").permit == decision.permit
    assert len(seen) == 6
    assert recalled > 1_000


def test_a_malformed_request_is_denied_by_a_policy_that_remembers(monkeypatch):
    monkeypatch.setattr(layers, "REMEMBER_AFTER", 1)
    policy = Policy.parse(HEAD + block('(permit p "Yes." :when (= n 1))'))
    for _ in range(2):
        assert decide(Request("a", "owner", facts={"n": 1}), policy).permit
    for facts in (None, {"n": [1]}, {"n": True}, {"n": 1.0}):
        assert decide(Request("a", "owner", facts=facts), policy).layer == "error"
