"""The device keys in a home, and the packer that uses them. The root key is never here."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, Self

import msgspec

from dag import files
from identity.did import Resolver
from identity.didcomm import Keyring, Packer
from identity.keylog import DeviceKeys
from identity.keys import SecretKey
from node import home_key
from node.errors import HomeTrouble
from node.home import Home
from node.sealing import Sealer


class _KeyFile(msgspec.Struct):
    version: Literal[1]
    sealed: bytes  # the Ed25519 seed, then the X25519 scalar


class DeviceSecrets:
    def __init__(self, sign: bytes, agree: bytes) -> None:
        self.sign = SecretKey("Ed25519", sign)
        self.agree = SecretKey("X25519", agree)
        self.public = DeviceKeys(self.sign.public.raw, self.agree.public.raw)

    @classmethod
    def generate(cls, random: Callable[[int], bytes]) -> Self:
        return cls(random(32), random(32))


class Keys:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._key = home_key.read(home)
        self.sealer = Sealer(self._key)
        self._secrets: dict[bytes, DeviceSecrets] = {}
        self._held: set[str] = set()
        self._learned: dict[str, float] = {}
        self._keyring = Keyring()
        self.resolver = Resolver()
        self._packer = Packer(self.resolver, self._keyring)

    def create(self, secrets: DeviceSecrets) -> None:
        device = secrets.public.sign
        content = _KeyFile(1, self.sealer.seal(secrets.sign.raw + secrets.agree.raw, device))
        files.create_secret(self._home.keys / _name(device), msgspec.json.encode(content) + b"\n")

    def protect(self, passphrase: str | None) -> None:
        home_key.write(self._home, self._key, passphrase)

    def holds(self, device: bytes) -> bool:
        """Whether this home is that device, or was before a `mend`."""
        return device in self._secrets or (self._home.keys / _name(device)).exists()

    def secrets(self, device: bytes) -> DeviceSecrets:
        if device not in self._secrets:
            path = self._home.keys / _name(device)
            try:
                stored = msgspec.json.decode(path.read_bytes(), type=_KeyFile)
                both = self.sealer.open(stored.sealed, device)
            except (OSError, msgspec.DecodeError, HomeTrouble) as error:
                raise self._home.unreadable_key(path, error) from None
            self._secrets[device] = DeviceSecrets(both[:32], both[32:])
        return self._secrets[device]

    def learn_document(self, did: str, document: dict[str, Any], now: float) -> None:
        self.resolver.learn(did, document)
        self._learned[did] = now

    def forget_documents(self, before: float) -> None:
        """Fetched documents go stale, so that a changed key is noticed."""
        for did in [did for did, learned in self._learned.items() if learned < before]:
            del self._learned[did]
            self.resolver.forget(did)

    def packer(self, addresses: Iterable[tuple[str, bytes]]) -> Packer:
        """A packer that speaks as, and opens mail for, each of these (address, device) pairs."""
        for address, device in addresses:
            if address not in self._held:
                secrets = self.secrets(device)
                self._keyring.add(self.resolver.resolve(address), secrets.sign, secrets.agree)
                self._held.add(address)
        return self._packer


def _name(device: bytes) -> str:
    return f"{device[:8].hex()}.key"
