"""Files that a client hands over piece by piece, before the action that will use them.

An upload is named by the client, at random. One that is abandoned keeps its chunks until `gc`, so running the
command again writes only what is new.
"""

import math
import sqlite3

from dag.blob import Blob
from dag.cid import CID
from dag.errors import Invalid
from node.errors import BadInput
from node.sealing import Sealer
from node.state.chunks import Chunks


class Uploads:
    def __init__(self, db: sqlite3.Connection, now: float, sealer: Sealer, chunks: Chunks) -> None:
        self._db = db
        self._now = now
        self._sealer = sealer
        self._chunks = chunks

    def place(self, upload: str, number: int, chunk: Blob) -> None:
        """Note which chunk, already stored, stands at a place."""
        self._chunks.hold(_holder(upload), chunk, reuse=True)
        row = (upload, number, self._sealer.seal(chunk.cid.raw, _holder(upload)), chunk.size, self._now)
        self._db.execute("INSERT OR REPLACE INTO uploads VALUES (?, ?, ?, ?, ?)", row)

    def finish(self, upload: str, size: int) -> Blob:
        """What was uploaded. `hold` it with `reuse`, and then `drop` the upload."""
        query = "SELECT cid, size FROM uploads WHERE upload = ? ORDER BY number"
        rows = self._db.execute(query, (upload,)).fetchall()
        chunks = [Blob(CID(self._sealer.open(cid, _holder(upload))), each) for cid, each in rows]
        try:
            if sum(chunk.size for chunk in chunks) != size:
                raise Invalid("some of it is missing")
            return self._chunks.assemble(_holder(upload), chunks)
        except Invalid as error:
            raise BadInput(f"That upload cannot be used: {error}.", "Run the command again.") from None

    def drop(self, upload: str) -> None:
        self._db.execute("DELETE FROM uploads WHERE upload = ?", (upload,))
        self._chunks.release(_holder(upload))

    def drop_with(self, chunk: CID) -> None:
        """Those that hold it."""
        for upload in self.idle_since(math.inf):
            if self._chunks.find(chunk, _holder(upload)):
                self.drop(upload)

    def idle_since(self, time: float) -> list[str]:
        query = "SELECT upload FROM uploads GROUP BY upload HAVING max(time) < ?"
        return [upload for (upload,) in self._db.execute(query, (time,))]


def _holder(upload: str) -> bytes:
    return b"upload/" + upload.encode()
