import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
from publisher import mirroring

import tfdet
from tfdet.weights import download
from tfdet.weights.download import Remote, fetch
from tfdet.weights.pytorch import timm
from tfdet.zoo.builders import BUILDERS
from tfdet.zoo.published import converted

CONTENT = np.random.default_rng(0).bytes(1000)
REMOTE = Remote(
    "https://publisher.invalid/files/a.weights",
    len(CONTENT),
    f"sha256:{hashlib.sha256(CONTENT).hexdigest()}",
)


@pytest.fixture
def serve(monkeypatch):
    """Each reply is an HTTP error's code, or a slice at which to hang up. Later ones are whole."""
    monkeypatch.setattr(download, "RETRY_SECONDS", (0, 0))

    def start(*replies, ranges=True):
        script, starts = iter(replies), []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                first = int(self.headers.get("Range", "bytes=0-")[6:-1]) if ranges else 0
                starts.append(first)
                if isinstance(reply := next(script, slice(None)), int):
                    self.send_error(reply)
                    return
                self.send_response(206 if first else 200)
                self.send_header("Content-Length", len(CONTENT) - first)
                self.end_headers()
                self.wfile.write(CONTENT[first:][reply])

        stack.enter_context(mirroring(Handler, monkeypatch))
        return starts

    with ExitStack() as stack:
        yield start


def test_a_download_goes_on_from_where_it_broke_for_as_long_as_it_gets_further(serve):
    starts = serve(503, slice(301), 429, slice(301), slice(301))
    assert fetch(REMOTE).read_bytes() == CONTENT
    assert starts == [0, 0, 300, 300, 600, 900]


def test_the_next_command_goes_on_from_what_a_failed_one_received(serve):
    starts = serve(slice(501), 503, 503)
    with pytest.raises(tfdet.WeightsError, match=r"503.*Try again"):
        fetch(REMOTE)
    assert fetch(REMOTE).read_bytes() == CONTENT
    assert starts == [0, 500, 500, 500]


def test_a_server_that_cannot_resume_starts_the_file_again(serve):
    serve(slice(500), ranges=False)
    assert fetch(REMOTE).read_bytes() == CONTENT


def test_a_missing_file_is_asked_for_once(serve):
    starts = serve(404)
    with pytest.raises(tfdet.WeightsError, match="404"):
        fetch(REMOTE)
    assert starts == [0]


def test_workers_that_ask_at_once_download_it_once(serve):
    starts = serve()
    with ThreadPoolExecutor(4) as pool:
        assert {path.read_bytes() for path in pool.map(fetch, [REMOTE] * 4)} == {CONTENT}
    assert starts == [0]


def test_a_file_in_the_users_folder_is_taken_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDET_WEIGHTS", str(tmp_path))
    with pytest.raises(tfdet.WeightsError, match=r"has no a\.weights\. Download https://publ"):
        fetch(REMOTE)
    (tmp_path / "a.weights").write_bytes(b"mine")
    assert fetch(REMOTE).read_bytes() == b"mine"
    monkeypatch.setenv("TFDET_WEIGHTS", str(tmp_path / "absent"))
    with pytest.raises(tfdet.WeightsError, match="absent, which is not a folder"):
        fetch(REMOTE)


@pytest.mark.parametrize(("name", "dataset"), tfdet.CATALOGUE)
def test_the_advice_names_a_backbone_that_has_imagenet_weights(name, dataset):
    with pytest.raises(tfdet.WeightsError, match="--weights none") as failure:
        converted(name, dataset)
    (backbone,) = re.findall(r"--backbone (\S+) --weights imagenet", str(failure.value))
    assert backbone in timm.IMAGENET


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolov1-tiny", "yolov2", "yolov3-tiny", "ssdlite"])
def test_following_the_advice_gives_a_model(name):
    with pytest.raises(tfdet.WeightsError) as failure:
        tfdet.load(name)
    (backbone,) = re.findall(r"--backbone (\S+) --weights imagenet", str(failure.value))
    assert BUILDERS[name](backbone=backbone, weights="imagenet").name == name
