"""Who is in a testnet, and where its files lie.

testnet.json   the plan
env.sh         shell functions
nodes/NAME/    a home, with its recovery sheet beside it
relays/NAME/   a relay's data
logs/, run/    a log and a pid for each process
"""

import errno
import ipaddress
import random
import re
import socket
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import msgspec

from dag import files
from dag.checkpoint import MAX_COSIGNERS
from node import units
from node.errors import BadInput, HomeTrouble

FILE, SHELL_FILE = "testnet.json", "env.sh"
FOLDERS = ("nodes", "relays", "logs", "run")

NAMES = ("alice", "bob", "carol", "dave", "erin", "frank", "grace", "heidi", "ivan", "judy")
ECHO = "echo"
NODES, MAX_NODES = 3, 100
RELAYS, MAX_RELAYS = 2, MAX_COSIGNERS
LOOPBACK = "127.0.0.1"

# Below those that systems give to outgoing connections, so that one is still free when the testnet comes back.
_PORTS = range(20_000, 32_768)

_Port = Annotated[int, msgspec.Meta(ge=1, le=65_535)]


class Wishes(NamedTuple):
    """What `up` was told. None is the default for a new testnet, and no change for an old one."""

    nodes: int | None = None
    relays: int | None = None
    host: str | None = None
    port: int | None = None
    echo_bot: bool = False
    web: bool = False


class Plan(msgspec.Struct, frozen=True):
    version: Literal[1]
    host: str
    ports: Annotated[list[_Port], msgspec.Meta(min_length=1, max_length=MAX_RELAYS)]  # one for each relay
    nodes: Annotated[int, msgspec.Meta(ge=1, le=MAX_NODES)]
    echo_bot: bool
    web: bool = False

    @classmethod
    def new(cls, wishes: Wishes) -> Self:
        host, count = checked_host(wishes.host or LOOPBACK), wishes.relays or RELAYS
        if wishes.port and wishes.port + count > 65_536:
            raise BadInput(f"There are not {count} ports from {wishes.port} on.", "Give a lower --port.")
        ports = list(range(wishes.port, wishes.port + count)) if wishes.port else free_ports(host, count)
        if taken := [port for port in ports if not is_free(host, port)]:
            raise BadInput(f"Port {taken[0]} is in use.", "Give another --port, or none.", code="port_in_use")
        return cls(1, host, ports, wishes.nodes or NODES, wishes.echo_bot, wishes.web)

    def grown(self, wishes: Wishes) -> Self:
        """People can be added. The relays are fixed, because everyone's address names them."""
        hint = "Leave that option out, use another --dir, or start afresh after `testnet down --remove`."
        if wishes.nodes and wishes.nodes < self.nodes:
            raise BadInput(f"That testnet has {units.counted(self.nodes, 'node')} already.", hint)
        for option, wished, fixed in (
            ("--relays", wishes.relays, len(self.ports)),
            ("--host", wishes.host and checked_host(wishes.host), self.host),
            ("--port", wishes.port, self.ports[0]),
        ):
            if wished and wished != fixed:
                raise BadInput(f"That testnet was made with {option} {fixed}, which cannot change.", hint)
        return msgspec.structs.replace(
            self,
            nodes=wishes.nodes or self.nodes,
            echo_bot=wishes.echo_bot or self.echo_bot,
            web=wishes.web or self.web,
        )

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        try:
            return msgspec.json.decode((folder / FILE).read_bytes().removeprefix(b"\xef\xbb\xbf"), type=cls)
        except FileNotFoundError:
            return None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            hint = "`testnet down` still stops it. Then mend that file, or use another --dir."
            raise HomeTrouble(f"{folder / FILE} cannot be read: {error}.", hint, code="damaged") from None

    def save(self, folder: Path) -> None:
        files.replace(folder / FILE, msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    def relays(self) -> dict[str, str]:
        """Each relay's name, and the HOST:PORT at which it listens."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return {f"relay{number}": f"{host}:{port}" for number, port in enumerate(self.ports, 1)}

    def people(self) -> list[str]:
        return names(self.nodes) + [ECHO] * self.echo_bot


def names(count: int) -> list[str]:
    return [*NAMES[:count], *(f"node{number}" for number in range(len(NAMES) + 1, count + 1))]


def checked_host(text: str) -> str:
    """One name or IP address, as it is written in a policy."""
    host = text.strip().strip("[]").lower()
    hint = "Give one name or IP address with no port, such as 192.168.1.20."
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        if not re.fullmatch(r"(?![0-9.]+$)[a-z0-9][a-z0-9_-]{0,62}(\.[a-z0-9_-]{1,63}){0,8}", host):
            raise BadInput(f"{text[:100]!r} is not a host.", hint) from None
        return host
    if address.is_unspecified or address.is_link_local or address.is_multicast:
        raise BadInput(f"No node would connect to {host}.", hint)
    return str(address)


def free_ports(host: str, count: int) -> list[int]:
    free = (port for port in random.sample(_PORTS, len(_PORTS)) if is_free(host, port))
    return sorted(next(free) for _ in range(count))


def is_free(host: str, port: int) -> bool:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            return False
        reason = str(error.strerror).partition(" (while")[0]
        hint = (
            "--host must be an address of this machine, and --port 1024 or more. An emulator reaches this"
            " machine's network address too; its own alias for it, such as 10.0.2.2, means nothing here."
        )
        raise BadInput(f"Cannot listen on {host}: {reason}.", hint) from None
    return True
