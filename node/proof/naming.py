"""The credentials in a proof. Each must be authentic, and about the sender or a recipient that the proof shows.

A proof outlives a credential. One that has expired or become void since does not spoil the proof: its name
is reported as no longer standing.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence

import msgspec

from dag.bases import from_base64
from dag.errors import Invalid
from identity.credential import Credential
from identity.did import device_id
from identity.keylog import KeyLog
from node.errors import BadInput
from node.proof import credentials
from node.proof.credentials import Checked, Known
from node.proof.format import MAX_CREDENTIALS, Proof, Vouched


def check(proof: Proof, to: str | list[str] | None, known: Known | None) -> list[Checked]:
    """Judge the credentials of a proof whose other claims hold, by the key logs in it and by those `known`."""
    if not (given := proof.credentials):
        return []
    shown = [proof.sender.did, *([to] if isinstance(to, str) else to or [])]
    carried = {proof.sender.did: proof.sender.key_log} | {each.by: each.key_log for each in proof.receipts}
    logs = {did: KeyLog.load(list(map(from_base64, keys.entries))) for did, keys in carried.items()}
    if len({each.sha256 for each in given}) < len(given):
        raise Invalid("one is given twice")
    found = []
    for each in given:
        if _digest(each.credential) != each.sha256:
            raise Invalid("it is not the credential stated")
        credential = credentials.authentic(each.credential)
        if credential.subject != each.about or each.about not in shown:
            raise Invalid("it is about neither the sender nor a recipient that the proof shows")
        checked = credentials.judge(credential, known(credential.issuer) if known else None)
        by_proof = credentials.judge(credential, logs.get(credential.issuer))
        by_proof.issuer_known = checked.issuer_known
        found.append(by_proof if by_proof.status == "void" else checked)
    return found


def read(files: Sequence[bytes]) -> dict[str, Credential]:
    """The credentials that someone wants in a proof, by their text."""
    if len(files) > MAX_CREDENTIALS:
        raise BadInput(f"A proof takes up to {MAX_CREDENTIALS} credentials.", "Give fewer.")
    try:
        return {text: credentials.authentic(text) for text in map(credentials.text_of, files)}
    except Invalid as error:
        raise _unfit(
            f"cannot go in a proof: {error}", "Check it with `passepartout credential verify`."
        ) from None


def bind(
    given: Mapping[str, Credential], shown: Collection[str], hidden: Collection[str], known: Known, now: float
) -> list[Vouched]:
    """Refuse whatever would not verify, or would give away someone who is `hidden`."""
    marks = [mark for did in hidden for mark in _marks(did, known(did))]
    for credential in given.values():
        text = credential.key + msgspec.json.encode(credential.document).decode()
        if any(mark in text for mark in marks):
            raise _unfit(
                "names the recipient, as its subject, its issuer or in a claim",
                "Leave it out, or do not hide the recipient.",
            )
        if credential.subject not in shown:
            raise _unfit(
                f"is about {(credential.subject or 'nobody')[:100]}, who neither sent nor received that message",
                "Give one about the sender or a recipient.",
            )
        if not (checked := credentials.judge(credential, known(credential.issuer), now)).valid:
            raise _unfit(f"does not stand: {checked.reason}", "Ask its issuer for a new one.")
    return [Vouched(credential.subject or "", text, _digest(text)) for text, credential in given.items()]


def _marks(did: str, log: KeyLog | None) -> list[str]:
    """What would identify a person: their DID's key, or a device's, as any DID or address spells it."""
    devices = [device_id(key) for key in (log.devices if log else ())]
    return [each.removeprefix("did:key:") for each in (did, *devices)]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _unfit(problem: str, hint: str) -> BadInput:
    return BadInput(f"A credential {problem}.", hint, code="bad_credential")
