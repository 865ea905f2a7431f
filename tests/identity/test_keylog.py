"""The key log's rules, with an owner and with thieves."""

import functools
import itertools
import random

import pytest

from dag import signed
from dag.cid import CID
from dag.errors import Invalid
from identity import keylog
from identity.did import did_key
from identity.keylog import MAX_CHANGES, MAX_ENTRIES, MAX_VOID, DeviceKeys, KeyEntry, KeyLog
from tests.dag.replicas import key

ROOT, NEXT, THIRD, THIEF = map(key, ("root", "next", "third", "thief"))
LAPTOP, PHONE, STOLEN = (
    DeviceKeys(key(name).public.raw, bytes(32)) for name in ("laptop", "phone", "stolen")
)
RECOVERY, NEW_RECOVERY = (key(name, "X25519").public for name in ("recovery", "new recovery"))
START = KeyLog.start(ROOT, LAPTOP, RECOVERY, 0)
HANDED = START.extend(ROOT, 1, successor=NEXT, recovery=NEW_RECOVERY)
(FIRST,) = START.entries.values()


def entry(*signers, parents=(FIRST,), time=0, did=START.did, add=(), revoke=(), successor=None):
    """Any entry at all, whether or not `extend` would write it."""
    successor = successor or (signers[1] if signers[1:] else None)
    named = tuple(sorted(parent.cid for parent in parents))
    return signed.sign(
        KeyEntry(did, named, time, add, revoke, None, successor and successor.public.raw), *signers
    )


def verified(*entries):
    return KeyLog.verify([each.block for each in entries])


def states(log):
    return {device.keys: device.state for device in log.devices.values()}


def says(log):
    return log.root, log.recovery, log.heads, log.contested, states(log), log.blocks


def test_a_new_log():
    assert says(START)[:5] == (ROOT.public.raw, RECOVERY.raw, (FIRST.cid,), False, {LAPTOP: "live"})
    assert START.did == did_key(ROOT.public)
    assert not START.is_live(PHONE.sign)


@pytest.mark.parametrize("seed", range(25))
def test_copies_merge_to_the_same_log_in_any_order(seed):
    rng, copies = random.Random(seed), [START] * 3
    devices = [DeviceKeys(bytes([n % 5]) * 32, bytes([n]) * 32) for n in range(10)]
    roots = [ROOT, NEXT, THIRD]
    for time in range(rng.choice([8, 60])):
        n, roll = rng.randrange(3), rng.random()
        root = next(root for root in roots if root.public.raw == copies[n].root)
        if roll < 0.12:
            copies[n] = copies[n].merge(rng.choice(copies))
        elif roll < 0.4 and n == 0 and root is not THIRD:  # only one copy hands over, so there are no rivals
            copies[n] = copies[n].extend(root, time, successor=roots[roots.index(root) + 1])
        else:
            change = {"add": [rng.choice(devices)]} if roll < 0.8 else {"revoke": [rng.choice(devices).sign]}
            copies[n] = copies[n].extend(root, time, recovery=key(str(time), "X25519").public, **change)
    first, *others = [functools.reduce(KeyLog.merge, order) for order in itertools.permutations(copies)]
    others += [KeyLog.load(first.blocks), KeyLog.verify(rng.sample(first.blocks, len(first.blocks)))]
    assert all(says(other) == says(first) for other in others)
    assert all(first.merge(copy) is first for copy in copies)


def test_revocation_wins_over_an_addition_before_beside_or_after_it():
    added, revoked = START.extend(ROOT, 9, add=[PHONE]), START.extend(ROOT, 1, revoke=[PHONE.sign])
    for log in (
        added.extend(ROOT, 1, revoke=[PHONE.sign]),
        added.merge(revoked),
        revoked.extend(ROOT, 9, add=[PHONE]),
        START.extend(ROOT, 1, add=[PHONE], revoke=[PHONE.sign]),
        revoked.extend(ROOT, 2, successor=NEXT).extend(NEXT, 9, add=[PHONE]),
    ):
        assert states(log) == {LAPTOP: "live", PHONE: "revoked"}


@pytest.mark.parametrize("parents", [[], [FIRST], HANDED.entries.values()], ids=["none", "beside", "after"])
def test_a_hand_over_voids_what_the_old_root_signs_outside_its_ancestry(parents):
    theft = entry(ROOT, parents=parents, add=(STOLEN,), revoke=(LAPTOP.sign,))
    stolen = verified(*parents, theft)
    for log in (HANDED.merge(stolen), stolen.merge(HANDED)):
        assert states(log) == {LAPTOP: "live", STOLEN: "void"}
        assert says(log)[:4] == says(HANDED)[:4]
        assert log.extend(NEXT, 2, add=[PHONE]).is_live(PHONE.sign)
        with pytest.raises(Invalid, match="not the current root"):
            log.extend(ROOT, 2)


def test_the_old_root_cannot_hand_over_again_afterwards():
    again = entry(ROOT, THIEF, parents=HANDED.entries.values())
    log = verified(*HANDED.entries.values(), again, entry(THIEF, parents=[again], add=(STOLEN,)))
    assert (log.root, log.contested, states(log)[STOLEN]) == (NEXT.public.raw, False, "void")


def test_a_node_keeps_the_hand_over_that_it_had_and_a_fresh_verifier_says_contested():
    ours = HANDED.extend(NEXT, 2, add=[PHONE])
    theirs = START.extend(ROOT, 1, successor=THIEF).extend(THIEF, 2, add=[STOLEN])
    both = KeyLog.verify(ours.blocks + theirs.blocks)
    assert both.contested
    assert states(both) == {LAPTOP: "live", PHONE: "void", STOLEN: "void"}
    assert ours.merge(theirs) is ours.merge(both) is ours
    assert theirs.merge(ours) is theirs
    assert START.merge(both).contested
    with pytest.raises(Invalid, match="contested"):
        both.extend(ROOT, 3)


def test_a_flood_cannot_wash_out_a_contest():
    both = verified(*HANDED.entries.values(), entry(ROOT, THIEF))
    flood = verified(FIRST, *(entry(ROOT, parents=(), time=n) for n in range(1, MAX_ENTRIES)))
    assert both.merge(flood).contested


def test_the_recovery_key_is_the_latest_and_does_not_outlive_its_root():
    assert START.extend(ROOT, 1, add=[PHONE]).recovery == RECOVERY.raw
    assert START.extend(ROOT, 1, recovery=NEW_RECOVERY).recovery == HANDED.recovery == NEW_RECOVERY.raw
    assert START.extend(ROOT, 1, successor=NEXT).recovery is None
    thiefs = START.extend(ROOT, 8).extend(ROOT, 9, recovery=key("thief", "X25519").public)
    assert HANDED.merge(thiefs).recovery == NEW_RECOVERY.raw


@pytest.mark.parametrize(
    ("count", "changes"), [(MAX_ENTRIES - 1, 0), (30, MAX_CHANGES)], ids=["many", "large"]
)
def test_a_thief_with_the_old_root_can_neither_fill_nor_swell_the_log(count, changes):
    log, load = HANDED, {"add": (STOLEN,) * changes, "revoke": (LAPTOP.sign,) * changes}
    for wave in range(3):
        flood = verified(FIRST, *(entry(ROOT, time=1_000 * wave + n, **load) for n in range(count)))
        assert says(flood.merge(log)) == says(log.merge(flood))
        log = log.merge(flood)
        assert log.merge(flood) is log
        log = log.extend(NEXT, wave, add=[PHONE])
    assert len(log.entries) == 5 + MAX_VOID
    assert says(KeyLog.verify(log.blocks)) == says(log)
    assert log.is_live(LAPTOP.sign)
    assert log.is_live(PHONE.sign)


def test_void_entries_give_way_when_the_log_is_nearly_full():
    entries = list(HANDED.entries.values())
    while len(entries) < MAX_ENTRIES - 1:
        entries.append(entry(NEXT, parents=entries[-1:], add=(PHONE,)))
    full = verified(*entries, entry(ROOT, add=(STOLEN,))).extend(NEXT, 0, revoke=[PHONE.sign])
    assert states(full) == {LAPTOP: "live", PHONE: "revoked"}
    with pytest.raises(Invalid, match="256 entries"):
        full.extend(NEXT, 0)


@pytest.mark.parametrize("shape", ["dense", "hand-overs", "rivals"])
def test_the_worst_shapes_that_fit_cost_at_most_quadratic_work(monkeypatch, shape):
    entries, roots, size = [FIRST], [ROOT], 0
    while size < keylog.MAX_BYTES and len(entries) <= MAX_ENTRIES:
        roots.append(key(str(len(roots))))
        if shape == "dense":
            entries.append(entry(ROOT, parents=entries))
        else:
            entries.append(
                entry(ROOT, roots[-1]) if shape == "rivals" else entry(*roots[-2:], parents=entries[-1:])
            )
        size = sum(len(each.block) for each in entries)
    with pytest.raises(Invalid, match="at most"):
        verified(*entries)
    steps = itertools.count()
    monkeypatch.setattr(CID, "__hash__", lambda cid: (next(steps), hash(cid.raw))[1])
    monkeypatch.setattr(
        CID, "__eq__", lambda cid, other: (next(steps), isinstance(other, CID) and cid.raw == other.raw)[1]
    )
    log = verified(*entries[:-1])
    assert (len(log.entries), log.contested) == (len(entries) - 1, shape == "rivals")
    assert next(steps) < 5 * MAX_ENTRIES**2


HAND_OVER = entry(ROOT, NEXT)
REFUSED = {
    "nothing": ([], "from 1 to"),
    "a missing parent": ([entry(ROOT)], "lacks an entry"),
    "a stranger's entry": ([FIRST, entry(THIEF)], "not signed by a root"),
    "a device's entry": ([FIRST, entry(key("laptop"))], "not signed by a root"),
    "a successor before its time": ([FIRST, HAND_OVER, entry(NEXT)], "not signed by a root"),
    "an unwilling successor": ([FIRST, entry(ROOT, THIEF, successor=NEXT)], "not signed by its successor"),
    "another person's entry": ([FIRST, entry(ROOT, did=did_key(THIEF.public))], "someone else"),
    "another kind of key": ([entry(ROOT, parents=(), did=did_key(RECOVERY))], "Ed25519"),
    "another kind of DID": ([entry(ROOT, parents=(), did="did:web:example.com")], "did:key"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    entries, reason = REFUSED[name]
    with pytest.raises(Invalid, match=reason):
        verified(*entries)


def test_a_parent_is_named_once():
    with pytest.raises(ValueError, match="distinct"):
        entry(ROOT, parents=[FIRST, FIRST])


def test_another_persons_log_does_not_merge():
    with pytest.raises(Invalid, match="another person's"):
        START.merge(KeyLog.start(THIEF, STOLEN, RECOVERY, 0))
