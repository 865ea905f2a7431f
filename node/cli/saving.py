"""Writing other people's files into a folder. Their names are only suggestions."""

import asyncio
import filecmp
import re
from collections.abc import AsyncIterator
from itertools import count
from pathlib import Path

from dag import files
from node.errors import file_trouble

MAX_NAME = 200  # bytes, which leaves room for a number


async def save(folder: Path, name: str, pieces: AsyncIterator[bytes]) -> Path:
    """Write directly in `folder`, under a harmless name that overwrites nothing. It is whole or absent."""
    wanted = Path(harmless(name))
    try:
        await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
        with files.drafted(folder, 0o600) as (draft, out):
            async for piece in pieces:
                out.write(piece)
            files.flush(out)
            for number in count(1):
                path = folder / (wanted if number == 1 else wanted.with_stem(f"{wanted.stem} ({number})"))
                try:
                    files.place_new(draft, path)
                    break
                except FileExistsError:
                    if path.is_file() and filecmp.cmp(draft, path, shallow=False):
                        break
    except OSError as error:
        raise file_trouble(error, f"save into {folder}") from None
    return path


def harmless(name: str) -> str:
    """One path component that is not hidden, not a flag, and shows what it is."""
    last = re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    visible = "".join(c if c.isprintable() and c not in '<>:"|?*' else "_" for c in last)
    path = Path(visible.lstrip(".-~ ").rstrip(". ") or "attachment")
    suffix = path.suffix if len(path.suffix.encode()) <= 16 else ""
    stem = path.name.removesuffix(suffix).encode()[: MAX_NAME - 16].decode(errors="ignore")
    return stem + suffix
