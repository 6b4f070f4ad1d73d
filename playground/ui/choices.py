"""What the page's menus offer."""

from __future__ import annotations

from playground.engines import ENGINES
from playground.examples import FIRST, Example, load_examples
from playground.examples.engines import NAMED_ENGINES
from playground.ui.messages import Choices, ExampleChoice, Setup
from playground.ui.shelf import Shelf

_ALSO_OFFERED = ("HuggingFaceTB/SmolLM2-360M-Instruct",)


def default_model() -> str:
    return load_examples()[FIRST].model


def offered_models(first: str) -> list[str]:
    return [first, *(example.model for example in load_examples().values()), *_ALSO_OFFERED]


def choices(shelf: Shelf) -> Choices:
    """The shelf's first model stands in for the default one in the examples."""
    examples = tuple(_example(e, shelf.offered[0]) for e in load_examples().values())
    engines, programs = ("auto", *ENGINES), tuple(NAMED_ENGINES)
    return Choices(
        examples, FIRST, shelf.offered, shelf.any_model, engines, programs, tuple(shelf.functions)
    )


def setup_of_example(example: Example, model: str) -> Setup:
    return Setup(
        model=model,
        constraint=example.constraint,
        prompt=example.prompt,
        chat=example.chat,
        callbacks=example.callbacks,
    )


def _example(example: Example, first_model: str) -> ExampleChoice:
    model = first_model if example.model == default_model() else example.model
    setup = setup_of_example(example, model)
    return ExampleChoice(
        example.name, example.title, example.story, example.model, setup, example.max_tokens
    )
