"""Z3's verdicts on boundaries such as people write, put to a real ACL2."""

import msgspec
import pytest

from node.gate import Policy, Request, default_policy_text, proving
from node.gate.acl2 import confirm
from node.gate.reader import quote

pytestmark = pytest.mark.usefixtures("real_acl2")

AWKWARD = quote('") (defaxiom no nil) #.(quit) \\ |é| ~x0')
HOSTS = " ".join(f'"h{number}.example.org"' for number in range(100))

# What each requires, the conclusion conjectured, and the verdict.
BOUNDARIES = {
    "numbers": ("(< size 10)", "(<= size 9)", "proved"),
    "folders": ('(under file "/work/src")', '(and (under file "/work") (not (under file "/etc")))', "proved"),
    "names": ('(not (has-segment file ".env*"))', '(not (has-segment file ".env.local"))', "proved"),
    "keys": ('(not (has-segment file "*.pem"))', '(not (under file "/srv/site.pem"))', "proved"),
    "words": ('(not (has-word command "--force"))', '(not (starts command "git push --force"))', "proved"),
    "hosts": (f"(one-of host {HOSTS})", '(matches host "*.org")', "proved"),
    "kinds": ('(= principal "agent:x")', "(and (is agent) (not (is peer)))", "proved"),
    "choices": ('(/= access "write")', '(= access "read")', "proved"),
    "text": (f"(= scheme {AWKWARD})", '(/= scheme "é")', "proved"),
    "off-by-one": ("(<= size 10)", "(< size 10)", "false"),
    "half-a-segment": ('(under file "/work-old")', '(under file "/work")', "false"),
    "unread": ("(< size 10)", "(< port 10)", "false"),
    "denies-nothing": ("(or (< size 10) (> size 5))", "(carries size)", "vacuous"),
    "denies-all": ("(and (is owner) (is agent))", "(is owner)", "vacuous"),
    "true-anyway": ("(< size 10)", "(not (and (is owner) (is agent)))", "vacuous"),
}
RULES = "\n".join(
    f'(boundary {name} "Why." :require {require} :conjecture {conclusion})'
    for name, (require, conclusion, _) in BOUNDARIES.items()
)
POLICY = Policy.parse(f"{default_policy_text()}\n#+begin_src lisp\n{RULES}\n#+end_src\n")


def test_acl2_bears_out_z3_on_these_and_on_the_shipped_boundaries():
    verdicts = proving.prove(POLICY)
    expected = {name: status for name, (_, _, status) in BOUNDARIES.items()}
    assert len(verdicts) > len(expected)
    assert [(v.rule, v.status) for v in confirm(POLICY, verdicts)] == [
        (v.rule, expected.get(v.rule, "proved")) for v in verdicts
    ]


@pytest.mark.long
def test_a_wrong_verdict_is_never_confirmed():
    wrong = {"proved": "vacuous", "false": "proved", "vacuous": "false"}
    innocent = Request("file.read", "owner", facts={"effect": "outside", "size": 1})
    lies = [
        msgspec.structs.replace(verdict, status=wrong[verdict.status], counterexample=innocent)
        for verdict in proving.prove(POLICY)
    ]
    assert {verdict.status for verdict in confirm(POLICY, lies)} == {"unknown"}
