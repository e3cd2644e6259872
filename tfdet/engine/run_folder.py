"""A run's output folder: its lock, its files, and the record of its settings in `run.json`."""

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
    """Lock a folder against other runs. The chief worker holds the lock for all the workers."""
    with locked(path, "run") if workers.is_chief else nullcontext(True) as is_free:
        if workers.largest(not is_free):
            raise TfdetError(
                f"Another run is using {path}. Wait for it to end, or choose another --out."
            )
        yield


class RunFolder:
    """The files of one run. It refuses a folder with an earlier run, unless told what to do."""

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
                f"It cannot be resumed, as it has no {self.record.name}."
                if resume
                else "Pass --resume to continue it."
            )
            raise TfdetError(
                f"{path} holds an earlier run. {way} To start a new run, choose another --out or "
                "pass --overwrite."
            )

    @property
    def is_format_1(self) -> bool:
        """Whether the run to resume has format version 1, and so needs that version's rules."""
        return bool(self.earlier and self.earlier["format_version"] == 1)

    def _read(self) -> dict[str, Any]:
        try:
            record = json.loads(read_text(self.record))
            version, _ = int(record["format_version"]), dict(record["settings"])
        except (ValueError, KeyError, TypeError) as error:
            raise TfdetError(
                f"{self.record} is not the record of a tfdet run ({error!r}), so the run cannot "
                "resume. Choose another --out, or use --overwrite instead of --resume."
            ) from None
        check_format(self.record, version, FORMAT_VERSION)
        return dict(record)

    def check_same(self, settings: dict[str, Any]) -> None:
        """Raise if the data or settings differ from those of the run that is being resumed."""
        # A run that stopped before it saved anything simply starts again.
        has_begun = self.checkpoint.exists() or self.model.exists()
        before = self.earlier["settings"] if self.earlier and has_begun else settings
        if changed := [key for key in settings if before.get(key) != settings[key]]:
            lines = (
                f"\n  {key} was {before.get(key)}, and is now {settings[key]}" for key in changed
            )
            raise TfdetError(
                f"The run in {self.path} cannot resume, as its settings differ:{''.join(lines)}\n"
                f"Repeat the original command, or start a new run with --model {self.model}."
            )

    def start(self, settings: dict[str, Any], **machine: str) -> None:
        """Write `run.json` and, unless resuming, delete an earlier run's files.

        An earlier model is kept until the new run saves over it.
        """
        for draft in self.path.glob(f"{DRAFT_PREFIX}*/"):  # These were left by a killed process.
            shutil.rmtree(draft)
        if not self.earlier:
            # Delete the log first: if a spreadsheet has it locked, the earlier run is left intact.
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
        """Return the checkpoint to resume from, or an empty dict if none has been saved yet."""
        if self.earlier and self.checkpoint.exists():
            return read_checkpoint(self.checkpoint)
        if self.earlier and self.earlier.get("checkpointed"):
            raise TfdetError(
                f"{self.checkpoint} is missing, so the run cannot resume. Start a new one with "
                f"--model {self.model}, or restart this one with --overwrite."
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
