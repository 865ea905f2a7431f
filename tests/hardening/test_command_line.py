"""From a reported mistake to a proved, deployed boundary, with no hand edit. `gate check` runs nothing."""

import pytest

from tests.node.commands import User


@pytest.mark.long
def test_from_a_mistake_to_a_boundary_and_back(server, tmp_path):
    user = User(tmp_path / "ann").init("Ann", server)

    def check(line, status):
        return user.json("gate", "check", "--as", "agent:coder", "--shell", line, status=status)

    user.run("gate", "allow", "agent:coder", "--command", "git")
    check("git push --force origin main", 0)
    (logged,) = (each for each in user.json("gate", "log") if each["action"] == "shell.run")
    assert "shell.run git push --force origin main" in user.run("gate", "log")
    assert "gate learn" in user.run(
        "gate", "mistake", logged["seq"], "--why", "Never rewrite shared history."
    )
    assert "1 newly denied" in user.run("gate", "learn")

    (lesson,) = user.json("gate", "learn", "list")
    for line in ("git push --force origin main", "cd /tmp && env A=1 git push origin dev -f"):
        denial = check(line, 3)
        assert (denial["layer"], denial["rule"]) == ("boundary", lesson["name"])
    check("git push origin main", 0)
    assert lesson["name"] in user.run("gate", "prove")
    assert "already in force" in user.run("gate", "apply")
    for listing in ("list", "queue", "log"):
        assert lesson["name"] in user.run("gate", "learn", listing)
    assert "Queued 1 finding" in user.run(
        "gate", "probe", "--as", "agent:coder", status=1
    )  # git reset --hard

    user.run("gate", "learn", "rollback", lesson["name"])
    check("git push --force origin main", 0)
    for unjudged in (check("git status $(", 3), check("# a comment", 0)):
        assert user.error(2, "gate", "mistake", unjudged["seq"])["code"] == "not_judged"
    assert user.error(1, "gate", "mistake", 10**6)["code"] == "not_found"
    assert user.error(2, "gate", "probe", "--as", "owner")["code"] == "bad_input"
