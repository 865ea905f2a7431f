"""Submitting and cancelling. An input names a job, and a job that will do for it is never made twice."""

from dag import codec
from dag.blob import Blob
from dag.cid import CID, RAW
from dag.errors import Invalid
from node.compute import PROFILE, Limits
from node.context import Context
from node.errors import BadInput, NotFound
from node.market.formats import Answer, Job
from node.services.market import Batch, Cancel, Submit, buying, contents, jobs, offering, rows, sellers, views
from node.services.market.contents import OURS
from node.services.market.jobs import Errand, Staffing, Terms
from node.services.transfer import Uploaded
from node.units import counted

MAX_ENTRIES = 100_000  # inputs of one batch

_SUBMITTING = b"submitting"  # the user of what has yet to be given to a job
_TO_DO = {"done": 0, "running": 0, "waiting": 1, "stopped": 2}


def submit(ctx: Context, action: Submit) -> Batch:
    if not action.inputs:
        raise BadInput("There is no input to run the job on.", "Give at least one, which may be empty.")
    stated = {"fuel": action.fuel, "memory": action.memory, "output": action.output}
    limits = Limits(**{name: value for name, value in stated.items() if value is not None})
    module, script = _keep(ctx, action.module), None if action.script is None else _keep(ctx, action.script)
    rest = (limits.fuel, limits.memory, limits.output, action.model, action.parameters)
    try:
        wanted = {
            each.name: Job(1, PROFILE, module, script, _keep(ctx, each.data), *rest) for each in action.inputs
        }
        works = {name: _work(ctx, job) for name, job in wanted.items()}
    except Invalid as error:
        raise BadInput(
            f"That job cannot be run: {error}.", "Change it, or split the work into more jobs."
        ) from None

    staffing = _staffing(ctx, action)
    naming = action.key if action.key is not None else [works, staffing, stated, action.max_cost]
    batch = _id(
        ctx.random(32) if action.again and action.key is None else ctx.sealer.name(codec.encode(naming))
    )
    flexible, earlier = action.fuel is None, Terms.get(ctx, batch)
    money = (action.max_cost, action.patience, limits.fuel, flexible, earlier.appetite if earlier else 0)
    terms = Terms(batch, action.label, action.note, ctx.now, staffing, *money)
    terms.save(ctx)
    needs = [_enter(ctx, terms, name, job, works[name], again=action.again) for name, job in wanted.items()]
    if any(needs):
        _require_providers(ctx, action, staffing)
    if (
        ctx.db.execute("SELECT count(*) FROM market_entries WHERE batch = ?", (batch,)).fetchone()[0]
        > MAX_ENTRIES
    ):
        raise BadInput(
            f"A sweep may have at most {MAX_ENTRIES:,} inputs.", "Split them into several folders."
        )
    contents.release(ctx, _SUBMITTING)
    buying.fill(ctx)
    return views.batch(ctx, terms)


def _id(seed: bytes) -> str:
    return str(CID.of(seed, RAW))


def _work(ctx: Context, job: Job) -> bytes:
    """What a job is known by. To change this is to have every sweep that is resumed paid for again.

    It leaves out what can change while the user asks for the same: the limits, the engine's release, and a
    script's interpreter, of which no two builds are alike.
    """
    return ctx.sealer.name(codec.encode([1, job.script or job.module, job.input, job.model, job.parameters]))


def _keep(ctx: Context, data: bytes | Uploaded) -> Blob:
    if isinstance(data, bytes):
        return contents.add(ctx, _SUBMITTING, OURS, data)
    blob = ctx.uploads.finish(data.upload, data.size)
    ctx.chunks.hold(contents.use(ctx, _SUBMITTING, OURS, blob), blob, reuse=True)
    ctx.uploads.drop(data.upload)
    return blob


def _staffing(ctx: Context, action: Submit) -> Staffing:
    named = sorted({offering.person(ctx, who).did for who in action.providers})
    if action.replicas:
        return Staffing(action.replicas, min(2, action.replicas + action.local), action.local, named)
    if action.local:
        return Staffing(len(named[:1]), 1 + bool(named), True, named)
    return Staffing(2, 2, False, named)


def _require_providers(ctx: Context, action: Submit, staffing: Staffing) -> None:
    if not staffing.replicas:
        return
    standings = {each.party.did: each for each in sellers.standings(ctx)}
    hint = (
        "A provider runs `passepartout market offer --price N`, and `passepartout market offers` then lists it. "
        "With --local the job runs here."
    )
    for who in action.providers:
        if (party := offering.person(ctx, who)).did not in standings:
            raise NotFound(f"{party.name} has made you no offer.", hint, code="no_provider")
    usable = [
        each
        for did, each in standings.items()
        if each.offer.profile == PROFILE
        and (did in staffing.providers if action.providers else not each.cheated)
    ]
    if not usable:
        said = "".join(
            f" {each.party.name}: {sellers.obstacle(each)}"
            for each in standings.values()
            if sellers.obstacle(each)
        )
        raise NotFound(f"Nobody offers to run your jobs.{said}", hint, code="no_provider")
    if len(usable) < (action.replicas or 1):
        message = f"You asked for {action.replicas} replicas, and have {counted(len(usable), 'provider')}."
        raise NotFound(
            message, "Leave out --replicas: one provider's answer is then checked here.", code="no_provider"
        )


def _enter(ctx: Context, terms: Terms, name: str, job: Job, work: bytes, *, again: bool) -> bool:
    """Give an input its job, and say whether that has yet to be ordered."""
    key = ctx.sealer.name(name.encode())
    query = "SELECT job FROM market_entries WHERE batch = ? AND key = ?"
    (before,) = ctx.db.execute(query, (terms.id, key)).fetchone() or (None,)
    source = "market_jobs WHERE work = ? AND batch = coalesce(?, batch) ORDER BY rowid DESC"
    alike = rows.select(ctx, Errand, source, work, terms.id if again else None)
    usable = [each for each in alike if _will_do(ctx, each, job, terms.staffing, its_own=each.id == before)]
    errand = min(usable, key=lambda each: (_TO_DO[each.stage], each.id != before), default=None)
    if not errand or _TO_DO[errand.stage]:  # it goes on under these terms, and this batch pays
        number, earlier = (errand.id, len(errand.orders(ctx))) if errand else (_id(ctx.random(32)), 0)
        errand = Errand(number, work, terms.id, job, terms.staffing, ctx.now, earlier=earlier)
        errand.save(ctx)
        for blob in job.blobs:
            contents.use(ctx, errand.id.encode(), OURS, blob)
    ctx.db.execute(
        "INSERT INTO market_entries VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET job = ?3",
        (terms.id, key, errand.id, rows.seal(ctx, name)),
    )
    if before and before != errand.id:
        _abandon(ctx, before)
    return errand.stage == "waiting"


def _will_do(ctx: Context, errand: Errand, job: Job, wanted: Staffing, *, its_own: bool) -> bool:
    """A sweep keeps its own answers even if it goes on with other providers."""
    run = errand.run
    if not run:
        return its_own or errand.stage == "stopped" or _is_as_strict(errand.staffing, wanted)
    if not _stands(run.answer, errand.job, job):
        return False
    if its_own:
        return True
    right = {each.order.provider for each in errand.orders(ctx) if each.verdict == "right"}
    right &= set(wanted.providers or right)
    here = errand.own is not None and errand.own.answer == run.answer
    return (
        here >= wanted.here
        and len(right) >= bool(wanted.replicas)
        and len(right) + here >= max(wanted.needed, wanted.replicas)
    )


def _is_as_strict(has: Staffing, wanted: Staffing) -> bool:
    """Whether they check an answer alike, and the same people may run it, or fewer."""
    is_within = not wanted.providers or (bool(has.providers) and {*has.providers} <= {*wanted.providers})
    return is_within and (has.replicas, has.needed, has.here) == (wanted.replicas, wanted.needed, wanted.here)


def _stands(answer: Answer, ran: Job, wanted: Job) -> bool:
    """Whether an answer holds under other limits. A success is kept when they are raised."""
    if answer.status == "ok":
        return answer.fits(wanted) and ran.memory <= wanted.memory
    enough_fuel = ran.fuel == wanted.fuel if answer.status == "out-of-fuel" else answer.fuel <= wanted.fuel
    return answer.conclusive and enough_fuel and (ran.memory, ran.output) == (wanted.memory, wanted.output)


def _abandon(ctx: Context, job: str) -> None:
    """Stop and erase a job that no input names any more. What it cost stays on the books."""
    errand = Errand.get(ctx, job)
    if not errand or ctx.db.execute("SELECT 1 FROM market_entries WHERE job = ?", (job,)).fetchone():
        return
    if not errand.has_ended:
        buying.stop(ctx, errand, "cancelled", "")
    ctx.db.execute("DELETE FROM market_jobs WHERE id = ?", (job,))
    contents.release(ctx, job.encode())


def cancel(ctx: Context, action: Cancel) -> Batch:
    found = jobs.find(ctx, action.id)
    terms = found if isinstance(found, Terms) else found.terms(ctx)
    errands = jobs.of_batch(ctx, terms.id)
    if action.forget and isinstance(found, Errand) and len(errands) > 1:
        raise BadInput("One job of a sweep cannot be forgotten alone.", f"Name the sweep: {terms.id}.")
    for errand in [found] if isinstance(found, Errand) else errands:
        if not errand.has_ended and errand.batch == terms.id:
            buying.stop(ctx, errand, "cancelled", "You cancelled it.")
    report = views.batch(ctx, terms)
    if action.forget:
        _forget(ctx, terms, errands)
    buying.fill(ctx)
    return report


def _forget(ctx: Context, terms: Terms, errands: list[Errand]) -> None:
    ctx.db.execute("DELETE FROM market_entries WHERE batch = ?", (terms.id,))
    for errand in errands:
        _abandon(ctx, errand.id)
    for errand in rows.select(
        ctx, Errand, "market_jobs WHERE batch = ?", terms.id
    ):  # other batches need these
        (errand.batch,) = ctx.db.execute(
            "SELECT batch FROM market_entries WHERE job = ?", (errand.id,)
        ).fetchone()
        errand.save(ctx)
    ctx.db.execute("UPDATE market_purchases SET batch = '' WHERE batch = ?", (terms.id,))
    ctx.db.execute("DELETE FROM market_batches WHERE id = ?", (terms.id,))
