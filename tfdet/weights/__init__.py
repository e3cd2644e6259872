"""Download weight files from other frameworks, and load them into Keras layers."""
