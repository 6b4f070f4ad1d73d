"""A call syntax as data: the frames that stand around the arguments, and how those are written.

A *frame* is a row of pieces. A piece is literal text, optional white space, or a hole that the
model fills, such as the tool's name:

>>> pieces(f'<call>\\n{{"{NAME}": ')
('<call>', '\\n', '{', '', '"', '«name»', '"', '', ':', ' ')

`models.chat.calls` learns a `Style` from a chat template. Four are built in, and have names.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Literal

from playground.core.errors import ConstraintError

Frame = tuple[str, ...]

NAME, KEY, ID, INDEX = "«name»", "«key»", "«id»", "«index»"
GAP, LINE = "«gap»", "«line»"
PATTERNS = {
    ID: r"[A-Za-z0-9_-]{1,64}",
    INDEX: r"[0-9]{1,4}",
    GAP: r" |\n[ \t]{0,32}",  # That of flexible JSON.
    LINE: r"\n",
}
_BLANK = r" |\n{1,3}[ \t]{0,32}"
TAG = r"<[^<>\s«]+>|\[/?[A-Z_]{3,}\]"
_MAX_SOURCE_CHARACTERS = 20_000
_TOKEN = re.compile(rf"{TAG}|«\w+»|\s+|.", re.DOTALL)
# Between these tokens, white space is free: around JSON's punctuation, and between XML's tags.
_MAY_BE_SPACED = re.compile(r'"¦[:,}]|"[:,]¦|[{\[]¦["{]|^¦[,}\]]|}¦[,\]<]|},¦|>¦[{\[]|>¦<[^|｜]')


def is_blank(piece: str) -> bool:
    """A piece of white space, or an empty one, is how a template fills a place that is free."""
    return piece in (GAP, LINE) or not piece.strip()


def is_literal(piece: str) -> bool:
    return not is_blank(piece) and piece not in (NAME, KEY, ID, INDEX)


def pattern_of(piece: str) -> str:
    """The regex of a hole, or of white space where there is some."""
    return PATTERNS.get(piece, _BLANK)


def pieces(text: str) -> Frame:
    """The frame that is usually written as this text."""
    marked = []  # Each token, and whether it is a piece by itself.
    for token in _TOKEN.finditer(text):
        before, after = text[: token.start()][-2:], text[token.end() :][:1]
        is_free = _MAY_BE_SPACED.search(f"{before}¦{text[token.start() :][:2]}")
        if token[0].isspace():
            by_mark = before.endswith((*">]{[,:",)) or after in (*"<{}[]",) or "\n" in token[0]
            marked.append((token[0], bool(by_mark and re.fullmatch(_BLANK, token[0]))))
        else:
            marked += [("", True)] if is_free else []
            marked.append((token[0], len(token[0]) > 1))
    frame: list[str] = []
    for stands_alone, group in groupby(marked, key=lambda pair: pair[1]):
        tokens = [token for token, _ in group]
        frame += tokens if stands_alone else ["".join(tokens)]
    return tuple(frame)


@dataclass(frozen=True)
class Quote:
    """What stands around a string that is written raw, with no escapes."""

    opening: str
    closing: str

    @property
    def tag(self) -> str:
        """It ends the string even if the white space before it is left out."""
        return self.closing.lstrip()


@dataclass(frozen=True)
class Enclosure:
    """What stands around any other value of a JSON type."""

    type: Literal["string", "number", "boolean", "null", "array", "object"]
    opening: Frame
    closing: Frame


@dataclass(frozen=True)
class Parameters:
    """Arguments that are written one by one: `key VALUE (separator key VALUE)*`.

    `notation` is that of arrays and objects. In "bare", keys have no quotes, and strings are raw.
    """

    key: Frame
    separator: Frame
    quotes: tuple[Quote, ...]
    enclosures: tuple[Enclosure, ...]
    notation: Literal["json", "python", "bare"] = "json"
    python_words: bool = False

    def __post_init__(self) -> None:
        has_hole = self.key.count(KEY) == 1 and self.key[-1] != KEY
        _require(has_hole and is_literal(self.after_key), f"a text must follow one {KEY}")
        _require(all(quote.tag for quote in self.quotes), "a raw string needs a closing")
        if self.notation == "bare":
            _require(self.quotes and self.quotes[0].opening, "bare values need a quote")

    @property
    def after_key(self) -> str:
        return self.key[self.key.index(KEY) + 1]

    @property
    def not_in_keys(self) -> tuple[str, str]:
        """A key has no quotes. So some characters cannot begin it, and some cannot stand in it."""
        return " <,)]}", self.after_key[0] + "\t\n\r"

    @property
    def key_pattern(self) -> str:
        not_first, nowhere = map(re.escape, self.not_in_keys)
        return f"[^{not_first}{nowhere}][^{nowhere}]*"

    def is_shared(self, quote: Quote) -> bool:
        """Whether other values open as its strings do, so that only the schema tells them apart."""
        return any("".join(e.opening).strip() == quote.opening.strip() for e in self.enclosures)


@dataclass(frozen=True)
class Style:
    """Calls are `(opening | bare) ARGUMENTS (join ARGUMENTS)* closing`, with a choice of each.

    An opening may follow free text, and a bare one only begins the reply. Both hold the name, and
    so does a join. With no `parameters`, the arguments are a JSON object.
    """

    name: str
    openings: tuple[Frame, ...]
    joins: tuple[Frame, ...]
    closings: tuple[Frame, ...]
    bare: tuple[Frame, ...] = ()
    parameters: Parameters | None = None
    sorts_keys: bool = False
    is_padded: bool = False  # Whether white space may come before an opening.

    def __post_init__(self) -> None:
        named = (*self.openings, *self.bare, *self.joins)
        _require(self.closings and (self.openings or self.bare), "it must open and close")
        _require(all(NAME in frame for frame in named), f"a call needs its {NAME}")
        _require(all(is_literal(frame[0]) for frame in self.openings), "an opening needs a tag")
        for frame in self._frames():
            _require(NAME not in frame or frame in named, f"{NAME} is out of place")
            is_key = self.parameters and frame == self.parameters.key
            _require(KEY not in frame or is_key, f"{KEY} is out of place")
            is_doubled = any(is_blank(a) and is_blank(b) for a, b in pairwise(frame))
            _require(not is_doubled, "white space follows white space")
        _require(all(re.sub(r"\s", "", m).isprintable() for m in self.markers), "it is not text")

    @property
    def source(self) -> str:
        """As a constraint stores it. `read_style` leads back."""
        if self == STYLES.get(self.name):
            return self.name
        return json.dumps(asdict(self), ensure_ascii=False, separators=(",", ":"))

    @property
    def heads(self) -> tuple[Frame, ...]:
        """The frames with which a reply of nothing but calls begins."""
        return (*(("",) * self.is_padded + frame for frame in self.openings), *self.bare)

    @property
    def openers(self) -> tuple[str, ...]:
        """The texts that end free text."""
        return tuple(dict.fromkeys(frame[0] for frame in self.openings))

    @property
    def bare_openers(self) -> tuple[Frame, ...]:
        """How much of each bare opening shows that a reply is a call, and not free text."""

        def enough(frame: Frame) -> Frame:
            name = frame.index(NAME)
            if any(is_literal(piece) and re.search(r"\w", piece) for piece in frame[:name]):
                return frame[:name]
            frame = frame if self.parameters else (*frame, "{")
            ends = (i + 1 for i in range(name, len(frame)) if is_literal(frame[i]))
            return frame[: next(ends, None)]

        return tuple(map(enough, self.bare))

    @property
    def markers(self) -> tuple[str, ...]:
        """The texts in which a tokenizer's special tokens may stand."""
        quotes = self.parameters.quotes if self.parameters else ()
        texts = [piece for frame in self._frames() for piece in frame if is_literal(piece)]
        return tuple(dict.fromkeys([*texts, *(t for q in quotes for t in (q.opening, q.closing))]))

    def ends_of(self, quote: Quote) -> tuple[str, ...]:
        """The texts that end a raw string.

        A template leaves a quotation mark inside a string as it is. So that mark ends the string
        only together with the first character of what follows the value.
        """
        if len(quote.tag) > 1 or self.parameters is None:
            return (quote.tag,)
        following: list[str] = []
        for frame in (self.parameters.separator + self.parameters.key, *self.joins, *self.closings):
            following += " \n" if frame and is_blank(frame[0]) else ""
            following += [piece[0] for piece in frame if is_literal(piece)][:1]
        return tuple(quote.tag + character for character in dict.fromkeys(following))

    def _frames(self) -> Iterator[Frame]:
        yield from (*self.openings, *self.bare, *self.joins, *self.closings)
        if self.parameters:
            yield from (self.parameters.key, self.parameters.separator)
            for enclosure in self.parameters.enclosures:
                yield from (enclosure.opening, enclosure.closing)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _spaced(text: str) -> Frame:
    """A frame of a built-in style, in which each space is a `GAP`."""
    return tuple(filter(None, re.split(r"(«\w+»)", text.replace(" ", GAP))))


_CALL = f'{{ "name" : "{NAME}" , "arguments" : '
_LLAMA_CALL = _CALL.replace("arguments", "parameters")
HERMES = Style(
    "hermes",
    openings=(_spaced(f"<tool_call> {_CALL}"),),
    joins=(_spaced(f" }} </tool_call>{LINE}<tool_call> {_CALL}"),),
    closings=(_spaced(f" }} </tool_call>{LINE}"),),
)
LLAMA = Style(
    "llama3",
    openings=(_spaced(f"<|python_tag|> {_LLAMA_CALL}"),),
    joins=((*_spaced(" }"), *_spaced(f"; {_LLAMA_CALL}")),),
    closings=(_spaced(" }"),),
    bare=(_spaced(_LLAMA_CALL),),
)
MISTRAL = Style(
    "mistral",
    openings=(_spaced(f"[TOOL_CALLS] [ {_CALL}"),),
    joins=(_spaced(f" }} , {_CALL}"),),
    closings=(_spaced(" } ]"),),
)
_MISTRAL_CALL = ("[TOOL_CALLS]", NAME, "[ARGS]")
MISTRAL_ARGS = Style("mistral-args", (_MISTRAL_CALL,), (_MISTRAL_CALL,), closings=((),))
STYLES = {style.name: style for style in (HERMES, LLAMA, MISTRAL, MISTRAL_ARGS)}


@lru_cache(maxsize=32)
def read_style(source: str) -> Style:
    """A style from its name or its JSON, which anybody may have written."""
    if source in STYLES:
        return STYLES[source]
    hint = f"Choose {', '.join(STYLES)}. A session uses its model's own."
    if not source.startswith("{"):
        raise ConstraintError(f"There is no call syntax {source[:80]!r}.", hint=hint)
    if len(source) > _MAX_SOURCE_CHARACTERS:
        raise ConstraintError(f"The call syntax has {len(source):,} characters.", hint=hint)
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Style).validate_json(source, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join(
            [*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")]
        )
        raise ConstraintError(f"The call syntax cannot be read: {problem}.", hint=hint) from None
