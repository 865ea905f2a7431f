"""Where the page listens, and the origins by which a browser may know it."""

import ipaddress
import re
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from node.errors import BadInput

DEFAULT_SITE = "127.0.0.1:7480"

_LISTEN = re.compile(r"(?:(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]*)):)?(?P<port>\d{1,5})", re.ASCII)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_USUAL_PORT = {"http": 80, "https": 443}


class Site(NamedTuple):
    host: str
    port: int
    public: str | None = None  # the origin that browsers see, when a proxy stands in front

    @classmethod
    def parse(cls, listen: str, public: str | None = None) -> Self:
        """`listen` is HOST:PORT, or a port on loopback."""
        if not (found := _LISTEN.fullmatch(listen)) or int(found["port"]) > 65_535:
            raise BadInput(
                f"{listen[:80]!r} is not a place to listen.", f"Give HOST:PORT, like {DEFAULT_SITE}."
            )
        host = (found["six"] or found["host"] or _LOOPBACK[0]).lower()
        site = cls(host, int(found["port"]), _public(public) if public else None)
        if site._is_everywhere and not public:
            hint = "Add --web-origin with the address that browsers will use, like https://node.example.org."
            raise BadInput(f"{host} is no address that a link could name.", hint)
        return site

    @property
    def origin(self) -> str:
        """What links name."""
        return self.public or _origin("http", self.host, self.port)

    @property
    def origins(self) -> frozenset[str]:
        """Any other name that leads here may be one that someone else has pointed at this address."""
        hosts = {self.host, *_LOOPBACK} if _is_loopback(self.host) or self._is_everywhere else {self.host}
        return frozenset(
            {self.origin, *(_origin("http", host, self.port) for host in hosts - {"0.0.0.0", "::"})}
        )

    @property
    def options(self) -> list[str]:
        """Those that make `serve` use it."""
        listen = f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
        return ["--web", listen, *(["--web-origin", self.public] if self.public else [])]

    @property
    def warning(self) -> str | None:
        if _is_loopback(self.host):
            return None
        return (
            f"WARNING: the page listens on {self.host}, beyond this machine, and speaks plain HTTP. Whoever can read "
            "that traffic can take its token and act as you. Let only a TLS proxy reach this port, and name that "
            "proxy with --web-origin."
        )

    @property
    def _is_everywhere(self) -> bool:
        return self.host in ("0.0.0.0", "::")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _public(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, extra = (parts.hostname or "").encode("idna").decode(), parts.path.strip("/") + parts.query
        if parts.scheme in _USUAL_PORT and re.fullmatch(r"[\w.:-]+", host) and not (extra or parts.username):
            return _origin(parts.scheme, host, parts.port or _USUAL_PORT[parts.scheme])
    except ValueError:
        pass
    raise BadInput(
        f"{url[:80]!r} is not an origin.", "Give a scheme and a host, like https://node.example.org."
    )


def _origin(scheme: str, host: str, port: int) -> str:
    """As a browser writes it."""
    name = f"[{host}]" if ":" in host else host
    return f"{scheme}://{name}" if port == _USUAL_PORT[scheme] else f"{scheme}://{name}:{port}"
