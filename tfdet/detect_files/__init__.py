"""Run a model over files, folders and videos, and write pictures or labels."""
