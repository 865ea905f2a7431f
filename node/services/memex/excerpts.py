"""Parts of notes as text: a snippet for a listing, and a sparse tree for a model."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from node.services.memex import Excerpt, Note
from node.services.memex.indexing import tags_of
from node.services.memex.looking import View

SNIPPET = 160  # characters
LEAD = 40  # of them, before the word that matched
LEAST = 24  # tokens of a body that are worth showing
MAX_MISSES = 20  # notes in a row that do not fit, before we stop trying
MAX_PLACES = 200  # matches that are weighed in one body

_PIECE = re.compile(r"[a-z]{1,5}|[A-Z][a-z]{1,4}|[A-Z]{1,2}|\s{2,4}|[^ ]")
_WIDE = re.compile("[^\0-\u07ff]")
_LINK = re.compile(r"\[\[[^][]*\]\[([^][]*)\]\]")


def tokens_in(text: str) -> int:
    """An estimate that errs high, since each model counts in its own way."""
    return max(len(_PIECE.findall(text)) + (len(_WIDE.findall(text)) + 1) // 2, (len(text) + 3) // 4)


def snippet(body: str, terms: Sequence[str]) -> str:
    text = " ".join(_LINK.sub(r"\1", body).split())
    start = _focus(text, terms, SNIPPET)
    return f"{'…' * bool(start)}{text[start : start + SNIPPET]}{'…' * (start + SNIPPET < len(text))}"


def _focus(text: str, terms: Sequence[str], width: int) -> int:
    """Where the stretch starts that holds the most different terms."""
    if not terms or len(text) <= width:
        return 0
    stems = (
        re.escape(term.removesuffix("i") if len(term) > 3 else term) for term in terms
    )  # `happi` is `happy`
    pattern = "|".join(rf"\b{stem}" if stem.isascii() else stem for stem in stems)
    found = [(at.start(), at[0].lower()) for at in islice(re.finditer(pattern, text, re.I), MAX_PLACES)]

    def worth(start: int) -> int:
        return len({term for at, term in found if start <= at < start + width - LEAD})

    best = max((at for at, _ in found), key=worth, default=0)
    return 0 if best <= LEAD else text.find(" ", best - LEAD, best) + 1 or best - LEAD


def _shortened(body: str, terms: Sequence[str], tokens: int) -> str:
    """As much as fits, from where it matches. No cut can make a line into a heading."""
    if len(body) <= tokens * 4 and tokens_in(body) <= tokens:
        return body
    start = _focus(body, terms, tokens * 3)
    text = f"{'…' * bool(start)}{body[start : start + tokens * 4]}"
    while text and (size := tokens_in(f"{text}…\n")) > tokens:
        text = text[: len(text) * tokens // size - 1] if len(text) * tokens >= size else ""
    return text and f"{text}…\n"


def sparse_tree(view: View, hits: Iterable[int], terms: Sequence[str], budget: int, share: int) -> Excerpt:
    """The hits, taken in order while they fit, each under its ancestors. No body takes over `share` tokens."""
    files: dict[str, dict[int, str]] = {}  # the text of each entry; under -1, the file's name
    notes: list[Note] = []
    left, misses, cut = budget, 0, False
    for hit in hits:
        path, lineage, body = _lineage(view, hit)
        shown = files.get(path, {})
        added = {entry: text for entry, text in lineage.items() if entry not in shown}
        room = left - sum(map(tokens_in, added.values()))
        properties = _drawer(view, hit)
        drawer = properties if tokens_in(properties) <= min(room, share) // 2 else ""
        text = _shortened(body, terms, max(min(room, share) - tokens_in(drawer), 0))
        cut = cut or room < 0 or text != body or drawer != properties
        if room < 0 or (notes and text != body and room < LEAST):
            if (misses := misses + 1) >= MAX_MISSES:
                break
            continue
        left, misses = room - tokens_in(drawer) - tokens_in(text), 0
        shown = files[path] = shown | added
        shown[hit] += drawer + text
        notes += filter(None, [view.note(hit)])
    whole = "".join(shown[entry] for shown in files.values() for entry in sorted(shown))
    return Excerpt(whole, budget - left, notes, cut)


def _lineage(view: View, hit: int) -> tuple[str, dict[int, str], str]:
    """A hit's file, the headlines from there down to it, and its body. A hidden ancestor ends the line."""
    select = "SELECT path, parent, level, todo, title, tags, iif(id = ?, body, '') FROM seen WHERE id = ?"
    rows, entry = {}, hit
    while row := view.db.execute(select, (hit, entry)).fetchone():
        rows[entry], entry = row, row[1]
    path, *_, body = rows[hit]
    lines = {-1: f"# {' '.join(path.splitlines())}\n"}
    for entry, (_, parent, level, todo, title, tags, _) in rows.items():
        inherited = tags_of(rows[parent][5]) if parent in rows else []
        own = [tag for tag in tags_of(tags) if tag not in inherited]
        words = ["*" * level or "#+title:", todo, title, f":{':'.join(own)}:" if own else ""]
        lines[entry] = " ".join(filter(None, words)) + "\n"
    return path, lines, body and f"{body}\n"


def _drawer(view: View, entry: int) -> str:
    rows = view.db.execute("SELECT name, value FROM properties WHERE entry = ?", (entry,))
    lines = "".join(f":{name}: {value}\n" for name, value in rows)
    return lines and f":PROPERTIES:\n{lines}:END:\n"
