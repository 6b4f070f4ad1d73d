"""Keep Python's garbage collector out of the way while a command starts.

Importing torch, transformers and Gradio makes about a million objects that live until the process
ends. Left alone, the collector walks them again and again, for a seventh of the time of starting.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000  # This bounds the garbage, if a download takes long.


@contextmanager
def starting_up() -> Iterator[None]:
    """Collect seldom meanwhile, and afterwards never walk the objects that exist by then."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*thresholds)
