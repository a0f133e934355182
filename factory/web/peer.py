"""Which account of this machine is at the other end of a connection."""

import socket
import struct
from collections.abc import Sequence
from typing import Any

# From sock_diag(7). Asking for one socket takes microseconds, where /proc/net/tcp lists them all.
NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1
LOOPBACK_INTERFACE, ANY = 1, b"\xff"
HEADER = struct.Struct("=IHH8x")
REPLY = struct.Struct("=4xH74xI")
"""The message's type, and the uid."""


def account(client: Sequence[Any], server: Sequence[Any]) -> int | None:
    """Each is an IPv4 address and a port. None if the kernel does not know, as for Windows' side of WSL."""
    ends = struct.pack("!HH16s16s", client[1], server[1], socket.inet_aton(client[0]), socket.inet_aton(server[0]))
    query = struct.pack("=BB2x4s36sI8s", socket.AF_INET, socket.IPPROTO_TCP, ANY * 4, ends, LOOPBACK_INTERFACE, ANY * 8)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
            kernel.send(HEADER.pack(HEADER.size + len(query), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST) + query)
            kind, uid = REPLY.unpack(kernel.recv(REPLY.size, socket.MSG_DONTWAIT))
    except (OSError, struct.error):
        return None
    return uid if kind == SOCK_DIAG_BY_FAMILY else None
