"""Turn a name or a path into a model that is ready to use."""
