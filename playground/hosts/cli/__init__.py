"""The `decoding-playground` command.

`program` picks one of the commands `serve`, `check` and `run`. They share `options`, which reads
the constraint and the model's settings, and `terminal`, which prints and exits.
"""

from playground.hosts.cli.program import main

__all__ = ["main"]
