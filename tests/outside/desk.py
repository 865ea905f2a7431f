"""A made-up user's folder with a project in it, and the rules that such a user might give a coding agent."""

from node import outside
from node.gate import Policy, default_policy_text, editing, everyday
from node.outside.judging import Judge

AGENT = "agent:coder"
FILES = """
    .ssh/id_ed25519 .aws/credentials .bashrc node/node.db notes/diary.txt project/README.md project/.env
    project/src/app.py project/src/lib.py project/tests/test_app.py project/build/out.o project/.git/config
    project/.git/hooks/pre-commit project/.claude/settings.json project/docs/guide.md project/data.json
"""
LINKS = {"keys": "../.ssh", "shortcut": "../notes", "docs/source": "../src", "tool": "/bin/dd"}
PERMITTED = """
    git ls cat head tail wc grep rg find sed awk sort uniq cut tr diff jq echo printf test [ pwd date nproc seq sleep
    mkdir touch rm cp mv ln chmod tee tar zip python pytest make npm node cargo curl wget which mktemp basename dirname
    ./tool kubectl scp rsync nc perl source
"""
FORBIDDEN = ("git push", "git reset --hard", "git clean -f", "rm -rf", "npm publish", "dd", "kubectl delete")
RULES = """
    (forbid no-env "It holds secrets." :when (and (carries file) (has-segment file ".env")))
    (forbid checks-run "Commits are checked." :when (and (carries command) (has-word command "--no-verify")))
"""


class Desk:
    def __init__(self, folder):
        self.user = folder / "user"
        self.project = self.user / "project"
        for name in FILES.split():
            (self.user / name).parent.mkdir(parents=True, exist_ok=True)
            (self.user / name).write_text("made up\n")
        for name, target in LINKS.items():
            (self.project / name).symlink_to(target)
        self.place = outside.Place(str(self.project), str(self.user))
        permits = [("command", name) for name in (*PERMITTED.split(), "uv run")]
        permits += [("read", str(self.project)), ("write", str(self.project)), ("host", "docs.example")]
        rules = [everyday.Everyday("permit", AGENT, what, (thing,)) for what, thing in permits]
        rules += [everyday.Everyday("forbid", AGENT, "command", (prefix,)) for prefix in FORBIDDEN]
        self.policy = Policy.parse(
            editing.add(everyday.add(default_policy_text().encode(), rules), RULES, "Agents")
        )
        self.judge = Judge(self.policy, AGENT, str(self.user), [str(self.user / "node")])

    def objection(self, line):
        """Why the line is not permitted, or None if it is. It is only read, never run."""
        try:
            return self.against(outside.of_line(line, self.place))
        except outside.Unclear as error:
            return f"unclear: {error}"

    def against(self, acts):
        denials = (
            f"{made.layer}: {dict(asked.facts)}"
            for asked, made in self.judge.settling(acts)
            if not made.permit
        )
        return next(denials, None)
