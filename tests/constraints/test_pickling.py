"""Constraints, vocabularies and errors are the same after a pickle or a deep copy."""

import copy
import pickle
import random
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import numpy as np
import pydantic
import pytest

import playground as pg
from playground.constraints.load.constraints import read_constraint
from playground.constraints.tools import ToolCalls
from playground.engines import compile_anew
from playground.engines.special_tokens import spelling_out
from playground.examples.sql import SqlEngine
from playground.examples.variables import DeclaredVariables
from tests.constraints.test_kinds import CALL, DOCUMENTS, EXAMPLES, VOCABULARY, Twice


def even(number: int) -> int:
    if number % 2:
        raise ValueError("it is odd")
    return number


Even = Annotated[int, pydantic.AfterValidator(even)]


class Pair(pydantic.BaseModel):
    a: Even


@pydantic.dataclasses.dataclass
class Couple:
    a: Even


def f(a: Even):
    """A tool."""


class Duck:
    complete, is_complete = Twice.complete, Twice.is_complete


# Each has a text that it accepts and one that it does not. Only code can refuse an odd number.
CASES = [
    *(row for rows in EXAMPLES.values() for row in rows),
    (pg.JsonSchema(Pair), '{"a":2}', '{"a":1}'),
    (pg.JsonSchema(Couple), '{"a":2}', '{"a":1}'),
    (pg.JsonSchema(pydantic.TypeAdapter(list[Even])), "[2]", "[1]"),
    (pg.JsonSchema({"type": "string", "nullable": True, "pattern": "^a"}), "null", '"b"'),
    (ToolCalls([f], "required"), CALL % "2", CALL % "1"),
    (pg.Sequence("=", Pair, Duck()), '={"a":2}aa', '={"a":1}aa'),
    (pg.Citations(DOCUMENTS), "So [A].", "So [B]."),
    (pg.Grammar('start: "a" %json {"type": "null"}'), "anull", "a1"),
    (read_constraint('root ::= "a" [0-9]+'), "a12", "ab"),
    (SqlEngine(), "SELECT", "DELETE"),
    (DeclaredVariables(), "let", "?"),
]


def behaviour(constraint, *texts):
    """All that a user can see of it, with the masks along a random walk."""
    rng, masks = random.Random(0), []
    matcher = compile_anew(constraint, VOCABULARY, "auto")
    while len(masks) < 6 and (mask := matcher.mask()).any():
        masks.append(mask.tobytes())
        matcher.try_advance(int(rng.choice(np.flatnonzero(mask))))
    verdicts = [pg.check(constraint, text) for text in texts]
    assert not verdicts[-1].ok
    about = type(constraint), constraint.describe(), constraint.notes, constraint.gbnf
    return about, masks, [(v.status, v.reason, v.spans) for v in verdicts]


def unpickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("duplicate", [unpickled, copy.deepcopy, copy.copy])
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{type(case[0]).__name__} {case[1]}")
def test_a_constraint_that_was_used_gives_the_same_masks_and_verdicts(case, duplicate):
    constraint, *texts = case
    expected = behaviour(*case)
    assert behaviour(duplicate(constraint), *texts) == expected


def test_they_do_so_in_a_fresh_process():
    expected = [behaviour(*case) for case in CASES]
    script = (
        f"import pickle, sys; from {__name__} import behaviour; "
        "pickle.dump([behaviour(*c) for c in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)"
    )
    command, root = [sys.executable, "-c", script], Path(__file__).parents[2]
    answer = subprocess.check_output(command, input=pickle.dumps(CASES), cwd=root)
    assert pickle.loads(answer) == expected


def test_a_vocabulary_keeps_its_tokenizer_and_its_special_tokens(smol_vocabulary):
    text = "An <|im_start|> in a naïve text"
    for vocabulary in smol_vocabulary, spelling_out(smol_vocabulary, frozenset([1])):
        assert vocabulary.has_text.any()
        twin = unpickled(vocabulary)
        assert (twin.name, twin.fingerprint) == (vocabulary.name, vocabulary.fingerprint)
        assert twin.usual_tokens(text) == vocabulary.usual_tokens(text)
        assert twin.token(2) == vocabulary.token(2)
        assert not twin.has_text.flags.writeable


def test_code_that_has_no_name_can_be_copied_and_is_blamed_by_pickle():
    class Local(pydantic.BaseModel):
        a: int

    def local_tool(a: int): ...

    checked = Annotated[int, pydantic.AfterValidator(lambda number: number)]
    for holder, blamed in [
        (pg.Sequence("a", Local), "code of Local"),
        (ToolCalls([local_tool]), "code of local_tool"),
        (pg.JsonSchema(pydantic.TypeAdapter(checked)), "lambda"),
        (pg.Vocabulary([b"", b"a"], [0], usual_tokens=lambda text: [1]), "usual_tokens"),
    ]:
        assert repr(copy.deepcopy(holder)) == repr(holder)
        with pytest.raises(pg.InputError, match=blamed) as raised:
            pickle.dumps(holder)
        assert isinstance(raised.value, pickle.PicklingError)


def test_every_error_keeps_its_class_its_message_and_its_place():
    for name in ("automata.graph", "hosts.api.fields", "models.remote.server"):
        import_module(f"playground.{name}")  # Their errors have constructors of their own.
    classes = [pg.PlaygroundError]
    for kind in classes:
        classes += kind.__subclasses__()
        error = kind.__new__(kind)
        pg.PlaygroundError.__init__(error, "No.", line=2, column=3, hint="Do.")
        twin = unpickled(error)
        assert (type(twin), twin.args) == (kind, ("No.",))
        assert str(twin) == "No. (line 2, column 3)\nHint: Do."
    assert len(classes) > 15
