"""The second tier of repair, and the queue's commands."""

import json

import pytest

from node import BadInput
from node.services.oracle import RepairForm
from tests.node.commands import User
from tests.oracle.models import command, completion, judged

BROKEN = '(forbid big "Too big." :when (size > 100))'
MENDED = '(forbid big "Too big." :when (> size 100))'


def rewriting(*texts):
    return [completion(json.dumps({"text": text})) for text in texts]


async def test_the_model_is_asked_only_when_the_first_tier_is_not_enough(owner, model):
    for text, tier in ((MENDED, 0), (MENDED[:-2], 1)):
        mended = await owner.call(RepairForm(text))
        assert (mended.text, mended.tier, model.asked) == (MENDED, tier, [])
    model.replies = rewriting(BROKEN, MENDED)
    mended = await owner.call(RepairForm(BROKEN))
    assert (mended.text, mended.tier, len(model.asked)) == (MENDED, 2, 2)
    assert "became" in mended.diagnostics[-1]
    assert await owner.sql("SELECT * FROM policies") == []


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('(forbid big "Too big." :when false)', "drops '100'"),
        ('(forbid big "Too big." :when (and (> size 100) (= principal "agent:x")))', "makes up 'agent:x'"),
        ('(forbid big "Too big." :when (and (> size 100) (< size 10)))', "makes up '10'"),
        (MENDED.replace("forbid", "permit"), "kind of rule"),
        (MENDED + ' (permit all "Too big." :when true)', "kind of rule"),
        (MENDED[:-1], "not closed"),
    ],
)
async def test_a_repair_that_is_no_repair_is_refused(owner, model, text, why):
    model.replies = rewriting(text)
    with pytest.raises(BadInput, match=why):
        await owner.call(RepairForm(BROKEN))


@pytest.mark.long
async def test_the_commands(town):
    person = await town.person("ann")
    ann = User(person.folder)
    assert "Nothing waits" in ann.run("gate", "pending")
    for text in ("make", "ls"):
        await judged(person, command(text), subject=f"{text} \x1b[2J\n9  forged")
    listed = ann.run("gate", "pending")
    assert "make \\x1b[2J\\n9  forged" in listed
    assert "once" in ann.run("gate", "approve", 1)
    assert ann.json("gate", "reject", 2)["state"] == "rejected"
    assert '(= command "ls")' in ann.run("gate", "approve", 2, "--always")
    assert ann.error(1, "gate", "approve", 2)["code"] == "not_found"
    assert MENDED in ann.run("gate", "repair", "-", stdin=MENDED[:-1].encode())
    assert "llm.url" in ann.error(2, "gate", "repair", BROKEN)["hint"]
