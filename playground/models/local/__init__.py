"""A model of transformers that runs in this process."""
