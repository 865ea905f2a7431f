"""No boundary comes into force without its proof, by whatever route."""

import re
from pathlib import Path

import pytest

from dag import codec
from node import BadInput, items
from node.services.gate import POLICY, ApplyPolicy, ReviewPolicy
from node.services.gate.amending import amend
from tests.node.commands import User
from tests.node.test_one_door import policy_with

BOUND = '(boundary small "At most 100." :when (and (is agent) (carries size)) :require (<= size 100)'
FALSE = f"{BOUND} :conjecture (implies (and (is agent) (carries size)) (< size 100)))"
VACUOUS = '(boundary never "Why." :when (and (is agent) (is peer)) :require false)'
CUT_OFF = BOUND


@pytest.mark.parametrize(
    ("rule", "said"),
    [(FALSE, r"\(false\).* size is 100"), (VACUOUS, r"\(vacuous\).* deny nothing"), (CUT_OFF, r"line \d+")],
    ids=["false", "vacuous", "cut off"],
)
async def test_a_bad_boundary_is_refused_on_every_route(alice, rule, said):
    text = policy_with(rule)
    for action in (ApplyPolicy(text), ReviewPolicy(text)):
        with pytest.raises(BadInput, match=said):
            await alice.call(action)
    with pytest.raises(BadInput, match=said):
        await alice.inside(lambda ctx: amend(ctx, lambda _: text))
    from_a_device = items.Item(POLICY, codec.encode((4e9, text)), None, [])
    (fault,) = (await alice.inside(lambda ctx: items.merge(ctx, [from_a_device]))).faults
    assert re.search(said, fault)
    assert await alice.sql("SELECT * FROM policies") == []
    assert (await alice.call(ApplyPolicy(policy_with(f"{BOUND})")))).changed


def test_only_the_guarded_function_stores_a_policy():
    root = Path(items.__file__).parent
    storing = re.compile(r"decisions\.adopt\(|Decisions\(\w*\)\.adopt\(|INTO policies")
    found = {str(path.relative_to(root)) for path in root.rglob("*.py") if storing.search(path.read_text())}
    assert found == {"services/gate/handlers.py", "state/decisions.py"}


@pytest.mark.long
def test_apply_shows_an_edit_and_prove_needs_no_home(tmp_path):
    owner, draft = User(tmp_path / "home"), tmp_path / "draft.org"
    draft.write_bytes(policy_with(FALSE))
    assert "size is 100" in owner.run("gate", "prove", draft, status=1)
    owner.init("Ann")
    assert owner.error(2, "gate", "apply", draft)["code"] == "unproved"

    draft.write_bytes(
        policy_with("""
        (permit push "Yes." :when (and (= principal "agent:c") (= action "shell.run") (starts command "git push")))
        (forbid etc "No." :when (and (= action "file.write") (= file "/etc/hosts")))
        (permit futile "Yes." :when (and (is agent) (= effect "admin")))""")
    )
    said = owner.run("gate", "apply", draft, "--dry-run")
    assert "agent:c runs `git push`\n    was left to the oracle or to you; now permitted by `push`" in said
    assert "the owner writes /etc/hosts\n    was permitted by `owner-acts`; now denied by `etc`" in said
    assert "`futile` can never take effect" in said
    assert "not yet in force" in said
    assert owner.json("gate", "apply", draft)["changed"]
    assert "already in force" in owner.run("gate", "apply", draft)

    draft.write_bytes(policy_with('(forbid most "No." :when (/= action "gate.apply"))'))
    owner.run("gate", "apply", draft)
    assert "now in force" in owner.run("gate", "apply")


@pytest.mark.long
def test_prove_notes_the_overlaps_of_your_own_forbids_only(tmp_path):
    owner = User(tmp_path / "home")
    owner.init("Ann")
    assert owner.json("gate", "prove")["conflicts"] == []
    owner.run("gate", "allow", "agent:a", "--command", "git")
    (added,) = owner.json("gate", "forbid", "agent:a", "--command", "git push")["added"]
    assert [each["others"] for each in owner.json("gate", "prove")["conflicts"]] == [[added["name"]]]
