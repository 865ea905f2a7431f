"""Z3's verdicts on boundaries such as people write, put to a real ACL2."""

import msgspec
import pytest

from node.gate import Policy, Request, default_policy_text, proving
from node.gate.acl2 import confirm
from node.gate.reader import quote
from tests.node.commands import User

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
TEXT = f"{default_policy_text()}\n#+begin_src lisp\n{RULES}\n#+end_src\n"


def test_acl2_bears_out_z3_on_these_and_on_the_shipped_boundaries(tmp_path):
    (file := tmp_path / "policy.org").write_text(TEXT)
    user = User(tmp_path / "no home")
    verdicts = user.json("gate", "prove", file, "--prover", "acl2", status=1)["verdicts"]
    found = {verdict["rule"]: verdict["status"] for verdict in verdicts}
    assert {name: found.pop(name) for name in BOUNDARIES} == {
        name: row[2] for name, row in BOUNDARIES.items()
    }
    assert set(found.values()) == {"proved"}

    user.env["ACL2"] = "true"
    assert "nothing is proved" in user.error(2, "gate", "prove", file, "--prover", "acl2")["message"]


@pytest.mark.long
def test_a_wrong_verdict_is_never_confirmed():
    policy = Policy.parse(TEXT)
    wrong = {"proved": "vacuous", "false": "proved", "vacuous": "false"}
    innocent = Request("file.read", "owner", facts={"effect": "outside", "size": 1})
    lies = [
        msgspec.structs.replace(verdict, status=wrong[verdict.status], counterexample=innocent)
        for verdict in proving.prove(policy)
    ]
    assert {verdict.status for verdict in confirm(policy, lies)} == {"unknown"}
