"""An invitation is read whatever mail or chat did to its link."""

import base64
import json
import quopri
import re
import zlib
from urllib.parse import quote

import pytest

from dag import codec
from dag.bases import to_base64url
from dag.errors import Invalid
from identity import invitation, short_link
from identity.card import address_of
from identity.didcomm import Message, protocols
from tests.frozen.examples import ADDRESS, BOB_KEYS, CARD, PHONE_KEYS, RELAY


def made(label="", **headers):
    usual = {"type": protocols.INVITATION, "sender": ADDRESS.did, "id": "1"}
    card = {"card": to_base64url(CARD.encode(ADDRESS.did))}
    body = {"label": "Zoë ???>>>~~~" + label}  # so that the link holds both - and _
    return Message(**usual | headers, body=body, passepartout=card)


def wrapped(text, width, between="\n"):
    return between.join(text[at : at + width] for at in range(0, len(text), width))


def padded(url):
    return url + "=" * (-len(url.partition("=")[2]) % 4)


def printable(text):
    return quopri.encodestring(text.encode()).decode()


FORMS = {
    "as written": lambda url: url,
    "a byte-order mark and CRLF": lambda url: f"\ufeff{url}\r\n",
    "wrapped": lambda url: wrapped(url, 72, "\r\n  "),
    "wrapped inside _oob": lambda url: wrapped(url, url.index("_oob") + 2),
    "quoted": lambda url: "> " + wrapped(url, 70, "\n> "),
    "quoted twice in HTML": lambda url: wrapped(url, 70, "<BR />\n&gt;&nbsp;&#62; ").replace("=", "&#x3D;"),
    "angle brackets": lambda url: f"<{url}>",
    "smart quotes": lambda url: f"“{url}”",
    "among prose": lambda url: f"Hi! Use the _oob link, 100% safe: {url}. See you there, Zoë",
    "zero-width spaces": lambda url: wrapped(url, 20, "\u200b"),
    "percent-encoded": lambda url: quote(url, safe="").replace("_", "%5F").replace("-", "%2d"),
    "percent-encoded and wrapped": lambda url: wrapped(quote(url).replace("_", "%5F"), 7, "\n> "),
    "behind two redirectors": lambda url: f"https://a.example/?u={quote(quote(url))}&data=05",
    "quoted-printable": lambda url: printable(f"Voilà: {padded(url)}\nBye"),
    "quoted-printable and flowed": lambda url: printable(wrapped(url, 60, " \n")),
    "Markdown-escaped": lambda url: re.sub(r"([_.=-])", r"\\\1", url),
    "a Markdown link with a shortened text": lambda url: f"[{url[:61]}…]({url})",
    "padded": padded,
    "padded and percent-encoded": lambda url: quote(padded(url), safe=":/?"),
    "with more parameters": lambda url: f"{url}&utm_source=mail#top",
}


@pytest.mark.parametrize("form", FORMS)
def test_the_link_is_read(form):
    for label in ("", "x", "xx"):  # each way in which base64 can end
        message = made(label)
        url = invitation.to_url(message, RELAY)
        assert set("-_") <= set(url.partition("=")[2])
        assert invitation.from_text(FORMS[form](url)) == (message, ADDRESS.did)


@pytest.mark.parametrize("indent", [None, 2])
def test_another_agents_link_is_read(indent):
    written = json.dumps(
        {"type": protocols.INVITATION, "id": "1", "from": "did:web:a.example"}, indent=indent
    )
    url = "didcomm://invite?lang=en&_oob=" + base64.b64encode(written.encode()).decode()
    assert invitation.from_text(url)[1] == "did:web:a.example"
    assert invitation.relay_of(url) is None


def test_a_link_cut_anywhere_says_so():
    url = invitation.to_url(made(), RELAY)
    for size in range(url.index("="), len(url)):
        with pytest.raises(Invalid, match="cut short"):
            invitation.from_text(url[:size])


REFUSED = {
    "nothing": ("", "no `._oob=` part"),
    "a relay's URL": (RELAY, "no `._oob=` part"),
    "another message": (invitation.to_url(made(type=protocols.BASIC_MESSAGE), RELAY), "not a DIDComm v2"),
    "no sender": (invitation.to_url(made(sender=None), RELAY), "not a DIDComm v2"),
    "damaged text": ("?_oob=" + to_base64url(made().encode().replace(b"Zo", b"Z\xff")), "damaged"),
    "deep JSON": ("?_oob=" + to_base64url(b'{"a":' + b"[" * 100_000), "damaged"),
    "many beginnings": ("_oob=eyJ" * 60_000, "damaged"),
    "too long": ("x" * (invitation.MAX_TEXT + 1), "too long"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    text, reason = REFUSED[name]
    with pytest.raises(Invalid, match=reason):
        invitation.from_text(text)


def test_the_relay_is_known_only_if_the_inviter_has_one():
    mediated = address_of(PHONE_KEYS, [address_of(BOB_KEYS, [RELAY])])
    assert invitation.relay_of(invitation.to_url(made(sender=mediated), RELAY)) == RELAY
    assert invitation.relay_of(invitation.to_url(made(), RELAY)) is None


def test_a_short_link_holds_the_same_invitation():
    message = made(sender=address_of(PHONE_KEYS, [address_of(BOB_KEYS, [RELAY])]))
    link = invitation.to_url(message, RELAY)
    short = invitation.shortened(link)
    assert len(short) < len(link) * 0.6
    for text in (short, wrapped(short, 60, "\n> "), printable(short), f"{short}. SEE YOU"):
        assert invitation.from_text(text) == invitation.from_text(link)
    for damaged in (short[:-9], short[:-50] + short[-49:], short.replace("=1", "=2"), f"{RELAY}?_oobid=1"):
        with pytest.raises(Invalid, match="damaged"):
            invitation.from_text(damaged)


def test_a_short_link_of_version_1_still_opens():
    packed = "1PD4SSDW2AFVY44FIEY3LDYII7ZDDO4AEGQ4CXVOWAIAIIJA46Q"
    assert (
        short_link.unpack(packed)
        == b'{"typ":"application/didcomm-plain+json","passepartout":{"card":"o2Nsb2eA"}}'
    )


@pytest.mark.parametrize("folded", [[bytes(short_link.MAX_SIZE)], [[[[[b"deep"]]]]], ["text"], 1])
def test_a_short_link_is_bounded(folded):
    assert short_link.unpack("1" + base64.b32encode(zlib.compress(codec.encode(folded))).decode()) is None
