"""What was released stays: each line of `data/released-api.txt` must still be true.

After adding to the public API, add its lines with `python -m tests.test_released_api`.
"""

import argparse
import dataclasses
import inspect
import re
from pathlib import Path

import playground as pg
from playground.core.limits import Limits
from playground.hosts.api.routes import CALLS
from playground.hosts.cli import check, run, serve

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests/data/released-api.txt"
MANUAL = "".join(path.read_text("utf-8") for path in ROOT.glob("docs/*.md"))
NEVER_CALLED = {"Step", "Trace", "Matcher", "Constraint"}
# The manual uses these words, and not for these members.
PRIVATE = {"deadline", "validator", "path"}


def parameters(name, function):
    yield name
    signature = inspect.signature(function).parameters.values()
    for place, p in enumerate(p for p in signature if p.name != "self"):
        position = "by name" if p.kind >= p.KEYWORD_ONLY else f"at {place}"
        yield f"{name} takes {p.name} {position}"
        if p.default is not p.empty:
            yield f"{name} needs no {p.name}"


def surface(documented=lambda member: True):
    for name in pg.__all__:
        value = getattr(pg, name)
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        is_called = callable(value) and not is_error and name not in NEVER_CALLED
        yield from parameters(name, value) if is_called else [name]
        if inspect.isclass(value) and not is_error:
            fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
            for member in [*vars(value), *(field.name for field in fields)]:
                if member[0] != "_" and member not in PRIVATE and documented(member):
                    found, label = getattr(value, member, None), f"{name}.{member}"
                    yield from parameters(label, found) if inspect.isfunction(found) else [label]
    for path, call in CALLS.items():
        yield from (f"POST {path} takes {f.alias or n}" for n, f in call.model_fields.items())
    yield from (f"limit {limit.name}" for limit in dataclasses.fields(Limits))
    for command in (serve, check, run):
        parser = argparse.ArgumentParser()
        command.configure(parser)
        flags = parser._option_string_actions
        yield from (f"{command.__name__.rpartition('.')[2]} {flag}" for flag in flags)


def test_all_that_was_released_is_still_there():
    released = set(RELEASED.read_text("utf-8").splitlines())
    assert "Session.run takes max_tokens at 0" in released
    assert sorted(released - set(surface())) == []


if __name__ == "__main__":
    lines = set(surface(lambda member: re.search(rf"[`.]{member}\b", MANUAL)))
    lines.update(RELEASED.read_text("utf-8").splitlines() if RELEASED.exists() else ())
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(lines)), "utf-8")
