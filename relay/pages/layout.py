"""One HTML file around a body, with a content security policy that names its style and script by their hashes."""

import hashlib
import html
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from dag.bases import to_base64

_STEERING = re.compile(r"[\0-\x08\v\f\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Page(NamedTuple):
    body: bytes
    headers: dict[str, str]


@cache
def part(path: str) -> str:
    """A file of this package."""
    return files("relay.pages").joinpath(path).read_text("utf-8")


def theirs(words: str) -> str:
    """Someone else's words, as HTML. Characters that would reorder or hide what is around them are spelled out."""
    return f"<bdi>{html.escape(_STEERING.sub(lambda mark: f'[U+{ord(mark[0]):04X}]', words))}</bdi>"


def page(title: str, body: str, script: str = "") -> Page:
    """`title` and `body` are HTML."""
    style = part("style.css")
    policy = (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    code = script and f'<script type="module">{script}</script>\n'
    text = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<title>{title}</title>
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="referrer" content="no-referrer">
<meta name="robots" content="noindex">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<main>
{body}
</main>
{code}</body>
</html>
"""
    headers = {
        "Content-Type": "text/html; charset=utf-8",
        "Content-Security-Policy": f"{policy}; frame-ancestors 'none'",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
    return Page(text.encode(), headers)


def _source(code: str) -> str:
    return f"'sha256-{to_base64(hashlib.sha256(code.encode()).digest())}'" if code else "'none'"
