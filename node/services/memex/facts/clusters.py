"""Where the notes hang together and the policy has nothing to say, a domain is missing.

Files are tied by the things that their facts name; a thing that many name ties each pair weakly. Label propagation
finds the clusters. One is offered if the log shows open questions about its files, or the hosts that it links to.
"""

import contextlib
import re
import shlex
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, islice, permutations
from urllib.parse import urlsplit

from node.context import Task
from node.gate import Policy, Request, decide
from node.gate.learning.replay import ANSWERED
from node.services.memex.facts import Fact, Offer, OfferDomains
from node.services.memex.facts.drawing import drawing
from node.state.decisions import Decisions, Entry

MAX_LOG = 50_000  # of the latest decisions
MAX_SHARED = 50  # files: a thing that more name says nothing about any of them
MAX_FILES = 200  # in one offer
ROUNDS = 20

_HOST = re.compile(r"[a-z0-9.-]+")


async def offer(task: Task, action: OfferDomains) -> list[Offer]:
    policy = await task.transact(lambda ctx: ctx.decisions.in_force().policy)
    if not (asked := await task.survey(lambda db: _still_open(db, policy))):
        return []
    taken = {domain.name for domain in policy.domains}

    def offers(facts: list[Fact]) -> Iterator[Offer]:
        about: dict[str, list[Entry]] = defaultdict(list)
        for entry in asked:
            about[str(entry.facts.get("file") or entry.facts.get("host"))].append(entry)
        for cluster in clusters([fact for fact in facts if not fact.filed and fact.origin != "prose"]):
            files = sorted(file for file in {fact.file for fact in cluster} if file.isprintable())
            hosts = sorted(_hosts(cluster) & about.keys())
            entries = [entry for thing in (*files, *hosts) for entry in about.get(thing, ())]
            if len(entries) >= action.asked and len(files) <= MAX_FILES:
                taken.add(name := _name(cluster, taken))
                tally = len(entries), sum(each.permit for each in entries)
                who = sorted({each.principal for each in entries})
                yield Offer(name, *tally, who, files, hosts, _domain(name, files, hosts))

    found = await drawing(task, lambda drawn: list(offers(drawn.of(lambda _: True))))
    return sorted(found, key=lambda each: -each.asked)


def clusters(facts: list[Fact]) -> list[list[Fact]]:
    """The facts of each group of two or more files. The same facts always give the same groups."""
    naming: dict[str, set[str]] = defaultdict(set)
    for fact in facts:
        for thing in (fact.subject, fact.object):
            naming[thing.casefold()].add(fact.file)
    ties: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for files in naming.values():
        for one, other in permutations(sorted(files), 2) if len(files) <= MAX_SHARED else ():
            ties[one][other] += 1 / (len(files) - 1)
    labels = {file: file for file in sorted(ties)}
    for _ in range(ROUNDS):
        before = dict(labels)
        for file in labels:
            votes: dict[str, float] = defaultdict(float)
            for other, weight in ties[file].items():
                votes[labels[other]] += weight
            labels[file] = min((-weight, label) for label, weight in votes.items())[1]
        if labels == before:
            break
    groups = defaultdict(list)
    for fact in facts:
        if fact.file in labels:
            groups[labels[fact.file]].append(fact)
    return list(groups.values())


def _still_open(db: sqlite3.Connection, policy: Policy) -> list[Entry]:
    """What the oracle or the owner was asked, and would be asked again."""
    entries = (entry for _, entry, _ in islice(Decisions(db).newest_first(), MAX_LOG))
    return [
        entry
        for entry in entries
        if entry.layer in ANSWERED
        and decide(Request(entry.action, entry.principal, facts=entry.facts), policy).layer == "default"
    ]


def _hosts(cluster: list[Fact]) -> set[str]:
    found = set()
    for fact in cluster:
        with contextlib.suppress(ValueError):
            if fact.origin == "link" and _HOST.fullmatch(host := urlsplit(fact.object).hostname or ""):
                found.add(host)
    return found


def _name(cluster: list[Fact], taken: set[str]) -> str:
    """After the thing that most of its files name. It becomes a heading in the policy, so only its words are kept."""
    named = Counter(
        thing for _, thing in dict.fromkeys((f.file, x) for f in cluster for x in (f.subject, f.object))
    )
    base = "Notes on " + " ".join(re.findall(r"\w+", named.most_common(1)[0][0]))[:60].strip()
    return next(name for n in count(1) if (name := base if n == 1 else f"{base} {n}") not in taken)


def _domain(name: str, files: Iterable[str], hosts: list[str]) -> str:
    paths = " ".join(shlex.quote(file) for file in files)
    drawer = [f":PATHS: {paths}", *([f":HOSTS: {' '.join(hosts)}"] if hosts else [])]
    return "\n".join([f"* {name}", ":PROPERTIES:", *drawer, ":END:", ""])
