"""Find a published file in the user's folder or in the cache, or download it to the cache."""

import errno
import hashlib
import http.client
import os
import socket
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock
from rich.progress import DownloadColumn, Progress

import tfdet
from tfdet.common.console import console, note
from tfdet.common.errors import WeightsError

TIMEOUT_SECONDS = 30
CHUNK_BYTES = 2**20
RETRY_SECONDS = (1, 2, 4, 8)
"""The delays between attempts. They start over whenever an attempt makes progress."""
BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class NotThereError(WeightsError):
    """The folder or the server works, but does not have this file."""


@dataclass(frozen=True)
class Remote:
    """A published file.

    Attributes:
        url: Where the publisher hosts the file.
        size: The expected size in bytes.
        checksum: The algorithm, a colon, and the digest or its first digits, as in "sha256:b556".
            It is empty if no checksum is known.
        slack: The number of bytes by which the real size may differ from `size`.
        repository: The file's subfolder in a mirror, for files whose names are not unique.
    """

    url: str
    size: int
    checksum: str = ""
    slack: int = 0
    repository: str = ""

    @property
    def name(self) -> str:
        return f"{self.repository}/{self.url.rpartition('/')[2]}".lstrip("/")

    def resembles(self, path: Path) -> bool:
        return path.name == self.name and abs(path.stat().st_size - self.size) <= self.slack


def cache_folder() -> Path:
    return Path(os.environ.get("TFDET_HOME") or "~/.cache/tfdet").expanduser()


def mirror() -> str:
    """Return the folder or URL that replaces the publishers' hosts, or "" if none is set."""
    return os.environ.get("TFDET_WEIGHTS", "")


def own_folder() -> Path | None:
    """Return the mirror if it is a folder. Its files are the user's choice, and are not checked."""
    return Path(mirror()).expanduser() if mirror() and "://" not in mirror() else None


def fetch(remote: Remote) -> Path:
    """Return the local path of a published file, downloading it if necessary."""
    if folder := own_folder():
        if not folder.is_dir():
            raise WeightsError(f"TFDET_WEIGHTS names {folder}, which is not a folder or a URL.")
        if not (path := folder / remote.name).is_file():
            raise NotThereError(
                f"TFDET_WEIGHTS names {folder}, which has no {remote.name}. Download {remote.url} "
                "to there, or unset TFDET_WEIGHTS."
            )
        return path
    if not (path := cache_folder() / remote.name).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent / ".lock"):  # distributed workers may all get here at once
            if not path.exists():
                _download(remote, path)
    elif problem := _difference(path, remote):
        raise WeightsError(f"{path} is not the published file: {problem}. Delete or replace it.")
    return path


def _download(remote: Remote, path: Path) -> None:
    """Download into a `.part` file, so that a later attempt can resume, and verify it."""
    url = f"{mirror().rstrip('/')}/{remote.name}" if mirror() else remote.url
    part = path.with_name(f"{path.name}.part")
    try:
        _receive_with_retries(url, remote, part)
        if problem := _difference(part, remote):
            part.unlink()
            raise ValueError(problem)
    except (OSError, http.client.HTTPException, ValueError) as error:
        is_absent = getattr(error, "code", None) == HTTPStatus.NOT_FOUND
        raise (NotThereError if is_absent else WeightsError)(
            f"Could not download {url} ({error}). Try again, or download it yourself and put it "
            f"at {path}."
        ) from error
    part.replace(path)


def _receive_with_retries(url: str, remote: Remote, part: Path) -> None:
    waits, furthest = iter(RETRY_SECONDS), _length(part)
    while True:
        try:
            return _receive(url, remote, part)
        except (OSError, http.client.HTTPException) as error:
            if _length(part) > furthest:
                waits, furthest = iter(RETRY_SECONDS), _length(part)
            if not _is_worth_retrying(error, furthest > 0) or (wait := next(waits, None)) is None:
                raise
            note(f"The download of {remote.name} stopped ({error}). Trying again in {wait} s.")
            time.sleep(wait)


def _is_worth_retrying(error: Exception, has_begun: bool) -> bool:
    """Return whether another attempt could succeed. It cannot on a machine with no network."""
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= HTTPStatus.INTERNAL_SERVER_ERROR or error.code in BUSY
    if isinstance(error, urllib.error.URLError):
        return has_begun or not isinstance(error.reason, socket.gaierror)
    return getattr(error, "errno", None) != errno.ENOSPC


def _receive(url: str, remote: Remote, part: Path) -> None:
    # Requesting the last byte again keeps the range valid even if the file is already complete.
    start = max(0, _length(part) - 1)
    headers = {"User-Agent": f"tfdet/{tfdet.__version__}"}
    request = urllib.request.Request(url, headers=headers)
    if start:
        request.add_header("Range", f"bytes={start}-")
    with (
        urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response,
        part.open("ab") as file,
        Progress(*Progress.get_default_columns(), DownloadColumn(), console=console) as progress,
    ):
        received = start if response.status == HTTPStatus.PARTIAL_CONTENT else 0
        file.truncate(received)
        task = progress.add_task(remote.name, total=remote.size, completed=received)
        while received <= remote.size + remote.slack:
            if not (chunk := response.read1(CHUNK_BYTES)):
                if getattr(response, "length", None):
                    raise ConnectionError("the connection closed early")
                return
            received += file.write(chunk)
            progress.update(task, completed=received)


def _length(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _difference(path: Path, remote: Remote) -> str | None:
    if (size := _length(path)) > remote.size + remote.slack:
        return f"it has more than {remote.size:,} bytes"
    if size < remote.size - remote.slack:
        return f"it has {size:,} bytes, not {remote.size:,}"
    algorithm, _, expected = remote.checksum.partition(":")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, algorithm).hexdigest() if expected else ""
    return None if digest.startswith(expected) else f"its {algorithm} is {digest}, not {expected}"
