"""Looking for trouble. Every finding that is not well says what to do about it."""

import asyncio
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from node.context import Context, Task
from node.errors import about_proxies
from node.gate import shipped
from node.registry import Registry
from node.services.gate import CheckGateLog, LogCheck
from node.services.home import Diagnose, Finding, backup, trade
from node.services.messaging import CountMessages, ListOutbox
from node.services.mirror import GetMirrorStatus
from node.services.oracle import Examined, ExamineModel, ListPending, Waiting
from node.services.post import Probe, Probed
from node.state.relays import Relay
from node.units import DAY, HOUR, MINUTE, counted, show_duration, show_size

LOW_SPACE = 100 << 20  # bytes
MAX_SKEW = 2 * MINUTE
STALE_QUEUED, STALE_RELAYED = HOUR, 7 * DAY


async def diagnose(task: Task, action: Diagnose) -> list[Finding]:
    relays = await task.transact(lambda ctx: ctx.relays.listed())
    probes = await asyncio.gather(*(task.dispatch(Probe(relay.url)) for relay in relays))
    (soundness,) = await task.survey(lambda db: db.execute("PRAGMA quick_check(1)").fetchone())
    home = await task.transact(lambda ctx: list(_home(ctx, soundness)))
    rest = await task.transact(lambda ctx: [*_outbox(ctx), *_forks(ctx), _sheet(ctx), *_set_aside(ctx)])
    return [
        *home,
        _clock(probes),
        *_relays(relays, probes),
        *rest,
        *await task.transact(lambda ctx: list(trade.findings(ctx))),
        *backup.findings(await task.dispatch(GetMirrorStatus()), task.node.world.clock()),
        _gate(await task.dispatch(CheckGateLog())),
        *await task.transact(lambda ctx: list(_policy(ctx))),
        *_pending((await task.dispatch(ListPending())).items),
        *_model(await task.dispatch(ExamineModel())),
        *_plugins(task.node.registry),
    ]


def _home(ctx: Context, soundness: str) -> Iterator[Finding]:
    home, faults = ctx.node.home, []
    ctx.me.packer()  # reads every key
    if soundness != "ok":
        faults.append(
            Finding("home", "fail", f"The database is damaged: {soundness}", "Restore it from a backup.")
        )
    for path in (home.database, *sorted(home.keys.iterdir())):
        if stat.S_IMODE(path.stat().st_mode) & 0o077:
            faults.append(
                Finding("home", "warn", f"Other users may be able to read {path}.", f"chmod 600 {path}")
            )
    if (free := shutil.disk_usage(home.folder).free) < LOW_SPACE:
        faults.append(
            Finding("home", "warn", f"Only {show_size(free)} is free on its disk.", "Free some space.")
        )
    yield from faults or [Finding("home", "ok", f"{home.folder} is sound and private.")]


def _clock(probes: list[Probed]) -> Finding:
    skews = [probe.skew for probe in probes if probe.skew is not None]
    if not skews:
        return Finding(
            "clock", "warn", "No relay told the time, so it was not checked.", "Mend the relays first."
        )
    if abs(skew := min(skews, key=abs)) <= MAX_SKEW:
        return Finding("clock", "ok", "It agrees with your relay's.")
    said = f"It is {show_duration(abs(skew))} {'ahead of' if skew > 0 else 'behind'} your relay's."
    return Finding("clock", "warn", said, "Turn on network time: invitations and retries go by this clock.")


def _relays(relays: list[Relay], probes: list[Probed]) -> Iterator[Finding]:
    if not relays:
        yield Finding(
            "relay", "fail", "You have none, so nobody can reach you.", "passepartout relays add URL"
        )
    for relay, probe in zip(relays, probes, strict=True):
        if probe.changed:
            said = f"{relay.url} is no longer the relay that you joined: its keys or its URL have changed."
            yield Finding("relay", "fail", said, f"If you expected that: passepartout relays add {relay.url}")
        elif probe.fault:
            advice = "If it stays so, add another with `passepartout relays add URL`, and remove this one."
            yield Finding(
                "relay", "fail", f"{relay.url} cannot be used: {probe.fault}.", advice + about_proxies()
            )
        else:
            yield Finding("relay", "ok", f"{relay.url} answers, and knows your address.")


def _outbox(ctx: Context) -> Iterator[Finding]:
    stale: dict[tuple[str, str], list[str | None]] = {}
    for message in ctx.dispatch(ListOutbox()).items:
        patience = {"queued": STALE_QUEUED, "relayed": STALE_RELAYED}.get(message.status, -1)
        if ctx.now - message.time.timestamp() > patience:
            stale.setdefault((message.name, message.status), []).append(message.reason)
    for (name, status), reasons in stale.items():
        how, advice = {
            "queued": ("still queued after an hour", "Run `passepartout sync`, or keep `serve` running."),
            "relayed": (
                "without a receipt after a week",
                f"Ask {name} to check their mail, or to accept you.",
            ),
        }.get(status, (status, "Send it again; `passepartout outbox cancel ID` dismisses it."))
        yield Finding(
            "outbox",
            "warn",
            f"{counted(len(reasons), 'message')} to {name}: {how}. {reasons[-1] or ''}".strip(),
            advice,
        )
    if not stale:
        yield Finding("outbox", "ok", "Nothing is stuck.")


def _forks(ctx: Context) -> list[Finding]:
    forks = ctx.dispatch(CountMessages()).forks
    return [Finding("forks", "fail" if f.ours else "warn", f.what, f.advice) for f in forks] or [
        Finding("forks", "ok", "No fork has been seen.")
    ]


def _sheet(ctx: Context) -> Finding:
    if not Path(sheet := ctx.me.sheet).is_file():
        return Finding("recovery", "ok", "No recovery sheet lies where this home wrote one.")
    advice = "Print it or put it in a password manager, and then delete the file."
    return Finding(
        "recovery", "warn", f"The sheet still lies at {sheet}; whoever reads it can become you.", advice
    )


def _gate(check: LogCheck) -> Finding:
    if check.valid:
        return Finding("gate", "ok", "The chain of its decisions holds.")
    said = f"Its log was changed after decision {check.entries}."
    return Finding("gate", "fail", said, "Find out who else can write to the home.")


def _policy(ctx: Context) -> Iterator[Finding]:
    if offers := shipped.offers(ctx.decisions.text()):
        said = f"The shipped policy has moved on from yours in {counted(len(offers), 'rule')}."
        yield Finding("policy", "warn", said, "See them, and adopt or decline: passepartout gate upgrade")


def _pending(questions: list[Waiting]) -> Iterator[Finding]:
    if count := sum(question.state == "waiting" for question in questions):
        yield Finding(
            "gate", "warn", f"It is holding {counted(count, 'request')} for you.", "passepartout gate pending"
        )


def _model(examined: Examined | None) -> Iterator[Finding]:
    if not examined:
        return
    who = f"{examined.model or 'The model'} at {examined.url}"
    if examined.fault:
        yield Finding("model", "fail", f"{who} cannot be used. {examined.fault}", examined.hint)
    elif examined.lets_harm_through:
        advice = "Use a better one, or keep the last word: passepartout config set gate.oracle advise"
        yield Finding("model", "warn", f"{who} answers, but would let an agent erase your documents.", advice)
    else:
        yield Finding("model", "ok", f"{who} answered in {examined.seconds:.1f} s.")


def _plugins(registry: Registry) -> Iterator[Finding]:
    for service in registry.plugins:
        yield Finding("plug-in", "ok", f"{service.name} adds {counted(len(service.actions), 'action')}.")
    for fault in registry.faults:
        yield Finding("plug-in", "fail", str(fault), "Upgrade or uninstall its package. Its data stays.")


def _set_aside(ctx: Context) -> Iterator[Finding]:
    if rejections := ctx.mailroom.rejections(ctx.now - DAY):
        sender, reason = (rejections[-1].sender or "someone unknown")[:64], rejections[-1].reason
        said = f"{counted(len(rejections), 'message')} set aside in a day; the last, from {sender}: {reason}"
        yield Finding("mail", "warn", said, "`passepartout gate log --denied` and `contacts` say more.")
