"""The forms in which tools and messages come, and what is said of a bad one."""

import enum
import json
from typing import Literal

import jsonschema
import pydantic
import pytest

import playground as pg
from playground.constraints.tools import ToolCalls

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "weather", "parameters": CITY}


@pytest.mark.parametrize(
    "tool",
    [
        {"type": "function", "function": WEATHER | {"strict": True}},
        {"type": "function", **WEATHER},
        WEATHER,
        {"name": "weather", "input_schema": CITY},
        {"title": "weather", **CITY},
        pg.JsonSchema({"title": "weather", **CITY}),
        pydantic.create_model("weather", city=str),
    ],
)
def test_every_form_gives_the_same_tool(tool):
    (definition,) = ToolCalls([tool]).definitions
    function = definition["function"]
    assert (definition["type"], function["name"]) == ("function", "weather")
    validator = jsonschema.Draft202012Validator(function["parameters"])
    assert [validator.is_valid(v) for v in ({"city": "a"}, {"city": 1}, {})] == [True, False, False]


class Colour(enum.Enum):
    RED = "red"


def paint(copy: int, colour: Colour, finish: Literal["matt", "gloss"] = "matt", **_):
    """Paint a wall.

    Args:
        copy: How many
            coats.
    """


def test_a_parameter_whose_default_is_infinite_is_optional():
    def search(most: float = float("inf")):
        """Find goods."""

    parameters = ToolCalls([search]).definitions[0]["function"]["parameters"]
    assert parameters["properties"] == {"most": {"type": "number"}}
    assert "required" not in parameters


def test_a_function_gives_its_signature_and_its_docstring():
    function = ToolCalls([paint]).definitions[0]["function"]
    assert (function["name"], function["description"]) == ("paint", "Paint a wall.")
    assert function["parameters"]["properties"]["copy"]["description"] == "How many coats."
    is_valid = jsonschema.Draft202012Validator(function["parameters"]).is_valid
    good = {"copy": 2, "colour": "red"}
    assert is_valid(good)
    assert not any(is_valid(good | bad) for bad in ({"colour": "x"}, {"finish": "x"}, {"x": 1}))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"tools": WEATHER}, "tools: must be a list"),
        ({"tools": [WEATHER, WEATHER]}, "tools[1]: there is already a tool called 'weather'"),
        ({"tools": [CITY]}, "tools[0]: it has no name"),
        ({"tools": [{"name": 'a"b'}]}, "cannot be a name"),
        ({"tools": [{"type": "web_search"}]}, "'web_search' is not supported"),
        ({"tools": [lambda city: 0]}, "city of <lambda> has no type annotation"),
        ({"tools": [{"name": "a", "parameters": {"type": "text"}}]}, "tools[0]: "),
        ({"tools": [{"name": "a", "parameters": {"type": "string"}}]}, "no object satisfies"),
        ({"tools": [WEATHER], "tool_choice": "wether"}, "'wether' is not among the tools"),
        ({"tools": [WEATHER], "tool_choice": []}, "tool_choice: [] is not among"),
        ({"tools": [WEATHER], "parallel_tool_calls": "no"}, "parallel_tool_calls must be"),
        ({"tool_choice": "required"}, "needs tools"),
        ({"documents": "A text."}, "documents: must be a list"),
        ({"documents": [{"title": "A"}]}, "documents[0]: the text must be"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "'image_url'"),
        (
            {"messages": [{"role": "assistant", "tool_calls": [{"name": "a", "arguments": "{"}]}]},
            "messages[0]: the arguments of a are not JSON",
        ),
    ],
)
def test_bad_input_names_its_cause(small, settings, words):
    with pytest.raises(pg.PlaygroundError) as caught:
        pg.Session(small, **{"messages": [{"role": "user", "content": "Hi"}]} | settings)
    assert words in str(caught.value)


def test_a_fault_in_a_schema_points_into_the_list():
    text = json.dumps([WEATHER, {"name": "b", "parameters": {"maxLength": -1}}], indent=1)
    with pytest.raises(pg.ConstraintError) as caught:
        ToolCalls(text)
    assert "maxLength" in text.split("\n")[caught.value.line - 1]


def test_a_documents_other_fields_may_be_any_json(small):
    documents = [{"title": 7, "text": "A", "page": 3, "tags": ["x"], "url": None}]
    prompt = pg.Session(small, prompt="Hi", documents=documents).prompt
    assert prompt.documents == ({"title": "7", "text": "A", "page": "3", "tags": '["x"]'},)
