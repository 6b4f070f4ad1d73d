"""A twin lexeme lets llguidance's slicer apply, and changes no mask."""

import json
import re

import llguidance
import numpy as np
import pytest

import playground as pg
from playground.automata.regex import tree
from playground.automata.regex.dfa import is_empty
from playground.engines.llguidance import grammar_text, tokenizer_for
from playground.engines.llguidance_slices import twin_of
from tests.oracles import bytes_and

VOCABULARY = bytes_and("ab", "a@b", "@", r"\t", r"\t@", r'\t"', '":', "a" * 12, "a" * 31, "é@")
CLOSED = {"type": "object", "patternProperties": {"^[a-z]+$": {"type": "null"}}}
SLICED = [
    ({"type": "string", "format": "email"}, "ab@ab\tb"),
    ({"type": "string", "format": "email", "maxLength": 24}, "ab@" + "b" * 21),
    ({"type": "string", "pattern": "[0-9]{2}", "minLength": 5}, "ab12\t"),
    (CLOSED, {"abab": None, "a\t": 1}),
]
UNSLICED = [
    ({"type": "object", "patternProperties": {"^_": {"type": "null"}}}, {"_\t": None, "\t": 1}),
    ({"type": "string", "pattern": "@", "not": {"pattern": "b"}}, "a\t@"),
    ({"type": "string", "pattern": "@", "not": {"const": "\t@"}}, "\t@a"),
    ({"type": "string", "pattern": "^[^b]*@"}, "a@b"),
    ({"type": "string", "pattern": "@{10}", "maxLength": 20}, "\t" + "@" * 19),
]


@pytest.mark.parametrize(("schema", "value"), SLICED + UNSLICED)
def test_a_twin_changes_no_mask(schema, value):
    constraint = pg.JsonSchema(schema)
    for terminal in constraint.syntax.terminals.values():
        if twin := twin_of(terminal.pattern):
            parts = getattr(twin.content, "required", [twin.content])
            whole = [tree.seq(twin.opening, part) for part in parts]
            assert is_empty(tree.intersection(whole, [terminal.pattern]))
    own, peer = (pg.compile(constraint, VOCABULARY, engine) for engine in ("llguidance", "csd"))
    for byte in json.dumps(value).encode():
        assert np.array_equal(own.mask(), peer.mask())
        for matcher in (own, peer):
            matcher.advance(VOCABULARY.ids_by_bytes[bytes([byte])][0])
    assert own.is_accepting()


@pytest.mark.parametrize(("schema", "value"), SLICED)
def test_the_slicer_applies_inside_the_string(schema, value):
    grammar = grammar_text(pg.JsonSchema(schema).syntax)
    assert _slices_applied(grammar, value) > 0
    assert _slices_applied(re.sub(r" \| T\d+_TWIN", "", grammar), value) == 0


def _slices_applied(grammar, value):
    """For the mask after one character of the string. Only `LLInterpreter` counts them."""
    plain = {"enable_backtrack": False, "enable_ff_tokens": False, "log_level": 0}
    matcher = llguidance.LLInterpreter(tokenizer_for(VOCABULARY), grammar, **plain)
    matcher.start_without_prompt()
    for byte in b'{"a' if isinstance(value, dict) else b'"@':
        matcher.compute_mask()
        matcher.commit_token(VOCABULARY.ids_by_bytes[bytes([byte])][0])
    _, report = matcher.compute_mask()
    return json.loads(report)["progress"][-1]["stats"]["slices_applied"]
