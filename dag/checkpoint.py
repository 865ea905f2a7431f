"""Signed statements about a Merkle log, and the stamps that rest on them.

The formats are C2SP's signed-note, tlog-checkpoint and tlog-cosignature (v1, Ed25519). A checkpoint
carries no time, so a notary signs it twice with one key: as the log, and as its first cosigner.

A stamp is read strictly. Each value has one spelling, so that changed text never passes for the same. A `Note`
is any log's checkpoint, with all that C2SP allows it: extension lines, and signatures of other kinds and keys.
"""

import re
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import NamedTuple, Self

import msgspec
from nacl.bindings import crypto_sign, crypto_sign_open, crypto_sign_seed_keypair
from nacl.exceptions import BadSignatureError

from dag import merkle
from dag.bases import from_exact_base64, to_base64
from dag.errors import Invalid

LEAF_SIZE = 32  # bytes of leaf data: a salted hash
MAX_NOTE = 16_384  # characters
MAX_FOREIGN_NOTE = 128 << 10  # characters: C2SP asks for room for 16 post-quantum signatures
MAX_EXTENSIONS = 2_048  # characters in the extension lines of another's checkpoint
MAX_COSIGNERS = 16  # in one stamp, the notary itself included
MAX_TIME = 253_402_300_799  # the end of the year 9999, beyond which dates cannot be shown

_LOG, _COSIGNER = b"\x01", b"\x04"  # signature types
_SIGNATURE_SIZE = 64
_NAME = r"[^\s+\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,255}"
_KEY = rf"({_NAME})\+[0-9a-f]{{8}}\+(\S{{44}})"
_BODY = r"([^\x00-\x1f\ud800-\udfff]{1,512})\n(0|[1-9][0-9]{0,18})\n(\S{44})\n"
_EXTENDED = r"((?:.+\n){3})((?:[^\x00-\x1f\ud800-\udfff]+\n)*)\n(.+\n(?:.+\n)*)"
_SIGNATURE = r"— ([^\s+\x00-\x1f\ud800-\udfff]+) (\S+)\n"  # an unknown key's name need not be a `_NAME`


class NotaryKey(NamedTuple):
    """A name and an Ed25519 public key. As text it is a C2SP verifier key of type 0x01."""

    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        if match := re.fullmatch(_KEY, text):
            key = cls(match[1], from_exact_base64(match[2])[1:])
            if len(key.public) == 32 and str(key) == text:
                return key
        raise Invalid("not a notary key, which looks like NAME+1a2b3c4d+BASE64")

    def __str__(self) -> str:
        return self._spelled(_LOG)

    @property
    def as_witness(self) -> str:
        """The verifier key of type 0x04, by which other software checks this key's cosignatures."""
        return self._spelled(_COSIGNER)

    def owns(self, origin: str) -> bool:
        """Whether a log of this origin goes by this key's name."""
        return origin == self.name or origin.startswith(self.name + "/")

    def check_signature(self, body: str, line: str) -> None:
        """Raise `Invalid` unless the line is this key's signature, as the log, on a note's body."""
        self._verify(body, self._payload(_LOG, line))

    def check_cosignature(self, body: str, line: str) -> int:
        """The time at which this key cosigned a note's body."""
        payload = self._payload(_COSIGNER, line)
        time = int.from_bytes(payload[:8])
        self._verify(_cosigned(body, time), payload[8:])
        if not 0 < time <= MAX_TIME:  # 0 stands for no time, not for 1970
            raise Invalid("a cosignature's time is not a date")
        return time

    def _spelled(self, kind: bytes) -> str:
        return f"{self.name}+{self._id(kind).hex()}+{to_base64(kind + self.public)}"

    def _id(self, kind: bytes) -> bytes:
        return sha256(self.name.encode() + b"\n" + kind + self.public).digest()[:4]

    def _line(self, kind: bytes, payload: bytes) -> str:
        return f"— {self.name} {to_base64(self._id(kind) + payload)}\n"

    def _payload(self, kind: bytes, line: str) -> bytes:
        payload = from_exact_base64(line.rpartition(" ")[2].removesuffix("\n"))[4:]
        if line != self._line(kind, payload):
            raise Invalid("a signature on the checkpoint is not by the key given for it")
        return payload

    def _verify(self, text: str, signature: bytes) -> None:
        if len(signature) != _SIGNATURE_SIZE:
            raise Invalid("a signature on the checkpoint has the wrong size")
        try:
            crypto_sign_open(signature + text.encode(), self.public)
        except BadSignatureError:
            raise Invalid("a signature on the checkpoint does not verify") from None


class Signer:
    """The secret half of a notary key. Each method gives one signature line, newline included."""

    def __init__(self, name: str, seed: bytes) -> None:
        public, self._secret = crypto_sign_seed_keypair(seed)
        self.key = NotaryKey.parse(str(NotaryKey(name, public)))  # refuses a name that notes cannot hold

    def sign(self, body: str) -> str:
        return self.key._line(_LOG, self._signature(body))

    def cosign(self, body: str, time: int) -> str:
        return self.key._line(_COSIGNER, time.to_bytes(8) + self._signature(_cosigned(body, time)))

    def _signature(self, text: str) -> bytes:
        return crypto_sign(text.encode(), self._secret)[:_SIGNATURE_SIZE]


def _cosigned(body: str, time: int) -> str:
    return f"cosignature/v1\ntime {time}\n{body}"


class Checkpoint(NamedTuple):
    """A log's name, size and root. We write no extension lines."""

    origin: str
    size: int
    root: bytes

    @classmethod
    def parse(cls, body: str) -> Self:
        if match := re.fullmatch(_BODY, body):
            checkpoint = cls(match[1], int(match[2]), from_exact_base64(match[3]))
            if checkpoint.size <= merkle.MAX_SIZE and len(checkpoint.root) == merkle.HASH_SIZE:
                return checkpoint
        raise Invalid("not a checkpoint, which is three lines: origin, size and root")

    @property
    def body(self) -> str:
        return f"{self.origin}\n{self.size}\n{to_base64(self.root)}\n"

    def note(self, lines: Sequence[str]) -> str:
        return self.body + "\n" + "".join(lines)


def split_note(note: str) -> tuple[Checkpoint, list[str]]:
    """A note's checkpoint and its signature lines, none of them verified yet."""
    if len(note) > MAX_NOTE:
        raise Invalid(f"the checkpoint is longer than {MAX_NOTE} characters")
    body, _, signatures = note.partition("\n\n")
    if not signatures.endswith("\n"):
        raise Invalid("the checkpoint is unsigned or cut short")
    return Checkpoint.parse(body + "\n"), [line + "\n" for line in signatures[:-1].split("\n")]


class Note(NamedTuple):
    """Any log's signed checkpoint. `text` is what is signed: the checkpoint, and any extension lines."""

    checkpoint: Checkpoint
    text: str
    lines: list[tuple[str, bytes, str]]  # each signature's key name and key id, and its whole line

    @classmethod
    def parse(cls, note: str) -> Self:
        if len(note) > MAX_FOREIGN_NOTE:
            raise Invalid(f"the checkpoint is longer than {MAX_FOREIGN_NOTE} characters")
        if not (match := re.fullmatch(_EXTENDED, note)):
            raise Invalid(
                "not a signed note, which is its text, an empty line, and a line for each signature"
            )
        body, extensions, signatures = match.groups()
        if len(extensions) > MAX_EXTENSIONS:
            raise Invalid(f"the checkpoint's extension lines are longer than {MAX_EXTENSIONS} characters")
        lines = [_signature_line(line + "\n") for line in signatures[:-1].split("\n")]
        return cls(Checkpoint.parse(body), body + extensions, lines)

    def signed_by(self, keys: Sequence[NotaryKey]) -> list[str]:
        """The lines that these keys signed as the log."""
        return self._lines_of(keys, _LOG, NotaryKey.check_signature)

    def cosigned_by(self, key: NotaryKey) -> list[str]:
        return self._lines_of([key], _COSIGNER, NotaryKey.check_cosignature)

    def _lines_of(
        self, keys: Sequence[NotaryKey], kind: bytes, check: Callable[[NotaryKey, str, str], object]
    ) -> list[str]:
        """Other keys' lines are passed over; a bad one of theirs is `Invalid`."""
        known = {(key.name, key._id(kind)): key for key in keys}
        theirs = {line: known[name, key_id] for name, key_id, line in self.lines if (name, key_id) in known}
        for line, key in theirs.items():
            check(key, self.text, line)
        return list(theirs)


def _signature_line(line: str) -> tuple[str, bytes, str]:
    match = re.fullmatch(_SIGNATURE, line)
    if not match or len(payload := from_exact_base64(match[2])) <= 4:
        raise Invalid("a line after the checkpoint is not a signature")
    return match[1], payload[:4], line


class Stamp(msgspec.Struct, forbid_unknown_fields=True):
    """Evidence that one leaf was in a notary's log by a certain time."""

    index: int
    path: list[str]  # the audit path, in base64
    checkpoint: str  # a signed note: the log's signature, then a cosignature for each key, in their order
    keys: list[str]  # the log's notary key, then each other cosigner's


class Witnessed(NamedTuple):
    """The holder of `key` says that the leaf existed no later than `time`, in seconds since 1970."""

    key: str
    time: int


def check_stamp(stamp: Stamp, leaf_data: bytes) -> list[Witnessed]:
    """Who saw this leaf and when, the notary first. Whether to trust those keys is the caller's choice."""
    if not 0 < len(stamp.keys) <= MAX_COSIGNERS:
        raise Invalid(f"a stamp names from 1 to {MAX_COSIGNERS} keys")
    keys = [NotaryKey.parse(key) for key in stamp.keys]
    if len({key.public for key in keys}) < len(keys):
        raise Invalid("the stamp names one key twice")
    checkpoint, (signature, *cosignatures) = split_note(stamp.checkpoint)
    if len(cosignatures) != len(keys):
        raise Invalid("the stamp does not have one cosignature for each of its keys")
    if not keys[0].owns(checkpoint.origin):
        raise Invalid("the checkpoint is of another notary's log")
    keys[0].check_signature(checkpoint.body, signature)
    path = [from_exact_base64(step) for step in stamp.path]
    merkle.check_inclusion(merkle.leaf_hash(leaf_data), stamp.index, checkpoint.size, path, checkpoint.root)
    return [
        Witnessed(str(key), key.check_cosignature(checkpoint.body, line))
        for key, line in zip(keys, cosignatures, strict=True)
    ]
