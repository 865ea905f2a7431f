"""`memex provenance`."""

import math
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from node import units
from node.actions import Action
from node.cli import session, shell
from node.errors import BadInput
from node.market import sweep_files
from node.services.memex import provenance as actions
from node.services.memex.provenance import Comparison, Listed, Recalibration, Reviewed, Widening, Written

T = TypeVar("T")

MAX_UPDATE = 2 << 20  # bytes read; the node applies the exact limit
REVIEWED = 12  # characters at the end of a CID

_COMMAND = "passepartout memex provenance"

_write = click.option("--write", is_flag=True, help="Also write it into the model's note.")


@click.group(cls=shell.Group)
def provenance() -> None:
    """Check models against measurements, and hold computations to their envelopes."""


@provenance.command("list")
@click.argument("model", required=False)
def list_(model: str | None) -> None:
    """Show the models in your notes, with their parameters, envelopes and sources."""
    none = "Your notes have no model. docs/provenance.md shows how to write one."
    shell.emit(session.call(actions.ListModels(model)), lambda found: _models(found) if found else none)


@provenance.command()
@click.argument("model")
@click.argument("inputs", nargs=-1, metavar="NAME=NUMBER...")
def predict(model: str, inputs: Sequence[str]) -> None:
    """Compute MODEL. Outside its approved envelope, the gate denies this."""
    found = session.call(actions.Predict(model, _numbers(inputs)))
    shell.emit(found, lambda _: f"{found.output} = {found.value:.6g}")


def _numbers(pairs: Sequence[str]) -> dict[str, float]:
    try:
        found = {name: float(value) for name, _, value in (pair.partition("=") for pair in pairs)}
    except ValueError:
        found = {}
    if len(found) < len(pairs) or not all(map(math.isfinite, found.values())):
        raise BadInput("Those inputs cannot be read.", "Give each once, like length=0.5.")
    return found


@provenance.command()
@click.argument("model")
@click.option("--withdraw", is_flag=True, help="Have the gate stop limiting it.")
def approve(model: str, withdraw: bool) -> None:
    """Have the gate enforce MODEL's envelope, as its note now gives it."""
    ranges = session.call(actions.Approve(model, withdraw))
    limits = ", ".join(f"{name} is {allowed}" for name, allowed in ranges.items())
    said = (
        f"The gate now denies {model} unless {limits}." if ranges else f"The gate no longer limits {model}."
    )
    shell.emit(ranges, lambda _: said)


@provenance.command()
@click.argument("model")
@_write
def compare(model: str, write: bool) -> None:
    """Compare MODEL's predictions with its measurements: is the error bias, or noise?"""
    _study(session.call(actions.Compare(model)), _comparison, actions.Record(model, "profile"), write)


@provenance.command()
@click.argument("model")
@_write
def recalibrate(model: str, write: bool) -> None:
    """Fit MODEL's parameters again, and check them on held-out measurements."""
    found = session.call(actions.Recalibrate(model))
    _study(found, _recalibration, None if found.objection else actions.Record(model, "parameters"), write)


@provenance.command()
@click.argument("model")
@_write
def widen(model: str, write: bool) -> None:
    """Widen MODEL's envelope as far as its predictions held."""
    found = session.call(actions.Widen(model))
    moves = any(each.new != each.old for each in found.moves)
    _study(found, _widening, actions.Record(model, "envelope") if moves else None, write)


@provenance.command()
@click.argument("model")
@click.option("--to", multiple=True, metavar="WHO", help="A contact or a group. Repeatable.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write it to a file.")
def share(model: str, to: Sequence[str], output: Path | None) -> None:
    """Sign MODEL's parameters, envelope and sources, for others to review. Your measurements stay here."""
    if not (to or output):
        raise click.UsageError("Give --to WHO or --output FILE.")
    shared = session.call(actions.Share(model, list(to)))
    said = [f"Signed {shared.cid}.", *(f"Queued for {who}." for who in to)]
    if output:
        sweep_files.write(output, shared.update)
        said.append(f"Wrote {output}. Its reader runs: {_COMMAND} review {output}")
    shell.emit({"cid": shared.cid, "messages": shared.messages}, lambda _: said)


@provenance.command()
@click.argument("update")
def review(update: str) -> None:
    """Check who signed an UPDATE, a file or a message's id, and try it on your own measurements."""
    shell.emit(session.call(actions.Review(*_source(update))), lambda found: _review(found, update))


@provenance.command()
@click.argument("update")
@click.option("--reviewed", required=True, metavar="CID", help="As `review` printed it.")
@click.option(
    "--to", type=click.Path(dir_okay=False, resolve_path=True), help="The Org file for a new model."
)
@click.option("--force", is_flag=True, help="Despite the review's doubts.")
def adopt(update: str, reviewed: str, to: str | None, force: bool) -> None:
    """Write a reviewed UPDATE into your notes. The gate's envelope stays until you `approve`."""
    shell.emit(session.call(actions.Adopt(reviewed, *_source(update), to, force)), _written)


def _source(update: str) -> tuple[bytes, str | None]:
    is_message = update.isalnum() and not Path(update[:200]).exists()
    return (b"", update) if is_message else (session.read_file(update, MAX_UPDATE), None)


def _study(
    found: T, render: Callable[[T], Iterable[str]], record: Action[Written] | None, write: bool
) -> None:
    written = session.call(record) if record and write else None
    ending = _written(written) if written else ["Add --write to keep that in the note."] if record else []
    whole: dict[str, Any] = msgspec.to_builtins(found) | {"written": written}
    shell.emit(whole, lambda _: [*render(found), *ending])


def _written(written: Written) -> Iterable[str]:
    yield f"Wrote that to {written.file}."
    if not written.approved:
        yield f"The gate does not have this envelope yet. Next: {_COMMAND} approve {written.model}"


def _models(found: list[Listed]) -> Iterator[str]:
    for each in found:
        yield shell.one_line(f"{each.file}:{each.line}: {each.name}: {each.trouble or each.predicts or ''}")
        claims = {"": each.tolerance and f"within {each.tolerance}", **each.parameters, **each.envelope}
        rows = [
            (name, "" if claim is None else str(claim), each.sources.get(name, ""))
            for name, claim in claims.items()
        ]
        yield from (f"  {line}" for line in shell.table(rows) if line)
        if not (each.approved or each.trouble):
            yield f"  The gate does not have this envelope. Next: {_COMMAND} approve {each.name}"


def _comparison(found: Comparison) -> Iterator[str]:
    unit = found.unit
    missed = "" if found.missed is None else f"; {found.missed:,} miss the tolerance"
    yield f"{found.rows:,} measurements inside the envelope{missed}. {found.outside:,} lie outside."
    yield f"Predictions are off by {found.rms:.2g}{unit} (root mean square). Noise is {found.noise:.2g}{unit}."
    for bias in found.biases:
        up = bias.size > 0
        what = {
            "offset": f"predictions are too {'high' if up else 'low'}",
            "trend": f"the error {'rises' if up else 'falls'} with {bias.input}",
            "curve": f"the error curves with {bias.input}",
        }[bias.shape]
        chance = "p < 1e-9" if bias.chance < 1e-9 else f"p = {bias.chance:.1g}"
        yield f"Bias: {what} ({abs(bias.size):.2g}{unit}, {chance})."
    if not found.biases:
        yield "No bias stands out from the noise."
    rows = [
        (
            each.input,
            f"{each.low:g} to {each.high:g}",
            f"{each.rows:,} rows",
            f"{each.bias:+.2g}{unit}",
            "" if each.inside else "outside",
        )
        for each in found.profile
    ]
    yield from (f"  {line}" for line in shell.table(rows))


def _recalibration(found: Recalibration) -> Iterator[str]:
    yield from shell.table([(e.name, f"{e.old} -> {e.new}", f"+/- {e.error:.2g}") for e in found.estimates])
    errors = f"{found.before:.2g}{found.unit} to {found.after:.2g}{found.unit}"
    yield f"Fitted on {found.fitted:,} rows. On {found.held_out:,} held out, the error goes from {errors}."
    if found.objection:
        yield f"The old parameters stay: {found.objection}."


def _widening(found: Widening) -> Iterator[str]:
    for each in found.moves:
        change = f"stays at {each.old}" if each.new == each.old else f"moves from {each.old} to {each.new}"
        yield f"The {each.end} end of {each.input} {change}: {each.rows:,} rows held, and {each.stopped}."
    if not found.moves:
        yield "Nothing was measured beyond the envelope, one input at a time."


def _review(found: Reviewed, update: str) -> Iterator[str]:
    yield f"{found.model}, signed by {found.name or 'a stranger'} ({found.author}), {units.show_moment(found.time)}"
    said = [found.predicts or "It has no formula.", *found.changes]
    said += [f"Their source for {name or 'it'}: {source}" for name, source in found.sources.items()]
    yield from (f"  {shell.one_line(line)}" for line in said)
    yield f"They say that they have {found.claimed_rows:,} measurements inside its envelope."
    if (trial := found.trial) and trial.theirs is not None:
        ours = "" if trial.ours is None else f"; your own model's is {trial.ours:.2g}{trial.unit}"
        yield f"On {trial.rows:,} of yours, its error is {trial.theirs:.2g}{trial.unit}{ours}."
    elif not (trial or found.obstacle):
        yield "You have none there to try it on."
    yield from (f"Doubt: {doubt}." for doubt in found.doubts)
    if found.obstacle:
        yield f"It cannot be adopted: {found.obstacle}."
    else:
        more = " --to FILE" * found.new
        yield f"Next: {_COMMAND} adopt {shlex.quote(update)} --reviewed {found.cid[-REVIEWED:]}{more}"
