"""`demo`: the whole story, told by real commands in processes of their own."""

import contextlib
import json
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from node.cli import shell
from node.errors import NodeError
from node.testnet.processes import PROGRAM, Process, environment, stop

TEXT = "The key is under the blue flowerpot."


@click.command(cls=shell.Command)
def demo() -> None:
    """Watch the whole story on a throw-away local network. It touches nothing of yours."""
    with tempfile.TemporaryDirectory(prefix="passepartout-") as folder, _relay(Path(folder)) as relay:
        story = _Story(Path(folder))
        outcome = _tell(story, relay["url"], relay["notary_key"])
    shell.emit(
        {**outcome, "steps": story.steps}, lambda _: "\nThat was all real, and it has been cleared away."
    )


def _tell(story: "_Story", url: str, notary: str) -> dict[str, Any]:
    story.say(f"A relay is listening at {url}. It holds mail that it cannot read, and is a notary.")
    story.say("Alice and Bob each make an identity.")
    story.run("alice", "init", "--name", "Alice", "--relay", url)
    story.run("bob", "init", "--name", "Bob", "--relay", url)

    story.say("Alice makes an invitation, and Bob joins it.")
    story.run("bob", "join", story.run("alice", "invite").split()[0])
    story.run("alice", "sync")

    story.say("Bob is offline: nothing of his is running. Alice writes to him, and has it timed.")
    story.run("alice", "send", "Bob", TEXT, "--notarize")

    story.say("Bob comes back and reads it. His node signs a receipt.")
    message = story.run("bob", "inbox").split()[0]

    story.say("Alice gets the receipt, and writes a proof.")
    story.run("alice", "sync")
    story.run("alice", "log", "Bob")
    story.run("alice", "prove", message, "-o", "proof.json")

    story.say("Carol has no home. She checks who wrote to whom and when, and never sees the text.")
    story.run("carol", "verify", "proof.json", "--trust", notary, "--require", "time,receipt")

    story.say("Someone edits the proof to say that Alice wrote to someone else.")
    proof = json.loads((story.folder / "proof.json").read_text())
    sender, (recipient,) = proof["from"]["did"], proof["to"]["value"]
    proof["to"]["value"] = [sender]
    (story.folder / "changed.json").write_text(json.dumps(proof))
    story.run("carol", "verify", "changed.json", expect=1)
    return {"id": proof["from"]["id"], "from": sender, "to": recipient}


class _Story:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.steps: list[dict[str, Any]] = []

    def say(self, text: str) -> None:
        self._print(f"\n# {text}", bold=True)

    def run(self, who: str, *arguments: str, expect: int = 0) -> str:
        self._print(f"{who}$ passepartout {shlex.join(_brief(word) for word in arguments)}", fg="cyan")
        done = subprocess.run(
            [*PROGRAM, *arguments],
            cwd=self.folder,
            env=environment() | {"PASSEPARTOUT_HOME": str(self.folder / who)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        for line in (done.stdout + done.stderr).strip().splitlines():
            self._print("    " + " ".join(map(_brief, line.split(" "))))
        if done.returncode != expect:
            message = f"The demo's `{arguments[0]}` ended with status {done.returncode}, not {expect}."
            raise NodeError(message, done.stderr.strip(), code="demo")
        self.steps.append({"who": who, "command": arguments[0], "status": done.returncode})
        return done.stdout

    def _print(self, line: str, **style: Any) -> None:
        if not shell.wants_json():
            click.secho(line.rstrip(), **style)


@contextlib.contextmanager
def _relay(folder: Path) -> Iterator[dict[str, str]]:
    command = [*PROGRAM, "relay", "--json", "--listen", "127.0.0.1:0", "--data", str(folder / "relay")]
    relay = Process(folder, "relay", command)
    try:
        relay.start()
        yield relay.ready()
    finally:
        stop([relay])


def _brief(word: str) -> str:
    return word if len(word) <= 120 else f"{word[:60]}..."
