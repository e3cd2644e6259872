"""Run and train any detection network quickly, on this machine's devices."""

import keras  # noqa: F401  (first, or the registration hook would see half-imported modules)
