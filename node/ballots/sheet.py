"""Ranked ballots in a spreadsheet, one to a row. The headings say which of three layouts it has.

    Voter, Ash, Beech, Cedar        Voter, 1st choice, 2nd choice        Voter, Ranking
    Ann,   2,   1,                  Ann,   Beech,      Ash               Ann,   Beech > Ash

Columns for the voter and for a weight are optional.
"""

import functools
import re
from collections.abc import Callable, Iterable, Sequence

from node import tables
from node.ballots.election import MAX_WEIGHT, Ranked, Rankings, check_size, listed, quoted
from node.errors import BadInput
from node.tables import Row, folded, key

Options = dict[str, tuple[int, str]]  # the index and first spelling of each, by its folded name
Places = Callable[[Row], dict[int, int]]

# Headings, as `tables.key` gives them. Of those for the voter, the first that a table has is the one used.
_VOTER = (
    *("voter id", "member id", "ballot id", "id", "voter", "voter name", "member", "member name", "name"),
    *("full name", "respondent", "email", "e mail", "email address", "username", "ballot", "#"),
)
_WEIGHT = ("weight", "count", "votes", "voters", "ballots")
_RANKING = ("ranking", "rankings", "preferences", "preference", "order", "vote", "ballot", "choices")
_ASIDE = (
    "timestamp",
    "time",
    "date",
    "start time",
    "completion time",
    "comment",
    "comments",
    "note",
    "notes",
)

_WORDS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_CHOICE = "(?:rank|choice|preference|pref|place)"
_PLACE = re.compile(
    rf"(?:{_CHOICE}[ _]?)?#?([0-9]{{1,4}}|{'|'.join(_WORDS)})(?:st|nd|rd|th|[.,]0{{0,2}})?(?:[ _]{_CHOICE})?"
)
_BLANK = frozenset({"", "-", "–", "—", "n/a", "#n/a", "na", "unranked", "undervote", "skipped"})
_LAYOUTS = (
    'Head a column with each option and fill in 1 for the best; or head them "1st choice", "2nd choice" '
    'and fill in the options; or have one column, "Ranking", like A > B = C.'
)


def read(rows: list[Row]) -> Rankings:
    header = _header(rows)
    records, keys = [*tables.below(header, rows)], [*map(key, header.cells)]
    choices = {at: _place(heading) or 0 for at, heading in enumerate(header.cells) if _is_choice(heading)}
    ranking = _ranking_column(keys, records)
    weight = next((keys.index(heading) for heading in _WEIGHT if heading in keys), None)
    voter = next((keys.index(h) for h in _VOTER if h in keys and keys.index(h) != ranking), None)

    options: Options = {}
    notes = []
    if choices:
        places = _by_name(options, lambda row: [(place, row.cell(at)) for at, place in choices.items()])
    elif ranking is not None:
        places = _by_name(options, lambda row: enumerate(row.cell(ranking).split(">")))
    else:
        columns = [at for at, heading in enumerate(keys) if heading not in (*_VOTER, *_WEIGHT)]
        unranked = [at for at in columns if _is_unranked(header, at, records)]
        if voter is None and 0 in columns and keys[0] not in _ASIDE and (0 in unranked or not keys[0]):
            voter = 0
        places = _by_column(options, header, [at for at in columns if at not in (voter, *unranked)], records)
        if unread := [header.cells[at] for at in unranked if at != voter and keys[at] not in _ASIDE]:
            notes.append(f"Not counted, because they hold no ranks: the columns {listed(unread)}.")

    ballots, lines = [], dict[str, int]()
    for nth, row in enumerate(records, 1):
        name = row.cell(voter) or f"ballot {nth}"
        if (earlier := lines.setdefault(folded(name), row.line)) != row.line:
            problem = f"Lines {earlier} and {row.line} are both the ballot of {quoted(name)}."
            raise BadInput(problem, "Delete one; or, for two people, add something that tells them apart.")
        ballots.append(Ranked(name, 1 if weight is None else _weight(row, weight), places(row)))
        check_size(len(options) or 1, nth)
    if choices and options and all(map(str.isdigit, options)):
        notes.append("The numbers were read as options. If they are ranks, head each column with its option.")
    return Rankings([name for _, name in options.values()], [each for each in ballots if each.weight], notes)


def _header(rows: list[Row]) -> Row:
    """The fullest of the first rows that could be headings; before all, one with a heading that we know."""

    def known(row: Row) -> bool:
        return any(key(cell) in (*_VOTER, *_WEIGHT, *_RANKING) or _is_choice(cell) for cell in row.cells)

    def fullness(row: Row) -> tuple[int, bool]:
        return sum(map(bool, row.cells)), known(row)

    def is_ballot(row: Row) -> bool:
        return any(_is_rank(cell, len(row.cells)) for cell in row.cells) and not known(row)

    if not (possible := [row for row in rows[: tables.MAX_ABOVE] if not is_ballot(row)]):
        raise BadInput("The file has no headings above its ballots.", _LAYOUTS)
    return max(possible, key=fullness)


@functools.lru_cache(1_024)
def _place(cell: str) -> int | None:
    """From 2, 2.0, 2nd, "second choice" or "Rank 2"."""
    if not (match := _PLACE.fullmatch(folded(cell))):
        return None
    return _WORDS.index(match[1]) + 1 if match[1] in _WORDS else int(match[1])


def _is_choice(heading: str) -> bool:
    """A bare number is more likely an option's name."""
    return _place(heading) is not None and any(map(str.isalpha, heading))


def _is_blank(cell: str) -> bool:
    return cell.casefold() in _BLANK


def _is_unranked(header: Row, column: int, records: list[Row]) -> bool:
    """A column of remarks or dates. One that is partly ranks is an option, so that its slips are reported."""
    said = [cell for cell in {row.cell(column) for row in records} if not _is_blank(cell)]
    if key(header.cells[column]) in _ASIDE:
        return not said or not all(_is_rank(cell, len(header.cells)) for cell in said)
    worded = any(cell[0].isalpha() for cell in said)
    return worded and all(_place(cell) is None for cell in said)


def _is_rank(cell: str, options: int) -> bool:
    return 1 <= (_place(cell) or 0) <= options


def _ranking_column(keys: list[str], records: list[Row]) -> int | None:
    """Its heading could also be an option's or the voter's, so it must hold a ranking or be the only column."""
    others = [at for at, heading in enumerate(keys) if heading not in (*_VOTER, *_WEIGHT, *_ASIDE)]
    headed = (at for at, heading in enumerate(keys) if heading in _RANKING)
    return next((at for at in headed if others == [at] or any(">" in row.cell(at) for row in records)), None)


def _by_name(options: Options, named: Callable[[Row], Iterable[tuple[int, str]]]) -> Places:
    """Options are noted as they are met. One that a ballot names twice keeps its better place."""

    def places(row: Row) -> dict[int, int]:
        found: dict[int, int] = {}
        for place, cell in sorted(named(row)):
            for name in (name.strip() for name in cell.split("=")):
                if not _is_blank(name):
                    found.setdefault(
                        options.setdefault(folded(name).rstrip("."), (len(options), name))[0], place
                    )
        return found

    return places


def _by_column(options: Options, header: Row, columns: Sequence[int], records: list[Row]) -> Places:
    columns = [at for at in columns if header.cells[at] or any(row.cell(at) for row in records)]
    for at in columns:
        form = re.fullmatch(r"[^[]*\[(.+)\]", header.cells[at])  # forms write "Question [Option]"
        name = (form[1] if form else header.cells[at]).strip()
        if not name or folded(name) in options:
            problem = f"has {quoted(name)} twice" if name else f"has no heading for column {at + 1}"
            raise BadInput(f"Line {header.line} {problem}.", "Give each option a name of its own.")
        options[folded(name)] = len(options), name
    if not options:
        raise BadInput(f"No column under the headings on line {header.line} holds ranks.", _LAYOUTS)

    def places(row: Row) -> dict[int, int]:
        found = {}
        for index, at in enumerate(columns):
            if _is_blank(cell := row.cell(at)):
                continue
            if not 1 <= (place := _place(cell) or 0) <= len(columns):
                problem = f"Line {row.line} has {quoted(cell)} under {quoted(header.cells[at])}."
                hint = f"A rank is from 1, the best, to {len(columns)}, or empty. Delete a column that is no option."
                raise BadInput(problem, hint)
            found[index] = place
        return found

    return places


def _weight(row: Row, column: int) -> int:
    """1.000 is a thousand in some countries, and one in others."""
    match = re.fullmatch(r"([0-9]{1,13})([.,]00?)?", cell := row.cell(column))
    if not match or int(match[1]) > MAX_WEIGHT:
        hint = f"Write a whole number up to {MAX_WEIGHT}, with no separators."
        raise BadInput(f"Line {row.line} has the weight {quoted(cell)}.", hint)
    return int(match[1])
