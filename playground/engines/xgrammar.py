"""The XGrammar engine (Dong et al., 2024), an optional extra: a parser with no separate lexer."""

from typing import Any, Self

import numpy as np
import xgrammar

from playground.automata.regex import tree
from playground.automata.regex.write import write_rule
from playground.automata.syntax import Syntax
from playground.constraints.refusals import plain_pattern, refusal
from playground.core.vocabulary import Mask, Vocabulary, per_vocabulary, unpack_mask
from playground.engines.lexing import lexerless_patterns
from playground.engines.matcher import Matcher

NAME = "xgrammar"
_MAX_POSITIONS = 1_000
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
        self._inner.fill_next_token_bitmask(words)
        return unpack_mask(words.tobytes(), self.vocabulary.size)

    def is_accepting(self) -> bool:
        return bool(self._inner.is_completed())

    def consume_token(self, token_id: int) -> bool:
        return bool(self._inner.accept_token(token_id))


def build(syntax: Syntax, vocabulary: Vocabulary) -> Matcher:
    grammar = _grammar_text(syntax)
    try:
        # Its compile cannot be interrupted, so have it build each state's table on first use.
        compiled = compiler_for(vocabulary, lazily=True).compile_grammar(grammar)
    except RuntimeError as error:
        raise refusal(NAME, "this constraint", str(error).strip().splitlines()[0]) from None
    return XGrammarMatcher(vocabulary, compiled)


def compiler_for(vocabulary: Vocabulary, lazily: bool = False) -> Any:
    return xgrammar.GrammarCompiler(
        _tokenizer_for(vocabulary), cache_enabled=False, enable_dynamic_compilation=lazily
    )


@per_vocabulary
def _tokenizer_for(vocabulary: Vocabulary) -> Any:
    ends = sorted(vocabulary.eos_ids)
    return xgrammar.TokenizerInfo(list(vocabulary.tokens), stop_token_ids=ends)


def _nests_counts(pattern: tree.Node) -> bool:
    """Whether it has a large counted repeat inside another, as in `(a{1,50}){1,50}`."""

    def counts(root: tree.Node) -> list[tree.Repeat]:
        repeats = (node for node in tree.descendants(root) if isinstance(node, tree.Repeat))
        return [node for node in repeats if (node.most or 0) > max(node.least, 1)]

    nesting = (outer for outer in counts(pattern) if counts(outer.body))
    return any(tree.unrolled_length(outer) > _MAX_POSITIONS for outer in nesting)


def _grammar_text(syntax: Syntax) -> str:
    if syntax.first_match:
        patterns = lexerless_patterns(syntax, NAME)
    else:
        patterns = {n: plain_pattern(NAME, t.pattern, t.label) for n, t in syntax.terminals.items()}
    if any(map(_nests_counts, patterns.values())):
        raise refusal(NAME, "wide counted repeats inside each other", "a mask could take minutes")
    gap = " gap" if syntax.ignore else ""
    own = {name: f"r{number}" for number, name in enumerate([*syntax.rules, *patterns])}
    names = {name: own[name] + (gap if name in patterns else "") for name in own}
    lines = [f"root ::={gap} {names[syntax.start]}"]
    bodies = {**syntax.rules, **patterns}
    lines += [f"{own[name]} ::= {write_rule(body, names)}" for name, body in bodies.items()]
    if gap:
        lines.append(f"gap ::= ({' | '.join(own[name] for name in syntax.ignore)})*")
    return "\n".join(lines)
