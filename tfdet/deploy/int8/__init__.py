"""Convert a float TFLite graph to one whose layers run in int8."""
