"""A phrase is read however it was written down, and a mistake in it is named."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dag.errors import Invalid
from identity.phrase import MAX_SHEET, Phrase, Sheet
from tests.frozen.examples import LOG, PHRASE

WORDS = PHRASE.words
BARE = " ".join(WORDS)
NUMBERED = [f"{place}. {word}" for place, word in enumerate(WORDS, 1)]
DETAILS = ("Zoë 水", LOG.did, ["https://one.example/", "https://two.example/"])
SHEET = Sheet(PHRASE, *DETAILS).text()

PHRASES = {
    "capitals": BARE.upper(),
    "odd spacing": "\n\t " + " \u00a0\t".join(WORDS) + "\r\n\r\n",
    "commas and quotes": "“" + ", ".join(WORDS).title() + ".”",
    "a byte-order mark and CRLF": "\ufeff" + "\r\n".join(WORDS),
    "full-width letters": "".join(chr(ord(c) + 0xFEE0) if c != " " else "\u3000" for c in BARE),
    "soft hyphens": " ".join(f"{word[:2]}\u00ad{word[2:]}" for word in WORDS),
    "four letters of each": " ".join(word[:4] for word in WORDS),
    "numbered": "\n".join(NUMBERED),
    "numbered tightly": "".join(f"{place:02}){word}" for place, word in enumerate(WORDS, 1)),
    "numbered from nought": " ".join(f"{place} {word}" for place, word in enumerate(WORDS)),
    "numbered behind": " ".join(f"{word} ({place})" for place, word in enumerate(WORDS, 1)),
    "columns": "\n".join("\t".join(NUMBERED[row::6]) for row in range(6)),
    "columns under a title": "My phrase of 2027\n"
    + "\n".join(" | ".join(NUMBERED[row::12]) for row in range(12)),
    "a sheet on one line": " ".join(SHEET.split()),
}
SHEETS = {
    "as written": SHEET,
    "a byte-order mark and CRLF": "\ufeff" + SHEET.replace("\n", "\r\n"),
    "CR": SHEET.replace("\n", "\r"),
    "quoted in a mail": "".join(f"> {line}  \n" for line in SHEET.splitlines()),
    "printed, with a footer": SHEET + "\nPage 1 of 1\n",
}


@given(st.binary(min_size=32, max_size=32))
def test_any_phrase_survives_its_sheet(entropy):
    sheet = Sheet.parse(Sheet(Phrase(entropy)).text())
    assert (sheet.phrase.root.raw, *sheet[1:]) == (Phrase(entropy).root.raw, None, None, [])


@pytest.mark.parametrize("form", PHRASES)
def test_the_words_are_read(form):
    assert Sheet.parse(PHRASES[form]).phrase.words == WORDS


@pytest.mark.parametrize("form", SHEETS)
def test_a_whole_sheet_is_read(form):
    phrase, *details = Sheet.parse(SHEETS[form])
    assert (phrase.words, tuple(details)) == (WORDS, DETAILS)


@pytest.mark.parametrize(
    "name", ["Words: 1 zoo", "DID: x", "{name}", "recovery sheet, version 2", "می\u200cخواهم"]
)
def test_a_name_is_only_a_name(name):
    sheet = Sheet.parse(Sheet(PHRASE, name, LOG.did).text())
    assert (sheet.phrase.words, sheet.name, sheet.did) == (WORDS, name, LOG.did)


MISTAKES = {
    "nothing": ("", "24 words, and this has 0"),
    "one too many": (BARE + " zoo", "this has 25"),
    "one left out": ("\n".join(NUMBERED[:6] + NUMBERED[7:]), "this has 23; word 7 is missing"),
    "a misspelling": (" ".join([*WORDS[:4], "abandan", *WORDS[5:]]), "word 5, 'abandan', .* is it 'abandon'"),
    "a misspelling in columns": (PHRASES["columns"].replace(NUMBERED[6], "7. qqq"), "word 7, 'qqq', is not"),
    "after the last word": (" ".join(["zzz", *WORDS[1:]]), "word 1, 'zzz'"),
    "too few letters": (" ".join(["aba", *WORDS[1:]]), "word 1, 'aba'"),
    "an endless word": (" ".join(["q" * 9_999, *WORDS[1:]]), "word 1, 'q{20}', is not"),
    "two swapped": (" ".join([WORDS[1], WORDS[0], *WORDS[2:]]), "do not belong together"),
    "a later sheet": (SHEET.replace("version 1", "version 2"), "version 2, and this release reads 1"),
    "blank lines": ("\n" * MAX_SHEET, "this has 0"),
    "too long": (" " * MAX_SHEET + BARE, "too long"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named_and_no_good_word_is_quoted(mistake):
    text, reason = MISTAKES[mistake]
    with pytest.raises(Invalid, match=reason) as refusal:
        Sheet.parse(text)
    assert not any(repr(word) in str(refusal.value) for word in WORDS)
