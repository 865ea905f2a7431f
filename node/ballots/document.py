"""Our own JSON: the only one of the formats with members and delegations."""

import json
from collections import Counter
from typing import Annotated

import msgspec

from governance import delegation, tally
from governance.reasons import Method
from node.ballots.election import Election, check_size, listed, quoted, share
from node.errors import BadInput

_Grade = Annotated[int, msgspec.Meta(gt=-(2**31), lt=2**31)]
_HINT = "`passepartout gov tally --help` shows the format."


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    members: list[str]
    options: list[str]
    ballots: dict[str, dict[str, _Grade]]
    delegations: list[delegation.Edge] = []
    method: Method = "ranked"
    majority: str | float = "1/2"
    turnout: str | float = "0"
    no_reverse_beat_path: bool = False


def claims(text: str) -> bool:
    return text.startswith("{") or (text.startswith("[") and text.endswith("]"))


def read(text: str, status_quo: str | None) -> Election:
    if status_quo is not None:
        raise BadInput("In JSON the status quo is the grade 0, not an option.", "Leave out --status-quo.")
    try:
        document = msgspec.json.decode(text, type=_Document, strict=False)
        json.loads(text, object_pairs_hook=_no_key_twice)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise BadInput(f"The JSON cannot be counted: {str(error)[:200]}.", _HINT) from None
    options, known = tuple(document.options), set(document.options)
    check_size(len(options), len(document.ballots))
    if len(known) < len(options):
        raise BadInput(f"The option {quoted(_commonest(document.options))} is listed twice.", _HINT)
    if document.method == "yes-no" and options != ("yes",):
        raise BadInput('A yes-no question has the one option "yes".', "Grade it 1 for yes, and -1 for no.")
    for voter, grades in document.ballots.items():
        if unknown := grades.keys() - known:
            problem = f"The ballot of {quoted(voter)} grades {quoted(min(unknown))}, which is not an option."
            raise BadInput(problem, f"They are {listed(options)}.")

    ballots = {
        voter: tuple([grades.get(option, 0) for option in options])
        for voter, grades in document.ballots.items()
    }
    flow = delegation.resolve(document.members, document.delegations, ballots)
    outsiders = [voter for voter in ballots if voter not in flow.members]
    notes = [f"Not counted, because they are not members: {listed(outsiders)}."] if outsiders else []
    shares = share(str(document.majority), "majority"), share(str(document.turnout), "turnout")
    question = tally.Question(document.method, options, *shares, document.no_reverse_beat_path)
    return Election(question, len(flow.members), flow.weights, ballots, notes)


def _no_key_twice(pairs: list[tuple[str, object]]) -> None:
    """A decoder would keep the last, and so drop a ballot in silence."""
    if len(dict(pairs)) < len(pairs):
        raise ValueError(f"{quoted(_commonest([key for key, _ in pairs]))} is given twice in one object")


def _commonest(names: list[str]) -> str:
    return Counter(names).most_common(1)[0][0]
