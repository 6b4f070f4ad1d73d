"""The recordings of the built-in examples. `make recordings` makes them."""

from __future__ import annotations

import argparse
import gzip
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, TypeAdapter

from playground import examples
from playground.analysis.findings import Finding
from playground.constraints.regex import Regex
from playground.core.errors import ModelError
from playground.core.trace_file import dumps, loads
from playground.examples import Example, load_examples
from playground.inspector.choices import setup_of_example
from playground.inspector.controller import Controller
from playground.inspector.messages import Setup
from playground.inspector.recording import Recording
from playground.inspector.setups import checked, session_for
from playground.inspector.views.prompt import PromptTokens
from playground.inspector.views.vocabulary_map import VocabularyMap

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.base import Model

FOLDER = Path(examples.__file__).with_name("recordings")
_COUNTS = {"distortion": 64, "particles": 32}  # As the tab first has them.
_KINDS = TypeAdapter(VocabularyMap)


class _File(BaseModel):
    """`run` is the text of a saved run."""

    setup: Setup
    run: str
    findings: tuple[Finding, ...] | None
    prompt: PromptTokens | None
    measured: dict[str, Any] = {}


@dataclass(frozen=True)
class Recorded:
    setup: Setup
    recording: Recording


@cache
def recorded(name: str) -> Recorded | None:
    if (data := _read(name)) is None:
        return None
    file = _File.model_validate_json(data)
    recording = Recording(loads(file.run), None, file.findings, file.prompt, file.measured)
    return Recorded(file.setup, with_kinds(recording))


def with_kinds(recording: Recording) -> Recording:
    """Give it the kinds of its tokens, if an example was recorded with the same vocabulary."""
    model = recording.trace.model
    for path in FOLDER.glob("vocabulary-*"):
        kinds = _KINDS.validate_json(gzip.decompress(path.read_bytes()))
        if kinds.fingerprint == model.vocabulary_fingerprint:
            return replace(recording, kinds=kinds)
    return recording


def play(example: Example, model: Model) -> Session:
    """The example's run, as the page makes it."""
    setup = setup_of_example(example, example.model)
    session = session_for(setup, model, *checked(setup, {}))
    session.run(example.max_tokens)
    return session


def measure(session: Session, name: str) -> Any:
    """The answer that the page would get to a slow query, once all its slices are done."""
    controller = Controller(session=session)

    def ask(action: str, name: str = "") -> Any:
        request = {"action": action, "name": name, "args": {"count": _COUNTS.get(name)}}
        reply = json.loads(controller.answer(json.dumps(request)))
        if reply["problem"]:
            raise ModelError(f"{name!r} cannot be recorded: {reply['problem']['message']}")
        return reply["answer"]

    ask("open")
    answer = ask("query", name)
    while "share" in answer:
        answer = ask("query", "weigh_more")
    return answer


def record(example: Example, model: Model) -> None:
    session = play(example, model)
    made = Recording.of(session)
    file = _File(
        setup=setup_of_example(example, example.model),
        run=dumps(made.trace),
        findings=made.findings,
        prompt=made.prompt,
        measured={name: measure(session, name) for name in example.measured},
    )
    _write(example.name, file.model_dump_json(exclude_defaults=True).encode())
    assert made.kinds is not None
    _write(f"vocabulary-{made.kinds.fingerprint}", _KINDS.dump_json(made.kinds))


def _warm_model(name: str) -> Model:
    """A first run pays for tables that all then share, which would distort one example's times."""
    from playground.decoding.session import Session
    from playground.models.loading import load_model

    model = load_model(name, "cpu")
    for engine in ("llguidance", "csd"):
        Session(model, Regex("[a-z ]+"), prompt="Warm", engine=engine).run(2)
    return model


def _read(name: str) -> bytes | None:
    path = FOLDER / f"{name}.json.gz"
    return gzip.decompress(path.read_bytes()) if path.exists() else None


def _write(name: str, data: bytes) -> None:
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.json.gz").write_bytes(gzip.compress(data, mtime=0))


def main(arguments: Sequence[str] | None = None) -> None:
    known = load_examples()
    parser = argparse.ArgumentParser(description="Record examples for --no-model.")
    parser.add_argument("names", nargs="*", metavar="EXAMPLE", help="all of them, if none is named")
    names = parser.parse_args(arguments).names or known
    if unknown := set(names) - set(known):
        parser.error(f"There is no example {min(unknown)!r}. Choose from {', '.join(known)}.")
    model_of = cache(_warm_model)
    for name in names:
        record(known[name], model_of(known[name].model))
        print(f"Recorded {name}")


if __name__ == "__main__":
    main()
