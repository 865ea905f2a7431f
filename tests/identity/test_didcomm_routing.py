import pytest

from identity.did import Resolver, Unresolved
from identity.didcomm import Route, routes
from identity.didcomm.protocols import FORWARD
from tests.identity.parties import Party

URL, OTHER, WEB = "https://example.org/in", "http://example.com:8080", "did:web:example.org"
RELAY = Party(uris=[URL, "wss://example.org/ws"])


def routes_of(*places):
    """The routes of a DID whose service has these endpoints."""
    resolver = Resolver()
    resolver.learn(
        WEB,
        {
            "id": WEB,
            "keyAgreement": [{"id": "#1", "publicKeyJwk": RELAY.agreement.public.jwk}],
            "service": [{"type": "DIDCommMessaging", "serviceEndpoint": list(places)}],
        },
    )
    return routes(resolver, WEB)


def test_routes_keep_their_order_and_follow_mediators():
    assert routes_of(RELAY.did, OTHER, OTHER) == [Route(URL, (RELAY.did,)), Route(OTHER, ())]
    assert routes(Resolver(), RELAY.did, ["wss"]) == [Route("wss://example.org/ws", ())]


def test_a_mediator_named_twice_is_passed_once():
    keys = (RELAY.agreement_kid,)
    assert routes_of({"uri": RELAY.did, "routingKeys": list(keys)}) == [Route(URL, keys)]


@pytest.mark.parametrize(
    "unusable",
    [
        *("didcomm:transport/queue", "file:///in", "https://", "https://[", "https://a:b", "https://a/\r\nb"),
        *("did:web:unknown.example", "did:peer:2.X", Party().did),
        {"uri": URL, "routingKeys": [RELAY.signing_kid]},
        {"uri": URL, "routingKeys": ["did:web:unknown.example#1"]},
        Party(uris=[Party(uris=[RELAY.did]).did]).did,  # one mediator too many
    ],
    ids=range(12),
)
def test_an_unusable_service_does_not_hide_the_next(unusable):
    assert routes_of(unusable, OTHER) == [Route(OTHER, ())]


def test_a_loop_of_mediators_ends():
    assert routes_of(*[WEB] * 16) == []


def test_a_missing_document_is_named_when_nothing_else_will_do():
    with pytest.raises(Unresolved) as missing:
        routes_of("did:web:unknown.example", "didcomm:transport/queue")
    assert missing.value.did == "did:web:unknown.example"


def test_each_mediator_learns_only_the_next_hop():
    inner = Party(agreement="P-384", uris=[RELAY.did])
    alice, bob = Party(), Party(uris=[inner.did])
    original = alice.packer.authcrypt(alice.message(bob.did), bob.did)
    [route] = routes(alice.resolver, bob.did)
    envelope = alice.packer.forward(original, bob.did, route)

    for mediator, following in [(RELAY, inner), (inner, bob)]:
        forward = mediator.packer.unpack(envelope).message
        assert (forward.type, forward.sender, forward.body) == (FORWARD, None, {"next": following.did})
        envelope = forward.attachments[0].content()
    assert envelope == original == alice.packer.forward(original, bob.did, Route(URL, ()))
