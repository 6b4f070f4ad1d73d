"""The options that more than one command takes."""

from __future__ import annotations

import argparse
import runpy
from importlib import import_module
from typing import Any

from playground.decoding.callbacks.state import Callback
from playground.inspector.choices import default_model


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        default=default_model(),
        help="a causal model's Hub name or folder (default: %(default)s)",
    )
    add("--device", default="auto", help="auto (the default), cpu, cuda, cuda:N or mps")
    add(
        "--base-url",
        metavar="URL",
        help="an OpenAI-compatible server that runs the model; its key is OPENAI_API_KEY",
    )
    add("--tokenizer", help="with --base-url: a Hub name or folder, if the model's name is neither")
    add("--cuda-graphs", action="store_true", help="replay steps of a fixed shape from CUDA graphs")


def loading_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `load_model`."""
    return {name: getattr(options, name) for name in ("base_url", "tokenizer", "cuda_graphs")}


def named_function(text: str) -> tuple[str, Callback]:
    """The function that `MODULE:FUNCTION` names."""
    module, _, name = text.rpartition(":")
    try:
        found = runpy.run_path(module) if module.endswith(".py") else vars(import_module(module))
    except Exception as error:  # The operator's module may raise anything.
        raise argparse.ArgumentTypeError(f"{module or text} cannot be loaded: {error}") from None
    if not callable(found.get(name)):
        raise argparse.ArgumentTypeError(f"{module} has no function called {name!r}")
    return name, found[name]
