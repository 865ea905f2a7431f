"""A model as one person vouches for it: a file that anyone can check, whoever passed it on.

    file = MAGIC + {"update": signed block, "log": [the author's key log]}

It carries the model and a summary of its evidence, never the measurements.
"""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from dag import codec, signed
from dag.errors import Invalid
from dag.signed import Body, Count, Did, Signed, Signer
from identity.keylog import KeyLog
from node.provenance.model import Model

MAGIC = b"passepartout/1/model-update\n"
MAX_UPDATE = 1 << 20  # bytes


class Update(Body, frozen=True):
    TYPE: ClassVar[str] = "model-update"

    author: Did
    time: Annotated[int, Meta(ge=0, lt=2**47)]  # milliseconds, by the author's clock
    model: Model
    rows: Count  # of the author's measurements, inside the envelope
    rms: Annotated[float, Meta(ge=0)] | None  # their error


class _File(Struct, forbid_unknown_fields=True):
    update: bytes
    log: list[bytes]


def seal(update: Update, signer: Signer, log: KeyLog) -> bytes:
    return MAGIC + codec.encode(_File(signed.sign(update, signer).block, log.blocks))


def check(data: bytes) -> tuple[Signed[Update], KeyLog]:
    """Raises `Invalid` unless the model is well formed, and its author's own key log vouches for the signature."""
    if not data.startswith(MAGIC):
        raise Invalid("this is not a model's update")
    file = codec.decode_as(data[len(MAGIC) :], _File, limit=MAX_UPDATE)
    update, log = signed.verify(file.update, Update), KeyLog.verify(file.log)
    vouch(update, log)
    update.body.model.check()
    return update, log


def vouch(update: Signed[Update], log: KeyLog) -> None:
    """A time in an update is only a claim, so nothing signed by a revoked device counts."""
    if log.did != update.body.author or log.contested or not log.is_live(update.key):
        raise Invalid("it is not signed by a live device of the author that it names")
