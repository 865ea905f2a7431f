from ipaddress import IPv6Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dag.errors import Invalid
from node.gate import address_class

CLASSES = {
    "public": """1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0
        168.63.129.17 223.255.255.255 2606:4700::1111 2001:4860::8888 [2a00::1] 64:ff9b::808:808""",
    "loopback": "127.0.0.1 127.255.255.255 ::1 [::1] ::1%lo ::ffff:127.0.0.1 ::FFFF:7F00:1 2002:7f00:1::",
    "private": """10.0.0.0 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 100.127.255.255 100.100.100.100
        198.18.0.1 fc00::1 fd12::1 fec0::1 64:ff9b::10.0.0.1""",
    "link-local": """169.254.169.254 fe80::1 fe80::1%eth0 [fe80::1%25en0] febf::1 ::ffff:169.254.169.254
        100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd20:ce::254 fd00:42::42""",
    "reserved": """0.0.0.0 0.1.2.3 224.0.0.1 240.0.0.1 255.255.255.255 192.0.0.9 192.0.2.1 198.51.100.1
        203.0.113.1 :: ff02::1 ::127.0.0.1 ::ffff:0:127.0.0.1 2001::1 2001:db8::1 3fff::1 100::1
        64:ff9b:1::a9fe:a9fe""",
}


@pytest.mark.parametrize("name", CLASSES)
def test_classes(name):
    assert {ip: address_class(ip) for ip in CLASSES[name].split()} == dict.fromkeys(
        CLASSES[name].split(), name
    )


@given(st.ip_addresses(v=4))
def test_wrapping_an_ipv4_address_changes_nothing(ip):
    six_to_four = IPv6Address(0x2002 << 112 | int(ip) << 80 | 1)
    wrapped = (f"::ffff:{ip}", f"::ffff:{ip}%3", f"64:ff9b::{ip}", str(six_to_four))
    assert {address_class(form) for form in wrapped} == {address_class(str(ip))}


@pytest.mark.parametrize(
    "text", ["", "localhost", "127.1", "0177.0.0.1", "2130706433", "1.1.1.1/8", "1.1.1.1:80"]
)
def test_what_is_no_address_has_no_class(text):
    with pytest.raises(Invalid, match="not an IP address"):
        address_class(text)
