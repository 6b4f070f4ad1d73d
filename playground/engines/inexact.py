"""The last resort of `auto`: mask by a wider constraint, and refuse the surplus in `advance`."""

from __future__ import annotations

from playground.constraints.base import Declared
from playground.engines.csd import CsdMatcher
from playground.engines.csd.grammar_masks import GrammarMachine
from playground.engines.csd.trie import trie_for
from playground.parsing.relaxation import Relaxation
from playground.vocabulary import Vocabulary


class InexactMatcher(CsdMatcher):
    exact = False

    def __init__(self, constraint: Declared, vocabulary: Vocabulary) -> None:
        self._constraint = constraint
        self._relaxation = relaxation = Relaxation(constraint)
        if relaxation.syntax.is_empty:
            raise constraint.unsatisfiable()
        trie = trie_for(vocabulary)
        super().__init__(vocabulary, lambda: GrammarMachine(relaxation.syntax, trie))
        self.notes = (
            f"The mask allows too much, as it cannot follow {' or '.join(relaxation.constructs)}. "
            "Its figures are bounds, and a token that turns out wrong is struck and drawn again.",
        )

    def _take(self, token_id: int) -> bool:
        text = self.text + self.vocabulary.tokens[token_id]
        return self._relaxation.may_begin(text) and super()._take(token_id)

    def _accept_end(self) -> bool:
        return self._may_end() and self._constraint.fault(self.text.decode()) is None
