"""Functions that supply a value at a path, while a model writes the rest of a JSON document."""
