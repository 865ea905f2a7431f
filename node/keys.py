"""The device keys in a home, and the packer that uses them. The root key is never here."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, Self

import msgspec

from dag import files
from dag.signed import Bytes32
from identity.did import Resolver
from identity.didcomm import Keyring, Packer
from identity.keylog import DeviceKeys
from identity.keys import SecretKey
from node.errors import HomeTrouble
from node.home import Home


class _KeyFile(msgspec.Struct):
    version: Literal[1]
    sign: Bytes32
    agree: Bytes32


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
        self._secrets: dict[bytes, DeviceSecrets] = {}
        self._held: set[str] = set()
        self._learned: dict[str, float] = {}
        self._keyring = Keyring()
        self.resolver = Resolver()
        self._packer = Packer(self.resolver, self._keyring)

    def create(self, secrets: DeviceSecrets) -> None:
        self._home.keys.mkdir(0o700, exist_ok=True)
        content = msgspec.json.encode(_KeyFile(1, secrets.sign.raw, secrets.agree.raw))
        files.create_secret(self._home.keys / _name(secrets.public.sign), content + b"\n")

    def secrets(self, device: bytes) -> DeviceSecrets:
        if device not in self._secrets:
            path = self._home.keys / _name(device)
            try:
                stored = msgspec.json.decode(path.read_bytes(), type=_KeyFile)
                secrets = DeviceSecrets(stored.sign, stored.agree)
                if secrets.public.sign != device:
                    raise ValueError("it holds another key")
            except (OSError, ValueError, msgspec.DecodeError) as error:
                message = f"Cannot read the key {path}: {getattr(error, 'strerror', error)}."
                raise HomeTrouble(message, "Restore that file from a backup.", code="damaged") from None
            self._secrets[device] = secrets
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
