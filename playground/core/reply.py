r"""What stands around the answer in a reply: the reasoning before it, and the model's own markers.

>>> qwen = ReplyFormat(opening="<think>\n", closing="</think>", gap="\n\n")
>>> qwen.split("<think>\nSix sevens.\n</think>\n\n42")
ReplyParts(reasoning='Six sevens.', answer='42', answer_start=30)
"""

from dataclasses import dataclass
from typing import NamedTuple


class ReplyParts(NamedTuple):
    reasoning: str
    answer: str
    answer_start: int | None  # Its offset in the completion. None if it has not yet begun.


@dataclass(frozen=True)
class ReplyFormat:
    """A completion is `opening REASONING closing gap answer_opening ANSWER answer_closing`.

    With no `closing` there is no reasoning. Tool calls have no `answer_opening`, and the model may
    leave out `answer_closing`. What the prompt has already written is not repeated here.
    """

    opening: str = ""
    closing: str = ""
    gap: str = ""
    answer_opening: str = ""
    answer_closing: str = ""
    budget: int | None = None  # After so many tokens of reasoning, the mask closes it.

    @property
    def is_plain(self) -> bool:
        """Whether the reasoning is our own paragraph, for a model that has no thinking format."""
        return self.closing.isspace()

    def split(self, text: str, final: bool = True) -> ReplyParts:
        """Until the text is `final`, what may still become a marker is held back.

        So the reasoning and the answer only grow with the text, and can be streamed.
        """
        reasoning, rest = "", text
        if self.closing:
            reasoning, closed, rest = text[len(self.opening) :].partition(self.closing)
            if not closed:
                reasoning = reasoning if final else _without_begun(reasoning, self.closing)
            reasoning = reasoning.strip()
            if not closed or len(rest) < len(self.gap):
                return ReplyParts(reasoning, "", None)
            rest = rest[len(self.gap) :]
        if rest != self.answer_opening and self.answer_opening.startswith(rest):
            return ReplyParts(reasoning, "", None)
        rest = rest.removeprefix(self.answer_opening)
        answer = rest.removesuffix(self.answer_closing)
        if not final and answer == rest:
            answer = _without_begun(rest, self.answer_closing)
        return ReplyParts(reasoning, answer, len(text) - len(rest))

    def answer_offset(self, completion: bytes) -> int | None:
        """Where the answer begins in these bytes, or None if it has not yet begun."""
        text = completion.decode(errors="surrogateescape")
        start = self.split(text).answer_start
        return None if start is None else len(text[:start].encode(errors="surrogateescape"))


def _without_begun(text: str, marker: str) -> str:
    """The text without a beginning of the marker at its end."""
    begun = (marker[:length] for length in range(len(marker) - 1, 0, -1))
    return text.removesuffix(next(filter(text.endswith, begun), ""))
