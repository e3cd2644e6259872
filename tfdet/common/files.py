"""Read users' text files, and write files so that nobody ever sees half of one."""

import errno
import functools
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from tfdet.common.errors import TfdetError

PathLike = str | os.PathLike[str]
DRAFT_PREFIX = ".tfdet-"


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise TfdetError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except FileNotFoundError, IsADirectoryError:
        raise TfdetError(f"{path}: no such file.") from None


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def check_suffix(path: PathLike, *suffixes: str) -> None:
    """Of a file to write."""
    if Path(path).suffix.lower() not in suffixes or Path(path).is_dir():
        raise TfdetError(f"{path} must be the name of a file that ends in {' or '.join(suffixes)}.")


def entries(file: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that has any."""
    lines = enumerate(map(str.strip, read_text(file).splitlines()), start=1)
    return ((number, line) for number, line in lines if line)


def contents(folder: Path) -> list[Path]:
    """Return what a folder holds, apart from drafts and what every new Linux disk has."""
    return [
        each
        for each in folder.glob("*")
        if not each.name.startswith(DRAFT_PREFIX) and each.name != "lost+found"
    ]


@contextmanager
def written_whole(path: Path, replace_folder: bool = False) -> Iterator[Path]:
    """Yield a path to write at, and rename it to `path` if the block succeeds."""
    # An empty folder is filled where it is: it may be a mount point, or a shell's working folder.
    is_filled = path.is_dir() and (path.is_mount() or not contents(path))
    with (
        explaining_full_disk(path, "it stays as it was"),
        _draft_folder(path if is_filled else path.parent) as folder,
    ):
        draft = folder / (path.name or path.resolve().name)
        yield draft
        old = draft.with_name(f"old-{draft.name}")
        if draft.is_file():
            with draft.open("r+b") as file:  # or a power cut could leave the name on no data
                os.fsync(file.fileno())
        elif is_filled:
            if contents(path) and not replace_folder:
                raise OSError(errno.ENOTEMPTY, "The folder is no longer empty", str(path))
            _move_contents(path, old)
            _move_contents(draft, path)
            return
        if replace_folder and path.is_dir():
            path.rename(old)
        draft.replace(path)


@contextmanager
def explaining_full_disk(path: Path, outcome: str) -> Iterator[None]:
    """Name the file in the error of a full disk, which a failed write does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(error.errno, f"The disk is full, so {outcome}", str(path)) from error


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """Turn TensorFlow's errors in writing to `path` into those that Python would raise."""
    import tensorflow as tf

    try:
        yield
    except tf.errors.OpError as error:
        is_full = "No space left" in error.message or "quota exceeded" in error.message
        number = errno.ENOSPC if is_full else errno.EIO
        raise OSError(number, " ".join(error.message.split()), str(path)) from error


@contextmanager
def locked(folder: Path, name: str, wait: bool = False) -> Iterator[bool]:
    """Take the folder's lock of that name, and yield whether it was free.

    The operating system frees the lock of a process that is killed.
    """
    import filelock  # which is slow to import

    lock = filelock.FileLock(file := folder / f"{DRAFT_PREFIX}{name}.lock", blocking=wait)
    with suppress(filelock.Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            with suppress(OSError):  # On Windows, it is the release that removes the file.
                file.unlink()
            lock.release()


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """Not `tempfile`'s: on Windows, files keep its owner-only rights when they move out."""
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts(parent.absolute())
    with locked(parent, name := secrets.token_hex(8), wait=True):
        folder = parent / f"{DRAFT_PREFIX}{name}"
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@functools.cache  # Once is enough, and a folder may get a million pictures.
def _remove_abandoned_drafts(parent: Path) -> None:
    """A draft whose lock is free is that of a process that was killed."""
    for file in parent.glob(f"{DRAFT_PREFIX}{'[0-9a-f]' * 16}.lock"):
        with suppress(OSError), locked(parent, file.stem.removeprefix(DRAFT_PREFIX)) as is_free:
            if is_free:
                shutil.rmtree(file.with_suffix(""), ignore_errors=True)


def _move_contents(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for each in contents(source):
        each.rename(target / each.name)
