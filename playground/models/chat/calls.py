r"""Learn from a chat template how its model writes tool calls, with no list of model families.

The template is given calls whose names, keys and values are markers. What it writes around them is
the format. Qwen3 and Qwen3-Coder write these, with F for the name, K for a key and V for a value:

    <tool_call>\n{"name": "F", "arguments": {"K": V}}\n</tool_call>
    <tool_call>\n<function=F>\n<parameter=K>\nV\n</parameter>\n</function>\n</tool_call>

A format is trusted only if it then reads back other calls, as the template writes them.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any, get_args

from playground.constraints.json_text import loads
from playground.constraints.tools.definitions import read_tools
from playground.constraints.tools.scan import scan
from playground.constraints.tools.styles import (
    ID,
    INDEX,
    KEY,
    NAME,
    TAG,
    Enclosure,
    Frame,
    Parameters,
    Quote,
    Style,
    is_blank,
    is_literal,
    pieces,
)
from playground.models.chat.fallback import CallShape, Conversation
from playground.models.chat.messages import Message
from playground.models.chat.thinking import ThinkingFormat, common_end, without_common_start

Render = Callable[[Conversation], str | None]
"""Applies the template. None if that refuses the conversation."""
Call = tuple[str, dict[str, Any]]

_QUESTION, _CONTENT = "zq0probe", "zq2probe"
_NAMES = "zqfirst", "zqsecond"
_IDS = "zqidaaaaa", "zqidbbbbb"  # Mistral's templates take only nine letters and digits.
_KEY, _EARLIER_KEY, _TEXT, _NUMBER = "zqkey", "zqanother", "zqtext", 7301
_JSON_ARGUMENTS = re.compile(rf'\{{\s*"{_KEY}"\s*:\s*{_NUMBER}\s*\}}')
# A value of each type, and the ways in which templates write it.
_VALUES: dict[Any, tuple[Any, str]] = {
    "number": (_NUMBER, str(_NUMBER)),
    "boolean": (True, "true|True"),
    "null": (None, r"(?:null|None)(?!\")"),
    "array": ([_NUMBER], rf"\[\s*{_NUMBER}\s*\]"),
    "object": ({_EARLIER_KEY: _NUMBER}, rf"\{{[^{{}}]*{_NUMBER}\s*\}}"),
}
_OTHER_CALLS: list[Call] = [
    (
        _NAMES[0],
        {"text": 'a "b"\n <c> é', "digits": "12", "count": -3, "ratio": 0.5, "flag": False}
        | {"list": ["a b", "c"], "record": {"b": [1, True], "a": {"c": "d"}}},
    ),
    (_NAMES[1], {"text": "a"}),
]
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array"}


@dataclass(frozen=True)
class Learnt:
    """`written` is how the template writes `_OTHER_CALLS`: all of them if it can, and the first."""

    style: Style
    shape: CallShape
    written: tuple[str, ...]

    def is_read_by(self, style: Style) -> bool:
        tools = read_tools(json.dumps(_tools(_OTHER_CALLS)))
        for count, text in enumerate(self.written, 1):
            found = scan(style, tools, text)
            with suppress(ValueError):
                read = [(call.name, loads(call.arguments)) for call in found.calls]
                if found.complete and read == _OTHER_CALLS[:count]:
                    continue
            return False
        return True


def learn_calls(
    render: Render, thinking: ThinkingFormat, end_tokens: Sequence[str]
) -> Learnt | None:
    """`end_tokens` are the names of the tokens that end a reply."""
    for lists_tools, shape in product([True, False], get_args(CallShape)):
        probe = _Probe(render, thinking, end_tokens, shape, lists_tools)
        with suppress(ValueError):  # The template wrote nothing, or nothing of the expected form.
            style = _style(probe)
            counts = (1, 2) if style.joins else (1,)
            learnt = Learnt(style, shape, tuple(probe.reply(*_OTHER_CALLS[:n]) for n in counts))
            if learnt.is_read_by(style):
                return learnt
    return None


def _tools(calls: Sequence[Call]) -> list[dict[str, Any]]:
    def schema(value: object) -> dict[str, Any]:
        described = {"type": _TYPES.get(type(value), "object"), "description": "A value."}
        return described | ({"items": {"type": "string"}} if isinstance(value, list) else {})

    def tool(name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        properties = {key: schema(value) for key, value in arguments.items()}
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
        function = {"name": name, "description": "A tool.", "parameters": parameters}
        return {"type": "function", "function": function}

    return [tool(*call) for call in calls]


@dataclass(frozen=True)
class _Probe:
    render: Render
    thinking: ThinkingFormat
    end_tokens: Sequence[str]
    shape: CallShape
    lists_tools: bool

    def turn(self, reply: Message | None) -> str:
        """What the template writes after the question: the reply, or else the prompt for one."""
        messages = [{"role": "user", "content": _QUESTION}, *([reply] if reply else [])]
        tools = _tools([(name, {"a": ""}) for name in _NAMES]) if self.lists_tools else []
        kwargs = self.thinking.switches(False) | {"add_generation_prompt": not reply}
        text = self.render(Conversation(messages, tools, (), kwargs, self.shape)) or ""
        return _split(text, _QUESTION, str.rpartition)[1]

    def with_calls(self, calls: Sequence[Call], content: str = "") -> str:
        listed = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for call_id, (name, arguments) in zip(_IDS, calls, strict=False)
        ]
        return self.turn({"role": "assistant", "content": content, "tool_calls": listed})

    def answer(self) -> tuple[str, str]:
        """What stands before an answer, and after it."""
        return _split(self.turn({"role": "assistant", "content": _CONTENT}), _CONTENT)

    def reply(self, *calls: Call) -> str:
        """What the model itself writes of these calls: from after its thinking to its end token."""
        return self.until_end(self.unended_reply(*calls))

    def unended_reply(self, *calls: Call) -> str:
        turn = self.with_calls(calls)
        prompts = self.turn(None), self.answer()[0].removesuffix(self.thinking.answer_opening)
        turn = min((without_common_start(turn, prompt) for prompt in prompts), key=len)
        before, _ = _split(turn, _NAMES[0])
        if (closing := self.thinking.closing.strip()) and closing in before:
            gap = self.thinking.closing.partition(closing)[2]
            turn = turn[before.rindex(closing) + len(closing) :].removeprefix(gap)
        return turn

    def until_end(self, text: str) -> str:
        return text[: min((text.index(t) for t in self.end_tokens if t in text), default=None)]

    def marked(self, *arguments: dict[str, Any]) -> str:
        """The reply of a call for each of the arguments, with holes for what varies among calls."""
        return _with_holes(self.reply(*zip(_NAMES, arguments, strict=False)))


def _with_holes(text: str) -> str:
    text = re.sub("|".join(_NAMES), NAME, re.sub("|".join(_IDS), ID, text))
    return re.sub(rf"({TAG})|\b[012]\b", lambda found: found[1] or INDEX, text)


def _split(
    text: str, marker: str, how: Callable[[str, str], tuple[str, str, str]] = str.partition
) -> tuple[str, str]:
    before, found, after = how(text, marker)
    if not found:
        raise ValueError(f"The template did not write {marker!r}.")
    return before, after


def _common_start(*texts: str) -> str:
    """The whole tags and words with which all the texts begin."""
    starts = (texts[0].removesuffix(without_common_start(texts[0], text)) for text in texts)
    return min(starts, key=len)


def _style(probe: _Probe) -> Style:
    one = {_KEY: _NUMBER}
    single, double = probe.marked(one), ""
    with suppress(ValueError):  # It may refuse a second call.
        double = probe.marked(one, one)
    parameters = None
    if arguments := _JSON_ARGUMENTS.search(single):
        written = arguments[0]
    else:
        written, parameters = _parameters(probe, single)
    head, closing = _split(single, written)
    joins = double.split(written)[1:-1]
    two_keys = probe.marked({_KEY: _NUMBER, _EARLIER_KEY: _NUMBER})

    if re.match(TAG + r"|<\S", head.lstrip()) and not probe.thinking.answer_opening:
        openings, bare = [head.lstrip()], []
    else:  # A channel, or a call with no tag. Free text can come first only if the template says.
        openings = list(_after_text(probe, written))
        bare = [head, *(probe.thinking.answer_opening + text for text in openings)]
    return Style(
        "the chat template's",
        openings=tuple(map(pieces, openings)),
        joins=tuple(map(_after_value, joins)),
        closings=_closings(probe, closing, joins),
        bare=tuple(map(pieces, bare)),
        parameters=parameters,
        sorts_keys=_EARLIER_KEY in _split(two_keys, _KEY)[0],
        is_padded=head[:1].isspace() or bool(probe.thinking.closing),
    )


def _after_text(probe: _Probe, written: str) -> Iterator[str]:
    """What the template writes between the text of a reply and the arguments of its first call."""
    with suppress(ValueError):
        turn = probe.with_calls([(_NAMES[0], {_KEY: _NUMBER})], _CONTENT)
        _, call = _split(turn, probe.thinking.answer_opening + _CONTENT)
        head, _ = _split(_with_holes(probe.until_end(call)).lstrip(), written)
        # The opener can no longer stand in free text, so a single mark will not do.
        if NAME in head and is_literal(opener := pieces(head)[0]) and len(opener) > 2:
            yield head


def _closings(probe: _Probe, closing: str, joins: list[str]) -> tuple[Frame, ...]:
    """What ends the whole turn may be left out, as a tokenizer may make that its end token."""
    ending = common_end(closing, probe.until_end(probe.answer()[1]))
    call = _NAMES[0], {_KEY: _NUMBER}
    if not ending.strip() and probe.reply(call) == probe.unended_reply(call):
        last_tag = re.search(rf"(?:{TAG})\s*\Z", closing)
        is_tail = any(join.startswith(closing.rstrip()) for join in joins)
        ending = last_tag[0] if last_tag and not is_tail else ""
    return tuple(dict.fromkeys(map(_after_value, [closing, closing.removesuffix(ending)])))


def _padded(frame: Frame) -> Frame:
    """The frame, with room for white space before it."""
    return frame if is_blank(frame[0]) else ("", *frame)


def _after_value(text: str) -> Frame:
    return _padded(pieces(text)) if re.match("<[^|｜]", text) else pieces(text)


def _parameters(probe: _Probe, single: str) -> tuple[str, Parameters]:
    """What the one parameter of `single` is written as, and the way of all parameters."""
    to_key, _ = _split(single, _KEY)
    without = probe.marked({})
    head = _common_start(to_key, without).rstrip()
    before_key, after = to_key[len(head) :], without[len(head) :].lstrip()

    def enclosed(value: object) -> str:
        """What follows the key of a parameter with this value."""
        text = _split(probe.marked({_KEY: value}), _KEY)[1]
        return _split(text, after, str.rpartition)[0].rstrip() if after else text

    number = enclosed(_NUMBER)
    two = probe.marked({_EARLIER_KEY: _NUMBER, _KEY: _NUMBER})
    separator = _split(_split(two, _EARLIER_KEY + number)[1], before_key.lstrip() + _KEY)[0]

    around: dict[Any, tuple[str, str]] = {}
    for name, (value, spellings) in _VALUES.items():
        with suppress(ValueError):
            # The last match is the value, as a type's name may stand before it.
            *_, found = re.finditer(spellings, text := enclosed(value))
            around[name] = text[: found.start()], text[found.end() :]
    plain = _split(enclosed(_TEXT), _TEXT)
    with_marks = enclosed(f"{_TEXT}\n<&{_TEXT}")
    raw = []
    if f"{_TEXT}\n<&{_TEXT}" in with_marks:
        raw = [plain, _split(with_marks, f"{_TEXT}\n<&{_TEXT}")]
    else:  # It has escapes, and so the quotes of its notation.
        around["string"] = plain[0][:-1], plain[1][1:]

    link = _common_start(*(opening for opening, _ in [*raw, *around.values()])).rstrip()
    raw = [(opening.removeprefix(link), closing) for opening, closing in raw]
    raw += [(opening.lstrip(), closing) for opening, closing in raw]
    nested = enclosed([_TEXT]) + enclosed({_EARLIER_KEY: _TEXT})
    parameters = Parameters(
        key=_padded(pieces(before_key + KEY + link)),
        separator=(separator.strip(),) if separator.strip() else (),
        quotes=tuple(Quote(*each) for each in dict.fromkeys(raw)),
        enclosures=tuple(
            Enclosure(name, pieces(opening.removeprefix(link)), pieces(closing))
            for name, (opening, closing) in around.items()
        ),
        notation="python"
        if f"'{_TEXT}'" in nested
        else "json"
        if f'"{_TEXT}"' in nested
        else "bare",
        python_words="True" in enclosed(True) or "None" in nested + enclosed(None),
    )
    return before_key + _KEY + number, parameters
