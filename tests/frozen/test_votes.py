"""We still write and read `votes.json`, it can be rebuilt with none of our code, and no field of it is loose."""

import json
from pathlib import Path

import dag_cbor
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dag import codec, signed
from dag.cid import CID
from dag.errors import Invalid
from governance.checkpoint import follow
from governance.library import Missing
from governance.state import State
from governance.witness import Memory
from tests.frozen import votes
from tests.frozen.test_formats import untagged
from tests.governance.community import START, Replica

TEXT = Path(__file__).with_name("votes.json").read_text(encoding="utf-8")
FROZEN = json.loads(TEXT, object_hook=untagged)


def test_we_write_what_was_frozen():
    assert json.loads(votes.as_json()) == json.loads(TEXT)


@pytest.mark.parametrize("name", votes.SIGNED)
def test_signed_blocks(name):
    vector = FROZEN["signed"][name]
    key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(vector["keys"][0]["secret"]))
    content = {
        "v": 1,
        "type": vector["type"],
        "keys": [key.public_key().public_bytes_raw()],
        "body": vector["body"],
    }
    message = f"passepartout/1/{vector['type']}\n".encode() + dag_cbor.encode(content)
    assert dag_cbor.encode([content, [key.sign(message)]]).hex() == vector["block"]


def test_unsigned_blocks():
    for vector in FROZEN["unsigned"].values():
        assert dag_cbor.encode(vector["value"]).hex() == vector["block"]


def follower():
    replica = Replica(votes.BEN, votes.TOWN.genesis)
    replica.receive(map(bytes.fromhex, FROZEN["history"]), START)
    replica.act(START)
    return replica


def test_the_history_can_be_followed_and_what_was_stored_can_be_read():
    replica, stored = follower(), {name: bytes.fromhex(data) for name, data in FROZEN["stored"].items()}
    assert replica.result(votes.PROPOSAL).count.weights == {votes.ANN.did: 2}
    assert (replica.state.roll.rules.turnout, replica.state.seats) == ("1/4", {votes.BEN.did: 2})
    assert State.decode(stored["state"]) == replica.certified[1].state
    assert Memory.decode(stored["memory"]).boxes[str(votes.PROPOSAL)].events == [
        votes.SIGNED["ballot"][0].cid
    ]


def flips(value):
    """The value with each one of its parts changed."""
    match value:
        case dict():
            yield value | {"more": 1}
            yield from (value | {key: flip} for key in value for flip in flips(value[key]))
        case list():
            yield [*value, *value[:1]] or [CID.of(b"")]
            yield from (
                [*value[:n], flip, *value[n + 1 :]] for n in range(len(value)) for flip in flips(value[n])
            )
        case CID():
            yield CID.of(value.raw)
        case bool() | None:
            yield not value
        case int():
            yield value - 1
        case bytes():
            yield bytes([value[0] ^ 1]) + value[1:]
        case str():
            yield value + "x"


@pytest.mark.parametrize("name", votes.SIGNED)
def test_a_flip_in_any_field_of_a_signed_block_is_refused(name):
    example, _ = votes.SIGNED[name]
    flipped = list(flips(codec.decode(example.block)))
    assert len(flipped) > 10
    for value in flipped:
        with pytest.raises(Invalid):
            signed.verify(codec.encode(value), type(example.body))


def test_a_flip_in_any_field_of_a_checkpoint_is_refused_even_if_it_were_certified():
    replica, before = follower(), State.founded(votes.TOWN.genesis)
    assert len(replica.certified) == 5
    for certified in replica.certified:
        for value in flips(codec.decode(replica.blocks[certified.state.head])):
            replica.receive([block := codec.encode(value)], START)
            with pytest.raises((Invalid, Missing)):
                follow(before, replica.library, CID.of(block))
        before = certified.state
