"""A mirror of the publishers' hosts, on the loopback interface."""

import hashlib
import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import tfdet


@contextmanager
def mirroring(handler, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("TFDET_WEIGHTS", f"http://127.0.0.1:{server.server_port}/")
        try:
            yield
        finally:
            server.shutdown()


def publishing(key, folder, monkeypatch):
    """Serve `folder`, and give the entry the checksum of its file there. It keeps its size."""
    entry = tfdet.CATALOGUE[key]
    digest = hashlib.sha256((folder / entry.weights.name).read_bytes()).hexdigest()
    weights = replace(entry.weights, checksum=f"sha256:{digest}")
    monkeypatch.setitem(tfdet.CATALOGUE, key, replace(entry, weights=weights))
    return mirroring(partial(SimpleHTTPRequestHandler, directory=folder), monkeypatch)
