"""RFC 3161 time stamps, through `rfc3161-client`. Imported only for a proof that has one."""

from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

import rfc3161_client as rfc3161
from cryptography import x509

from dag.errors import Invalid

QUERY = "application/timestamp-query"
MAX_REPLY = 64 << 10  # bytes

_SHA256 = "2.16.840.1.101.3.4.2.1"


class Stamped(NamedTuple):
    time: datetime
    authority: str  # as its certificate names it; a claim, unless `trusted`
    trusted: bool


def query(data: bytes) -> bytes:
    builder = rfc3161.TimestampRequestBuilder().data(data).hash_algorithm(rfc3161.HashAlgorithm.SHA256)
    return builder.cert_request(cert_request=True).build().as_bytes()


def certificates(data: bytes) -> list[x509.Certificate]:
    """From a file in PEM or DER."""
    try:
        return (
            x509.load_pem_x509_certificates(data)
            if b"-----" in data
            else [x509.load_der_x509_certificate(data)]
        )
    except ValueError:
        raise Invalid("it holds no certificate in PEM or DER") from None


def check(reply: bytes, data: bytes, roots: Sequence[x509.Certificate]) -> Stamped:
    """Raises `Invalid` unless the reply is a stamp on `data`. It is `trusted` if it is signed under a root."""
    try:
        response = rfc3161.decode_timestamp_response(reply)
        if response.status != 0:
            raise Invalid(f"the authority refused (status {response.status})")
        info, (signer,) = response.tst_info, response.signed_data.signer_infos
        imprint = (info.message_imprint.hash_algorithm.dotted_string, info.message_imprint.message)
        carried = map(x509.load_der_x509_certificate, response.signed_data.certificates)
        name = next(
            (c.subject.rfc4514_string() for c in carried if c.serial_number == signer.serial_number), ""
        )
        time = info.gen_time
    except Invalid:
        raise
    except (ValueError, TypeError, x509.InvalidVersion):
        raise Invalid("it is not an RFC 3161 reply") from None
    if imprint != (_SHA256, sha256(data).digest()):
        raise Invalid("the time stamp is on something else")
    return Stamped(time, name, bool(roots) and _is_signed(response, data, roots))


def _is_signed(response: rfc3161.TimeStampResponse, data: bytes, roots: Sequence[x509.Certificate]) -> bool:
    try:
        return rfc3161.VerifierBuilder(roots=list(roots)).build().verify_message(response, data)
    except (rfc3161.VerificationError, ValueError):
        return False
