"""Keep workers that all run on one machine out of the reach of other machines.

TensorFlow's server listens on every interface, whatever address it is given, and runs any graph
that it is sent. Linux can tie its socket to the loopback interface once it is open.

A second interpreter runs this file too, so it imports only the standard library.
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
    """Whether every "host:port" means the loopback interface."""
    try:
        found = [socket.getaddrinfo(urlsplit(f"//{each}").hostname, None) for each in addresses]
    except socket.gaierror:  # the name of a machine that has not started yet
        return False
    return all(ipaddress.ip_address(entry[4][0]).is_loopback for host in found for entry in host)


def can_confine() -> bool:
    with suppress(OSError, AttributeError), socket.socket() as probe:
        _tie(probe)
        return True
    return False


@contextmanager
def confining(address: str) -> Iterator[None]:
    """Tie the server that starts in here, on that address's port, to the loopback interface."""
    port, (ours, theirs) = urlsplit(f"//{address}").port, socket.socketpair()
    # TensorFlow holds the GIL while its open server waits for the other workers, so no thread of
    # this interpreter could run.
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
    """Say on the channel that the watch has begun, and keep it until there is an answer."""
    os.write(channel, b".")
    while not (_tie_all_on(port) or select.select([channel], [], [], POLL_SECONDS)[0]):
        pass


def _tie_all_on(port: int | None) -> bool:
    """Return whether this process has any socket on that port."""
    is_open = False
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # it has been closed since, or is tied already
            if link.readlink().name.startswith("socket:"):
                with socket.socket(fileno=os.dup(int(link.name))) as each:
                    if each.family in INTERNET and each.getsockname()[1] == port:
                        is_open = True
                        _tie(each)
    return is_open


def _tie(each: socket.socket) -> None:
    each.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
