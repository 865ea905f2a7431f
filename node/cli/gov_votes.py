"""`gov vote`, `delegate` and `delegations`."""

from collections.abc import Iterator, Sequence

import click

from node.cli import gov_session, shell
from node.cli.gov_session import command
from node.ids import short
from node.services.voting import Cast, Delegate, Delegated, ListDelegations, Vote

_STATUS = {
    "queued": "It has not reached the witnesses' relays yet. Run `passepartout sync` before the deadline.",
    "relayed": "It is at the witnesses' relays, and counts if it got there by the deadline. You need not stay online.",
    "receipted": "The witnesses have promised to count it.",
    "counted": "It was counted.",
    "uncounted": "It was not counted.",
}


@click.command(cls=shell.Command, short_help="Vote, or change your vote.")
@click.argument("proposal", metavar="ID")
@click.argument("choices", metavar="CHOICE...", nargs=-1, required=True)
@click.option("--timeout", type=gov_session.Span(), default="5", help="How long to wait for receipts [5].")
def vote(proposal: str, choices: Sequence[str], timeout: float) -> None:
    """Vote, or change your vote until the deadline. It overrides your delegation. Every member sees it.

    \b
    yes, no or abstain   on a yes-no question
    1 3                  the options that you approve of, by number or name
    2 1=3                a ranking, best first; = joins equals
    2 none 1             `none` is the status quo, which otherwise follows those named
    """

    def render(cast: Cast) -> Iterator[str]:
        yield shell.one_line(f"Your ballot on {short(cast.proposal)}: {cast.choice}")
        yield ballot_status(cast)
        yield f"The count so far: {command('result', short(cast.proposal))}"

    shell.emit(gov_session.call(Vote(proposal, list(choices), timeout)), render)


def ballot_status(cast: Cast) -> str:
    receipts = f" Receipts: {cast.receipts}, of {cast.needed} needed."
    return _STATUS[cast.status] + (receipts if cast.status in ("relayed", "receipted") else "")


@click.command(cls=shell.Command, short_help="Trust another member with your vote.")
@click.argument("community")
@click.argument("who", required=False)
@click.option("--block", is_flag=True, help="Trust nobody here, whatever a wider delegation says.")
@click.option("--clear", is_flag=True, help="Take back a delegation or a block.")
@click.option("--area", metavar="NAME", help="Only on that area's proposals.")
@click.option("--proposal", metavar="ID", help="Only on that proposal.")
def delegate(
    community: str, who: str | None, block: bool, clear: bool, area: str | None, proposal: str | None
) -> None:
    """Let WHO's ballot carry your vote whenever you cast none, or let WHO pass it on.

    The narrowest delegation holds: a proposal's, then an area's, then the community's.
    """
    if (who is not None) + block + clear != 1:
        raise click.UsageError("Give one of WHO, --block and --clear.")
    if area is not None and proposal is not None:
        raise click.UsageError("Give --area or --proposal, not both.")

    def render(made: Delegated) -> Iterator[str]:
        where = f"In {made.community_name}, {_scope(made)},"
        if made.cleared:
            wider = "" if made.scope == "community" else " Any wider one holds again."
            yield shell.one_line(f"{where} you have no delegation now.{wider}")
        elif made.trustee:
            yield shell.one_line(f"{where} your vote goes to {made.trustee.name} unless you vote yourself.")
            yield f"Every member sees that. To see where your vote went: {command('explain', 'ID')}"
        else:
            yield shell.one_line(f"{where} nobody votes for you.")

    made = gov_session.call(Delegate(community, who, area, proposal, clear))
    shell.emit(made, render)
    gov_session.warn(made.warnings)


@click.command(cls=shell.Command, short_help="List whom you trust, and who trusts you.")
@click.argument("community", required=False)
@click.option("--all", "everyone", is_flag=True, help="Every member's.")
def delegations(community: str | None, everyone: bool) -> None:
    """List the delegations in force by you and to you, in COMMUNITY or in all your communities."""

    def row(each: Delegated) -> tuple[str, ...]:
        trustee = f"-> {each.trustee.name}" if each.trustee else "blocks"
        return (each.community_name, each.truster.name, trustee, _scope(each))

    found = gov_session.call(ListDelegations(community, everyone))
    empty = f"No delegations. Make one with `{command('delegate', community or 'COMMUNITY', 'WHO')}`."
    shell.emit(found, lambda _: shell.table([*map(row, found)]) or empty)
    gov_session.warn(dict.fromkeys(warning for each in found for warning in each.warnings))


def _scope(delegated: Delegated) -> str:
    if delegated.proposal:
        return f"on proposal {short(delegated.proposal)}"
    return f"in the area {delegated.area}" if delegated.area else "in general"


COMMANDS = (vote, delegate, delegations)
