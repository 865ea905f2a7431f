"""What `status` and `doctor` say of the mirror: whether losing this machine now would lose anything."""

from collections.abc import Iterator

from node.services.home import Finding
from node.services.mirror import Mirrors, MirrorStatus
from node.units import counted, show_duration, show_size

_EXPORT = "`passepartout export -o FILE` keeps everything"


def findings(mirrors: Mirrors, now: float) -> Iterator[Finding]:
    if mirrors.recovering:
        yield Finding("mirror", "fail", "`recover` has not finished.", "Run it again.")
    if mirrors.relays and not (mirrors.on and any(each.offered for each in mirrors.relays)):
        cause = "None of your relays keeps mirrors" if mirrors.on else "The mirror is off"
        yield Finding("mirror", "warn", f"{cause}, so `recover` would find nothing new.", f"{_EXPORT}.")
    for mirror in mirrors.relays:
        if mirror.revoked or (mirrors.on and mirror.offered):
            yield _of(mirror, now)


def _of(mirror: MirrorStatus, now: float) -> Finding:
    if mirror.revoked:
        said = f"{mirror.url} says that this device has been revoked, so nobody takes what it sends."
        return Finding(
            "mirror", "fail", said, "If that was you, delete this home. If not, `recover` in a new one."
        )
    if mirror.full or mirror.left_out:
        lacks = [counted(mirror.waiting, "change")] if mirror.full else []
        lacks += (
            [f"{counted(mirror.left_out, 'file')} ({show_size(mirror.left_out_bytes)})"]
            if mirror.left_out
            else []
        )
        said = f"{' and '.join(lacks)} did not fit in the mirror at {mirror.url}."
        return Finding(
            "mirror", "warn", said, f"{_EXPORT}; `store mirror --rebuild` frees what you have erased."
        )
    if mirror.trouble:
        said = f"The mirror at {mirror.url} could not be brought up to date: {mirror.trouble}"
        return Finding("mirror", "warn", said, "`passepartout store mirror` tries again.")
    age = (
        f"is {show_duration(max(0, now - mirror.updated.timestamp()))} old"
        if mirror.updated
        else "is not written yet"
    )
    return Finding("mirror", "ok", f"The mirror at {mirror.url} {age}.")
