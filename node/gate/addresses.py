"""Which part of the network an IP address belongs to.

The ranges are spelt out because `ipaddress.is_private` and its kin answer differently from one Python
release to the next.
"""

import functools
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from dag.errors import Invalid

# The narrowest range that holds an address gives its class.
_RANGES = {
    "public": ("0.0.0.0/0", "2000::/3"),
    "loopback": ("127.0.0.0/8", "::1"),
    "private": (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"),
        "100.64.0.0/10",  # carrier-grade NAT, and overlay networks
        "198.18.0.0/15",  # test benches, and the stand-in addresses of local proxies
        "fec0::/10",  # site-local
    ),
    "link-local": (
        *("169.254.0.0/16", "fe80::/10"),
        # Clouds' metadata services outside those two ranges:
        "100.100.100.200",  # Alibaba
        "168.63.129.16",  # Azure
        *("192.0.0.192", "fd00:c1::a9fe:a9fe"),  # Oracle
        "fd00:ec2::/64",  # Amazon
        "fd20:ce::254",  # Google
        "fd00:42::42",  # Scaleway
        "fd00:a9fe:a9fe::1",  # Akamai
    ),
    "reserved": (
        "0.0.0.0/8",  # "this network", with the unspecified address
        "224.0.0.0/3",  # multicast, future use and broadcast
        *("192.0.0.0/24", "192.88.99.0/24", "2001::/23"),  # protocol assignments, Teredo among them
        *("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20"),  # documentation
        "::/0",  # all of IPv6 that is not listed above
    ),
}

_NAT64 = 0x0064_FF9B << 64  # the top 96 bits of 64:ff9b::/96


def address_class(ip: str) -> str:
    """One of public, loopback, private, link-local and reserved. Anything but an IP address is `Invalid`."""
    try:
        address = _unwrapped(ip_address(ip.removeprefix("[").removesuffix("]").partition("%")[0]))
    except ValueError:
        raise Invalid("not an IP address") from None
    return next(name for network, name in _narrowest_first() if address in network)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if it stands for any."""
    if isinstance(address, IPv4Address):
        return address
    if int(address) >> 32 == _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


@functools.cache
def _narrowest_first() -> list[tuple[IPv4Network | IPv6Network, str]]:
    table = [(ip_network(cidr), name) for name, ranges in _RANGES.items() for cidr in ranges]
    return sorted(table, key=lambda row: -row[0].prefixlen)
