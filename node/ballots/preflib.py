"""PrefLib's orders (soc, soi, toc and toi), in today's layout and in the one before it.

    # ALTERNATIVE NAME 1: Ash        2
    # ALTERNATIVE NAME 2: Beech      1,Ash
    # NUMBER VOTERS: 5               2,Beech
    3: 1,2                           5,5,2
    2: {1,2}                         3,1,2
                                     2,{1,2}

`preflibtools` reads these too, but passes over what it does not understand, and a count must not.
"""

import re
from collections import Counter

from node.ballots.election import MAX_WEIGHT, Ranked, Rankings, check_size, quoted
from node.errors import BadInput
from node.tables import MAX_ROWS, folded

Lines = list[tuple[int, str]]

_NUMBER = "[0-9]{1,13}"
_GROUP = rf"{_NUMBER}|\{{(?:{_NUMBER}(?:,{_NUMBER})*)?\}}"
_ORDER = re.compile(rf"({_NUMBER})(?:[:,]((?:(?:{_GROUP})(?:,|$))*))?")
_TODAY = re.compile(r"# *(?:alternative name [0-9]+|number alternatives|data type) *:", re.IGNORECASE)
_BEFORE = re.compile(r"[0-9]{1,6}[ \t]*[\r\n]\s*[01] *,")


def claims(text: str) -> bool:
    return bool(_TODAY.search(text, 0, 1 << 16) or _BEFORE.match(text))


def read(text: str) -> Rankings:
    written = re.split(r"\r\n?|\n", text, maxsplit=MAX_ROWS)
    if len(written) > MAX_ROWS:
        raise BadInput(f"A file has fewer than {MAX_ROWS} lines.", "Use a smaller one.", code="too_large")
    lines = [(number, line.strip()) for number, line in enumerate(written, 1) if line.strip()]
    names, voters, orders = (_before if _BEFORE.match(text.lstrip()) else _today)(lines)
    check_size(len(names), len(orders))
    indices = {number: index for index, number in enumerate(names)}
    ballots = [_ballot(f"order {nth}", *order, indices) for nth, order in enumerate(orders, 1)]
    if voters and voters != str(found := sum(ballot.weight for ballot in ballots)):
        hint = "It may be cut short. If it is whole, correct the number of voters."
        raise BadInput(f"The file says that it has {voters[:20]} voters, but its orders have {found}.", hint)
    namesakes = Counter(map(folded, names.values()))
    options = [
        name if name and namesakes[folded(name)] == 1 else f"{name} #{n}".strip() for n, name in names.items()
    ]
    if len(set(options)) < len(options):
        raise BadInput("Two alternatives have the same name.", "Rename one.")
    return Rankings(options, [ballot for ballot in ballots if ballot.weight])


def _today(lines: Lines) -> tuple[dict[int, str], str | None, Lines]:
    """The alternatives by number, how many voters there should be, and the orders."""
    fields = [line[1:].partition(":") for _, line in lines if line.startswith("#")]
    header = {folded(field): value.strip() for field, _, value in fields}
    if (kind := header.get("data type", "toi").lower()) not in ("soc", "soi", "toc", "toi"):
        raise BadInput(f"PrefLib's {quoted(kind)} data is not rankings.", "Use a soc, soi, toc or toi file.")
    names = {
        int(match[1]): name
        for field, name in header.items()
        if (match := re.fullmatch(f"alternative name ({_NUMBER})", field))
    }
    if not names and re.fullmatch("[0-9]{1,3}", size := header.get("number alternatives", "")):
        names = {number: str(number) for number in range(1, int(size) + 1)}
    return names, header.get("number voters"), [each for each in lines if not each[1].startswith("#")]


def _before(lines: Lines) -> tuple[dict[int, str], str | None, Lines]:
    size, names = int(lines[0][1]), {}
    if len(lines) < size + 2:
        raise BadInput(
            f"The file ends before its {size} alternatives and its totals.", "It may be cut short."
        )
    for number, line in lines[1 : size + 1]:
        if not (match := re.fullmatch(f"({_NUMBER}) *,(.*)", line)) or int(match[1]) in names:
            raise BadInput(f"Line {number} does not name a new alternative.", "Write it like 1,Ash.")
        names[int(match[1])] = match[2].strip()
    number, totals = lines[size + 1]
    if not (match := re.fullmatch(f"{_NUMBER},({_NUMBER}),{_NUMBER}", "".join(totals.split()))):
        raise BadInput(
            f"Line {number} is not the totals.", "It gives the voters, their votes and the orders."
        )
    return names, match[1], lines[size + 2 :]


def _ballot(voter: str, number: int, line: str, indices: dict[int, int]) -> Ranked:
    match = _ORDER.fullmatch("".join(line.split()))
    if not match or re.search(r"[0-9]\s+[0-9]", line) or int(match[1]) > MAX_WEIGHT:
        raise BadInput(f"Line {number} is not an order: {quoted(line)}.", "Write it like 12: 3,{1,2},4.")
    places: dict[int, int] = {}
    for place, group in enumerate(re.findall(_GROUP, match[2] or "")):
        for alternative in map(int, re.findall(_NUMBER, group)):
            if alternative not in indices or indices[alternative] in places:
                problem = "twice" if alternative in indices else "that the file does not name"
                raise BadInput(f"Line {number} ranks an alternative {problem}: {alternative}.", "Correct it.")
            places[indices[alternative]] = place
    return Ranked(voter, int(match[1]), places)
