"""Detection operations written in `keras.ops`. Output shapes never depend on tensor values."""

from typing import Any

Tensor = Any
"""A tensor of whichever backend Keras runs on."""

import keras  # noqa: E402, F401  (here, or the registration hook would see half-imported modules)
