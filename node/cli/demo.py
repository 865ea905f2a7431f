"""`demo`: the whole story, told by real commands in processes of their own."""

import contextlib
import json
import math
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import click

from node.cli import shell
from node.errors import NodeError
from node.testnet.processes import PROGRAM, Process, environment, stop

TEXT = "The key is under the blue flowerpot."
VOTING = 4  # commands that the vote leaves time for


@click.command(cls=shell.Command)
def demo() -> None:
    """Watch the whole story on a throw-away local network. It touches nothing of yours."""
    with tempfile.TemporaryDirectory(prefix="passepartout-") as folder, _relay(Path(folder)) as relay:
        story = _Story(Path(folder))
        outcome = _tell(story, relay["url"], relay["notary_key"]) | _vote(story) | _compute(story)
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


def _vote(story: "_Story") -> dict[str, Any]:
    story.say("Alice founds a club with Bob, and gives Carol a link to a seat in it.")
    story.run("alice", "gov", "create", "Club", "--member", "Bob", "--min-duration", "1s")
    link = next(
        word for word in story.run("alice", "gov", "invite", "Club", "Carol").split() if "_oob" in word
    )
    story.run("carol", "join", link, "--name", "Carol")
    story.run("alice", "gov", "seats", "Club")

    story.say("Carol trusts Bob with her vote. They are not contacts, and she will not be online for it.")
    story.run("carol", "gov", "delegate", "Club", "Bob")

    story.say("Alice asks a question. Bob votes yes, and she votes no.")
    asked = ("Club", "Paint the door blue?", "--closes", f"{story.time_for(VOTING)}s")
    proposal = story.run("alice", "gov", "propose", *asked).split()[1]
    story.run("bob", "gov", "vote", proposal, "yes", "--timeout", "0")
    story.run("alice", "gov", "vote", proposal, "no")

    story.say("The deadline passes. Alice's node, the club's witness, makes the result final.")
    story.run("alice", "gov", "result", proposal, "--wait")

    story.say("Carol sees where her vote went, and writes the result out. Dave, who has no home, checks it.")
    story.run("carol", "gov", "explain", proposal)
    story.run("carol", "gov", "export", proposal, "-o", "door.result")
    story.run("dave", "verify", "door.result")
    return {"proposal": proposal}


def _compute(story: "_Story") -> dict[str, Any]:
    story.say("Bob and Carol go online, and rent Alice their CPUs on credit.")
    for who, price in ("bob", "1"), ("carol", "2"):
        story.run(who, "market", "credit", "Alice", "1000")
        story.run(who, "market", "offer", "--price", price, "--slots", "1")
    with story.serving("bob", "carol"):
        story.run("alice", "market", "offers")

        story.say(
            "Alice wants the primes below a million counted. Both run her job, and their answers must agree."
        )
        (story.folder / "primes.wat").write_bytes(
            resources.files("node.cli").joinpath("primes.wat").read_bytes()
        )
        (story.folder / "million.txt").write_text("1000000\n")
        story.run("alice", "market", "run", "primes.wat", "--input", "million.txt", "--timeout", "2m")
        story.run("alice", "market", "balance")

    story.say("She writes out what they signed. Dave checks it, against her input.")
    job = story.run("alice", "market", "jobs").split()[0]
    story.run("alice", "market", "prove", job, "-o", "primes.receipt")
    story.run("dave", "verify", "primes.receipt", "--file", "million.txt")
    return {"job": job}


class _Story:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.steps: list[dict[str, Any]] = []
        self._slowest = 0.0  # seconds

    def time_for(self, commands: int) -> int:
        """Seconds in which this machine runs that many, with some to spare."""
        return math.ceil(commands * self._slowest) + 2

    def say(self, text: str) -> None:
        self._print(f"\n# {text}", bold=True)

    def run(self, who: str, *arguments: str, expect: int = 0) -> str:
        self._print(f"{who}$ passepartout {shlex.join(_brief(word) for word in arguments)}", fg="cyan")
        began = time.monotonic()
        done = subprocess.run(
            [*PROGRAM, *arguments],
            cwd=self.folder,
            env=environment() | {"PASSEPARTOUT_HOME": str(self.folder / who)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self._slowest = max(self._slowest, time.monotonic() - began)
        for line in (done.stdout + done.stderr).strip().splitlines():
            self._print("    " + " ".join(map(_brief, line.split(" "))))
        if done.returncode != expect:
            message = f"The demo's `{arguments[0]}` ended with status {done.returncode}, not {expect}."
            raise NodeError(message, done.stderr.strip(), code="demo")
        self.steps.append({"who": who, "command": arguments[0], "status": done.returncode})
        return done.stdout

    @contextlib.contextmanager
    def serving(self, *people: str) -> Iterator[None]:
        nodes = [
            Process(self.folder, who, [*PROGRAM, "serve", "--json", "--home", str(self.folder / who)])
            for who in people
        ]
        try:
            for who, node in zip(people, nodes, strict=True):
                self._print(f"{who}$ passepartout serve &", fg="cyan")
                node.start()
            for node in nodes:
                node.ready()
            yield
        finally:
            stop(nodes)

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
