"""Read users' text files, and write files so that nobody ever sees half of one."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfdet.errors import TfdetError

PathLike = str | os.PathLike[str]
DRAFT_PREFIX = ".tfdet-"


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise TfdetError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except FileNotFoundError, IsADirectoryError:
        raise TfdetError(f"{path}: no such file.") from None


def check_suffix(path: PathLike, *suffixes: str) -> None:
    """Of a file to write."""
    if Path(path).suffix.lower() not in suffixes or Path(path).is_dir():
        raise TfdetError(f"{path} must be the name of a file that ends in {' or '.join(suffixes)}.")


def entries(file: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line that has any."""
    lines = enumerate(map(str.strip, read_text(file).splitlines()), start=1)
    return ((number, line) for number, line in lines if line)


@contextmanager
def written_whole(path: Path, replace_folder: bool = False) -> Iterator[Path]:
    """Yield a path to write at, and rename it to `path` if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            if draft.is_file():
                with draft.open("r+b") as file:  # or a power cut could leave the name on no data
                    os.fsync(file.fileno())
            if replace_folder and path.is_dir():
                path.rename(draft.with_name(f"old-{path.name}"))
            draft.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        message = "The disk is full, so this file stays as it was"
        raise OSError(error.errno, message, str(path)) from error
