"""The Keras layers that the networks are made of."""

import keras  # noqa: F401  (first, or the registration hook would see half-imported modules)
