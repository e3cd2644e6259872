"""What `detect` means for any kind of model, and the `Detections` that it returns."""
