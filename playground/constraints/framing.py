"""The constraint on a whole reply: the user's constraint, inside the model's own format.

>>> import playground as pg
>>> framed(pg.Regex("[0-9]+"), ReplyFormat(opening="<think>", closing="</think>", budget=50))
Sequence('<think>', Text(until='</think>', max_tokens=50), Regex('[0-9]+'))
"""

from playground.constraints.base import Constraint
from playground.constraints.sequences.joined import AnyOf, Joined, Repeat, Sequence, is_endless
from playground.constraints.sequences.text import Literal, Text
from playground.constraints.tools import ToolCalls
from playground.core.reply import ReplyFormat

_FORMAT = "the model's format"
_Labelled = tuple[Constraint | str, str | None]


def framed(constraint: Constraint | None, reply: ReplyFormat) -> Constraint | None:
    """It is the constraint itself if the format has nothing to add."""
    if reply == ReplyFormat():
        return constraint
    if isinstance(constraint, ToolCalls) and reply.answer_opening and constraint.choice != "none":
        answer = _calls_or_answer(constraint, reply)
    else:
        answer = _in_answer_markers(constraint, reply)
    if not reply.closing:
        return answer
    reasoning = Text(reply.closing, reply.budget)
    parts = (reply.opening, _FORMAT), (reasoning, "the reasoning"), (reply.gap, _FORMAT)
    return _joined(Sequence, *parts, (answer, None))


def _calls_or_answer(calls: ToolCalls, reply: ReplyFormat) -> Constraint:
    """An answer begins with its marker, and calls begin without one."""
    if calls.choice == "required":
        return calls
    # If no call can follow free text, calls have a channel of their own, as in gpt-oss.
    answer = _in_answer_markers(calls if calls.style.openings else calls.under("none"), reply)
    either = _joined(AnyOf, (calls.as_required(), None), (answer, None))
    either.ruled_out[0] = "it begins no call"
    return either


def _in_answer_markers(constraint: Constraint | None, reply: ReplyFormat) -> Constraint:
    answer = constraint or Text(excludes=filter(None, [reply.answer_closing]))
    if reply.answer_closing and not is_endless(answer):
        closing = Repeat(Literal(reply.answer_closing), 0, 1)
        answer = _joined(Sequence, (answer, None), (closing, _FORMAT))
    if reply.answer_opening:
        answer = _joined(Sequence, (reply.answer_opening, _FORMAT), (answer, None))
    return answer


def _joined(join: type[Joined], *parts: _Labelled) -> Joined:
    """A part with no label keeps its own reasons, which point into the user's source."""
    given = [(part, label) for part, label in parts if part != ""]
    joined = join(*(part for part, _ in given))
    joined.labels = [label for _, label in given]
    joined.offsets = [None if label else 0 for label in joined.labels]
    return joined
