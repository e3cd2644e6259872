"""Write `log.csv`, which has a row for each epoch."""

import csv
from contextlib import suppress
from pathlib import Path
from typing import Any

import keras

from tfdet.common.console import note
from tfdet.common.files import written_whole
from tfdet.engine.checkpoint import State


def spare_log(log: Path) -> Path:
    """Return the fallback path that is used while another program locks the log."""
    return log.with_stem(f"{log.stem}-latest")


class EpochLog(keras.callbacks.Callback):
    """A CSV logger that rewrites the whole file each epoch, so resuming duplicates no row."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._rows: list[dict[str, Any]] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        numbers = {key: float(value) for key, value in sorted(logs.items())}
        self._rows.append({"epoch": epoch} | numbers)
        self._save()

    def on_train_end(self, logs: Any = None) -> None:
        if self._rows and spare_log(self._path).exists():
            self._save()

    def _save(self) -> None:
        """Write the log, or the fallback file if the log is locked, as by Excel on Windows."""
        spare = spare_log(self._path)
        with suppress(PermissionError):  # The fallback file may be locked too.
            try:
                self._write(self._path)
            except PermissionError:
                if not spare.exists():
                    note(f"{self._path} is open in another program, so the log goes to {spare}.")
                self._write(spare)
            else:
                spare.unlink(missing_ok=True)

    def _write(self, path: Path) -> None:
        with written_whole(path) as draft, draft.open("w", newline="") as file:
            table = csv.DictWriter(file, list({key: None for row in self._rows for key in row}))
            table.writeheader()
            table.writerows(self._rows)

    def get_state(self) -> State:
        return {"rows": self._rows}

    def set_state(self, state: State) -> None:
        self._rows = state["rows"]
