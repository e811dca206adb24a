"""Which addresses a URL source may lead to."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

Allowed = bool | Sequence[IPv4Network | IPv6Network]
"""Besides public addresses: all, none, or those of some networks."""

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Python's table calls these global, but they lead to a cloud's or a network's own machinery.
_INTERNAL = (IPv4Network("168.63.129.16/32"), IPv4Network("192.0.0.0/24"))


def may_connect(address: str, allowed: Allowed) -> bool:
    target = _destination(ip_address(address.partition("%")[0]))
    if allowed is True or (allowed and any(target in network for network in allowed)):
        return True
    if isinstance(target, IPv6Address):
        return target.is_global and target in _GLOBAL_UNICAST
    return target.is_global and not target.is_multicast and not any(target in network for network in _INTERNAL)


def _destination(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The address that a connection would really reach. Some IPv6 addresses only carry an IPv4 one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
