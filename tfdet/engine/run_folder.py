"""A run's folder: whether it may be used, and the record of what is run in it."""

import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tfdet
from tfdet.common.errors import TfdetError, check_format
from tfdet.common.files import DRAFT_PREFIX, locked, read_text, written_whole
from tfdet.engine.checkpoint import State, read_checkpoint, write_checkpoint
from tfdet.engine.log import spare_log
from tfdet.engine.workers import Workers

FORMAT_VERSION = 2


@contextmanager
def claimed(path: Path, workers: Workers) -> Iterator[None]:
    """Keep other runs out of a folder. The chief holds the lock for all of its run's workers."""
    with locked(path, "run") if workers.is_chief else nullcontext(True) as is_free:
        if workers.largest(not is_free):
            raise TfdetError(
                f"Another run is using {path}. Wait for it to end, or choose another --out."
            )
        yield


class RunFolder:
    def __init__(self, path: Path, resume: bool, overwrite: bool) -> None:
        self.path = path
        self.model, self.log = path / "model.keras", path / "log.csv"
        self.record, self.checkpoint = path / "run.json", path / "checkpoint.npz"
        self.tensorboard, self.report = path / "tensorboard", path / "report.html"
        if resume and overwrite:
            raise TfdetError("Give --resume or --overwrite, not both.")
        if path.exists() and not path.is_dir():
            raise TfdetError(f"{path} is a file; --out takes a folder.")
        self.earlier = self._read() if resume and self.record.exists() else None
        """The record of the run to resume, if there is one."""
        files = self.model, self.log, self.record, self.checkpoint, self.tensorboard, self.report
        if not (overwrite or self.earlier) and any(file.exists() for file in files):
            way = (
                f"It has no {self.record.name} to resume by."
                if resume
                else "Pass --resume to go on."
            )
            raise TfdetError(
                f"{path} holds an earlier run. {way} Or else choose another --out, or --overwrite."
            )

    @property
    def is_format_1(self) -> bool:
        """Whether it resumes a run of that format, which must choose its data and classes alike."""
        return bool(self.earlier and self.earlier["format_version"] == 1)

    def _read(self) -> dict[str, Any]:
        try:
            record = json.loads(read_text(self.record))
            version, _ = int(record["format_version"]), dict(record["settings"])
        except (ValueError, KeyError, TypeError) as error:
            raise TfdetError(f"{self.record} is not the record of a run: {error!r}.") from None
        check_format(self.record, version, FORMAT_VERSION)
        return dict(record)

    def check_same(self, settings: dict[str, Any]) -> None:
        """Refuse to resume with other data or settings."""
        # One that ended before it saved anything just starts again.
        has_begun = self.checkpoint.exists() or self.model.exists()
        before = self.earlier["settings"] if self.earlier and has_begun else settings
        if changed := [key for key in settings if before.get(key) != settings[key]]:
            lines = (
                f"\n  {key} was {before.get(key)}, and is now {settings[key]}" for key in changed
            )
            raise TfdetError(
                f"The run in {self.path} cannot resume, as it differs:{''.join(lines)}\nRepeat its "
                f"command, or start a new run with --model {self.model}."
            )

    def start(self, settings: dict[str, Any], **machine: str) -> None:
        """An earlier model stays until a new one takes its place."""
        for draft in self.path.glob(f"{DRAFT_PREFIX}*/"):  # of a process that was killed
            shutil.rmtree(draft)
        if not self.earlier:
            # The log goes first: if a spreadsheet holds it, the earlier run stays whole.
            for file in (self.log, spare_log(self.log), self.checkpoint, self.report):
                file.unlink(missing_ok=True)
            shutil.rmtree(self.tensorboard, ignore_errors=True)
        versions = {each.__name__: each.__version__ for each in (tfdet, keras, tf, np)}
        self._record: dict[str, Any] = {
            "format_version": 1 if self.is_format_1 else FORMAT_VERSION,
            "checkpointed": self.checkpoint.exists(),
            "finished": False,
            **machine,
            "versions": versions | {"python": platform.python_version()},
            "settings": settings,
        }
        self._write()

    def last_checkpoint(self) -> State:
        """Return it, or nothing for a run that begins, or was killed before its first."""
        if self.earlier and self.checkpoint.exists():
            return read_checkpoint(self.checkpoint)
        if self.earlier and self.earlier.get("checkpointed"):
            raise TfdetError(
                f"{self.checkpoint} is missing, so the run cannot resume. Start a new one with "
                f"--model {self.model}, or this one again with --overwrite."
            )
        return {}

    def save_checkpoint(self, state: State) -> None:
        write_checkpoint(self.checkpoint, state)
        if not self._record["checkpointed"]:
            self._record["checkpointed"] = True
            self._write()

    def finish(self) -> None:
        self._record["finished"] = True
        self._write()
        self.checkpoint.unlink(missing_ok=True)

    def _write(self) -> None:
        with written_whole(self.record) as draft:
            draft.write_text(json.dumps(self._record, indent=2))
