"""A proposal's files. Small ones follow it to every member; the rest go to the witnesses, and to whoever asks."""

import hashlib
from collections.abc import Iterable

from dag import blob as blobs
from dag import codec
from dag.blob import CHUNK, Blob
from dag.cid import CID
from governance.events import MAX_FILES, Motion, Paper
from node import transfers
from node.context import Context, Task
from node.errors import BadInput, NotFound, Unreachable
from node.services.voting import FILE, MAX_ATTACHED, AskFile, File, ReadFile
from node.services.voting.docket import Matter
from node.services.voting.replica import Replica
from node.units import show_size

MAX_UNASKED = 1 << 30  # bytes of one community's files, past which none is taken until the owner reads it


def holder(replica: Replica, blob: Blob) -> bytes:
    return hashlib.sha256(replica.cid.raw + codec.encode(blob)).digest()


def keep(replica: Replica, blob: Blob, *, reuse: bool) -> bytes:
    ctx, name = replica.ctx, holder(replica, blob)
    row = (name, replica.number, blob.size, replica.seal(codec.encode(blob), "file"))
    if ctx.db.execute("INSERT OR IGNORE INTO community_files VALUES (?, ?, ?, ?)", row).rowcount:
        ctx.changes.note(FILE, name)
    ctx.chunks.hold(name, blob, reuse=reuse)
    return name


def is_here(replica: Replica, blob: Blob) -> bool:
    chunks, name = replica.ctx.chunks, holder(replica, blob)
    return bool(chunks.find(blob.cid, name)) and chunks.is_whole(name)


def attach(replica: Replica, files: list[File]) -> tuple[Paper, ...]:
    if len(files) > MAX_FILES or sum(len(file.data) for file in files) > MAX_ATTACHED:
        message = f"A proposal has at most {MAX_FILES} files, of {show_size(MAX_ATTACHED)} together."
        raise BadInput(message, "Share larger ones with `passepartout store grant`.", code="too_large")
    papers = []
    for file in files:
        blob, _ = blobs.join([blobs.chunk(piece) for piece in blobs.split(file.data)])
        replica.ctx.chunks.add(holder(replica, blob), file.data)
        keep(replica, blob, reuse=True)
        papers.append(Paper(file.name[-255:], file.type[:255], blob))
    return tuple(papers)


def _goes_to_all(motion: Motion) -> bool:
    return sum(paper.blob.size for paper in motion.files) <= CHUNK


def send_ahead(replica: Replica, motion: Motion) -> None:
    state = replica.state
    dids = state.roll.members if _goes_to_all(motion) else [witness.did for witness in state.roll.witnesses]
    for paper in motion.files:
        transfers.send_ahead(replica.ctx, holder(replica, paper.blob), list(replica.parties(dids)))


def expect(replica: Replica, fresh: Iterable[CID]) -> None:
    """Get ready for the files that follow these blocks."""
    ctx = replica.ctx
    for row in filter(None, map(replica.blocks.get, fresh)):
        said = replica.library.act(row.cid).said if row.label.kind == Motion.KIND and row.label.live else None
        if not isinstance(said, Motion) or not (replica.is_witness or _goes_to_all(said)):
            continue
        query = "SELECT total(size) FROM community_files WHERE community = ?"
        (held,) = ctx.db.execute(query, (replica.number,)).fetchone()
        size = sum(paper.blob.size for paper in said.files)
        if (
            size <= MAX_ATTACHED
            and held + size <= MAX_UNASKED
            and row.label.author in replica.state.concerned
        ):
            for paper in said.files:
                _pull(replica, paper.blob, {row.label.author or "", ctx.peer.did})


def _pull(replica: Replica, blob: Blob, dids: set[str]) -> None:
    if not is_here(replica, blob):
        name = keep(replica, blob, reuse=False)
        for party in replica.parties(sorted(dids)):
            transfers.start(replica.ctx, name, party, AskFile(str(replica.cid), name))


def serve(ctx: Context, action: AskFile) -> None:
    replica = Replica.get(ctx, CID.parse(action.community))
    query = "SELECT 1 FROM community_files WHERE holder = ? AND community = ?"
    if (
        replica
        and ctx.peer.did in replica.state.concerned
        and ctx.db.execute(query, (action.holder, replica.number)).fetchone()
    ):
        transfers.serve(ctx, action, action.holder)
    else:
        transfers.decline(ctx, action, "They do not have it.")


async def read(task: Task, action: ReadFile) -> bytes:
    def locate(ctx: Context) -> tuple[Matter, Blob]:
        matter = Matter.require(ctx, action.proposal)
        if action.number >= len(matter.motion.files):
            raise NotFound(f"{matter.short} has no such file.", "`passepartout gov show` lists them.")
        if (blob := matter.motion.files[action.number].blob).size > MAX_ATTACHED:
            raise BadInput(f"That file is more than {show_size(MAX_ATTACHED)}.", "Ask its author for it.")
        return matter, blob

    def look(ctx: Context) -> bytes | None:
        matter, blob = locate(ctx)
        return (
            ctx.chunks.span(holder(matter.replica, blob), blob).read()
            if is_here(matter.replica, blob)
            else None
        )

    def begin(ctx: Context) -> None:
        """Ask for its fellows too: each answer may take days."""
        matter, blob = locate(ctx)
        replica, every = matter.replica, [paper.blob for paper in matter.motion.files]
        if not is_here(replica, blob):
            holders = {matter.author, *(each.did for each in replica.state.roll.witnesses)}
            for each in every if sum(each.size for each in every) <= MAX_ATTACHED else [blob]:
                _pull(replica, each, holders)

    await task.transact(begin)
    if (data := await task.until(look, action.timeout)) is None:
        hint = "It comes once its author or a witness has been online: run this again then."
        raise Unreachable("That file has not arrived yet.", hint, code="timeout")
    return data
