"""A Keras callback that can be serialised."""

import os
from typing import Any, Self

import keras

from tfdet.common.errors import TfdetError
from tfdet.data.dataset import Dataset


class Callback(keras.callbacks.Callback):
    """A base class whose config is the keyword arguments that a subclass passes to it."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self._arguments = arguments

    def get_config(self) -> dict[str, Any]:
        if any(isinstance(value, Dataset) for value in self._arguments.values()):
            raise TfdetError(
                f"{type(self).__name__} cannot be serialised while it holds a loaded dataset. "
                "Give it the dataset's path instead."
            )
        return {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in self._arguments.items()
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
