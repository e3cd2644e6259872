"""Run an exported model, without Keras."""
