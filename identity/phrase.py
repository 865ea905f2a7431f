"""The 24 words from which a person's root key comes, and the sheet on which they are kept."""

import functools
import re
import unicodedata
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

Name: {name}
DID: {did}
{relays}
Words:
{words}
"""


@functools.cache
def _bip39() -> Mnemonic:
    return Mnemonic("english")


class Phrase:
    def __init__(self, entropy: bytes) -> None:
        self._entropy = entropy

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read words in any case or spacing. Numbered ones may stand in any order, as columns do."""
        text = unicodedata.normalize("NFKC", text).lower()
        words = re.findall(r"[^\W\d_]+", text)
        numbered = {int(n): word for n, word in re.findall(r"(\d{1,2})\W*([^\W\d_]+)", text)}
        if len(words) != WORDS:
            raise Invalid(f"a recovery phrase has {WORDS} words, and this has {len(words)}")
        if sorted(numbered) == list(range(1, WORDS + 1)):
            words = [numbered[n] for n in sorted(numbered)]
        for place, word in enumerate(words, 1):
            if word not in _bip39().wordlist:
                guess = "".join(
                    f"; is it {near!r}?" for near in get_close_matches(word, _bip39().wordlist, 1)
                )
                raise Invalid(f"word {place}, {word!r}, is not a recovery word{guess}")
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
        return _SHEET.format(
            version=SHEET_VERSION,
            name=self.name,
            did=self.did,
            relays="".join(f"Relay: {url}\n" for url in self.relays),
            words="\n".join("".join(cells[at : at + 4]).rstrip() for at in range(0, WORDS, 4)),
        )

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a sheet, or the bare words."""
        if len(text) > MAX_SHEET:
            raise Invalid("this is too long to be a recovery sheet")
        version = re.search(r"recovery sheet, version (\d{1,9})", text, re.IGNORECASE)
        if version and int(version[1]) != SHEET_VERSION:
            raise Invalid(f"the sheet is of version {version[1]}, and this release reads {SHEET_VERSION}")
        *head, words = re.split(r"(?im)^\W*words:", text)

        def field(label: str) -> list[str]:
            return [found.strip() for found in re.findall(rf"(?im)^\W*{label}:(.+)", "".join(head))]

        name, did = (next(iter(field(label)), None) for label in ("name", "did"))
        return cls(Phrase.parse(words), name, did, field("relay"))
