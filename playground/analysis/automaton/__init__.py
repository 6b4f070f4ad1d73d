"""A constraint's state at a step, and how the allowed mass divides among its transitions.

Under the regex `[a-z]+!|[0-9]`, the first step has two transitions, `[a-z]` and `[0-9]`. The tokens
"h", "he" and "hello" all take the first, so its probability is the sum of theirs and their like.

`transitions` has `automaton()`, and `result` what it returns. It sorts the allowed tokens with the
classifier for the kind of constraint. The two larger classifiers are in `dfa` and `terminals`.
"""

from playground.analysis.automaton.result import ConstraintState, DfaGraph, Frame, Transition
from playground.analysis.automaton.transitions import automaton

__all__ = ["ConstraintState", "DfaGraph", "Frame", "Transition", "automaton"]
