"""Checking a proof. Each claim is checked and reported apart, and none says more than its evidence:

- `from`: a device in that person's key log signed the event. The log is the one that the proof carries.
- `to`: the event is addressed to them. Only a receipt shows that it was sent, or got there.
- `time`: it existed no later than this, if the notary is honest. That is `trusted` only under a key that
  the verifier names.
- `credential`: its issuer says this of the sender or of a recipient. Nothing shows that the issuer is right.
"""

import contextlib
import hashlib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any, NoReturn

import msgspec
from msgspec import Struct, field

from dag import commitment, signed
from dag.bases import from_exact_base64
from dag.checkpoint import check_stamp
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Receipt
from identity.keylog import KeyLog
from node.content import Attached, commitments_of
from node.errors import BadInput
from node.proof import format as file
from node.proof import naming
from node.proof.credentials import Checked, Known
from node.units import when

_CLAIM_OF_PART = {"from": "from", "to": "to", "content": "content", "checkable": "content", "time": "time"}
_CLAIM_OF_PART |= {"tsa": "time", "receipts": "receipt", "receipt": "receipt"}
_CLAIM_OF_PART |= {"credentials": "credential", "credential": "credential"}


class Notarized(Struct):
    time: datetime
    trusted: bool
    notary: str  # the key on whose word `time` rests
    witnesses: list[str]  # every key that cosigned


class Stamped(Struct):
    time: datetime
    trusted: bool
    authority: str


class Signer(Struct):
    did: str
    key_log: list[str]  # the heads of the log on which the claim rests
    revoked: bool  # that log revokes the device; whether before or after it signed is not shown


class ReceivedBy(Signer):
    notarized: Notarized | None


class Failure(Struct):
    claim: str  # format, from, to, content, time, receipt or credential
    reason: str


class Verdict(Struct, kw_only=True):
    """Whatever the proof does not show is None, and so is everything when it is not `valid`."""

    valid: bool
    failed: Failure | None = None
    id: str | None = None
    sender: str | None = field(default=None, name="from")
    to: str | list[str] | None = None  # a list for a group of more than two
    content: str | None = None
    files: list[Attached] | None = None
    matched: list[str] = []  # which of the verifier's own text and files were found in it
    checkable: bool = False
    received: bool | None = None  # by every recipient
    notarized: Notarized | None = None
    tsa: Stamped | None = None
    claimed_time: datetime | None = None  # the sender's own word
    signer: Signer | None = None
    receipts: list[ReceivedBy] = []
    credentials: list[Checked] = []  # all authentic; one that is not `valid` has lapsed since


class _Failed(Exception):
    def __init__(self, claim: str, reason: str) -> None:
        self.failure = Failure(claim, reason)


def verify(
    data: bytes,
    *,
    text: str | None = None,
    files: Sequence[tuple[str, str]] = (),
    trust: Collection[str] = (),
    authorities: Sequence[bytes] = (),
    require: Collection[str] = (),
    known: Known | None = None,
) -> Verdict:
    """Check a proof file, or the proof in a certificate. Raises `BadInput` only if it is not even JSON.

    `text` and `files` (each a label and a SHA-256 in hex) are content that the verifier holds. `trust` is
    notary keys, and `authorities` is files of certificates for RFC 3161. `require` may hold "time", meaning
    a trusted one, and "receipt". `known` gives the verifier's own copy of the key log of a credential's issuer.
    """
    document = _read_json(data)
    try:
        proof = _parse(document)
        verdict = _check(proof, text, files, trust)
        with _claim("time"):
            verdict.tsa = _stamped(proof, authorities)
        with _claim("credential"):
            verdict.credentials = naming.check(proof, verdict.to, known)
        times = [time for time in (verdict.notarized, verdict.tsa) if time]
        if "time" in require and not any(time.trusted for time in times):
            raise _Failed("time", "its notary is not one that you trust" if times else "it shows no time")
        if "receipt" in require and not verdict.received:
            raise _Failed("receipt", "it does not show that every recipient received it")
    except _Failed as failed:
        return Verdict(valid=False, failed=failed.failure)
    return verdict


def _read_json(data: bytes) -> Any:
    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            raise ValueError("a member is repeated")
        return members

    hint = "Ask for the whole file again, as `passepartout prove` wrote it."
    try:
        data = file.unwrap(data) if len(data) <= file.MAX_CERTIFICATE else data
    except Invalid as error:
        raise BadInput(
            f"That web page is not a whole certificate: {error}.", hint, code="bad_proof"
        ) from None
    if len(data) > file.MAX_SIZE:
        raise BadInput(f"A proof is at most {file.MAX_SIZE >> 20} MiB.", hint, code="bad_proof")
    try:
        fenced = re.fullmatch(rb"\s*```\w*\s(.*)```\s*", data, re.DOTALL)  # as pasted from a chat
        document = json.loads(fenced[1] if fenced else data, object_pairs_hook=distinct)
    except (ValueError, RecursionError):
        problem = "is cut short or damaged" if file.FORMAT.encode() in data else "is not a proof"
        raise BadInput(
            f"That file {problem if data.strip() else 'is empty'}.", hint, code="bad_proof"
        ) from None
    if not isinstance(document, dict) or document.keys().isdisjoint({"format", "shows"}):
        raise BadInput("That file is JSON, but not a proof.", hint, code="bad_proof")
    return document


def _parse(document: dict[str, Any]) -> file.Proof:
    if (document.get("format"), document.get("version")) != (file.FORMAT, file.VERSION):
        raise _Failed(
            "format", f"it is not version {file.VERSION} of {file.FORMAT}, which this release reads"
        )
    try:
        proof = msgspec.convert(document, file.Proof)
    except (msgspec.ValidationError, UnicodeError) as error:
        part = re.search(r"at `\$\.(\w+)", str(error)) or re.search(r"field `(\w+)`", str(error))
        raise _Failed(
            _CLAIM_OF_PART.get(part[1] if part else "", "format"), f"it is malformed: {error}"
        ) from None
    if proof.shows != proof.parts():
        odd = min(set(proof.shows) ^ set(proof.parts()), default="").partition(" ")[0]
        raise _Failed(_CLAIM_OF_PART.get(odd, "format"), "its parts are not those that `shows` lists")
    return proof


@contextlib.contextmanager
def _claim(name: str) -> Iterator[None]:
    try:
        yield
    except (Invalid, UnicodeError, msgspec.ValidationError) as error:
        raise _Failed(name, str(error)) from None


def _check(
    proof: file.Proof, text: str | None, files: Sequence[tuple[str, str]], trust: Collection[str]
) -> Verdict:
    verdict = Verdict(valid=True, id=proof.sender.id, sender=proof.sender.did)
    with _claim("from"):
        event = signed.verify(from_exact_base64(proof.sender.event), Event)
        if (event.body.author, str(event.cid)) != (proof.sender.did, proof.sender.id):
            raise Invalid("the event's author or id is not the one stated")
        verdict.signer = _signer(event.body.author, event.key, proof.sender.key_log)
        verdict.claimed_time, fields = when(event.body.time), commitments_of(event.body)
    to: list[str] = []
    with _claim("to"):
        if proof.to:
            to = msgspec.convert(_opened(fields, "to", proof.to), list[str])
            verdict.to = to[0] if len(to) == 1 else to
    with _claim("content"):
        _check_content(proof, fields, verdict, text, files)
    with _claim("time"):
        verdict.notarized = _notarized(proof.time, event.cid, trust)
    with _claim("receipt"):
        verdict.receipts = [_received(each, event.cid, to, trust) for each in proof.receipts]
        if len(by := {each.did for each in verdict.receipts}) < len(verdict.receipts):
            raise Invalid("one recipient's receipt is given twice")
        verdict.received = by == set(to) if by else None
    return verdict


def _signer(did: str, device: bytes, keys: file.Keys) -> Signer:
    blocks = [from_exact_base64(entry) for entry in keys.entries]
    log = KeyLog.verify(blocks)
    if (log.did, log.blocks, [str(head) for head in log.heads]) != (did, blocks, keys.heads):
        raise Invalid("the key log is not the one stated")
    if log.contested:
        raise Invalid("the key log is contested: its root key was handed over to two different successors")
    if device not in log.devices or log.devices[device].state == "void":
        raise Invalid("the key log does not hold the device that signed")
    return Signer(did, keys.heads, not log.is_live(device))


def _salt(text: str) -> bytes:
    if len(salt := from_exact_base64(text)) != commitment.SALT_SIZE:
        raise Invalid("a salt has the wrong length")
    return salt


def _opened(fields: dict[str, bytes], name: str, shown: file.Shown) -> Any:
    if commitment.commit(name, _salt(shown.salt), shown.value) != fields.get(name):
        _not_committed(name)
    return shown.value


def _not_committed(name: str) -> NoReturn:
    raise Invalid(f"`{name}` is not what the sender signed")


def _check_content(
    proof: file.Proof,
    fields: dict[str, bytes],
    verdict: Verdict,
    text: str | None,
    files: Sequence[tuple[str, str]],
) -> None:
    digests: dict[str, tuple[bytes, bytes]] = {}
    if proof.content is not None:
        if proof.content.keys() != fields.keys() - {"to"}:
            raise Invalid("it does not show every field of the content")
        values = {name: _opened(fields, name, shown) for name, shown in proof.content.items()}
        verdict.content, verdict.files = msgspec.convert(values.get("text"), str), _attached(values)
        salts = {name: _salt(shown.salt) for name, shown in proof.content.items()}
        digests = {name: (salt, commitment.digest(salt, values[name])) for name, salt in salts.items()}
    if proof.checkable is not None:
        if proof.checkable.keys() != set(filter(file.is_checkable, fields)):
            raise Invalid("it does not make every part of the content checkable")
        digests = {name: (_salt(c.salt), from_exact_base64(c.digest)) for name, c in proof.checkable.items()}
        for name, opening in digests.items():
            if commitment.seal(name, *opening) != fields[name]:
                _not_committed(name)
    verdict.checkable = bool(digests)
    if (text is not None or files) and not digests:
        raise Invalid("it hides the content, so none can be tested; ask for one made with --checkable")

    def holds(prefix: str, value: str) -> bool:
        return any(
            commitment.digest(s, value) == d for name, (s, d) in digests.items() if name.startswith(prefix)
        )

    if text is not None:
        if not holds("text", text):
            raise Invalid("the message's text is not the one that you gave")
        verdict.content = text
        verdict.matched.append("text")
    for label, sha256 in files:
        if not holds("data/", sha256):
            raise Invalid(f"{label} is not one of the message's files")
        verdict.matched.append(label)


def _attached(values: dict[str, Any]) -> list[Attached]:
    count = sum(name.startswith("data/") for name in values)
    about = [msgspec.convert(values.get(f"file/{n}"), dict[str, Any]) for n in range(count)]
    return [
        msgspec.convert({**each, "sha256": values.get(f"data/{n}")}, Attached) for n, each in enumerate(about)
    ]


def _notarized(timing: file.Timing | None, subject: CID, trust: Collection[str]) -> Notarized | None:
    if not timing:
        return None
    witnesses = check_stamp(timing.stamp, file.leaf(_salt(timing.salt), subject))
    trusted = [witness for witness in witnesses if witness.key in trust]
    first = min(trusted, key=lambda witness: witness.time, default=witnesses[0])
    return Notarized(when(first.time), bool(trusted), first.key, [witness.key for witness in witnesses])


def _stamped(proof: file.Proof, authorities: Sequence[bytes]) -> Stamped | None:
    if not proof.tsa:
        return None
    from node.proof import tsa

    reply = from_exact_base64(proof.tsa.reply)
    if hashlib.sha256(reply).hexdigest() != proof.tsa.sha256:
        raise Invalid("the time stamp is not the one stated")
    roots = [root for certificates in authorities for root in tsa.certificates(certificates)]
    time, authority, trusted = tsa.check(
        reply, file.leaf(_salt(proof.tsa.salt), CID.parse(proof.sender.id)), roots
    )
    return Stamped(time, trusted, authority)


def _received(given: file.Received, event: CID, to: list[str], trust: Collection[str]) -> ReceivedBy:
    receipt = signed.verify(from_exact_base64(given.receipt), Receipt)
    if (receipt.body.event, receipt.body.by) != (event, given.by) or given.by not in to:
        raise Invalid("it is not a recipient's receipt for this message")
    signer = _signer(given.by, receipt.key, given.key_log)
    return ReceivedBy(signer.did, signer.key_log, signer.revoked, _notarized(given.time, receipt.cid, trust))
