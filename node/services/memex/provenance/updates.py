"""Signing a model for others, and reviewing and adopting theirs. An update that arrives changes nothing."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from dag.cid import CID
from dag.errors import Invalid
from dag.signed import Signed
from node import org
from node.context import Context, Task
from node.errors import BadInput, HomeTrouble, NotFound
from node.provenance import update, writing
from node.provenance.model import MAX_SOURCE, Measurements, Model
from node.provenance.residuals import rms
from node.provenance.update import Update
from node.provenance.widening import MISSES
from node.services.memex.provenance import Adopt, Review, Reviewed, Share, Shared, Trial, Written
from node.services.memex.provenance.finding import Library, Place, consult, is_approved
from node.services.memex.provenance.studies import timestamp
from node.services.messaging import File, ReadFiles, Send
from node.units import when

WORSE = 1.25  # times our own error, beyond which an update is doubted
ADOPTED = "ADOPTED"  # the property: the last update's CID, author and time


class _Checked(NamedTuple):
    signed: Signed[Update]
    name: str | None  # of its author, if that is a contact or ourselves


async def share(task: Task, action: Share) -> Shared:
    def summary(library: Library) -> tuple[Model, int, float | None]:
        model = (place := library.require(action.model)).model
        with place.explaining():
            rows = _inside(library, model, model)
        return (model, rows.size, _error(rows, model)) if rows else (model, 0, None)

    claims = await consult(task, summary)

    def sign(ctx: Context) -> tuple[bytes, CID]:
        me = ctx.me
        for who in action.to:  # so that a slip in the last name sends nothing to the first
            ctx.directory.require(who)
        data = update.seal(Update(me.did, int(ctx.now * 1000), *claims), me.signer, me.card.log)
        try:
            return data, update.check(data)[0].cid
        except Invalid as error:
            raise HomeTrouble(f"Nobody would accept that update: {error}.", "Use a live device.") from None

    data, cid = await task.transact(sign)
    text = f"My model {action.model}. To review it: passepartout memex provenance review MESSAGE-ID"
    files = [File(f"{action.model}.model", data)]
    return Shared(str(cid), data, [(await task.dispatch(Send(who, text, files))).id for who in action.to])


async def review(task: Task, action: Review) -> Reviewed:
    checked = await task.transact(lambda ctx: _check(ctx, action.update, action.message))
    return await consult(task, lambda library: _review(library, checked, _ours(library, checked)))


async def adopt(task: Task, action: Adopt) -> Written:
    checked = await task.transact(lambda ctx: _check(ctx, action.update, action.message))
    body, cid = checked.signed.body, str(checked.signed.cid)
    if not cid.endswith(action.reviewed):
        raise BadInput("That is not the update that you reviewed.", "Review it again.", code="unreviewed")

    def work(library: Library) -> Written:
        found = _review(library, checked, place := _ours(library, checked))
        if found.obstacle:
            raise BadInput(f"It cannot be adopted: {found.obstacle}.", "Edit the note by hand.", code="unfit")
        if found.doubts and not action.force:
            hint = "To adopt it all the same, add --force."
            raise BadInput(f"It was not adopted: {'; '.join(found.doubts)}.", hint, code="doubted")
        who = checked.name or body.author
        said = f"{timestamp(task)} adopted {cid} from {who}: {'; '.join(found.changes)}"
        mark = {ADOPTED: f"{cid} {body.author} {body.time}"}
        if place:
            file, document, entry = place
            new = _merged(place.model, body.model, who)
            with place.explaining():
                new.check()
            splices = [org.set_properties(document, entry, mark), *writing.revise(document, entry, new, said)]
        else:
            file, new = _destination(library, action.to), body.model
            document = org.read(Path(file), missing_ok=True)
            splices = [writing.introduce(document, new, mark, said)]
        org.rewrite(Path(file), document.data, splices)
        return Written(new.name, file, said, is_approved(library, new))

    return await consult(task, work)


def _check(ctx: Context, data: bytes, message: str | None) -> _Checked:
    if bool(data) == bool(message):
        raise BadInput("Give one update.", "Name either its file or its message.")
    if message:
        files = [file.data for file in ctx.dispatch(ReadFiles(message)) if file.data.startswith(update.MAGIC)]
        if len(files) != 1:
            hint = f"`passepartout show {message} --save DIR` saves its files, to review one by one."
            raise NotFound(f"That message holds {len(files)} updates of a model, not one.", hint)
        data = files[0]
    try:
        signed, log = update.check(data)
        party, own = ctx.directory.get(log.did), log.did == ctx.me.did
        if card := ctx.me.card if own else party.card if party else None:
            update.vouch(signed, card.log.merge(log))  # a thief would leave the revocation out
    except Invalid as error:
        hint = "Ask its author to share it again."
        raise BadInput(f"That update cannot be trusted: {error}.", hint, code="bad_update") from None
    return _Checked(
        signed, ctx.me.name if own else party.name if party and party.state == "contact" else None
    )


def _ours(library: Library, checked: _Checked) -> Place | None:
    return library.get(checked.signed.body.model.name)


def _review(library: Library, checked: _Checked, place: Place | None) -> Reviewed:
    body = checked.signed.body
    ours, theirs = place.model if place else None, body.model
    doubts = [] if checked.name else ["its author is not a contact"]
    obstacle = _obstacle(ours, theirs) if ours else None
    match place.entry.properties.get(ADOPTED, "").split() if place else None:
        case [_, body.author, time] if time.isdecimal() and float(time) > body.time:
            doubts.append("you have adopted a later update of theirs")
    trial = None if obstacle else _trial(library, ours, theirs)
    if trial and trial.theirs is None:
        doubts.append("it has no value at some of your measurements")
    elif trial and trial.theirs and trial.ours is not None and trial.theirs > WORSE * trial.ours:
        doubts.append("it predicts your measurements worse than your own parameters do")
    if trial and trial.missed and trial.missed > MISSES * trial.rows:
        doubts.append(f"it misses {trial.missed} of your {trial.rows} measurements inside its envelope")
    return Reviewed(
        str(checked.signed.cid),
        theirs.name,
        body.author,
        checked.name,
        when(body.time / 1000),
        theirs.predicts,
        new=ours is None,
        changes=writing.changes(ours, theirs),
        sources=theirs.sources,
        claimed_rows=body.rows,
        claimed_rms=body.rms,
        trial=trial,
        doubts=doubts,
        obstacle=obstacle,
    )


def _obstacle(ours: Model, theirs: Model) -> str | None:
    same = (
        ours.formula.means(theirs.formula)
        if ours.predicts and theirs.predicts
        else ours.predicts == theirs.predicts
    )
    if not same or ours.parameters.keys() != theirs.parameters.keys():
        return "its formula or its list of parameters is not yours, so its numbers mean something else"
    return None if writing.changes(ours, theirs) else "your note already says the same"


def _trial(library: Library, ours: Model | None, theirs: Model) -> Trial | None:
    """By our own tolerance: theirs could be as lax as they please."""
    new = _merged(ours, theirs, "") if ours else theirs
    try:
        if not (rows := _inside(library, ours or theirs, new)):
            return None
    except Invalid as error:
        raise BadInput(
            f"It cannot be tried: {error}.", "Thin out the measurements.", code="too_large"
        ) from None
    missed = int((~(np.abs(rows.against(new)) <= new.allowed)).sum()) if new.allowed else None
    return Trial(
        "%" * new.relative, rows.size, _error(rows, ours) if ours else None, _error(rows, new), missed
    )


def _inside(library: Library, measured: Model, bounded: Model) -> Measurements | None:
    """One model's measurements that lie in another's envelope, as far as their columns tell."""
    if not measured.predicts:
        return None
    rows = library.measurements(measured)
    rows = rows.only(
        rows.within({name: each for name, each in bounded.ranges.items() if name in rows.inputs})
    )
    return rows if rows.size else None


def _error(rows: Measurements, model: Model) -> float | None:
    return found if math.isfinite(found := rms(rows.against(model))) else None


def _merged(ours: Model, theirs: Model, who: str) -> Model:
    """Their numbers, credited to them. Our tolerance stays, as does a limit on an input that they leave free."""

    def credit(source: str) -> str:
        return ": ".join(filter(None, [who, source]))[:MAX_SOURCE]

    parameters = {
        name: replace(ours.parameters[name], value=each.value, source=credit(each.source))
        for name, each in theirs.parameters.items()
        if each.value != ours.values[name]
    }
    envelope = {
        name: replace(each, source=credit(each.source))
        for name, each in theirs.envelope.items()
        if each.range != ours.ranges.get(name)
    }
    return replace(ours, parameters=ours.parameters | parameters, envelope=ours.envelope | envelope)


def _destination(library: Library, file: str | None) -> str:
    hint = "Add --to FILE, an Org file in a folder that the memex indexes."
    if not file:
        raise BadInput("Your notes have no model of that name.", hint)
    path = Path(file).resolve()
    inside = any(path.is_relative_to(Path(root.folder).resolve()) for root in library.sight.roots)
    if not (Path(file).is_absolute() and inside and path.suffix == ".org" and library.sight.allows(file)):
        raise BadInput(f"The memex would not find a model in {file}.", hint)
    return file
