"""Counting, in CPU time: Schulze beside `schulze-voting`, delegation at two sizes, and checking an exported result
beside its signatures alone. The rounds alternate and the best of each counts. Exits 1 if a target is missed.
"""

import gc
import io
import random
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from nacl.bindings import crypto_sign_open

from bench.envelopes import one_core
from dag import car, codec, signed
from dag.event import Event
from governance import delegation, export, tally
from governance.charter import MAX_AT_ONCE
from governance.events import Admission, Ballot
from identity.keylog import DeviceKeys, KeyLog
from tests.dag.replicas import key
from tests.governance.community import DAY, START, Community

PEER, PEER_FOLDER = "schulze-voting==0.1.1", Path(__file__).parent.parent / ".peers" / "schulze"
BALLOTS, OPTIONS, DELEGATIONS, VOTERS = 100_000, 10, 1_000_000, 10_000


def best(*works: Callable[[], object], rounds: int = 3) -> list[float]:
    def seconds(work: Callable[[], object]) -> float:
        gc.collect()
        gc.freeze()  # so that the inputs which we hold are charged to nobody
        start = time.process_time()
        work()
        return time.process_time() - start

    return [
        min(each) for each in zip(*([seconds(work) for work in works] for _ in range(rounds)), strict=True)
    ]


def row(name: str, ours: float, other: float, ratio: float, target: str) -> None:
    print(f"  {name:36}{ours * 1e3:7.0f} ms{other * 1e3:8.0f} ms{ratio:7.2f}×   {target}", flush=True)


def schulze() -> bool:
    """Our side is the whole count: from named voters and members, to the winner and the reasons."""
    if not PEER_FOLDER.exists():
        install = ["install", "--quiet", "--disable-pip-version-check", "--no-deps", "--target", PEER_FOLDER]
        subprocess.run([sys.executable, "-m", "pip", *install, PEER], check=True)
    sys.path.append(str(PEER_FOLDER))
    from schulze_voting import SchulzeVote, evaluate_schulze

    dice = random.Random(1)
    ballots = {f"voter {n}": tuple(dice.sample(range(1, OPTIONS + 1), OPTIONS)) for n in range(BALLOTS)}
    question = tally.Question("ranked", tuple(map(str, range(OPTIONS))))
    ours = partial(tally.count, question, [*ballots], [], ballots)
    theirs = partial(
        evaluate_schulze, [SchulzeVote([-g for g in each]) for each in ballots.values()], OPTIONS
    )
    assert int(ours().winner) in theirs().candidate_wins[0]
    we, they = best(ours, theirs, rounds=7)
    print("Schulze: ours, and schulze-voting")
    row(f"{BALLOTS:,} ballots of {OPTIONS} options", we, they, they / we, "at least 8×")
    return they / we >= 8


def delegations() -> bool:
    """A larger table misses the cache more, so growth is set against that of one look-up for each delegation."""
    dice, met = random.Random(1), True
    shapes = {
        "one chain": lambda n: n - 1,
        "one cycle": lambda n: n - 1 if n > 1 else size,
        "a star": lambda n: 0,
        "at random": lambda n: dice.randrange(size),
    }

    def floor(edges: list[delegation.Edge]) -> None:
        trustees = {truster: trustee for truster, _, trustee in edges}
        for _, _, trustee in edges:
            trustees.get(trustee)

    print(
        f"Delegations: {DELEGATIONS:,}, and a tenth as many; growth beyond that of filling and reading a dict"
    )
    for name, trustee in shapes.items():
        times = []
        for size in (DELEGATIONS // 10, DELEGATIONS):
            members = [f"member {n}" for n in range(size + 1)]
            edges = [(members[n], "community", members[trustee(n)]) for n in range(1, size + 1)]
            dice.shuffle(edges)
            voters = members[:: 100 if name == "at random" else size + 1]
            times.append(
                best(partial(delegation.resolve, members, edges, voters), partial(floor, edges), rounds=2)
            )
        (few, few_floor), (many, many_floor) = times
        growth = (many / few) / max(10, many_floor / few_floor)
        row(name, many, few, growth, "at most 2×")
        met &= growth <= 2
    return met


def exported(voters: int) -> bytes:
    """A ranked vote in which every member, each with one device, casts a ballot."""
    community, dice = Community(members=1), random.Random(1)
    (founder,), (replica,), topic = community.people, community.replicas, community.genesis.cid
    people = []
    for number in range(voters - 1):
        device, root = key(f"device {number}"), key(f"root {number}")
        log = KeyLog.start(
            root, DeviceKeys(device.public.raw, bytes(32)), key("recovery", "X25519").public, START
        )
        people.append((log, device))
    for start in range(0, len(people), MAX_AT_ONCE):
        batch = enumerate(people[start : start + MAX_AT_ONCE], start)
        community.say(founder, Admission({log.did: f"Member {number}" for number, (log, _) in batch}))
        community.wait(1)
    proposal = community.propose(founder, method="ranked", options=tuple("ABCDE"))
    community.vote(founder, proposal, (1, 2, 3, 4, 5))
    for log, device in people:
        ballot = Ballot(proposal, proposal, tuple(dice.sample(range(1, 6), 5)))
        event = Event(topic, log.did, 1, None, (), ballot.KIND, START, ballot.body())
        community.tell([*log.blocks, signed.sign(event, device).block])
    community.wait(2 * DAY)
    return export.make(community.genesis, proposal, replica.blocks.values())


def signatures(data: bytes) -> list[tuple[bytes, bytes]]:
    """Each one in the file, ready for libsodium."""
    found = []
    for _, block in car.read(io.BytesIO(data))[1]:
        match codec.decode(block, limit=len(block)):
            case [{"type": kind, "keys": keys} as content, made]:
                message = f"passepartout/{signed.VERSION}/{kind}\n".encode() + codec.encode(content)
                found += [(signature + message, signer) for signer, signature in zip(keys, made, strict=True)]
    return found


def verifying() -> bool:
    data = exported(VOTERS)
    checks = signatures(data)
    assert sum(export.check(data).result.count.weights.values()) == VOTERS

    def twice() -> None:
        """As long as the other side, so that neither is likelier to catch the machine at its quietest."""
        for each in checks * 2:
            crypto_sign_open(*each)

    ours, doubled = best(partial(export.check, data), twice, rounds=5)
    floor = doubled / 2
    print(
        f"An exported result of {len(data) / 1e6:.1f} MB: checking it, and its {len(checks):,} signatures alone"
    )
    row(f"{VOTERS:,} voters", ours, floor, ours / floor, "at most 2×")
    return ours / floor <= 2


if __name__ == "__main__":
    with one_core():
        sys.exit(0 if all([schulze(), delegations(), verifying()]) else 1)
