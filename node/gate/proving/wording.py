"""A request in plain words."""

from node.gate.request import Request, Value

_WHO = {"owner": "the owner", "system": "the node itself", "stranger": "a stranger"}
# For each outside action: what it does, and to which fact.
_DOES = {
    "shell.run": ("runs `{}`", "command"),
    "file.read": ("reads {}", "file"),
    "file.write": ("writes {}", "file"),
    "net.fetch": ("fetches from {}", "host"),
    "net.connect": ("connects to {}", "host"),
}


def in_words(request: Request) -> str:
    """Like "agent:coder writes /etc/hosts, where size is 12"."""
    who = _WHO.get(request.principal, request.principal)
    if request.roles:
        who += f" ({', '.join(sorted(request.roles))})"
    facts = dict(request.facts)
    verb, subject = _DOES.get(request.action, ("", ""))
    if isinstance(facts.get(subject), str):
        does = verb.format(facts.pop(subject))
        if facts.get("effect") in ("outside", "connect"):
            del facts["effect"]
    else:
        does = f"does {request.action}"
    details = " and ".join(f"{name} is {_value(value)}" for name, value in facts.items())
    return f"{who} {does}" + (f", where {details}" if details else "")


def _value(value: Value) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value).lower()
