"""`gov result`, `explain` and `export`."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from dag import files
from node import units
from node.cli import gov_session, session, shell
from node.cli.gov_session import command, indented, moment, names
from node.client import Client
from node.errors import BadInput, file_trouble
from node.ids import short
from node.services.voting import Explain, Explanation, ExportResult, Outcome

_TOTALS = {"yes-no": "Votes", "approval": "Approvals", "ranked": "Votes above the status quo"}
_SCOPES = {"community": "in general", "area": "for this area", "proposal": "for this proposal"}


@click.command(cls=shell.Command, short_help="Show the count so far, or the final result.")
@click.argument("proposal", metavar="ID")
@click.option("--wait", is_flag=True, help="Stay online until it is final.")
@click.option(
    "--timeout", type=session.Seconds(), help="How long to wait [until 2 minutes after the deadline]."
)
@click.option("--ballots", is_flag=True, help="Also show who voted how, and with what weight.")
def result(proposal: str, wait: bool, timeout: float | None, ballots: bool) -> None:
    """Show a proposal's result. It is provisional until the witnesses have certified the ballots."""

    async def count(client: Client) -> Outcome:
        outcome = await client.gov.result(proposal)
        if not wait or outcome.final:
            return outcome
        if not shell.wants_json():
            shell.note(f"Waiting for the final result. The deadline: {moment(outcome.closes)}")
        return await client.gov.wait(outcome.id, timeout)

    def render(outcome: Outcome) -> Iterator[str]:
        yield from _outcome(outcome)
        if ballots and outcome.ballots:
            yield from ("", *indented(_ballots(outcome)))
        if outcome.status not in ("withdrawn", "void"):
            yield f"\nWhy, and where your vote went: {command('explain', short(outcome.id))}"
        if outcome.status == "closed":
            yield f"A file that anyone can check:  {command('export', short(outcome.id), '-o', 'FILE')}"

    shell.emit(gov_session.run(count), render)


def _outcome(outcome: Outcome) -> Iterator[str]:
    yield shell.one_line(f"{short(outcome.id)}: {outcome.title}")
    if outcome.status == "withdrawn":
        yield "Its author withdrew it, so there is no result."
        return
    if outcome.status == "void":
        yield "It is void: the witnesses were changed while it was open, or its author was removed. Propose it again."
        return
    yield shell.one_line(f"{'Final' if outcome.final else 'Provisional'}: {_verdict(outcome)}")
    yield from indented(_totals(outcome))
    delegated = outcome.turnout - len(outcome.weights)
    by = f", {delegated:,} of them by delegation" if delegated else ""
    yield f"{outcome.turnout:,} of {units.counted(outcome.members, 'member')} took part{by}."
    if outcome.enacted:
        yield "It has taken effect."
    if outcome.obstacle:
        yield shell.one_line(f"It passed, but could not take effect: {outcome.obstacle}.")
    if outcome.waiting:
        yield shell.one_line(f"The final result waits for {outcome.waiting}.")


def _verdict(outcome: Outcome) -> str:
    if not outcome.final and not outcome.turnout:
        return "no ballots yet."
    if outcome.method == "yes-no":
        words = (
            ("it passed.", "it did not pass.") if outcome.final else ("it would pass.", "it would not pass.")
        )
        return words[not outcome.passed]
    if outcome.winner is None:
        return f"no option {'won' if outcome.final else 'would win'}, so things stay as they are."
    return f"{'the winner is' if outcome.final else 'in the lead is'} {outcome.winner}"


def _totals(outcome: Outcome) -> list[str]:
    if outcome.method == "yes-no":
        return shell.table([(choice, f"{total:,}") for choice, total in outcome.totals.items()])
    placed = {rank: (f"{outcome.totals[option]:,}", option) for option, rank in outcome.ranks.items()}
    places = range(1, len(placed) + 2)  # the one that is left is the status quo's
    rows = [(str(place), *placed.get(place, ("", "(the status quo)"))) for place in places]
    return shell.table([("Place", _TOTALS[outcome.method], "Option"), *rows])


def _ballots(outcome: Outcome) -> list[str]:
    heaviest = sorted(outcome.weights, key=lambda did: (-outcome.weights[did], outcome.names[did]))
    rows = [(outcome.names[did], f"{outcome.weights[did]:,}", outcome.ballots[did]) for did in heaviest]
    return shell.table([("Voter", "Weight", "Ballot"), *rows])


@click.command(cls=shell.Command, short_help="Show where your vote went, and why the winner won.")
@click.argument("proposal", metavar="ID")
@click.option("--member", default="me", metavar="WHO", help="Follow that member's vote instead.")
def explain(proposal: str, member: str) -> None:
    """Show where your vote went, hop by hop, and why the winner won, with any tie-break that was used."""

    def render(explained: Explanation) -> Iterator[str]:
        yield from _outcome(explained.outcome)
        if explained.outcome.status in ("withdrawn", "void"):
            return
        yield "\nYour vote" if member == "me" else f"\nThe vote of {shell.one_line(explained.member.name)}"
        yield from indented(map(shell.one_line, journey(explained)))
        yield "\nThe count"
        yield from indented(map(shell.one_line, explained.reasons))

    shell.emit(gov_session.call(Explain(proposal, member)), render)


def journey(explained: Explanation) -> Iterator[str]:
    last, final = explained.member, explained.outcome.final
    for hop in explained.hops:
        last = hop.trustee or hop.truster
        gave = f"delegated to {hop.trustee.name}" if hop.trustee else "blocked delegation"
        yield f"{hop.truster.name} {gave} {_SCOPES[hop.scope]}."
    lost = "so it was not counted." if final else "so it does not count as things stand."
    match explained.end:
        case "voted":
            weight = explained.outcome.weights[last.did]
            yield f"{last.name} voted, with a weight of {weight:,}: {explained.choice}"
            if explained.carried:
                yield f"That ballot also carries the vote of {names(explained.carried)}."
        case "silent":
            yield f"{last.name} {'neither voted' if final else 'has neither voted'} nor delegated, {lost}"
        case "blocked":
            yield f"{last.name} {'did not vote' if final else 'has not voted'}, {lost}"
        case "cycle":
            yield f"That is a circle in which nobody {'voted' if final else 'has voted'}, {lost}"
        case _:
            yield f"{last.name} was not a member when the vote opened, {lost}"


@click.command(cls=shell.Command, short_help="Write a final result that anyone can check.")
@click.argument("proposal", metavar="ID")
@click.option(
    "-o", "--output", required=True, type=gov_session.OUTPUT, metavar="FILE", help="Where to write it, or -."
)
def export(proposal: str, output: Path) -> None:
    """Write a final result as one file, from which `verify` rechecks the certificates and counts again.

    It shows the members, their ballots and delegations, and the community's earlier votes.
    """
    data = gov_session.call(ExportResult(proposal))
    if str(output) == "-":
        click.echo(data, nl=False)
        return
    try:
        if output.is_file() and output.stat().st_size and not _is_result(output):
            hint = "Choose another name: only an exported result is replaced."
            raise BadInput(f"{output} exists, and is not an exported result.", hint)
        files.replace(output, data)
    except OSError as error:
        raise file_trouble(error, f"write {output}") from None
    said = [
        f"Wrote {output} ({units.show_size(len(data))}). It shows who voted how, on this and on earlier proposals.",
        f"Anyone can check it, offline, with: passepartout verify {shlex.quote(str(output))}",
    ]
    shell.emit({"file": str(output), "size": len(data)}, lambda _: said)


def _is_result(path: Path) -> bool:
    from governance.export import is_export

    with path.open("rb") as file:
        return is_export(file.read(4_096))


COMMANDS = (result, explain, export)
