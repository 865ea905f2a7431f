"""Asking another relay to cosign our checkpoints, by C2SP's tlog-witness protocol.

Stamps never fail for a cosigner. One that fails is left alone for a while, longer each time.
"""

import asyncio
import logging
import re
import time
from collections.abc import Mapping
from urllib.parse import quote

from dag.bases import to_base64
from dag.checkpoint import MAX_FOREIGN_NOTE, Checkpoint, NotaryKey, Note
from dag.errors import Invalid
from relay.answers import accepted
from relay.client import describe
from relay.connection import Kept
from relay.report import Report, log
from relay.transport import Network, Unreachable
from relay.wire import Refused

FIRST_REST, LONGEST_REST = 0.5, 30.0  # seconds


class Cosigner:
    def __init__(self, url: str, ours: NotaryKey, report: Report) -> None:
        self._url, self._ours, self._report = url, ours, report
        self._kept = Kept()  # a checkpoint that arrives twice is cosigned again, or answered with its size
        self._network = Network(self._admit).keeping(self._kept)
        self._key: NotaryKey | None = None
        self._origin = ""
        self._rest = self._rests_until = 0.0
        self.size = 0  # of the last checkpoint that we know it has cosigned
        self.corrected = False  # whether its last answer was to tell us another size

    @property
    def awake(self) -> bool:
        return time.monotonic() >= self._rests_until

    def close(self) -> None:
        self._kept.close()

    async def ask(
        self, checkpoint: Checkpoint, signature: str, proofs: Mapping[int, list[bytes]], deadline: float
    ) -> tuple[NotaryKey, str] | None:
        """Its key and its verified cosignature, if it gives one by the deadline."""
        self.corrected = False
        if checkpoint.origin != self._origin:
            self._origin, self.size = checkpoint.origin, 0
        try:
            async with asyncio.timeout_at(deadline):
                answer = await self._ask(checkpoint, signature, proofs.get(self.size, []))
        except (Unreachable, Refused, Invalid, TimeoutError) as error:
            self._key = None
            self._rest = min(2 * self._rest or FIRST_REST, LONGEST_REST)
            self._rests_until = time.monotonic() + self._rest
            self._report.cosignatures.labels(self._url, "failed").inc()
            log(logging.WARNING, "cosigner", url=self._url, reason=str(error) or "it did not answer in time")
            return None
        if answer:
            self._rest = 0
            self._report.cosignatures.labels(self._url, "cosigned").inc()
        return answer

    async def _ask(
        self, checkpoint: Checkpoint, signature: str, proof: list[bytes]
    ) -> tuple[NotaryKey, str] | None:
        if self.size > checkpoint.size:
            self.size = 0
            raise Invalid("it has cosigned more of our log than we hold; was the database put back in time?")
        self._key = key = self._key or NotaryKey.parse((await describe(self._network, self._url)).notary_key)
        if key.public == self._ours.public:
            raise Invalid("it is this relay itself")
        request = "\n".join([f"old {self.size}", *map(to_base64, proof), "", checkpoint.note([signature])])
        url = f"{self._url}/notary/add-checkpoint?key={quote(str(self._ours), safe='')}"
        response = await self._network.request(
            "POST", url, request.encode(), "text/plain", limit=MAX_FOREIGN_NOTE
        )
        if response.status == 409 and re.fullmatch(rb"[0-9]{1,18}\n", response.body):
            if int(response.body) == self.size:
                raise Invalid("it disputes the very size that it names")
            self.size, self.corrected = int(response.body), True
            return None
        note = Note.parse(checkpoint.note([accepted(response).decode(errors="surrogateescape")]))
        if not (lines := note.cosigned_by(key)):
            raise Invalid("its answer holds no cosignature under its key")
        self.size = checkpoint.size
        return key, lines[0]

    async def _admit(self, url: str, address: str) -> None:
        """The operator chose this URL, wherever it leads; but the cosigner may not send us elsewhere."""
        if url != self._url and not url.startswith(self._url + "/"):
            raise Unreachable("it redirected to another site")
