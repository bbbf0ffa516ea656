"""The service's socket. It is opened before the models load, so that a taken port is reported at once."""

import os
import socket
from ipaddress import ip_address

from ...kg.errors import InputError


def resolve(host: str) -> str:
    """The one IP address that is both checked and bound; IPv4 if the name has both."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise InputError(f"--host: {host!r} is not an address or a known name") from error
    return str(min(found, key=lambda entry: entry[0])[4][0])


def listen(address: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ip_address(address).version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {address} port {port}: {os.strerror(error.errno or 0)}"
        ) from error
    # asyncio sets this only on sockets of its own making. Without it, each reply can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
