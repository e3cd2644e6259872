"""The `detect` method that all kinds of model share, and the `Detections` that it returns."""
