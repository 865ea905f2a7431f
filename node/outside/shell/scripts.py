"""Whether a `sed` or `awk` program might do more than edit text: run a command, or open a file of its own."""

import re

# A string; or a regular expression, where a slash cannot be a division and every awk agrees on its end.
_AWK_LITERAL = re.compile(
    r'"(?:\\.|[^"\\\n])*+"|(?:^|(?<=[~(,!&|{};])) *+/(?:\\.|\[[^][/\\\n]{2,}+\]|[^[/\\\n])++/'
)
_AWK_WAYS_OUT = re.compile(r"system|getline|ARGV|SYMTAB|@|(?<!\|)\|(?!\|)")


def _sed_escapes(script: str) -> bool:
    """Whether it has more than addresses, substitutions and the commands that only edit text."""
    address = r"(?:\d+|\$|/(?:\\.|[^/\\\n])*+/I?|[,~+! ])*+"
    substitute = r"[sy]([^\\\n])(?:(?:\\.|(?!\1)[^\\\n])*+\1){2}[gpiImM\d]*"
    return not re.fullmatch(
        rf"(?:{address}(?:{substitute}|[aic][\\ ].*|[pdqnNDPhHgGx=l{{}}]|$)[;\s]*+)*+", script
    )


def _awk_escapes(script: str) -> bool:
    code = _AWK_LITERAL.sub(" ", script)
    if re.search(r'[/#"\\]', code):  # the literals may not be where they seem, so all of it counts as code
        return bool(_AWK_WAYS_OUT.search(script) or re.search(r"(?s)print.*>", script))
    return bool(_AWK_WAYS_OUT.search(code) or re.search(r"print[^};]*>", code))


ESCAPES = {"sed": _sed_escapes, **dict.fromkeys(("awk", "gawk", "mawk"), _awk_escapes)}
