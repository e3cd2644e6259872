"""The base class of every family's decoder."""

from dataclasses import asdict, dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Decoder:
    """Holds the constants needed to turn raw outputs into boxes. Its fields are its config."""

    def get_config(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
