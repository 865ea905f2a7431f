"""Where a request goes, and the words for not getting there."""

import os
import ssl
from typing import NamedTuple, Self
from urllib.parse import quote, urljoin, urlsplit

_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}


class Unreachable(Exception):
    """No usable answer came. The request may or may not have arrived."""


class Target(NamedTuple):
    """A URL taken apart, in ASCII."""

    url: str
    secure: bool
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            host = parts.hostname or ""
            host = host if host.isascii() else host.encode("idna").decode()
            port = _PORTS[parts.scheme] if parts.port is None else parts.port
            path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
            path = quote(path, safe="%/?:@!$&'()*+,;=")
            plain = all(letter.isalnum() or letter in ".-_:" for letter in host)
            if host and plain and port and parts.scheme in _PORTS and parts.username is None:
                return cls(url, parts.scheme in ("https", "wss"), host, port, path)
        except (ValueError, KeyError):
            pass
        raise Unreachable(f"{url[:200]!r} is not an http, https, ws or wss URL")

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == (443 if self.secure else 80) else f"{host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self.authority}"

    def redirect(self, location: str) -> Self:
        try:
            moved = self.parse(urljoin(self.url, location))
        except ValueError:
            raise self.unreachable("redirected to something that is not a URL") from None
        if self.secure and not moved.secure:
            raise self.unreachable("redirected from TLS to plain HTTP")
        return moved

    def unreachable(self, reason: str) -> Unreachable:
        return Unreachable(f"{self.authority} {reason}")

    def failed(self, error: OSError) -> Unreachable:
        """A socket's error, in plain words."""
        match error:
            case ssl.SSLCertVerificationError():
                return self.unreachable(f"has a certificate that cannot be trusted: {error.verify_message}")
            case ssl.SSLError():
                return self.unreachable(f"failed at TLS ({error.reason})")
            case TimeoutError():
                return self.unreachable("did not answer in time")
            case ConnectionRefusedError():
                return self.unreachable("refused the connection")
            case ConnectionError() | OSError(errno=None):
                return self.unreachable("closed the connection")
        return self.unreachable(f"cannot be reached: {os.strerror(error.errno or 0).lower()}")
