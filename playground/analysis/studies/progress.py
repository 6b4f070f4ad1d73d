"""Run a study's long jobs, with a progress bar or with the user's own function."""

from typing import TypeVar

from playground.analysis.importance import Job, ProgressCallback, run_to_completion
from playground.core.progress_bar import text_bar

T = TypeVar("T")
Progress = bool | ProgressCallback | None


def reporting(progress: tuple[str, float], job: Job[T]) -> Job[T]:
    """The job, with this report in place of each of its own."""
    while True:
        try:
            next(job)
        except StopIteration as done:
            result: T = done.value
            return result
        yield progress


def finish(job: Job[T], progress: Progress) -> T:
    """By default a bar shows in a terminal or a notebook, once the job has taken a second."""
    if callable(progress):
        return run_to_completion(job, progress)
    hidden = None if progress is None else not progress
    layout = "{desc} {bar} {elapsed}<{remaining}"
    with text_bar(hidden, total=1.0, delay=0 if progress else 1, bar_format=layout) as bar:

        def show(message: str, share: float) -> None:
            bar.set_description_str(message, refresh=False)
            bar.update(share - bar.n)

        return run_to_completion(job, show)
