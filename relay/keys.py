"""Who a relay is. One seed gives its DIDComm keys and its notary key; its URLs give its DIDs."""

import hmac
from collections.abc import Iterable
from hashlib import sha256
from typing import Any
from urllib.parse import quote, urlsplit

from dag.bases import to_base58
from dag.checkpoint import Signer
from identity.did import Resolver, peer2
from identity.did.document import PROFILE, SERVICE_TYPE
from identity.didcomm import Keyring, Packer
from identity.keys import SecretKey

SEED_SIZE = 32


def notary_name(public: bytes) -> str:
    """A name that no other key can bear, and that stays when the relay moves.

    So a cosigner can follow a log that it has never heard of, and no one can claim another's origin first.
    """
    return f"passepartout/{to_base58(sha256(public).digest()[:16])}"


def notary_signer(seed: bytes) -> Signer:
    secret = _derive(seed, "notary")
    return Signer(notary_name(SecretKey("Ed25519", secret).public.raw), secret)


class Keys:
    """The relay at `url`, which also answers under the DIDs that its `earlier` URLs gave it."""

    def __init__(self, seed: bytes, url: str, earlier: Iterable[str] = ()) -> None:
        self._signing = SecretKey("Ed25519", _derive(seed, "signing"))
        self._agreement = SecretKey("X25519", _derive(seed, "agreement"))
        self.notary = notary_signer(seed)
        self.did = self._peer_did(url)
        self.web_document = self._web_document(url)

        urls = [url, *earlier]
        web = {document["id"]: document for document in map(self._web_document, reversed(urls))}
        self.packer = Packer(Resolver(web.get), Keyring())
        self.dids = frozenset([*map(self._peer_did, urls), *web])
        for did in self.dids:
            self.packer.keyring.add(self.packer.resolver.resolve(did), self._signing, self._agreement)

    def _peer_did(self, url: str) -> str:
        return peer2(self._signing.public, self._agreement.public, _endpoints(url))

    def _web_document(self, url: str) -> dict[str, Any]:
        parts = urlsplit(url)
        names = [parts.netloc, *filter(None, parts.path.split("/"))]
        did = "did:web:" + ":".join(quote(name, safe="%").replace("~", "%7E") for name in names)
        methods = [
            {
                "id": f"{did}#key-{number}",
                "type": "JsonWebKey2020",
                "controller": did,
                "publicKeyJwk": key.jwk,
            }
            for number, key in enumerate([self._signing.public, self._agreement.public], 1)
        ]
        places = [{"uri": uri, "accept": [PROFILE], "routingKeys": []} for uri in _endpoints(url)]
        return {
            "@context": ["https://www.w3.org/ns/did/v1", "https://w3id.org/security/suites/jws-2020/v1"],
            "id": did,
            "alsoKnownAs": [self._peer_did(url)],
            "verificationMethod": methods,
            "authentication": [methods[0]["id"]],
            "keyAgreement": [methods[1]["id"]],
            "service": [
                {"id": f"{did}#service-{number}", "type": SERVICE_TYPE, "serviceEndpoint": place}
                for number, place in enumerate(places, 1)
            ],
        }


def _derive(seed: bytes, purpose: str) -> bytes:
    return hmac.digest(seed, f"passepartout/relay/1/{purpose}".encode(), "sha256")


def _endpoints(url: str) -> list[str]:
    return [url, "ws" + url.removeprefix("http") + "/ws"]
