"""The copy of the recovery sheet that `init` or `rotate` left on this machine."""

from collections.abc import Sequence
from pathlib import Path

from identity.phrase import MAX_SHEET
from node import root
from node.context import Context
from node.errors import BadInput, file_trouble
from node.services.home import DeleteSheet


def delete(ctx: Context, action: DeleteSheet) -> bool:
    """A file that holds anything but these very words is left alone."""
    words, copy = root.current_sheet(action.phrase, ctx.me.card.log).phrase.words, Path(ctx.me.sheet)
    try:
        if not copy.is_file():
            return False
        if copy.stat().st_size > MAX_SHEET or _words_in(copy.read_text("utf-8", "replace")) != words:
            raise BadInput(f"{copy} is no longer your recovery sheet.", "Look at it, and delete it yourself.")
        copy.unlink()
    except OSError as error:
        raise file_trouble(error, f"delete the recovery sheet {copy}") from None
    return True


def _words_in(text: str) -> Sequence[str] | None:
    try:
        return root.read_sheet(text).phrase.words
    except BadInput:
        return None
