"""A structural tag accepts what xgrammar's own reader of it accepts."""

import json

import pytest

import playground as pg
from playground.constraints.load.constraints import read_constraint
from playground.constraints.load.structural_tag import read_structural_tag
from tests.oracles import accepts, bytes_and, texts_over

BYTES = bytes_and()
ONE = {"type": "const_string", "value": "1"}
TEXT = {"type": "any_text"}
TAGS = [
    {"type": "tag", "begin": "<a", "content": ONE, "end": ">"},
    {"type": "tag", "begin": "<1", "content": TEXT, "end": [">", "a>"]},
]
FORMATS = {
    "sequence": {"type": "sequence", "elements": [TAGS[1], {"type": "regex", "pattern": "a*"}]},
    "or": {"type": "or", "elements": [ONE, {"type": "any_text", "excludes": ["1", "<a"]}]},
    "repeat": {"type": "repeat", "min": 2, "max": -1, "content": {"type": "plus", "content": ONE}},
    "grammar": {"type": "grammar", "grammar": 'root ::= "<" root? ">"'},
}
for kind, own in (
    ("triggered_tags", {"triggers": ["<"]}),
    ("tags_with_separator", {"separator": "a"}),
):
    for at_least_one in (False, True):
        for stop_after_first in (False, True):
            switches = {"at_least_one": at_least_one, "stop_after_first": stop_after_first}
            FORMATS[f"{kind}-{at_least_one}-{stop_after_first}"] = {
                "type": kind,
                "tags": TAGS,
                **own,
                **switches,
            }


@pytest.mark.parametrize("name", FORMATS)
def test_it_accepts_the_texts_that_xgrammar_does(name):
    xgrammar = pytest.importorskip("xgrammar")
    tag = {"type": "structural_tag", "format": FORMATS[name]}
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]))
    compiled = compiler.compile_structural_tag(json.dumps(tag))

    def theirs(text):
        matcher = xgrammar.GrammarMatcher(compiled, terminate_without_stop_token=True)
        return matcher.accept_string(text) and matcher.is_terminated()

    start = pg.compile(read_structural_tag(tag), BYTES)
    texts = [*texts_over("<a1>", 4), "a<a1>a", "<a1><1>", "<a1>a<1>", "1<1<a>1<a1>", "<a1>a<a"]
    assert any(map(theirs, texts))
    assert [text for text in texts if accepts(start, text) != theirs(text)] == []


def test_the_older_form_is_read_from_a_request_and_its_schema_is_followed(tmp_path):
    structure = {"begin": "<f=add>", "schema": {"type": "integer", "maximum": 9}, "end": "</f>"}
    tag = {"type": "structural_tag", "structures": [structure], "triggers": ["<f="]}
    (tmp_path / "request.json").write_text(json.dumps({"model": "m", "response_format": tag}))
    constraint = pg.load_constraint(tmp_path / "request.json")
    assert pg.check(constraint, "So <f=add>9</f> and <f=add>1</f>.").ok
    assert "maximum: 9" in pg.check(constraint, "So <f=add>19").reason
    assert not pg.check(constraint, "So <f=sub>").ok


def test_a_tag_that_nests_too_deeply_is_refused():
    format_ = ONE
    for _ in range(900):
        format_ = {"type": "tag", "begin": "<", "content": format_, "end": ">"}
    with pytest.raises(pg.ConstraintError, match="nests too deeply"):
        read_structural_tag({"format": format_})


def test_a_list_of_parts_is_a_sequence_and_a_list_of_texts_stays_a_choice():
    assert read_constraint('["a", {"regex": "b+"}]').validation_error("abb") is None
    assert read_constraint('// Ours.\n["a", {"regex": "b+"}]').validation_error("abb") is None
    assert read_constraint('["a", "b"]') == pg.Choice(["a", "b"])
    assert read_constraint("['a', 'b',]", "sequence").validation_error("ab") is None


@pytest.mark.parametrize(
    ("format_", "message"),
    [
        ({"type": "token", "token": 5}, "format: the type 'token' is not supported"),
        ({"type": "json_schema", "json_schema": {}, "style": "qwen_xml"}, "style: 'qwen_xml' is"),
        ({"type": "or", "elements": [ONE, {"type": "regex"}]}, r"elements\[1\].pattern is missing"),
        ({"type": "tag", "begin": 1, "content": ONE, "end": ""}, "format.begin cannot be 1"),
        ({"type": "triggered_tags", "triggers": ["["], "tags": TAGS}, "exactly one trigger"),
        ({"type": "sequence", "elements": [TEXT, ONE]}, "cannot be told apart"),
    ],
)
def test_what_is_wrong_or_unsupported_is_named_with_its_path(format_, message):
    with pytest.raises(pg.ConstraintError, match=message):
        read_structural_tag({"format": format_})
