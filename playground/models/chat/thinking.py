r"""Learn from a chat template how its model thinks, with no list of model families.

The template is given a reply whose reasoning and content are markers. What it writes around them is
the format. Qwen3 and gpt-oss write these, with R for the reasoning and C for the content:

    <think>\nR\n</think>\n\nC
    <|channel|>analysis<|message|>R<|end|><|start|>assistant<|channel|>final<|message|>C

Some templates drop all reasoning. Their format shows in the empty block that turns thinking off, or
in the tag that they leave open at the end of the prompt.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from playground.core.vocabulary import common_prefix_length
from playground.models.chat.messages import Message

# Renders messages, with or without the generation prompt. None if the template refuses them.
Render = Callable[[Sequence[Message], bool, Mapping[str, Any]], str | None]

SWITCHES = ("enable_thinking", "thinking")
"""The template arguments that turn thinking on and off."""
_EFFORT = {"reasoning_effort": "high"}
_QUESTION, _REASONING, _CONTENT = "zq0probe", "zq1probe", "zq2probe"
_ASKED: list[Message] = [{"role": "user", "content": _QUESTION}]
_ANSWERED: Message = {"role": "assistant", "content": _CONTENT}
_CHUNKS = [{"type": "thinking", "thinking": _REASONING}, {"type": "text", "text": _CONTENT}]
# The ways in which templates take the reasoning of an earlier reply.
_REASONED: list[Message] = [
    _ANSWERED | dict.fromkeys(["reasoning_content", "reasoning", "thinking"], _REASONING),
    _ANSWERED | {"content": _CHUNKS},
]
_PIECE = re.compile(r"<[^<>\s]+>|\[[A-Z_/ ]+\]|[^\W\d_]+|.", re.DOTALL)  # A tag, word or character.
_ABOUT_THINKING = re.compile("think|thought|reason", re.IGNORECASE)


@dataclass(frozen=True)
class ThinkingFormat:
    """A reply is `opening REASONING closing`, then calls or `answer_opening ANSWER answer_closing`.

    A model that does not think has no `closing`, and may still have the other parts.
    """

    opening: str = ""  # Empty if the prompt itself opens the block.
    open_tag: str = ""  # What a text ends with if the block has just opened.
    closing: str = ""  # With the white space around it.
    answer_opening: str = ""
    answer_closing: str = ""
    needs_effort: bool = False  # The template thinks only if it is given a `reasoning_effort`.

    def switches(self, is_on: bool) -> dict[str, Any]:
        """The template arguments that turn thinking on or off."""
        effort = _EFFORT if is_on and self.needs_effort else {}
        return {**dict.fromkeys(SWITCHES, is_on), **effort}

    def is_open(self, turn: str) -> bool:
        """Whether the beginning of a reply stands inside the thinking block."""
        return bool(self.closing) and turn.rfind(self.open_tag) > turn.rfind(self.closing.strip())

    def is_closed(self, turn: str) -> bool:
        return bool(self.closing) and self.open_tag in turn and not self.is_open(turn)


def learn_thinking(render: Render, end_tokens: Sequence[str]) -> ThinkingFormat:
    """`end_tokens` are the names of the tokens that end a reply."""

    def after_question(replies: list[Message], is_on: bool) -> str:
        text = render([*_ASKED, *replies], not replies, dict.fromkeys(SWITCHES, is_on)) or ""
        return text.rpartition(_QUESTION)[2] if _QUESTION in text else ""

    prompt_on, prompt_off = after_question([], True), after_question([], False)
    before_content, has_content, ending = after_question([_ANSWERED], False).partition(_CONTENT)
    # What the model writes before an answer that it gives at once, and after it.
    preamble = without_common_start(before_content, prompt_off) if has_content else ""
    ends = [ending.index(name) for name in end_tokens if name in ending]
    answer_closing = ending[: min(ends, default=0)].rstrip()

    for reply in _REASONED:
        parts = re.split(f"{_REASONING}|{_CONTENT}", reasoned := after_question([reply], True))
        # A template that knows no chunks prints their list, keys and all.
        is_written = len(parts) == 3 and parts[1].strip() and "type" not in parts[1]
        if is_written and reasoned.index(_REASONING) < reasoned.index(_CONTENT):
            before, between, _ = parts
            break
    else:
        before, between = _block_from_prompts(prompt_on, prompt_off, before_content)
        if between and preamble.strip() and not _ABOUT_THINKING.search(preamble):
            between += preamble
    if not between:
        opening = preamble if preamble.strip() and prompt_off + preamble == before_content else ""
        return ThinkingFormat(answer_opening=opening, answer_closing=answer_closing)

    answer_opening = common_end(between, preamble)
    # White space is no channel, and nor is an empty thinking block.
    if answer_opening.isspace() or between.strip() in answer_opening:
        answer_opening = ""
    learnt = ThinkingFormat(
        opening=without_common_start(before, prompt_on),
        open_tag=_distinct_end(before.rstrip(), between.rstrip()),
        closing=between.removesuffix(answer_opening),
        answer_opening=answer_opening,
        answer_closing=answer_closing,
    )
    if learnt.is_closed(prompt_on):
        with_effort = render(_ASKED, True, _EFFORT) or ""
        return replace(learnt, needs_effort=learnt.is_open(with_effort.rpartition(_QUESTION)[2]))
    return learnt


def _block_from_prompts(prompt_on: str, prompt_off: str, before_content: str) -> tuple[str, str]:
    """What stands before the reasoning and after it, for a template that writes none."""
    for text in (prompt_off, before_content):
        pieces = _PIECE.findall(text.rstrip())
        block = without_common_start(text, prompt_on)
        if text.startswith(prompt_on.rstrip()) and _ABOUT_THINKING.search(block) and pieces:
            before, tag, space = text.rpartition(pieces[-1])
            if _ABOUT_THINKING.search("".join(_PIECE.findall(before)[-4:])):
                # Of an empty line inside the block, one line break belongs to each tag.
                inner = "\n" * before.endswith("\n\n")
                return before.removesuffix(inner), inner + tag + space
    if (left := re.search(r"<([\w:|]+)>\s*\Z", prompt_on)) and _ABOUT_THINKING.search(left[1]):
        return prompt_on, f"\n</{left[1]}>\n\n"
    return "", ""


def without_common_start(text: str, other: str) -> str:
    """The text from the first tag or word in which it differs from the other."""
    pieces = _PIECE.findall(text)
    return "".join(pieces[common_prefix_length(pieces, _PIECE.findall(other)) :])


def common_end(text: str, other: str) -> str:
    """The whole tags and words with which both texts end."""
    pieces = _PIECE.findall(text)
    length = common_prefix_length(pieces[::-1], _PIECE.findall(other)[::-1])
    return "".join(pieces[len(pieces) - length :])


def _distinct_end(text: str, other: str) -> str:
    """The fewest last pieces of the text that hold a tag, and that the other lacks."""
    pieces = _PIECE.findall(text)
    ends = ("".join(pieces[start:]) for start in reversed(range(len(pieces))))
    return next((end for end in ends if end[0] in "<[" and end not in other), text)
