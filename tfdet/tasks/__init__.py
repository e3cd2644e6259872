"""The public functions that evaluate, export, describe and compare models."""
