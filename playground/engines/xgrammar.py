"""The XGrammar engine (Dong et al., 2024), an optional extra: a parser with no separate lexer."""

from typing import Any, Self

import numpy as np
import xgrammar

from playground.automata.syntax import Syntax
from playground.constraints.refusals import refusal
from playground.core.timeouts.deadline import check_step_since, cpu_clock
from playground.core.vocabulary import Mask, Vocabulary, per_vocabulary, unpack_mask
from playground.engines.gbnf import gbnf_text
from playground.engines.matcher import Matcher

NAME = "xgrammar"
_GROWTH = 10  # How much its tables, which all forks share, may grow as they are used.


class XGrammarMatcher(Matcher):
    engine = NAME

    def __init__(self, vocabulary: Vocabulary, compiled: Any) -> None:
        super().__init__(vocabulary)
        self._inner = xgrammar.GrammarMatcher(compiled)
        self.memory_bytes = _GROWTH * compiled.memory_size_bytes

    def fork(self) -> Self:
        twin = super().fork()
        twin._inner = self._inner.fork()
        return twin

    def compute_mask(self) -> Mask:
        words = np.empty((1, (self.vocabulary.size + 31) // 32), np.int32)
        began = cpu_clock()
        self._inner.fill_next_token_bitmask(words)
        check_step_since(began, "A mask of xgrammar")
        return unpack_mask(words.tobytes(), self.vocabulary.size)

    def is_accepting(self) -> bool:
        return bool(self._inner.is_completed())

    def consume_token(self, token_id: int) -> bool:
        return bool(self._inner.accept_token(token_id))


def build(syntax: Syntax, vocabulary: Vocabulary) -> Matcher:
    grammar = gbnf_text(syntax, NAME)
    try:
        # Its compile cannot be interrupted, so have it build each state's table on first use.
        compiler = compiler_for(vocabulary, enable_dynamic_compilation=True)
        compiled = compiler.compile_grammar(grammar)
    except RuntimeError as error:
        raise refusal(NAME, "this constraint", str(error).strip().splitlines()[0]) from None
    return XGrammarMatcher(vocabulary, compiled)


def compiler_for(vocabulary: Vocabulary, **options: Any) -> Any:
    return xgrammar.GrammarCompiler(_tokenizer_for(vocabulary), cache_enabled=False, **options)


@per_vocabulary
def _tokenizer_for(vocabulary: Vocabulary) -> Any:
    ends = sorted(vocabulary.eos_ids)
    return xgrammar.TokenizerInfo(list(vocabulary.tokens), stop_token_ids=ends)
