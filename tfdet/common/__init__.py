"""Helpers that every other package uses: errors, messages, files, threads and class names."""
