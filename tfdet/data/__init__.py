"""Read annotation files into samples, and turn samples into training batches."""
