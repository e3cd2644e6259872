"""Backbones: networks that turn RGB 0-255 images into feature maps."""

import keras  # noqa: F401  (first, or the registration hook would see half-imported modules)
