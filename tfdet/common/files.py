"""Read users' text files, and write files atomically so that none is left half-written."""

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
    """Raise if the output path is a folder or has the wrong extension."""
    if Path(path).suffix.lower() not in suffixes or Path(path).is_dir():
        raise TfdetError(f"{path} must be the name of a file that ends in {' or '.join(suffixes)}.")


def entries(file: Path) -> Iterator[tuple[int, str]]:
    """Yield the line number and the stripped text of each line that is not blank."""
    lines = enumerate(map(str.strip, read_text(file).splitlines()), start=1)
    return ((number, line) for number, line in lines if line)


def contents(folder: Path) -> list[Path]:
    """Return a folder's entries, apart from tfdet's temporary files and Linux's `lost+found`."""
    return [
        each
        for each in folder.glob("*")
        if not each.name.startswith(DRAFT_PREFIX) and each.name != "lost+found"
    ]


@contextmanager
def written_whole(path: Path, replace_folder: bool = False) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `path` if the block succeeds.

    The block may write a file or a folder. An existing folder that is not empty is replaced only
    with `replace_folder`.
    """
    # Fill an empty folder in place, as it may be a mount point or a shell's working folder.
    is_filled = path.is_dir() and (path.is_mount() or not contents(path))
    with (
        explaining_full_disk(path, "it stays as it was"),
        _draft_folder(path if is_filled else path.parent) as folder,
    ):
        draft = folder / (path.name or path.resolve().name)
        yield draft
        old = draft.with_name(f"old-{draft.name}")
        if draft.is_file():
            with draft.open("r+b") as file:  # or a power cut could leave an empty file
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
    """Re-raise a full-disk error with the path and the `outcome`, which the original lacks."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(error.errno, f"The disk is full, so {outcome}", str(path)) from error


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """Convert TensorFlow's errors from writing to `path` into `OSError`."""
    import tensorflow as tf

    try:
        yield
    except tf.errors.OpError as error:
        is_full = "No space left" in error.message or "quota exceeded" in error.message
        number = errno.ENOSPC if is_full else errno.EIO
        raise OSError(number, " ".join(error.message.split()), str(path)) from error


@contextmanager
def locked(folder: Path, name: str, wait: bool = False) -> Iterator[bool]:
    """Try to take a named lock in the folder, and yield whether it was acquired.

    The operating system releases the lock if the process is killed.
    """
    import filelock  # imported here because it is slow to import

    lock = filelock.FileLock(file := folder / f"{DRAFT_PREFIX}{name}.lock", blocking=wait)
    with suppress(filelock.Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            with suppress(OSError):  # On Windows this fails, and the release removes the file.
                file.unlink()
            lock.release()


@contextmanager
def _draft_folder(parent: Path) -> Iterator[Path]:
    """Yield a temporary folder inside `parent`, and remove it afterwards.

    `tempfile` is not used because, on Windows, files keep its owner-only permissions when they are
    moved out.
    """
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts(parent.absolute())
    with locked(parent, name := secrets.token_hex(8), wait=True):
        folder = parent / f"{DRAFT_PREFIX}{name}"
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@functools.cache  # Scan each folder only once, as a million images may be written to it.
def _remove_abandoned_drafts(parent: Path) -> None:
    """Remove the temporary folders of killed processes, which are those whose lock is free."""
    for file in parent.glob(f"{DRAFT_PREFIX}{'[0-9a-f]' * 16}.lock"):
        with suppress(OSError), locked(parent, file.stem.removeprefix(DRAFT_PREFIX)) as is_free:
            if is_free:
                shutil.rmtree(file.with_suffix(""), ignore_errors=True)


def _move_contents(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    for each in contents(source):
        each.rename(target / each.name)
