"""`gate apply` and `gate prove`."""

from collections.abc import Iterator

import click
import msgspec

from node import units
from node.cli import session, shell
from node.client import Client
from node.errors import BadInput, Denied
from node.gate import Decision, Policy, PolicyError, default_policy_text, editing
from node.gate.findings import Change, Conflict, Difference, Standing, Verdict
from node.gate.syntax import show
from node.home import Home
from node.registry import Registry
from node.services.gate import ApplyPolicy, ReviewPolicy

MAX_POLICY = 8 << 20  # bytes read; the gate applies the exact limit

_STANDINGS: dict[Standing, str] = {
    "denied": "denied",
    "unheard": "denied, as no rule permits it",
    "open": "left to the oracle or to you",
    "permitted": "permitted",
}


class _Applied(msgspec.Struct):
    policy: str
    changed: bool
    in_force: bool
    difference: Difference | None  # None if the policy in force forbids `gate.review`
    conflicts: list[Conflict]


class _Proofs(msgspec.Struct):
    proved: bool
    prover: str
    verdicts: list[Verdict]
    conflicts: list[Conflict]


def _text(file: str | None) -> bytes:
    if file is None:
        (home := Home(shell.chosen_home())).require()
    return session.read_file(home.policy if file is None else file, MAX_POLICY)


@click.command(cls=shell.Command)
@click.argument("file", required=False)
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
def apply(file: str | None, dry_run: bool) -> None:
    """Show what an edited policy changes, and put it in force.

    That is FILE, or the home's policy. If it is broken, or has a boundary that cannot be proved, it is refused, and the
    last good one stays.
    """
    text = _text(file)

    async def work(client: Client) -> _Applied:
        try:
            review = await client.call(ReviewPolicy(text))
        except Denied:
            if dry_run:
                raise
            adopted = await client.call(ApplyPolicy(text))  # a policy may forbid all but this
            return _Applied(adopted.policy, adopted.changed, True, None, [])
        changed = review.policy != review.replaces
        if not dry_run:
            changed = (await client.call(ApplyPolicy(text))).changed
        return _Applied(
            review.policy, changed, not (dry_run and changed), review.difference, review.conflicts
        )

    shell.emit(session.run(work), _applied)


def _applied(applied: _Applied) -> Iterator[str]:
    if applied.changed and applied.difference:
        yield from difference_lines(applied.difference)
    yield from (f"Warning: {conflict.reason}" for conflict in applied.conflicts)
    if applied.in_force:
        yield f"Policy {applied.policy} is {'now' if applied.changed else 'already'} in force."
    else:
        yield f"Policy {applied.policy} is proved, and not yet in force."


def difference_lines(found: Difference) -> Iterator[str]:
    if found.only_narrows and found.only_widens:
        yield "Proved: nothing is newly permitted or denied."
        return
    for verb, changes, is_none in (
        ("permitted", found.widened, found.only_narrows),
        ("denied", found.narrowed, found.only_widens),
    ):
        if is_none:
            yield f"Proved: nothing is newly {verb}."
        elif not changes:
            yield f"Z3 could not tell whether anything is newly {verb}."
        elif changes[0].odd and verb == "denied":
            yield "Newly denied: only requests that are malformed, which the node does not make."
        else:
            yield f"Newly {verb}, for example:"
            yield from (line for change in changes for line in _change(change))
    if found.more:
        yield "More rules are affected than are shown."


def _change(change: Change) -> Iterator[str]:
    yield f"  {shell.one_line(change.words)}" + (" (the node makes no such request)" if change.odd else "")
    yield f"    was {_standing(change.was, change.before)}; now {_standing(change.now, change.after)}"


def _standing(standing: Standing, decision: Decision) -> str:
    if decision.layer == "error":
        return f"denied ({decision.reason.removesuffix('.')})"
    return _STANDINGS[standing] + (f" by `{decision.rule}`" if decision.rule else "")


@click.command(cls=shell.Command)
@click.argument("file", required=False)
@click.option(
    "--prover",
    type=click.Choice(["z3", "acl2"]),
    default="z3",
    help="With acl2, ACL2 must confirm each of Z3's verdicts.",
)
def prove(file: str | None, prover: str) -> None:
    """Prove each boundary, and list the rules that conflict.

    It reads the home's policy, or FILE, which needs no home. Nothing is put in force. The exit status is 1 unless every
    boundary is proved.
    """
    from node.gate import proving

    try:
        policy = Policy.parse(_text(file))
    except PolicyError as error:
        raise BadInput(
            f"The policy has a fault on {error}", "Mend it, and try again.", code="bad_policy"
        ) from None
    effects = Registry.installed().effects
    verdicts = proving.prove(policy, effects)
    if prover == "acl2":
        verdicts = _confirmed(policy, verdicts)
    proved = all(verdict.status == "proved" for verdict in verdicts)
    shell.emit(_Proofs(proved, prover, verdicts, _news(policy, proving.conflicts(policy, effects))), _proofs)
    raise click.exceptions.Exit(0 if proved else 1)


def _news(policy: Policy, conflicts: list[Conflict]) -> list[Conflict]:
    """The shipped forbids are there to overrule permits, so that is worth no note."""
    shipped = {show(rule) for _, rule in editing.rules(Policy.parse(default_policy_text().encode()))}
    expected = {rule.name for _, rule in editing.rules(policy) if show(rule) in shipped}
    return [each for each in conflicts if not (each.kind == "overlap" and expected.issuperset(each.others))]


def _confirmed(policy: Policy, verdicts: list[Verdict]) -> list[Verdict]:
    from node.gate import acl2

    try:
        return acl2.confirm(policy, verdicts)
    except acl2.Acl2Error as error:
        raise BadInput(str(error), error.hint, code="acl2") from None


def _proofs(proofs: _Proofs) -> Iterator[str]:
    yield from shell.table([(verdict.status, verdict.rule, verdict.reason) for verdict in proofs.verdicts])
    for conflict in proofs.conflicts:
        yield f"{'Note' if conflict.kind == 'overlap' else 'Warning'}: {shell.one_line(conflict.reason)}"
    proved = sum(verdict.status == "proved" for verdict in proofs.verdicts)
    by = "Z3" if proofs.prover == "z3" else "Z3 and ACL2"
    yield f"{by} proved {proved:,} of {units.counted(len(proofs.verdicts), 'conjecture')}."
