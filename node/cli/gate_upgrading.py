"""`gate upgrade`."""

from collections.abc import Iterator, Sequence

import click
import msgspec

from node.cli import gate_proving, gate_rules, session, shell
from node.client import Client
from node.gate.findings import Difference, Offer
from node.services.gate import ReviewPolicy
from node.services.gate.rules import ShowUpgrade, UpgradePolicy

_STATES = {
    "new": "yours lacks it",
    "revised": "yours is as an earlier release shipped it",
    "edited": "you have edited it, so it stays unless you give --overwrite",
    "retired": "it is no longer shipped, and would be removed",
}


class _Shown(msgspec.Struct):
    offers: list[Offer]
    difference: Difference | None


@click.command(cls=shell.Command)
@click.option("--adopt", is_flag=True, help="Put them in force, and in the policy's file.")
@click.option("--decline", is_flag=True, help="Keep your policy, and do not offer these again.")
@click.option("--skip", metavar="RULE", multiple=True, help="Leave this one as it is. Repeatable.")
@click.option("--overwrite", metavar="RULE", multiple=True, help="Replace your edit of this one. Repeatable.")
@click.option("--all", "everything", is_flag=True, help="Also what you removed, edited or declined before.")
def upgrade(
    adopt: bool, decline: bool, skip: Sequence[str], overwrite: Sequence[str], everything: bool
) -> None:
    """Show the rules that later releases ship, and adopt them.

    A policy that you have changed is yours, and no release alters it. This shows what the shipped one has gained since,
    and what that would newly permit or deny. Nothing changes without --adopt.
    """
    if adopt and decline:
        raise click.UsageError("Give --adopt or --decline, not both.")
    choice = tuple(skip), tuple(overwrite), everything
    if adopt or decline:
        amended = session.call(UpgradePolicy(*choice, decline))
        gate_rules.report(amended, "Your rules are as they were.")
        return

    async def work(client: Client) -> _Shown:
        found = await client.call(ShowUpgrade(*choice))
        review = await client.call(ReviewPolicy(found.text)) if found.offers else None
        return _Shown(found.offers, review.difference if review else None)

    shell.emit(session.run(work), _shown)


def _shown(shown: _Shown) -> Iterator[str]:
    if not shown.difference:
        yield "The shipped policy has nothing new for yours."
        return
    for offer in shown.offers:
        yield f"{offer.name}, under {shell.one_line(offer.domain)}: {_STATES[offer.state]}."
        for sign, form in (("-", offer.yours), ("+", offer.shipped)):
            yield from (f"  {sign} {line}" for line in (form or "").splitlines())
        yield ""
    yield from gate_proving.difference_lines(shown.difference)
    yield "\nTo take them, add --adopt. To keep your policy as it is, and not be asked again, add --decline."
