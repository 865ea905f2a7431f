"""The secrets that we hold, by the kids that other people know them under."""

from collections.abc import Iterable, Mapping

from identity.did import Document, did_of
from identity.did.syntax import brief
from identity.keys import PublicKey, SecretKey

_Held = dict[str, dict[str, SecretKey]]  # by DID, then by kid in the document's order


class Keyring:
    def __init__(self) -> None:
        self._signing: _Held = {}
        self._agreement: _Held = {}

    def add(self, document: Document, *secrets: SecretKey) -> None:
        """Hold each secret under every kid of `document` that has its public key.

        An Ed25519 secret also stands for the X25519 key that `did:key` derives from it.
        """
        offered = {secret.public: secret for secret in secrets}
        if any(key not in offered for key in document.agreement.values()):
            twins = [secret.to_x25519() for secret in secrets if secret.curve == "Ed25519"]
            offered |= {twin.public: twin for twin in twins}
        _hold(self._signing, document.id, document.authentication, offered)
        _hold(self._agreement, document.id, document.agreement, offered)

    def signer(self, did: str) -> tuple[str, SecretKey]:
        """The first key that we can sign with as `did`."""
        return next(iter(_of(self._signing, did, "signing").items()))

    def agreement(self, did: str) -> Mapping[str, SecretKey]:
        """The keys that we can authcrypt with as `did`."""
        return _of(self._agreement, did, "agreement")

    def opener(self, kids: Iterable[str]) -> tuple[str, SecretKey] | None:
        """The first of an envelope's recipients that is us."""
        for kid in kids:
            if secret := self._agreement.get(did_of(kid), {}).get(kid):
                return kid, secret
        return None


def _hold(held: _Held, did: str, keys: Mapping[str, PublicKey], offered: dict[PublicKey, SecretKey]) -> None:
    known = {secret.public: secret for secret in held.get(did, {}).values()} | offered
    held[did] = {kid: known[key] for kid, key in keys.items() if key in known}


def _of(held: _Held, did: str, purpose: str) -> Mapping[str, SecretKey]:
    if not held.get(did):
        raise LookupError(f"the keyring holds no {purpose} key of {brief(did)}")
    return held[did]
