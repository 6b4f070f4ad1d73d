"""What the page's menus offer."""

from __future__ import annotations

from playground.engines import ENGINES
from playground.examples import FIRST, Example, load_examples
from playground.examples.engines import NAMED_ENGINES
from playground.inspector.messages import Choices, ExampleChoice, Setup
from playground.inspector.model_registry import ModelRegistry

_ALSO_SUGGESTED = ("HuggingFaceTB/SmolLM2-360M-Instruct",)
_TAKEN_BY_ALL_ENGINES = ("regex", "choice", "json_schema")


def default_model() -> str:
    return load_examples()[FIRST].model


def choices(registry: ModelRegistry) -> Choices:
    examples, models = load_examples().values(), registry.offered
    if registry.any_model:
        models = tuple(dict.fromkeys([*models, *(e.model for e in examples), *_ALSO_SUGGESTED]))
    return Choices(
        tuple(_example(example, models, registry.engine) for example in examples),
        FIRST,
        models,
        registry.any_model,
        ("auto", *ENGINES),
        tuple(NAMED_ENGINES),
        tuple(registry.functions),
    )


def setup_of_example(example: Example, model: str) -> Setup:
    return Setup(
        model=model,
        constraint=example.constraint,
        prompt=example.prompt,
        chat=example.chat,
        documents=example.documents,
        callbacks=example.callbacks,
    )


def _example(example: Example, models: tuple[str, ...], engine: str) -> ExampleChoice:
    """The first model stands in for the default one, and for one that is not in the menu."""
    is_own = example.model != default_model() and example.model in models
    setup = setup_of_example(example, example.model if is_own else models[0])
    if example.constraint.kind in _TAKEN_BY_ALL_ENGINES:
        setup = setup.model_copy(update={"engine": engine})
    return ExampleChoice(
        example.name, example.title, example.story, example.model, setup, example.max_tokens
    )
