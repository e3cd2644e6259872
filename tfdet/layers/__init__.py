"""The Keras layers that the networks are made of."""

import keras  # noqa: F401  (first, so that the registration hook meets no half-imported module)
