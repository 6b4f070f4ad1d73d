"""In a notebook, a model's loading is shown as one line of text.

The bars of transformers and of the Hub are widgets there. A saved notebook cannot draw those, and
shows "model not found" for each.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars
from transformers.utils.logging import EmptyTqdm, set_tqdm_hook

from playground.core.progress_bar import in_notebook, text_bar
from playground.models.hub import Progress


@contextmanager
def progress_as_text(progress: Progress | None) -> Iterator[Progress | None]:
    """Gives the function to report to. Outside a notebook that is `progress`, with no change."""
    if not in_notebook():
        yield progress
        return
    hidden = progress is not None or are_progress_bars_disabled()
    line = text_bar(hidden, bar_format="{desc}")

    def show(message: str, share: float | None) -> None:
        text = message if share is None else f"{message}: {share:.0%}"
        line.set_description_str(text, refresh=text != line.desc)

    hook_before = set_tqdm_hook(lambda _factory, args, options: EmptyTqdm(*args, **options))
    try:
        with line, disable_progress_bars():
            yield progress if hidden else show
    finally:
        set_tqdm_hook(hook_before)
