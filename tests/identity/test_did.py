import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dag.bases import to_base58, to_base64url
from dag.errors import Invalid
from identity.did import (
    MAX_DID,
    Document,
    Endpoint,
    Resolver,
    Unresolved,
    bounded_json,
    did_key,
    key_of,
    peer2,
    short_form,
)
from identity.keys import SecretKey
from tests.identity.mangling import any_json, mangled, spliced
from tests.identity.parties import peer4

SIGNING, AGREEMENT = SecretKey("Ed25519", bytes(32)).public, SecretKey("X25519", bytes(32)).public
BARE = peer2(SIGNING, AGREEMENT)
WEB, URL, HOP = "did:web:example.org", "https://example.org/in", "did:example:hop#1"
DOCUMENT = {
    "id": WEB,
    "verificationMethod": [{"id": "#s", "type": "Multikey", "publicKeyMultibase": SIGNING.multibase}],
    "authentication": [f"{WEB}#s"],
    "keyAgreement": [{"id": f"{WEB}#a", "type": "JsonWebKey2020", "publicKeyJwk": AGREEMENT.jwk}],
    "service": [{"type": "DIDCommMessaging", "serviceEndpoint": [{"uri": URL, "routingKeys": [HOP]}]}],
}


def with_service(service):
    return f"{BARE}.S{to_base64url(json.dumps(service).encode())}"


@pytest.mark.parametrize("uris", [[], [URL], [URL + "a", BARE, URL + "ab"]])
def test_peer2_resolves_to_what_made_it(uris):
    did = peer2(SIGNING, AGREEMENT, uris)
    assert "=" not in did
    assert Resolver().resolve(did) == Document(
        did, {f"{did}#key-1": SIGNING}, {f"{did}#key-2": AGREEMENT}, tuple(Endpoint(uri, ()) for uri in uris)
    )


def test_peer2_is_frozen():
    assert peer2(SIGNING, AGREEMENT, [URL]) == (
        f"did:peer:2.V{SIGNING.multibase}.E{AGREEMENT.multibase}.S"
        + to_base64url(b'{"t":"dm","s":{"uri":"https://example.org/in","a":["didcomm/v2"]}}')
    )


@pytest.mark.parametrize(
    ("service", "endpoints"),
    [
        ({"t": "dm", "s": URL}, [(URL, ())]),
        ({"t": "dm", "s": URL, "r": [HOP], "a": ["didcomm/v2"]}, [(URL, (HOP,))]),
        ({"t": "dm", "s": {"uri": URL}}, [(URL, ())]),
        ({"t": "dm", "s": {"uri": URL, "r": None}}, [(URL, ())]),
        (
            {"type": ["DIDCommMessaging"], "serviceEndpoint": {"uri": URL, "routingKeys": [HOP]}},
            [(URL, (HOP,))],
        ),
        ({"t": "dm", "s": [{"uri": WEB, "r": [HOP]}, 7, {}, URL]}, [(WEB, (HOP,)), (URL, ())]),
        ([{"t": "LinkedDomains", "s": WEB}, {"t": "dm", "s": URL}], [(URL, ())]),
        ({"t": "dm", "s": {"uri": URL, "a": ["didcomm/aip2;env=rfc19"]}}, []),
        ({"t": "dm", "s": {"uri": URL, "r": [HOP] * 9}}, []),
    ],
)
def test_every_shape_of_service_is_read(service, endpoints):
    assert list(Resolver().resolve(with_service(service)).endpoints) == endpoints


def test_keys_that_we_cannot_use_do_not_hide_the_rest():
    passed_over = [
        "#missing",
        "#s",  # an Ed25519 key cannot agree
        {"id": "#rsa", "publicKeyJwk": {"kty": "RSA", "n": "AQAB", "e": "AQAB"}},
        {"id": "#chain", "blockchainAccountId": "eip155:1:0x0"},
        {"id": "did:example:other#a", "publicKeyJwk": AGREEMENT.jwk},
    ]
    document = Document.from_json(DOCUMENT | {"keyAgreement": passed_over + DOCUMENT["keyAgreement"]})
    assert document.agreement == {f"{WEB}#a": AGREEMENT}


@pytest.mark.parametrize(
    ("did", "reason"),
    [
        ("", "not a DID"),
        ("did:key:", "not a DID"),
        (f"{BARE}\n", "not a DID"),
        (f"{BARE}#key-1", "not a DID"),
        (f"{BARE}.Se30=", "not a DID"),
        ("did:web:" + "a" * MAX_DID, "longer than"),
        ("did:peer:2", "parts"),
        (BARE + ".Se30" * 63, "parts"),
        (BARE + f".V{SIGNING.multibase}" * 31, "length <= 32"),
        (f"{BARE}.X", "neither a key nor a service"),
        (f"{BARE}.Ez{to_base58(bytes.fromhex('ec01') + bytes(32))}", "not a valid X25519"),
        (f"{BARE}.S{to_base64url(b'[' * 2000)}", "malformed"),
        (with_service({"s": json.loads("[" * 64 + "]" * 64)}), "deeper"),
        (peer4({})[:-1] + "1", "its own hash"),
        (peer4([]), "malformed"),
        (peer4({"alsoKnownAs": 1}), "not a list"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_dids_are_refused(did, reason):
    with pytest.raises(Invalid, match=reason) as refusal:
        Resolver().resolve(did)
    assert not isinstance(refusal.value, Unresolved)


def test_key_of_reads_only_did_key():
    assert key_of(did_key(SIGNING)) == SIGNING
    with pytest.raises(Invalid, match="not a did:key"):
        key_of(SIGNING.multibase)


@pytest.mark.parametrize("did", [BARE, peer4(DOCUMENT | {"authentication": ["#s"]})], ids=["peer2", "peer4"])
def test_a_short_form_resolves_once_its_long_form_is_seen(did):
    resolver, short = Resolver(), short_form(did)
    with pytest.raises(Unresolved):
        resolver.resolve(short)
    assert resolver.resolve(did).id == did
    [(kid, key)] = resolver.resolve(short).authentication.items()
    assert (kid.partition("#")[0], key) == (short, SIGNING)


def test_other_dids_are_looked_up_or_learned():
    with pytest.raises(Unresolved, match=WEB) as missing:
        Resolver({}.get).resolve(WEB)
    assert missing.value.did == WEB

    resolver = Resolver({WEB: DOCUMENT}.get)
    assert resolver.resolve(WEB).endpoints == ((URL, (HOP,)),)
    resolver.learn(WEB, DOCUMENT | {"service": []})
    assert resolver.resolve(WEB).endpoints == ()


def test_a_document_cannot_be_learned_for_the_wrong_did():
    with pytest.raises(Invalid, match="another DID's"):
        Resolver().learn("did:web:example.com", DOCUMENT)
    for did in (BARE, short_form(BARE), did_key(SIGNING)):
        with pytest.raises(Invalid, match="fixed by the DID"):
            Resolver().learn(did, DOCUMENT | {"id": did})


@pytest.mark.parametrize("padding", [0, 4000])
def test_the_cache_keeps_to_its_bytes_and_to_what_is_used(padding):
    resolver = Resolver(cache_bytes=200_000)
    kept = resolver.resolve(BARE)
    dids = [peer2(SIGNING, AGREEMENT, [f"{URL}{number}{'x' * padding}"]) for number in range(400)]
    tracemalloc.start()
    try:
        for did in dids:
            resolver.resolve(did)
            assert resolver.resolve(BARE) is kept
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 200_000
    with pytest.raises(Unresolved):
        resolver.resolve(short_form(dids[0]))


def test_threads_share_a_resolver_that_is_always_evicting():
    resolver = Resolver(cache_bytes=10_000)
    dids = [peer2(SIGNING, AGREEMENT, [f"{URL}{number % 7}"]) for number in range(1000)]
    with ThreadPoolExecutor(4) as threads:
        assert [document.id for document in threads.map(resolver.resolve, dids)] == dids


def height(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(height, value.values() if isinstance(value, dict) else value), default=0)


@given(st.recursive(any_json | st.text('[]{}"\\'), st.lists, max_leaves=12))
def test_depth_is_measured_exactly(value):
    data, raw = msgspec.json.encode([value]), msgspec.json.Decoder(msgspec.Raw)
    assert bytes(bounded_json.read(data, raw, "it", height([value]))) == data
    with pytest.raises(Invalid, match="deeper"):
        bounded_json.read(data, raw, "it", height(value))


@settings(max_examples=200)
@given(
    spliced(with_service({"t": "dm", "s": {"uri": URL}}))
    | spliced(did_key(SIGNING))
    | mangled({"t": "dm", "id": "#in", "s": {"uri": URL, "r": [HOP], "a": ["didcomm/v2"]}}).map(with_service)
    | mangled(DOCUMENT).map(peer4)
)
def test_mangled_dids_raise_only_invalid(did):
    with suppress(Invalid):
        assert Resolver().resolve(did).id == did


@given(mangled(DOCUMENT))
def test_mangled_documents_raise_only_invalid(document):
    with suppress(Invalid):
        assert Resolver().learn(WEB, document).id == WEB
