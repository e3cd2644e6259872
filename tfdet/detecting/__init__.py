"""Run a model over files, folders and videos, and write what it finds."""
