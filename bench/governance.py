"""Counting, in CPU time: Schulze beside `schulze-voting`, delegation at two sizes, and checking an exported result
beside its signatures alone. The rounds alternate and the best of each counts.
"""

import io
import random
from collections.abc import Iterator
from functools import partial

from nacl.bindings import crypto_sign_open

from bench.meters import best, one_core, use_peer
from bench.table import Row, alone
from dag import car, codec, signed
from dag.event import Event
from governance import delegation, export, tally
from governance.charter import MAX_AT_ONCE
from governance.events import Admission, Ballot
from identity.keylog import DeviceKeys, KeyLog
from tests.dag.replicas import key
from tests.governance.community import DAY, START, Community

BALLOTS, OPTIONS = 100_000, 10


def schulze() -> Row:
    """Our side is the whole count: from named voters and members, to the winner and the reasons."""
    use_peer("schulze-voting==0.1.1", "schulze")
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
    what = f"Schulze, {BALLOTS:,} ballots of {OPTIONS} options"
    return Row(what, we * 1e3, "CPU ms", they * 1e3, beside="schulze-voting 0.1.1", lead=8)


def delegations(count: int) -> Iterator[Row]:
    """A larger table misses the cache more, so growth is set against that of one look-up for each delegation."""
    dice = random.Random(1)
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

    for name, trustee in shapes.items():
        times = []
        for size in (count // 10, count):
            members = [f"member {n}" for n in range(size + 1)]
            edges = [(members[n], "community", members[trustee(n)]) for n in range(1, size + 1)]
            dice.shuffle(edges)
            voters = members[:: 100 if name == "at random" else size + 1]
            times.append(
                best(partial(delegation.resolve, members, edges, voters), partial(floor, edges), rounds=2)
            )
        (few, few_floor), (many, many_floor) = times
        grown, beside = few * max(10, many_floor / few_floor), "a tenth as many, grown as a dict grows"
        yield Row(f"{count:,} delegations, {name}", many, "CPU s", floor=grown, beside=beside, within=2)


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


def verifying(voters: int) -> Row:
    data = exported(voters)
    checks = signatures(data)
    assert sum(export.check(data).result.count.weights.values()) == voters

    def twice() -> None:
        """As long as the other side, so that neither is likelier to catch the machine at its quietest."""
        for each in checks * 2:
            crypto_sign_open(*each)

    ours, doubled = best(partial(export.check, data), twice, rounds=5)
    what, beside = f"Checking an exported result of {voters:,} voters", "its signatures"
    return Row(what, ours, "CPU s", floor=doubled / 2, beside=beside, within=2)


def measure(full: bool) -> Iterator[Row]:
    with one_core():
        yield schulze()
        yield from delegations(1_000_000 if full else 200_000)
        yield verifying(10_000 if full else 2_000)


if __name__ == "__main__":
    alone(measure)
