"""`decide` beside `cedarpy`, in CPU time, at 10 and 1,000 everyday rules; with logging; and a command's start.

Cedar is used its fastest way: policies and entities parsed once, requests in one batch, and a policy set for
each domain, chosen for it free of charge. Both must give the same answers. "First" is what `decide` takes
for a request like none that it has met, and the other rows what it takes from then on.
"""

import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from bench.meters import best, one_core, use_peer
from bench.table import Row, alone
from node.context import Transaction
from node.gate import Decision, Policy, Request, decide, default_policy_text, everyday
from node.gate.everyday import Everyday
from node.gate.layers import evaluate
from node.home import Home
from node.runtime import Node
from node.state.decisions import entry

REQUESTS, AGENTS, IN_A_DOMAIN, ROUNDS = 1_000, 5, 10, 9
HEAD = """#+POLICY_VERSION: 1
#+begin_src lisp
(declare command words) (declare file path) (declare host hostname)
#+end_src
"""


class Case(NamedTuple):
    policy: Policy
    requests: list[Request]
    later: Iterator[list[Request]]  # like those, in other files and with other arguments
    cedar: Callable[[], list[bool]]


def rules(count: int) -> list[Everyday]:
    """Every fifth forbids. Rule `n` lies in project `n // IN_A_DOMAIN`."""
    things: list[tuple[everyday.What, str]] = [
        ("command", "tool{0} do{1}"),
        ("read", "/srv/p{0}/d{1}"),
        ("write", "/srv/p{0}/d{1}"),
        ("host", "h{1}.p{0}.example"),
    ]
    return [
        Everyday(
            "permit" if n % 5 else "forbid", f"agent:a{n % AGENTS}", what, (text.format(n // IN_A_DOMAIN, n),)
        )
        for n in range(count)
        for what, text in [things[n % 4]]
    ]


def org(listed: list[Everyday], size: int) -> str:
    text = HEAD
    for project, start in enumerate(range(0, len(listed), size)):
        mapped = f":PATHS: /srv/p{project}\n:COMMANDS: tool{project}\n:HOSTS: *.p{project}.example"
        forms = "\n".join(rule.form() for rule in listed[start : start + size])
        text += f"* P{project}\n:PROPERTIES:\n{mapped if size == IN_A_DOMAIN else ':ACTIONS: *'}\n:END:\n"
        text += f"#+begin_src lisp\n{forms}\n#+end_src\n"
    return text


def asked(listed: list[Everyday], round_: int = 0) -> list[tuple[int, Request]]:
    """Requests near a rule, each with that rule's number. A third come from any agent. No path or command recurs."""
    dice, found = random.Random(1), []
    for serial in range(REQUESTS):
        leaf = f"x{round_}-{serial}"
        rule = listed[number := dice.randrange(len(listed))]
        thing, example = rule.spellings[0], rule.example()
        fact = {"command": f"{thing} -v {leaf}", "host": thing}.get(rule.what, f"{thing}/src/{leaf}.py")
        who = rule.who if serial % 3 else f"agent:a{dice.randrange(AGENTS)}"
        name = rule.what if rule.what in ("command", "host") else "file"
        found.append((number, Request(example.action, who, facts={"effect": "outside", name: fact})))
    return found


def in_cedar(rule: Everyday) -> str:
    thing, action = rule.spellings[0], rule.example().action
    pattern = thing + {"command": " *", "host": ""}.get(rule.what, "/*")
    scope = f'principal == P::"{rule.who}", action == Action::"{action}", resource'
    return f'{rule.kind}({scope}) when {{ context.thing like "{pattern}" }};'


def case(count: int, size: int) -> Case:
    import cedarpy

    listed = rules(count)
    requests = sorted(asked(listed), key=lambda found: found[0] // size)
    batches = defaultdict(list)
    for number, request in requests:
        *_, thing = request.facts.values()
        who, action = {"type": "P", "id": request.principal}, {"type": "Action", "id": request.action}
        batches[number // size].append(
            {
                "principal": who,
                "action": action,
                "resource": {"type": "R", "id": "r"},
                "context": json.dumps({"thing": thing}),
            }
        )
    sets = {
        at: cedarpy.PolicySet.from_str("\n".join(map(in_cedar, listed[at * size : (at + 1) * size])))
        for at in batches
    }
    entities = cedarpy.Entities.from_json_str("[]")

    def cedar() -> list[bool]:
        return [
            answer.allowed
            for at, batch in batches.items()
            for answer in cedarpy.is_authorized_batch(batch, sets[at], entities)
        ]

    later = [[request for _, request in asked(listed, 1 + round_)] for round_ in range(ROUNDS)]
    return Case(Policy.parse(org(listed, size)), [request for _, request in requests], iter(later), cedar)


def ours(case: Case, judge: Callable[[Request, Policy], Decision] = decide) -> list[bool]:
    return [judge(request, case.policy).permit for request in case.requests]


def onward(case: Case) -> list[bool]:
    return [decide(request, case.policy).permit for request in next(case.later)]


def deciding() -> Iterator[Row]:
    use_peer("cedarpy==4.12.2", "cedar")
    cases = {
        "10 rules": case(10, IN_A_DOMAIN),
        "1,000 rules in 100 domains": case(1_000, IN_A_DOMAIN),
        "10 rules in one domain": case(10, 1_000),
        "1,000 rules in one domain": case(1_000, 1_000),
    }
    for each in cases.values():
        assert ours(each) == ours(each) == ours(each, evaluate) == each.cedar()
        assert len(set(ours(each))) == 2
    works = [(partial(onward, each), each.cedar, partial(ours, each, evaluate)) for each in cases.values()]
    times = [seconds / REQUESTS * 1e6 for seconds in best(*chain(*works), rounds=ROUNDS)]
    for at, name in list(enumerate(cases))[1::2]:
        few, _, _, we, they, first = times[3 * at - 3 : 3 * at + 3]
        beside = "cedarpy 4.12; 10 rules"
        yield Row(f"A decision among {name}", we, "CPU µs", they, few, beside, lead=10, within=2)
        yield Row("... the first of its kind", first, "CPU µs", they, beside="cedarpy 4.12")


async def logging(home: Path) -> list[Row]:
    """As dispatch does it: find the policy in force, decide, and commit the chained entry."""
    requests = [request for _, request in asked(rules(1_000))]

    def judge(batch: list[Request], transaction: Transaction) -> None:
        for request in batch:
            policy, digest = transaction.decisions.in_force()
            transaction.decided.append(entry(transaction.now, request, decide(request, policy), digest))

    rows = []
    async with Node.open(Home(home)) as node:
        await node.transaction(partial(judge, requests))
        for name, size in (("each in its own commit", 1), ("100 to a commit", 100)):
            began = time.process_time()
            for start in range(0, REQUESTS, size):
                await node.transaction(partial(judge, requests[start : start + size]))
            rows.append(
                Row(f"A logged decision, {name}", (time.process_time() - began) / REQUESTS * 1e6, "CPU µs")
            )
    return rows


def command(home: Path, *arguments: str) -> None:
    subprocess.run(
        [sys.executable, "-m", "node", "--home", home, *arguments], check=True, capture_output=True
    )


def starting(folder: Path) -> Row:
    small, large, file = folder / "small", folder / "large", folder / "policy.org"
    file.write_bytes(everyday.add(default_policy_text().encode(), rules(1_000)))
    for home in (small, large):
        command(home, "init", "--name", "Bench")
    command(large, "gate", "apply", str(file))
    few, many = best(partial(command, small, "id"), partial(command, large, "id"), rounds=7)
    what = "A command's start, with 1,000 more rules"
    return Row(what, many * 1e3, "CPU ms", floor=few * 1e3, beside="the shipped policy", within=1.1)


def measure(full: bool) -> Iterator[Row]:
    with one_core(), tempfile.TemporaryDirectory() as scratch:
        yield from deciding()
        yield starting(Path(scratch))
        yield from asyncio.run(logging(Path(scratch) / "large"))


if __name__ == "__main__":
    alone(measure)
