"""The `didcomm` library behind JSON lines: `{"call", ...}` in, `{"result"}` or `{"error"}` out."""

import asyncio
import json
import sys
import time

from didcomm.common.algorithms import AnonCryptAlg
from didcomm.common.resolvers import ResolversConfig
from didcomm.message import Message
from didcomm.pack_encrypted import PackEncryptedConfig, pack_encrypted
from didcomm.pack_plaintext import pack_plaintext
from didcomm.pack_signed import pack_signed
from didcomm.unpack import UnpackConfig
from didcomm.unpack import unpack as unpack_envelope
from dids import Wallet

CIPHERS = {
    "A256CBC-HS512": AnonCryptAlg.A256CBC_HS512_ECDH_ES_A256KW,
    "A256GCM": AnonCryptAlg.A256GCM_ECDH_ES_A256KW,
    "XC20P": AnonCryptAlg.XC20P_ECDH_ES_A256KW,
}

wallet = Wallet()
resolvers = ResolversConfig(secrets_resolver=wallet, did_resolver=wallet)


async def create(signing="Ed25519", agreement="X25519", uri=None, routing_keys=()):
    return wallet.create(signing, agreement, uri, routing_keys)


async def seal(message, to=None, authcrypt=False, sign=False, hide_sender=False, enc="XC20P", forward=False):
    if to is None:
        packed = pack_signed(resolvers, message, message.frm) if sign else pack_plaintext(resolvers, message)
    else:
        config = PackEncryptedConfig(
            enc_alg_anon=CIPHERS[enc], protect_sender_id=hide_sender, forward=forward
        )
        sender, signer = (message.frm if wanted else None for wanted in (authcrypt, sign))
        packed = pack_encrypted(resolvers, message, to, sender, signer, config)
    return (await packed).packed_msg


async def pack(message, prior=None, **mode):
    if prior:
        message["from_prior"] = {"iss": prior, "sub": message["from"]}
    return await seal(Message.from_dict(message), **mode)


async def unpack(envelope):
    opened = await unpack_envelope(resolvers, envelope, UnpackConfig(unwrap_re_wrapping_forward=False))
    return {
        "message": opened.message.as_dict(),
        "encrypted": opened.metadata.encrypted,
        "authcrypted_by": opened.metadata.encrypted_from,
        "signed_by": opened.metadata.sign_from,
        "prior_key": opened.metadata.from_prior_issuer_kid,
    }


async def measure(message, count, **mode):
    """CPU seconds to pack and unpack `message` once, as the mean of `count` times."""
    message = Message.from_dict(message)
    start = time.process_time()
    for _ in range(count):
        opened = await unpack_envelope(resolvers, await seal(message, **mode))
    spent = time.process_time() - start
    assert opened.message.body == message.body
    return spent / count


def main():
    calls = {call.__name__: call for call in (create, pack, unpack, measure)}
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = {"result": asyncio.run(calls[request.pop("call")](**request))}
        except Exception as error:
            answer = {"error": f"{error!r}, from {error.__cause__!r}"}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
