"""The detector families, and what they share."""

import keras  # noqa: F401  (first, or the registration hook would see half-imported modules)
