"""Where a did:web's document is kept. Fetching it is the caller's job."""

import re
from urllib.parse import unquote

from dag.errors import Invalid

PREFIX = "did:web:"
MAX_DOCUMENT = 256 << 10  # bytes


def url_of(did: str) -> str:
    host, *path = did.removeprefix(PREFIX).split(":")
    authority = re.fullmatch(r"[A-Za-z0-9.-]{1,253}(:[0-9]{1,5})?", unquote(host))
    plain = all(re.fullmatch(r"[\w.%-]+", part, re.ASCII) and unquote(part).strip(".") for part in path)
    if not did.startswith(PREFIX) or not authority or not plain:
        raise Invalid("a did:web names a host, an optional port, and a plain path")
    return f"https://{authority[0]}/{'/'.join(path) or '.well-known'}/did.json"
