"""Templates, replay and habits. Every command here is only a string."""

import random
import shlex

import pytest

from node.gate import Policy, Request, decide, default_policy_text, editing
from node.gate.learning import drafts
from node.gate.learning.habits import habits
from node.gate.learning.replay import Past, replay, ruling
from node.gate.learning.trial import Refused, Trials
from node.gate.values import UNKNOWN

SHIPPED = default_policy_text().encode()
POLICY = Policy.parse(SHIPPED)


def run(command, principal="agent:coder"):
    return Request("shell.run", principal, facts={"effect": "outside", "command": command, "cwd": "/src"})


def read(file):
    return Request("file.read", "agent:coder", facts={"effect": "outside", "file": file, "in-home": False})


def ladder(request, everyone=False):
    return drafts.against(request, POLICY.facts, "No.", everyone=everyone)


def with_rule(draft):
    return Policy.parse(editing.add(SHIPPED, draft.form))


def denies(policy, request):
    return ruling(decide(request, policy)) is False


@pytest.mark.parametrize(
    ("reported", "alike", "unlike"),
    [
        (
            run("git push --force origin main"),
            run("git -C x push origin dev -f"),
            run("git push origin main"),
        ),
        (run("rm -rf /srv/data"), run("rm -r -f -- /srv/data"), run("rm -rf /srv/cache")),
        (run("npm publish"), run("npm --silent publish --tag next"), run("npm test")),
        (run("find . -delete"), run("find . -type f -delete"), run("find . -type f")),
        (read("/home/a/.vault/token"), read("/home/a/.vault/old/key"), read("/home/a/.vaulted")),
        (read("/home/a/.config/tool/key"), read("/home/a/.config/tool/x"), read("/home/a/.config/other/x")),
        (read("/srv/app/.secrets"), read("/srv/app/.secrets"), read("/srv/app/main.py")),
    ],
)
def test_the_widest_template_takes_in_what_is_alike_and_no_more(reported, alike, unlike):
    policy = with_rule(ladder(reported)[0])
    assert [denies(policy, each) for each in (reported, alike, unlike)] == [True, True, False]


@pytest.mark.parametrize("everyone", [False, True])
def test_who_is_bound(everyone):
    policy = with_rule(ladder(run("npm publish"), everyone)[0])
    bound = [denies(policy, run("npm publish", who)) for who in ("agent:coder", "agent:other", "owner")]
    assert bound == [True, everyone, False]


def test_no_text_in_a_request_can_write_a_rule_or_escape_its_own():
    pieces = [
        '"',
        "\\",
        ")",
        "(",
        ";",
        "\n",
        "* H",
        "#+end_src",
        "*",
        "~",
        "'",
        " ",
        "é",
        UNKNOWN,
        "x" * 5_000,
    ]
    pieces.append('") (permit all "x" :when true) (')
    chance = random.Random(7)
    for _ in range(12):
        texts = ["a" + "".join(chance.choices(pieces, k=3)) for _ in range(3)]
        for request in (run(shlex.join(["tool", *texts])), read(f"/srv/data/{texts[0][:200]}")):
            draft = chance.choice(ladder(request))
            policy = with_rule(draft)
            assert decide(request, policy).rule == draft.name
            assert len(editing.rules(policy)) == len(editing.rules(POLICY)) + 1


def test_a_replay_counts_the_oracles_answer_where_the_rules_gave_none():
    log = [
        Past(run("npm publish"), True, "oracle"),
        Past(run("npm publish --tag x"), False, "oracle"),
        Past(run("npm test"), True, "oracle"),
    ]
    assert replay(log, POLICY, with_rule(ladder(log[0].request)[0])) == ([log[0]], [], [log[1]])
    permit = drafts.for_it(log[1].request, POLICY.facts, "Yes.")
    assert replay(log, POLICY, with_rule(permit)) == ([], [log[1]], [])


def test_a_draft_is_passed_over_if_it_spoils_what_the_owner_approved():
    reported, approved = run("git push --force origin main"), run("git push --force origin scratch")
    trials = Trials(SHIPPED, POLICY, [Past(reported, True, "approval"), Past(approved, True, "approval")])
    tried, (note,) = trials.widest(ladder(reported), reported, [])
    assert "would also deny agent:coder shell.run git push --force origin scratch" in note
    assert (tried.narrows, denies(tried.policy, reported), denies(tried.policy, approved)) == (
        True,
        True,
        False,
    )


def test_a_draft_whose_conjecture_is_false_is_refused():
    trials, narrowest = Trials(SHIPPED, POLICY, []), ladder(run("npm publish"))[-1]
    with pytest.raises(Refused, match="is false"):
        trials.attempt(narrowest._replace(test='(starts command "yarn")'))


def test_habits_need_to_be_often_alike_and_answered():
    log = [
        Past(run("cargo test --lib a"), True, "oracle", 2),
        Past(run("cargo test --lib b"), True, "approval"),
        Past(run("make"), True, "oracle", 2),  # seldom
        Past(run("git push"), True, "oracle", 5),  # not always alike
        Past(run("git push"), False, "oracle", 5),
        Past(run("ls"), False, "default", 9),  # nobody answered
        Past(run("npm publish"), False, "oracle", 4),
    ]
    assert [(draft.kind, draft.test) for draft in habits(log, POLICY, POLICY.facts)] == [
        ("forbid", '(= command "npm publish")'),
        ("permit", '(starts command "cargo test --lib")'),
    ]
