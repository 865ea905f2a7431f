"""The notary: it logs hashes, signs checkpoints with a time, and cosigns other relays' logs.

Only committed states of the log are ever signed, so all that one origin signs is consistent, whichever
process signs it.
"""

import asyncio
import os
import re
import time
from collections.abc import Sequence
from itertools import islice

from dag.bases import from_exact_base64, to_base64
from dag.checkpoint import MAX_FOREIGN_NOTE, Checkpoint, NotaryKey, Note, Stamp
from dag.errors import Invalid
from relay.batch import Batcher
from relay.core import Core
from relay.cosigner import Cosigner
from relay.keys import notary_name
from relay.storage import Storage, log
from relay.wire import DENIED, NOT_FOUND, UNAVAILABLE, Refused

COSIGNER_WAIT = 2.0  # seconds that cosigners may add to a stamp
LEAVES_AT_ONCE = 1024  # under one checkpoint
MAX_SUBMISSION = MAX_FOREIGN_NOTE + 4_096  # bytes in an `add-checkpoint`, with its proof

_ADD_CHECKPOINT = re.compile(r"old (0|[1-9][0-9]{0,18})\n((?:\S{44}\n){0,63})\n(.*)", re.DOTALL)


async def begin_log(storage: Storage, *, replace: bool = False) -> None:
    await storage.run(log.begin, os.urandom(8).hex(), replace=replace)


class Notary:
    def __init__(self, core: Core) -> None:
        self._core, self._signer = core, core.keys.notary
        self._cosigners = [Cosigner(url, self._signer.key, core.report) for url in core.settings.cosigners]
        self._rounds = Batcher(self._round, LEAVES_AT_ONCE)

    async def close(self) -> None:
        await self._rounds.close()
        for cosigner in self._cosigners:
            cosigner.close()

    async def stamp(self, leaves: Sequence[bytes]) -> list[Stamp]:
        return await self._rounds.submit(leaves, len(leaves))

    async def checkpoint(self) -> str:
        """The log as it is, signed and timed by us alone."""
        checkpoint = self._checkpoint((await self._core.storage.run(log.evidence)).head)
        return checkpoint.note(self._own_lines(checkpoint))

    async def _round(self, requests: list[Sequence[bytes]]) -> list[list[Stamp]]:
        leaves = [leaf for request in requests for leaf in request]
        name, first = await self._core.storage.run(log.append, leaves)
        indexes = range(first, first + len(leaves))
        deadline = asyncio.get_running_loop().time() + COSIGNER_WAIT
        while True:
            awake = [cosigner for cosigner in self._cosigners if cosigner.awake]
            evidence = await self._core.storage.run(log.evidence, indexes, [each.size for each in awake])
            if evidence.head.log != name:
                raise Refused(UNAVAILABLE, "the notary has just started a new log", 1)
            checkpoint = self._checkpoint(evidence.head)
            own = self._own_lines(checkpoint)
            answers = await asyncio.gather(
                *(c.ask(checkpoint, own[0], evidence.proofs, deadline) for c in awake)
            )
            # A cosigner that had seen another size, perhaps from another process, can now be asked rightly.
            if not any(each.corrected for each in awake) or asyncio.get_running_loop().time() > deadline:
                break
        cosigned = {key.public: (key, line) for key, line in filter(None, answers)}.values()
        note = checkpoint.note([*own, *(line for _, line in cosigned)])
        keys = [str(self._signer.key), *(str(key) for key, _ in cosigned)]
        self._core.report.stamped.inc(len(leaves))
        stamps = (
            Stamp(index, [to_base64(step) for step in path], note, keys)
            for index, path in zip(indexes, evidence.paths, strict=True)
        )
        return [list(islice(stamps, len(request))) for request in requests]

    def _checkpoint(self, head: log.Head) -> Checkpoint:
        return Checkpoint(f"{self._signer.key.name}/{head.log}", head.size, head.root)

    def _own_lines(self, checkpoint: Checkpoint) -> list[str]:
        return [self._signer.sign(checkpoint.body), self._signer.cosign(checkpoint.body, int(time.time()))]

    async def cosign(self, request: str, claimed_key: str | None) -> str:
        """C2SP's `add-checkpoint`: our cosignature, once we have recorded that the log only grew.

        Raises `log.Behind` if the request starts from a size other than the last that we cosigned.
        """
        if not (match := _ADD_CHECKPOINT.fullmatch(request)):
            raise Invalid("expected an old size, a consistency proof, an empty line and a checkpoint")
        old, proof = int(match[1]), [from_exact_base64(line) for line in match[2].split()]
        note = Note.parse(match[3])
        keys = [key for key in self._followed(claimed_key) if key.owns(note.checkpoint.origin)]
        # Our cosignature calls a checkpoint the newest that we know, and anyone can show us an old one of ours.
        if not keys or self._signer.key.owns(note.checkpoint.origin):
            raise Refused(NOT_FOUND, "this relay does not cosign that log")
        try:
            signatures = note.signed_by(keys)
        except Invalid as error:
            raise Refused(DENIED, str(error)) from None
        if not signatures:
            raise Refused(DENIED, "the checkpoint is not signed by its log's key")
        if old > note.checkpoint.size:
            raise Invalid("the old size is larger than the checkpoint's")
        cosignature = self._signer.cosign(note.text, int(time.time()))  # nobody sees it unless it commits
        witnessed = "".join([note.text, "\n", *signatures[: len(keys)], cosignature])
        await self._core.storage.run(log.witness, note.checkpoint, old, proof, witnessed)
        self._core.report.cosigned.inc()
        return cosignature

    def _followed(self, claimed_key: str | None) -> Sequence[NotaryKey]:
        """The operator's list, or else any key whose name is its own fingerprint."""
        if self._core.settings.cosign_for or not claimed_key:
            return self._core.settings.cosign_for
        key = NotaryKey.parse(claimed_key)
        return [key] if key.name == notary_name(key.public) else []
