"""`log.csv`: a row for each epoch."""

import csv
from pathlib import Path
from typing import Any

import keras

from tfdet.engine.checkpoint import State
from tfdet.files import written_whole


class EpochLog(keras.callbacks.Callback):
    """Writes the whole file each time, so that a resumed run repeats no row."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._rows: list[dict[str, Any]] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        numbers = {key: float(value) for key, value in sorted(logs.items())}
        self._rows.append({"epoch": epoch} | numbers)
        with written_whole(self._path) as draft, draft.open("w", newline="") as file:
            table = csv.DictWriter(file, list({key: None for row in self._rows for key in row}))
            table.writeheader()
            table.writerows(self._rows)

    def get_state(self) -> State:
        return {"rows": self._rows}

    def set_state(self, state: State) -> None:
        self._rows = state["rows"]
