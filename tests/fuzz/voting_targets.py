"""What the voting service reads: parcels from other members, a voter's choices, and a community's gate rule."""

from dag import codec
from governance.events import Comment
from node.errors import BadInput
from node.services.voting import choices, offers, wire
from node.services.voting.blocks import label_of
from tests.fuzz.registry import target, text
from tests.governance.community import Person, found, motion

ANN = Person("ann")
GENESIS = found([ANN], 1)
RANKED = motion(0, method="ranked", options=("Oak", "Pine", "10"))
BLOCKS = [GENESIS.block, *ANN.log.blocks, ANN.event(GENESIS.cid, Comment(GENESIS.cid, "Hello")).block]


@target(codec.encode(wire.Parcel(1, 0, BLOCKS)))
def fuzz_community_parcel(data):
    return [label_of(GENESIS.cid, block) for block in codec.decode_as(data, wire.Parcel).blocks]


@target("2 1=3", "oak\nnone\n#3")
def fuzz_ballot_choices(data):
    try:
        grades = choices.grades(RANKED, text(data).split("\n"))
    except BadInput:
        return False
    assert len(grades) == len(RANKED.options)
    return choices.words(RANKED, grades)


@target('(forbid quiet "Not now." :when (= action "gov.comment"))')
def fuzz_offered_rule(data):
    try:
        return offers.checked(data.decode(errors="replace"))
    except BadInput:
        return False
