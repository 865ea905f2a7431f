"""The 24 words from which a person's root key comes, and the sheet on which they are kept."""

import functools
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple, Self

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from mnemonic import Mnemonic

from dag.errors import Invalid
from identity.keys import SecretKey

WORDS = 24
ENTROPY = 32  # bytes
SHEET_VERSION = 1
MAX_SHEET = 64 << 10  # characters

_SHEET = """\
Passepartout recovery sheet, version {version}

Whoever reads these words can become you. Without them, nobody can restore
your identity. Print this sheet or put it in a password manager, and then
delete this file: your node does not need it.

{fields}
Words:
{words}
"""
_WORD = r"[^\W\d_]+"


@functools.cache
def _bip39() -> Mnemonic:
    return Mnemonic("english")


def _plain(text: str) -> str:
    """Without ligatures, or what cannot be seen, such as a byte-order mark or a soft hyphen."""
    if len(text) > MAX_SHEET:
        raise Invalid("this is too long to be a recovery sheet")
    visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFKC", visible)


def _spelled_out(word: str, place: int) -> str:
    """Four letters tell any two words apart, and are all that some people write down."""
    known: list[str] = _bip39().wordlist
    nearest = known[min(bisect_left(known, word), len(known) - 1)]
    if nearest == word or (len(word) >= 4 and nearest.startswith(word)):
        return nearest
    word = word[:20]
    guess = "".join(f"; is it {near!r}?" for near in get_close_matches(word, known, 1))
    raise Invalid(f"word {place}, {word!r}, is not a recovery word{guess}")


class Phrase:
    def __init__(self, entropy: bytes) -> None:
        self._entropy = entropy

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read words in any case or spacing. Numbered ones may stand in any order, as columns do."""
        text = _plain(text).lower()
        words = re.findall(_WORD, text)
        numbered = {int(n): word for n, word in reversed(re.findall(rf"(?<!\d)(\d\d?)[\W_]*({_WORD})", text))}
        unfilled = [place for place in range(1, WORDS + 1) if place not in numbered]
        if not unfilled:
            words = [numbered[place] for place in range(1, WORDS + 1)]
        if len(words) != WORDS:
            lack = f"; word {unfilled[0]} is missing" if len(unfilled) == WORDS - len(words) == 1 else ""
            raise Invalid(f"a recovery phrase has {WORDS} words, and this has {len(words)}{lack}")
        words = [_spelled_out(word, place) for place, word in enumerate(words, 1)]
        try:
            return cls(bytes(_bip39().to_entropy(words)))
        except ValueError:
            raise Invalid("the words do not belong together: one is mistaken, or two are swapped") from None

    @property
    def words(self) -> list[str]:
        return _bip39().to_mnemonic(self._entropy).split()

    @property
    def root(self) -> SecretKey:
        """Signs the key log."""
        return SecretKey("Ed25519", self._derive("root"))

    @property
    def recovery(self) -> SecretKey:
        """Opens what was encrypted for the day when every device is lost."""
        return SecretKey("X25519", self._derive("recovery"))

    def _derive(self, purpose: str) -> bytes:
        return HKDF(SHA256(), 32, None, f"passepartout/1/{purpose}".encode()).derive(self._entropy)


class Sheet(NamedTuple):
    phrase: Phrase
    name: str | None = None
    did: str | None = None
    relays: Sequence[str] = ()

    def text(self) -> str:
        cells = [f"{place:4}. {word:9}" for place, word in enumerate(self.phrase.words, 1)]
        fields = [("Name", self.name), ("DID", self.did), *(("Relay", url) for url in self.relays)]
        return _SHEET.format(
            version=SHEET_VERSION,
            fields="".join(f"{label}: {value}\n" for label, value in fields if value),
            words="\n".join("".join(cells[at : at + 4]).rstrip() for at in range(0, WORDS, 4)),
        )

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a sheet, or the bare words."""
        if len(text) > MAX_SHEET:
            raise Invalid("this is too long to be a recovery sheet")
        version = re.search(r"(?i)recovery\s+sheet,\s+version\s+(\d{1,9})", text)
        if version and int(version[1]) != SHEET_VERSION:
            raise Invalid(f"the sheet is of version {version[1]}, and this release reads {SHEET_VERSION}")
        *head, words = re.split(r"(?i)\b(words\s*:)", text)
        lines = "".join(head).splitlines()

        def field(label: str) -> list[str]:
            found = (re.match(rf"(?i)\W*{label}\s*:\s*(\S.*)", line) for line in lines)
            return [match[1].rstrip() for match in found if match]

        name, did = (next(iter(field(label)), None) for label in ("name", "did"))
        return cls(Phrase.parse(words), name, did, field("relay"))
