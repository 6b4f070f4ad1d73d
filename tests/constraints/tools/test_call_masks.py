"""The masks of tool calls, against regexes that are written here from the manual's table."""

import json
import random

import numpy as np
import pytest
import regex

import playground as pg
from playground.constraints.kinds import from_source
from playground.constraints.tools import ToolCalls
from playground.constraints.tools.turn import read_turn
from tests.oracles import accepts, bytes_and, random_walk, schema_oracle


def tool(name, /, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": name, "parameters": parameters | {"additionalProperties": False}}
    return {"type": "function", "function": function}


def call(name, arguments):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


TOOLS = [tool("f", s={"type": "string", "pattern": "^[^\\\\]*$"}), tool("fg")]
GAP = r"(?: |\n[ \t]{0,32})?"
ARGUMENTS = {"f": r'\{_"s"_:_"[^"\\\x00-\x1f①②]*"_\}', "fg": r"\{_\}"}
NAME = r'\{_"name"_:_"'
# The markers, what opens the calls, one call, what joins two, and what ends them. ① and ② are the
# markers, _ is white space.
STYLES = {
    "hermes": (
        ["<tool_call>", "</tool_call>"],
        f"①_{NAME}",
        'NAME"_,_"arguments"_:_ARGS_\\}_②\n?',
        f"①_{NAME}",
        "",
    ),
    "llama3": (
        ["<|python_tag|>"],
        f"(?:①_)?{NAME}",
        'NAME"_,_"parameters"_:_ARGS_\\}',
        f";_{NAME}",
        "",
    ),
    "mistral": (
        ["[TOOL_CALLS]"],
        rf"①_\[_{NAME}",
        'NAME"_,_"arguments"_:_ARGS_\\}_',
        f",_{NAME}",
        r"\]",
    ),
    "mistral-args": (["[TOOL_CALLS]", "[ARGS]"], "①", "NAME②ARGS", "①", ""),
}


class Oracle:
    """A special token stands in a text as ① or ②."""

    def __init__(self, style, special, choice, parallel):
        self.markers, opening, one, between, closing = STYLES[style]
        self.choice, self.special = choice, "①②"[: len(self.markers) * special]
        self.opener = "①" if special else self.markers[0]
        names = [choice] if choice in ARGUMENTS else ARGUMENTS
        one = "|".join(one.replace("NAME", n).replace("ARGS", ARGUMENTS[n]) for n in names)
        source = f"{opening}(?:{one})(?:{between}(?:{one})){'*' if parallel else '{0}'}{closing}"
        source = source.replace("_", GAP).replace("①②]", "]" if not special else "①②]")
        for mark, marker in zip("①②", self.markers * (not special), strict=False):
            source = source.replace(mark, regex.escape(marker))
        self.calls = regex.compile(source)
        self.bare = regex.compile(NAME.replace("_", GAP) if style == "llama3" else "(?!)")

    def judge(self, text, partial):
        start = 0
        if self.choice in ("auto", "none"):
            start = 0 if self.bare.match(text) else text.find(self.opener)
            free = text if start < 0 else text[:start]
            if self.markers[0] in free or set(free) & set("①②"):
                return False
            if start < 0 or self.choice == "none":
                return start < 0
        return bool(self.calls.fullmatch(text[start:], partial=partial))


def pieces_for(markers):
    pieces = {*' \n{}[]";,:afgs\x01\x02\x03', '{"', '"}', "}}", '": "', '", "', "}\n", ">{", "a<"}
    pieces |= {"name", "arguments", "parameters", '{"name": "', 'f"', "fg", '{"s":"', "{}"}
    for marker in markers:
        pieces |= {marker[0], marker[:-1], marker[1:-1], marker[-1], marker[-1] + "a"}
        pieces |= {marker[-1] + "\n", marker[-1] + ' {"', "a" + marker[:-1], marker[1:] + "f"}
    return sorted(pieces)


@pytest.mark.parametrize("engine", ["llguidance", "csd"])
@pytest.mark.parametrize("special", [False, True], ids=["text", "special"])
@pytest.mark.parametrize("style", STYLES)
def test_each_mask_is_the_brute_force_one(style, special, engine):
    markers = STYLES[style][0]
    pieces = pieces_for(markers)
    texts = [*pieces, *("①②" if special else markers)[: len(markers)]]
    tokens = [
        b"",
        *(p.encode() for p in pieces),
        *(b"" if special else m.encode() for m in markers),
    ]
    names = {len(pieces) + 1 + i: marker for i, marker in enumerate(markers)}
    vocabulary = pg.Vocabulary([*tokens, b""], [0], special_names=names)
    rng, finished = random.Random(0), 0
    for choice, parallel in [("auto", 1), ("auto", 0), ("none", 1), ("required", 1), ("fg", 0)]:
        oracle = Oracle(style, special, choice, parallel)
        calls = ToolCalls(TOOLS, choice, bool(parallel), style=style)
        start = pg.compile(calls, vocabulary, engine)
        assert start.exact
        for _ in range(4):
            matcher, text, shown = start.fork(), "", ""
            for _ in range(70):
                ends = oracle.judge(text, partial=False)
                expected = {piece for piece in texts if oracle.judge(text + piece, partial=True)}
                mask = matcher.mask()
                assert {texts[i] for i in np.flatnonzero(mask[1:-1])} == expected, text
                assert (mask[0], mask[-1]) == (ends, False), text
                assert (calls.validation_error(shown) is None) == ends, text
                finished += ends and "f" in text and oracle.opener in text
                if not expected:
                    break
                options = sorted(expected)
                piece = rng.choices(options, [len(p) + 9 * (p in '①"') for p in options])[0]
                matcher.advance(token_id := texts.index(piece) + 1)
                text, shown = text + piece, shown + matcher.vocabulary.tokens[token_id].decode()
    assert finished


def test_each_tool_has_its_own_definitions():
    def with_own(name, definition):
        parameters = {"properties": {"x": {"$ref": "#/$defs/X"}}, "$defs": {"X": definition}}
        return {"name": name, "parameters": parameters}

    tree = {"title": "tree", "properties": {"x": {"$ref": "#"}}, "type": "object"}
    tools = [with_own("a", {"type": "integer"}), with_own("b", {"type": "string"}), tree]
    calls = ToolCalls(tools, "required")
    start = pg.compile(calls, bytes_and())
    for name, fitting in {"a": "1", "b": '"1"', "tree": '{"x": {}}'}.items():
        for value in ("1", '"1"', '{"x": {}}', '{"x": 1}'):
            text = call(name, f'{{"x": {value}}}')
            assert (
                accepts(start, text) == (calls.validation_error(text) is None) == (value == fitting)
            ), text
    assert not accepts(start, call("a", "1")), "arguments are an object, whatever the schema says"


@pytest.mark.parametrize(
    ("more", "is_open"),
    [
        ({}, False),
        ({"additionalProperties": True}, True),
        ({"required": ["b"]}, True),
        ({"allOf": [{"properties": {"b": {}}}]}, True),
    ],
)
def test_only_listed_arguments_are_written_unless_the_schema_speaks_of_others(more, is_open):
    parameters = {"type": "object", "properties": {"a": {}}} | more
    calls = ToolCalls([{"name": "f", "parameters": parameters}, {"name": "g"}])
    start, text = pg.compile(calls, bytes_and()), call("f", '{"a": {"c": 1}, "b": 2}')
    verdict = pg.check(calls, text)
    assert accepts(start, text) == verdict.ok == (calls.validation_error(text) is None) == is_open
    assert any("Only the listed" in note for note in start.notes) != is_open
    assert calls.definitions[0]["function"]["parameters"] == parameters
    if not is_open:
        assert "only listed arguments" in verdict.reason
        assert [json.loads(calls.source[a:b])["name"] for a, b in verdict.spans] == ["f"]


def test_a_keyword_that_no_mask_follows_is_checked_late():
    tools = [tool("tag", tags={"type": "array", "items": {"type": "integer"}, "uniqueItems": True})]
    calls, vocabulary = ToolCalls(tools), bytes_and()
    start = pg.compile(calls, vocabulary)
    assert not start.exact
    assert accepts(start, "é " + call("tag", '{"tags": [1, 2]}'))
    text = "é " + call("tag", '{"tags": [1]}') + call("tag", '{"tags": [1, 1]}')
    assert not accepts(start, text)
    verdict = pg.check(calls, text)
    assert verdict.position == text.rindex("]")
    assert "arguments of tag" in verdict.reason
    assert "uniqueItems" in verdict.reason
    with pytest.raises(pg.UnsupportedConstraint, match="uniqueItems"):
        pg.compile(calls, vocabulary, "llguidance")


@pytest.mark.parametrize("style", STYLES)
def test_every_walk_that_ends_is_read_as_valid_calls_and_only_grows(style):
    tools = [tool("add", a={"type": "integer", "maximum": 9}), tool("say", s={"enum": ['}"', "é"]})]
    schemas = {t["function"]["name"]: schema_oracle(t["function"]["parameters"]) for t in tools}
    calls = ToolCalls(tools, "required", style=style)
    start, rng = pg.compile(calls, bytes_and()), random.Random(1)
    texts = list(filter(None, (random_walk(start, rng, 600) for _ in range(12))))
    assert len(texts) > 3
    free = calls.under("auto")
    for text in texts:
        lead = "" if text.startswith("{") else "So < [ {.\n"
        whole = read_turn(free, lead + text, True, 0)
        assert whole.content == lead.strip()
        assert all(c.closed and schemas[c.name](c.text) for c in whole.calls)
        assert len(whole.calls) == text.count("add") + text.count("say")
        before = read_turn(free, "", False, 0)
        for end in range(len(lead + text) + 1):
            turn = read_turn(free, (lead + text)[:end], False, 0)
            assert turn.content.startswith(before.content)
            assert len(turn.calls) >= len(before.calls)
            for old, new in zip(before.calls, turn.calls, strict=False):
                assert (new.id, new.name, new.text[: len(old.text)]) == (old.id, old.name, old.text)
            before = turn
        assert before == whole


@pytest.mark.parametrize(
    ("choice", "takes"),
    [("none", {"answer"}), ("auto", {"answer", "call"}), ("required", {"call"})],
)
@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (
            pg.JsonSchema(tool("_", name={"type": "string"})["function"]["parameters"]),
            '{"name": "fg"}',
        ),
        (pg.Grammar('start: "{" "x"+'), "{xx"),
    ],
)
def test_an_answer_constraint_stands_beside_the_calls(choice, takes, answer, text):
    calls = ToolCalls(TOOLS, choice, answer=answer, style="llama3")
    assert from_source(calls.describe()) == calls
    start = pg.compile(calls, bytes_and())
    texts = {"answer": text, "call": '{"name": "fg", "parameters": {}}', "free": "Hello"}
    assert {kind for kind, text in texts.items() if accepts(start, text)} == takes
    assert {kind for kind, text in texts.items() if pg.check(calls, text).ok} == takes
    for kind in takes:
        turns = [read_turn(calls, texts[kind][:n], False, 0) for n in range(len(texts[kind]))]
        whole = read_turn(calls, texts[kind], True, 0)
        assert [c.name for c in whole.calls] == ["fg"] * (kind == "call")
        assert all(whole.content.startswith(turn.content) for turn in turns)
        assert whole.content == ("" if whole.calls else text)


WEATHER = [
    tool("get_weather", days={"type": "integer", "maximum": 7}),
    tool("get_time"),
]


@pytest.mark.parametrize(
    ("settings", "text", "words", "marked"),
    [
        (
            {},
            call("get_weather", '{"days": 8}'),
            "get_weather, 8 is over maximum: 7",
            '"maximum": 7',
        ),
        ({}, call("get_weather", "{}"), 'get_weather, "days" is still missing', '"required"'),
        ({}, call("get_x", "{}"), "it must be get_weather or get_time", "{"),
        ({}, call("get_time", "[]"), "arguments of get_time begin with {", "{"),
        ({}, call("get_time", "{}") + "Bye", "needs <tool_call> or the end here, not 'B'", None),
        ({}, call("get_time", "{}")[:-3], "needs </tool_call> here", None),
        ({"tool_choice": "required"}, "Hello", "tool_choice: required needs a call", None),
        ({"tool_choice": "none"}, call("get_time", "{}"), "against tool_choice: none", None),
        ({"tool_choice": "get_time"}, call("get_weather", "{}"), "tool_choice: get_time", "{"),
        ({"parallel": False}, call("get_time", "{}") * 2, "parallel_tool_calls: false", None),
        ({"answer": pg.Choice(["yes"])}, "no", "in the answer, no choice begins with 'n'", None),
    ],
)
def test_a_reason_names_the_tool_and_the_keyword(settings, text, words, marked):
    calls = ToolCalls(WEATHER, **settings)
    verdict = pg.check(calls, text)
    assert not verdict.ok
    assert calls.validation_error(text)
    assert words in verdict.reason
    quoted = [calls.source[start:end] for start, end in verdict.spans]
    assert quoted[0].startswith(marked) if marked else not quoted


def test_random_examples_are_valid_calls():
    texts = pg.sample_texts(ToolCalls(WEATHER, "get_weather"), 3)
    assert len(texts) == 3
    for text in texts:
        body = json.loads(text.strip().removeprefix("<tool_call>").removesuffix("</tool_call>"))
        assert body["name"] == "get_weather"
        assert body["arguments"]["days"] <= 7
