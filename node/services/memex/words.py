"""How text becomes the terms of the index.

SQLite's tokenizer splits at spaces and marks, folds case and accents, and stems English. Chinese, Japanese and
Thai have no spaces, and Korean joins particles to its words, so runs of those are indexed as each
character and each pair.
"""

import re
from unicodedata import normalize

TOKENIZER = "porter unicode61 remove_diacritics 2"

_UNSPACED = re.compile(
    "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af]+"
)
_ID_LINK = re.compile(r"\[\[id:[^\]\n]{1,200}\]\[")
_SIGNED = re.compile(r"\b([A-Za-z])(\+\+|#)(?![\w+#])")  # C++, C# and F#, which would be bare letters
_WORD = re.compile(r"[^\W_]+")


def spaced(text: str) -> str:
    """Text as it is given to the tokenizer."""
    if "[[id:" in text:
        text = _ID_LINK.sub("[", text)
    if "++" in text or "#" in text:
        text = _SIGNED.sub(lambda found: found[1] + ("sharp" if found[2] == "#" else "plusplus"), text)
    return text if text.isascii() else _UNSPACED.sub(_grams, normalize("NFKC", text))


def _grams(run: re.Match[str]) -> str:
    text = run[0]
    grams = (text[half // 2 : (half + 3) // 2] for half in range(2 * len(text) - 1))  # a ab b bc c
    return f" {' '.join(grams)} "


def words(query: str) -> list[str]:
    """What to look for. In a run without spaces that is its pairs, as single characters say little."""

    def pairs(run: re.Match[str]) -> str:
        return f" {' '.join(run[0][at : at + 2] for at in range(max(len(run[0]) - 1, 1)))} "

    text = _SIGNED.sub(lambda found: spaced(found[0]), normalize("NFKC", query))
    return _WORD.findall(_UNSPACED.sub(pairs, text).lower())
