"""Make workers that all run on one machine unreachable from other machines.

TensorFlow's server listens on every interface, whatever address it is given, and runs any graph
that it is sent. On Linux, its socket can be bound to the loopback interface after it has opened.

This file also runs in a subinterpreter, so it imports only the standard library.
"""

import ipaddress
import os
import select
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent import interpreters
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

POLL_SECONDS = 0.001
INTERNET = socket.AF_INET, socket.AF_INET6


def are_local(addresses: Sequence[str]) -> bool:
    """Return whether every "host:port" address resolves to the loopback interface."""
    try:
        found = [socket.getaddrinfo(urlsplit(f"//{each}").hostname, None) for each in addresses]
    except socket.gaierror:  # The name may belong to a machine that has not started yet.
        return False
    return all(ipaddress.ip_address(entry[4][0]).is_loopback for host in found for entry in host)


def can_confine() -> bool:
    """Return whether this system can bind a socket to the loopback interface."""
    with suppress(OSError, AttributeError), socket.socket() as probe:
        _tie(probe)
        return True
    return False


@contextmanager
def confining(address: str) -> Iterator[None]:
    """Bind a server that starts in this block, on the address's port, to the loopback interface."""
    port, (ours, theirs) = urlsplit(f"//{address}").port, socket.socketpair()
    # TensorFlow holds the GIL while its server waits for the other workers, so the watcher must
    # run in a subinterpreter, which has its own GIL.
    with ours, theirs, closing(interpreters.create()) as interpreter:
        interpreter.exec(Path(__file__).read_text("utf-8"))
        watcher = threading.Thread(
            target=interpreter.exec, args=[f"watch({port}, {theirs.fileno()})"]
        )
        watcher.start()
        ours.recv(1)
        try:
            yield
        finally:
            ours.send(b".")
            watcher.join()
            _tie_all_on(port)


def watch(port: int, channel: int) -> None:
    """Poll until a socket opens on `port`, and bind it to the loopback interface.

    A byte is written to `channel` when polling begins. A byte received on it stops the polling.
    """
    os.write(channel, b".")
    while not (_tie_all_on(port) or select.select([channel], [], [], POLL_SECONDS)[0]):
        pass


def _tie_all_on(port: int | None) -> bool:
    """Bind this process's sockets on `port` to loopback, and return whether there were any."""
    is_open = False
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # The socket has just closed, or is already bound.
            if link.readlink().name.startswith("socket:"):
                with socket.socket(fileno=os.dup(int(link.name))) as each:
                    if each.family in INTERNET and each.getsockname()[1] == port:
                        is_open = True
                        _tie(each)
    return is_open


def _tie(each: socket.socket) -> None:
    each.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
