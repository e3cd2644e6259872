"""The training engine: `train`, its loop, its callbacks and its checkpoints."""
