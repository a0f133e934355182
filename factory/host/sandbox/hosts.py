"""Which hosts a sandbox may reach."""

import ipaddress
import re
import socket
from collections.abc import Sequence
from typing import NamedTuple

from factory.domain.errors import BadInput

_WEB_PORTS = (80, 443)
_MAX_RECORDED = 50
_ADDRESS = re.compile(
    r"(?P<wildcard>\*\.)?(?P<name>[a-z0-9_][a-z0-9_.-]{0,252}|\[[0-9a-f:.]{2,45}\])(:(?P<port>[0-9]{1,5}))?"
)
# Cloud metadata services that are not on a link-local address.
_METADATA = ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16")


class Host(NamedTuple):
    name: str
    port: int | None
    wildcard: bool = False

    @classmethod
    def parse(cls, text: str) -> "Host | None":
        match = _ADDRESS.fullmatch(text.lower())
        if not match or not 0 < int(match["port"] or 1) < 65536:
            return None
        port = int(match["port"]) if match["port"] else None
        return cls(match["name"].strip("[]").removesuffix("."), port, bool(match["wildcard"]))

    def covers(self, host: "Host") -> bool:
        named = host.name.endswith(f".{self.name}") if self.wildcard else host.name == self.name
        return named and host.port in ((self.port,) if self.port else _WEB_PORTS)

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return name if self.port in _WEB_PORTS else f"{name}:{self.port}"


class HostRefused(Exception):
    pass


class HostPolicy:
    def __init__(self, network: str | Sequence[str]) -> None:
        self.refused: dict[str, None] = {}
        self._open = network == "open"
        self._rules = [] if self._open else [_rule(entry) for entry in network]

    def admit(self, host: Host) -> None:
        """Judge by name, before any look-up: a DNS query would itself carry data out."""
        if not self._open and not any(rule.covers(host) for rule in self._rules):
            raise self._refuse(host, "it is not in allow_hosts")

    def resolve(self, host: Host) -> list[str]:
        """The addresses to dial. They are judged as resolved, so that a second look-up cannot swap them."""
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)]
        by_name = any(rule.covers(host) and not rule.wildcard for rule in self._rules)
        if not by_name and any(map(is_local, addresses)):
            raise self._refuse(host, "it leads to this machine or its link")
        return addresses

    def _refuse(self, host: Host, reason: str) -> HostRefused:
        if len(self.refused) < _MAX_RECORDED:
            self.refused[str(host)] = None
        return HostRefused(f"The factory's sandbox refused {host}: {reason}. Only the owner can allow it.")


def is_local(text: str) -> bool:
    """Whether an address is this machine's, its link's or a cloud's metadata service."""
    address = ipaddress.ip_address(text)
    address = getattr(address, "ipv4_mapped", None) or address
    if address.is_loopback or address.is_link_local or address.is_unspecified or str(address) in _METADATA:
        return True
    try:  # Only an address of this machine can be bound.
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as trial:
            trial.bind((str(address), 0))
    except OSError:
        return False
    return True


def _rule(entry: str) -> Host:
    if rule := Host.parse(entry):
        return rule
    raise BadInput(f"{entry!r} in allow_hosts is not a host: write example.com, example.com:8443 or *.example.com.")
