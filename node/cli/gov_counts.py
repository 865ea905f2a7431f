"""Counting with no home: `gov tally`, and what `verify` does with an exported result."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from node.cli import session, shell
from node.errors import BadInput

if TYPE_CHECKING:
    from governance.export import Checked
    from governance.tally import Count, Question


@click.command(cls=shell.Command)
@click.argument("file", metavar="FILE")
@click.option(
    "--status-quo", metavar="OPTION", help='The option that means no change, like "None of the above".'
)
@click.option("--majority", metavar="SHARE", help="What a winner must exceed against the status quo [1/2].")
def tally(file: str, status_quo: str | None, majority: str | None) -> None:
    """Count the ballots in a file (- for standard input) by the Schulze method. It needs no home.

    FILE is PrefLib, or CSV in one of these layouts, with a Weight column if you like:

    \b
      Voter,Ash,Beech    Voter,1st choice,2nd choice    Voter,Ranking
      Ann,2,1            Ann,Beech,Ash                  Ann,Beech > Ash

    Or it is JSON, in which a higher grade is better and the status quo is 0:

    \b
      {"members": ["a", "b"], "options": ["x", "y"], "majority": "1/2",
       "delegations": [["a", "community", "b"]], "ballots": {"b": {"x": 2, "y": -1}}}
    """
    from node import ballots

    election = ballots.read(session.read_file(file, ballots.MAX_SIZE), status_quo)
    question = election.question
    if majority is not None:
        if not question.status_quo:
            raise BadInput("A majority is measured against the status quo.", "Name it with --status-quo.")
        question = question._replace(majority=ballots.share(majority, "majority"))
    count = election._replace(question=question).counted()
    for note in election.notes:
        shell.note(shell.one_line(note))
    shell.emit(_fields(count), lambda _: _outcome(question, count))


def verify_result(data: bytes, community: str | None) -> None:
    from dag.errors import Invalid
    from governance import export

    try:
        checked = export.check(data)
        if community is not None and community.strip().lower() != str(checked.state.community):
            raise Invalid(f"it is a result of another community, {checked.state.community}")
    except Invalid as failure:
        said = shell.plain(f"The result is NOT valid: {failure}.")
        error = {"code": "invalid_result", "message": said, "hint": "Rely on nothing in it."}
        shell.emit({"valid": False, "error": error}, lambda _: shell.one_line(said))
        raise click.exceptions.Exit(1) from None
    motion = checked.result.motion
    verdict = {
        "valid": True,
        "final": True,
        "community": str(checked.state.community),
        "name": checked.state.name,
        "proposal": str(checked.opened.proposal),
        "title": motion.title,
        "text": motion.text,
        "method": motion.method,
        "checkpoint": checked.state.number,
        "witnesses": checked.certifiers,
        "enacted": checked.ended.enacted,
    }
    shell.emit(verdict | _fields(checked.result.count), lambda _: _verdict(checked, named=bool(community)))


def _verdict(checked: "Checked", *, named: bool) -> Iterator[str]:
    from governance.charter import quorum

    state, roll, ended = checked.state, checked.opened.roll, checked.ended
    certifiers = ", ".join(roll.members.get(did, did) for did in checked.certifiers)
    rows = [
        ("Community", f"{state.name} ({state.community})"),
        ("Proposal", f"{checked.result.motion.title} ({ended.proposal})"),
        ("Certified", f"in checkpoint {state.number}, by {certifiers}"),
        ("Witnesses", f"{len(roll.witnesses)}, of whom {quorum(len(roll.witnesses))} must agree"),
    ]
    if ended.enacted or ended.obstacle:
        rows.append(("Change", "made" if ended.enacted else f"not made: {ended.obstacle}"))
    yield "The result is valid and final. Every certificate was checked, and the votes were counted again."
    yield from (f"  {line}" for line in shell.table(rows))
    yield ""
    yield from _outcome(checked.result.question, checked.result.count)
    if not named:
        yield ""
        yield "Anyone can found a community of any name. Compare its id with the one you know: --community ID."


def _fields(count: "Count") -> dict[str, Any]:
    return count._asdict() | {"turnout": float(count.turnout)}


def _outcome(question: "Question", count: "Count") -> Iterator[str]:
    from governance.reasons import sentences

    if question.method == "yes-no":
        yield "Passed." if count.passed else "Not passed."
        rows = [(option, str(total)) for option, total in count.totals.items()]
    else:
        yield shell.one_line(f"Winner: {count.winner}") if count.passed else "No winner."
        places = {rank: option for option, rank in count.ranks.items()}
        if count.status_quo_rank:
            places[count.status_quo_rank] = "(the status quo)"
        rows = [(f"{rank}.", places[rank]) for rank in sorted(places)]
    yield from (f"  {line}" for line in shell.table(rows))
    yield ""
    yield from map(shell.one_line, sentences(count.why))
