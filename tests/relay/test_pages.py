"""What a relay shows to a browser. tests/web/proofs has them in a real one."""

import json
import logging

import aiohttp
import pytest

from identity import invitation
from identity.didcomm import Message, protocols
from node import device_link
from node.services import voting
from relay.pages import inviting


def link_to(relay, expires=None, **body):
    message = Message(type=protocols.INVITATION, sender="did:example:1", expires_time=expires, body=body)
    return invitation.to_url(message, relay)


async def test_only_an_invitation_in_a_browser_gets_a_page_and_it_is_not_logged(relay, caplog):
    caplog.set_level(logging.DEBUG)
    link = link_to(relay.url, label="Zoë", card="as long as a long key log" * 800)
    async with aiohttp.ClientSession(headers={"Accept": "text/html,*/*;q=0.8"}) as browser:
        async with browser.get(link) as page:
            assert "Zoë" in await page.text()
            assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
            assert (page.headers["Referrer-Policy"], page.headers["Cache-Control"]) == (
                "no-referrer",
                "no-store",
            )
        async with browser.get(relay.url) as described:
            assert json.loads(await described.read())["did"] == relay.did
    assert link[-40:] not in caplog.text


async def test_a_short_link_gives_the_invitation_or_leads_to_its_long_link(relay):
    short = invitation.shortened(link := link_to(relay.url, label="Zoë"))
    async with aiohttp.ClientSession() as agent:
        async with agent.get(short) as given:
            assert Message.decode(await given.read()) == invitation.from_text(link)[0]
        async with agent.get(short[:-9]) as refused:
            assert refused.status == 404
        async with agent.get(short, headers={"Accept": "text/html"}) as page:
            assert (str(page.url), "Zoë" in await page.text()) == (link, True)
        async with agent.get(short[:-9], headers={"Accept": "text/html"}) as page:
            assert "is not whole" in await page.text()


@pytest.mark.parametrize(
    ("link", "words"),
    [
        (link_to("", label="<i>\u202e\n"), "<bdi>&lt;i&gt;[U+202E]</bdi>"),
        (link_to("", label="x" * 999), f"<bdi>{'x' * inviting.MAX_NAME}…</bdi>"),
        (link_to("", label={"a": 1}), "Someone invites you to exchange"),
        (link_to("", goal_code=voting.SEAT_GOAL, goal="Co-op"), "to join “<strong><bdi>Co-op</bdi>"),
        (link_to("", goal_code=device_link.GOAL), "If someone sent it to you, do not"),
        (link_to("", expires=100), "has expired"),
        (link_to("")[:-9], "is not whole"),
        ("_oob=<script>", "is not whole"),
    ],
    ids=lambda value: value[-12:] if "_oob" not in value else "",
)
def test_what_an_invitation_is_said_to_be(link, words):
    assert words in inviting.explain(link, now=100).body.decode()
