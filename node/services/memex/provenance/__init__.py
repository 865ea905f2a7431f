"""The models in the owner's notes: checking them against measurements, and giving their envelopes to the gate.

The notes are the only store. Writing to them never changes what the gate enforces: only `Approve` does.
docs/provenance.md is the manual.
"""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, field

from node.actions import Action, Facts, Service
from node.gate import Range

if TYPE_CHECKING:
    from node.context import Context

service = Service("provenance", __name__)

Name = Annotated[str, Meta(min_length=1, max_length=128)]
FileName = Annotated[str, Meta(min_length=1, max_length=4_096)]
Finding = Literal["profile", "parameters", "envelope"]


class Listed(Struct):
    name: str
    file: str
    line: int
    trouble: str | None = None  # why it cannot be read
    predicts: str | None = None
    tolerance: str | None = None
    parameters: dict[str, float] = field(default_factory=dict)
    envelope: dict[str, Range] = field(default_factory=dict)
    sources: dict[str, str] = field(
        default_factory=dict
    )  # of each parameter and input; the model's is under ""
    approved: bool = False  # the gate enforces just this envelope


class Bias(Struct):
    shape: Literal["offset", "trend", "curve"]
    input: str | None
    size: float
    chance: float


class Band(Struct):
    input: str
    low: float
    high: float
    inside: bool
    rows: int
    bias: float
    spread: float


class Comparison(Struct):
    """Errors are predicted less measured, and are in percent if `unit` is "%"."""

    file: str
    line: int
    unit: str
    rows: int  # inside the envelope
    outside: int
    missed: int | None  # None with no tolerance
    rms: float
    noise: float
    biases: list[Bias]
    profile: list[Band]


class Estimate(Struct):
    name: str
    old: float
    new: float
    error: float


class Recalibration(Struct):
    file: str
    line: int
    unit: str
    estimates: list[Estimate]
    fitted: int
    held_out: int
    before: float  # the error of the held-out rows
    after: float
    objection: str | None


class Move(Struct):
    input: str
    end: Literal["low", "high"]
    old: str
    new: str
    rows: int
    stopped: str


class Widening(Struct):
    file: str
    line: int
    moves: list[Move]


class Prediction(Struct):
    file: str
    line: int
    output: str
    value: float
    tolerance: str | None


class Written(Struct):
    model: str
    file: str
    said: str  # in its history
    approved: bool  # false if the gate now enforces another envelope, or none


class Shared(Struct):
    cid: str
    update: bytes
    messages: list[str]


class Trial(Struct):
    """An update, tried on our own measurements inside its envelope."""

    unit: str
    rows: int
    ours: float | None
    theirs: float | None  # None where its formula has no value
    missed: int | None


class Reviewed(Struct):
    cid: str
    model: str
    author: str
    name: str | None  # None unless they are a contact
    time: datetime
    predicts: str | None
    new: bool
    changes: list[str]
    sources: dict[str, str]
    claimed_rows: int
    claimed_rms: float | None
    trial: Trial | None
    doubts: list[str]  # which `force` overrides
    obstacle: str | None  # which nothing does


@service.action("provenance.models", "read", "models:list_models")
class ListModels(Action[list[Listed]]):
    """List the models in the notes, with their formulas, parameters, envelopes and sources."""

    model: Name | None = None


@service.action("provenance.predict", "read", "models:predict")
class Predict(Action[Prediction]):
    """Compute a model at some inputs. Outside its approved envelope, the gate denies this."""

    model: Name
    inputs: Annotated[dict[Name, float], Meta(max_length=64)] = field(default_factory=dict)

    def facts(self, ctx: "Context") -> Facts:
        return {"model": self.model, **{f"param.{name}": repr(value) for name, value in self.inputs.items()}}


@service.action("provenance.approve", "admin", "models:approve")
class Approve(Action[dict[str, Range]]):
    """Have the gate enforce a model's envelope as the notes now give it; or, with `withdraw`, none."""

    model: Name
    withdraw: bool = False


@service.action("provenance.compare", "read", "studies:compare")
class Compare(Action[Comparison]):
    """Compare a model's predictions with its measurements, and tell bias from noise."""

    model: Name


@service.action("provenance.recalibrate", "read", "studies:recalibrate")
class Recalibrate(Action[Recalibration]):
    """Propose new parameters for a model, and check them on held-out measurements. This writes nothing."""

    model: Name


@service.action("provenance.widen", "read", "studies:widen")
class Widen(Action[Widening]):
    """Propose a wider envelope for a model, as far as its predictions held. This writes nothing."""

    model: Name


@service.action("provenance.record", "write", "studies:record")
class Record(Action[Written]):
    """Write a model's bias profile, recalibrated parameters or widened envelope into its note."""

    model: Name
    what: Finding


@service.action("provenance.share", "write", "updates:share")
class Share(Action[Shared]):
    """Sign a model as it stands, without its measurements, and send it to these contacts or groups."""

    model: Name
    to: Annotated[list[Name], Meta(max_length=100)] = field(default_factory=list)


@service.action("provenance.review", "read", "updates:review")
class Review(Action[Reviewed]):
    """Check a signed update, given whole or by its message's id, and try it on our own measurements."""

    update: bytes = b""
    message: Name | None = None


@service.action("provenance.adopt", "admin", "updates:adopt")
class Adopt(Action[Written]):
    """Write an update into the notes. `reviewed` is the end of the CID that its review gave."""

    reviewed: Annotated[str, Meta(min_length=8, max_length=128)]
    update: bytes = b""
    message: Name | None = None
    to: FileName | None = None  # for a model that the notes lack
    force: bool = False
