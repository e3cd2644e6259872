"""Run and train any detection network quickly, on this machine's devices."""

import keras  # noqa: F401  (first, so that the registration hook meets no half-imported module)
