"""What a proof shows, what it hides, and that no part of it can be changed."""

import base64
import copy
import hashlib
import json
import re

import pytest

from dag.bases import to_base64
from identity.keylog import KeyLog
from identity.keys import SecretKey
from identity.phrase import Sheet
from node import BadInput, NotFound
from node.proof.verify import verify
from node.services.messaging import File
from tests.node.people import settle

TEXT, PDF = "yes, at 5 o'clock", b"%PDF the contract"
HELD = [("contract.pdf", hashlib.sha256(PDF).hexdigest())]
CLAIMS = {
    "tsa": "time",
    "from": "from",
    "to": "to",
    "content": "content",
    "checkable": "content",
    "time": "time",
    "receipts": "receipt",
}


@pytest.fixture
async def sent(alice, bob):
    sent = await alice.send("bob", TEXT, files=[File("contract.pdf", PDF)], notarize=True)
    await bob.sync()
    return sent.id


def everything_in(proof):
    """The file, and all that its base64 decodes to."""
    return proof + b"".join(map(base64.b64decode, re.findall(rb'"((?:[\w+/=]{4}){8,})"', proof)))


async def test_by_default_it_shows_who_to_whom_and_when_and_hides_the_content(relay, alice, bob, sent):
    proof = await alice.prove(sent)  # which fetches the receipt that waits for her
    verdict = verify(proof, trust=[relay.notary_key], require=["time", "receipt"])
    assert (verdict.valid, verdict.id, verdict.sender, verdict.to) == (True, sent, alice.did, bob.did)
    assert (verdict.content, verdict.files, verdict.received, verdict.notarized.trusted) == (
        None,
        None,
        True,
        True,
    )
    assert verdict.claimed_time <= verdict.notarized.time <= verdict.receipts[0].notarized.time
    revealing = json.loads(await alice.prove(sent, reveal_content=True))["content"]
    assert not [shown for shown in revealing.values() if shown["salt"].encode() in proof]
    for secret in (TEXT.encode(), b"contract", HELD[0][1].encode()):
        assert secret not in everything_in(proof)
    assert verify(proof, text=TEXT).failed.claim == "content"  # not even the right guess can be tested


async def test_a_time_is_trusted_only_under_a_key_that_the_verifier_names(new_relay, alice, sent):
    proof, other = await alice.prove(sent), await new_relay("other")
    assert verify(proof, trust=[other.notary_key]).notarized.trusted is False
    assert verify(proof, require=["time"]).failed.claim == "time"


async def test_it_claims_nothing_that_it_cannot_show(alice, bob):
    sent = await alice.send("bob", "unread")
    proof = await alice.prove(sent.id)
    verdict = verify(proof)
    assert (verdict.valid, verdict.to, verdict.received, verdict.notarized) == (True, bob.did, None, None)
    assert verify(proof, require=["receipt"]).failed.claim == "receipt"
    assert verify(await alice.prove(sent.id, notarize=True)).notarized


async def test_notarizing_again_keeps_the_first_time(alice, sent):
    first = json.loads(await alice.prove(sent))["time"]
    assert json.loads(await alice.prove(sent, notarize=True))["time"] == first


async def test_hiding_the_recipient_drops_their_receipt_and_key_log(alice, bob, sent):
    proof = await alice.prove(sent, hide_recipient=True)
    assert (verify(proof).valid, verify(proof).to, verify(proof).received) == (True, None, None)
    assert bob.did.encode() in everything_in(await alice.prove(sent))
    assert bob.did.encode() not in everything_in(proof)


async def test_checkable_lets_a_holder_test_the_content(alice, sent):
    proof = await alice.prove(sent, checkable=True)
    assert TEXT.encode() not in everything_in(proof)
    assert b"contract" not in everything_in(proof)
    assert (verify(proof).content, verify(proof, text=TEXT, files=HELD).matched) == (
        None,
        ["text", "contract.pdf"],
    )
    assert verify(proof, text=TEXT + " ").failed.claim == "content"
    assert verify(proof, files=[("other", "0" * 64)]).failed.claim == "content"


async def test_the_recipient_can_reveal_the_content(alice, bob, sent):
    verdict = verify(await bob.prove(sent, reveal_content=True), files=HELD)
    assert (verdict.sender, verdict.content, verdict.received) == (alice.did, TEXT, True)
    assert [(file.name, file.sha256) for file in verdict.files] == HELD


async def test_forgotten_content_leaves_the_rest_provable(alice, bob, sent):
    await alice.forget(sent)
    assert verify(await alice.prove(sent)).to == bob.did
    with pytest.raises(NotFound, match="forgotten"):
        await alice.prove(sent, checkable=True)


def places(value, path=()):
    if path:
        yield path, value
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, member in members:
        yield from places(member, (*path, key))


def replaced(whole, path, other):
    """A copy with `other` in one place, or for `...` with nothing there."""
    changed = parent = copy.deepcopy(whole)
    for key in path[:-1]:
        parent = parent[key]
    if other is ...:
        del parent[path[-1]]
    else:
        parent[path[-1]] = other
    return changed


def others(value):
    """Things to put in a value's place. Every character of a string is changed in turn."""
    if isinstance(value, str):
        step = 1 + len(value) // 60
        spots = {*range(0, len(value), step), *range(len(value))[-4:]}
        yield from (value[:n] + ("B" if value[n] == "A" else "A") + value[n + 1 :] for n in sorted(spots))
        yield from (value[:-1], value + "A", value + "\n", "\ud800")
    if isinstance(value, int):
        yield from (value + 1, value - 1, 2**70, True, value + 0.5)
    if isinstance(value, list):
        yield from ([*value, *value[-1:]], value[:-1], value[::-1], [*value, "AAAA"])
    if isinstance(value, dict):
        yield {**value, "note": "trust me"}
    yield from (None, 7, "x", [], {})


@pytest.mark.long
@pytest.mark.parametrize("options", [{}, {"reveal_content": True}, {"checkable": True}], ids=str)
async def test_changing_or_dropping_any_field_fails_and_names_its_claim(alice, bob, sent, options):
    await settle(alice, bob)
    proof, tried = json.loads(await alice.prove(sent, **options)), 0
    assert verify(json.dumps(proof, sort_keys=True).encode("utf-16")).valid
    for path, value in places(proof):
        for other in [*others(value), ...]:
            if other == value and type(other) is type(value):
                continue
            verdict = verify(json.dumps(replaced(proof, path, other)).encode())
            assert not verdict.valid, (path, other)
            assert verdict.sender is verdict.to is verdict.notarized is None
            if path[0] in CLAIMS:
                assert verdict.failed.claim == CLAIMS[path[0]], (path, other)
            tried += 1
    assert tried > 1_000


async def test_parts_of_another_true_proof_do_not_fit(alice, bob, sent):
    second = await alice.send("bob", "no", notarize=True)
    await settle(bob, alice)
    one, two = [json.loads(await alice.prove(each, reveal_content=True)) for each in (sent, second.id)]
    for part in ("to", "content", "time", "receipts"):
        assert verify(json.dumps({**one, part: two[part]}).encode()).failed.claim == CLAIMS[part]
    assert verify(json.dumps({**one, "time": one["receipts"][0]["time"]}).encode()).failed.claim == "time"


async def test_the_key_log_that_a_proof_rests_on_is_reported(town, alice, sent):
    proof = json.loads(await alice.prove(sent))
    root = Sheet.parse(town.sheet("alice")).phrase.root
    me = await alice.inside(lambda ctx: ctx.me)

    def resting_on(log):
        proof["from"]["key_log"] = {
            "heads": list(map(str, log.heads)),
            "entries": list(map(to_base64, log.blocks)),
        }
        return verify(json.dumps(proof).encode())

    revoked = me.card.log.extend(root, 0, revoke=[me.device])
    assert (resting_on(me.card.log).signer.revoked, resting_on(revoked).signer.revoked) == (False, True)
    assert resting_on(revoked).signer.key_log == [str(revoked.heads[0])]
    rivals = [me.card.log.extend(root, 0, successor=SecretKey.generate("Ed25519")) for _ in range(2)]
    assert (
        "contested" in resting_on(KeyLog.verify(list({*rivals[0].blocks, *rivals[1].blocks}))).failed.reason
    )


async def test_what_is_not_a_whole_proof_is_bad_input(alice, sent):
    proof = await alice.prove(sent)
    twice = proof.replace(b'"version": 1', b'"version": 1, "version": 1')
    for data in (b"", proof[:-200], twice, b"\xff\x00", b"[" * 100_000, b'{"a": 1}', b"7"):
        with pytest.raises(BadInput):
            verify(data)
