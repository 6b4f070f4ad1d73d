"""The llguidance engine: an Earley parser over a lexer whose DFA is built lazily.

llguidance has its own readers of regexes, schemas and Lark, but each means something slightly
different from Python's. So we write a grammar in its Lark dialect from our `Syntax`. Only a
grammar that the user wrote in that dialect reaches it as it is.

>>> import playground as pg
>>> print(grammar_text(pg.Regex("ab+").syntax))
%llguidance {"no_forcing": true}
start: r0
r0: T0
T0: /ab+/
"""

import weakref
from typing import Self

import llguidance
import numpy as np

from playground.automata.regex import tree
from playground.automata.regex.write import write, write_rule
from playground.automata.syntax import Syntax
from playground.constraints.base import LLGuidanceSource
from playground.constraints.llguidance_lark.grammar import LIMITS, NO_FORCING
from playground.constraints.refusals import plain_pattern, refusal
from playground.core.errors import InputError, OverLimit, UnsupportedConstraint
from playground.core.timeouts.deadline import check_deadline
from playground.core.vocabulary import BYTE_VOCABULARY, Mask, Vocabulary, per_vocabulary
from playground.engines.lexing import greedy_patterns
from playground.engines.llguidance_slices import twin_of
from playground.engines.matcher import Matcher
from playground.engines.special_tokens import special_names, spelling_out

NAME = "llguidance"
_MAX_DEPTH = 1_200  # A level takes 3 kB of stack, and an overflow ends the whole process.
_BYTES_PER_CHARACTER = 50
_BOOL = np.dtype(np.bool_)


class LLGuidanceMatcher(Matcher):
    engine = NAME

    def __init__(
        self, vocabulary: Vocabulary, grammar: str, named_ids: frozenset[int] = frozenset()
    ) -> None:
        """The grammar names the tokens `named_ids`. No regex of it takes them as text."""
        super().__init__(vocabulary)
        tokenizer = tokenizer_for(_without_text(vocabulary, named_ids) if named_ids else vocabulary)
        self._inner = self._compile(tokenizer, grammar)
        self._allocate_buffer()
        self.memory_bytes = _BYTES_PER_CHARACTER * len(grammar)

    def _compile(self, tokenizer: llguidance.LLTokenizer, grammar: str) -> llguidance.LLMatcher:
        inner = llguidance.LLMatcher(tokenizer, grammar, log_level=0, limits=LIMITS)
        if inner.is_error():
            raise refusal(NAME, "this constraint", inner.get_error().strip().splitlines()[0])
        return inner

    def fork(self) -> Self:
        twin = super().fork()
        twin._inner = self._inner.deep_copy()
        twin._allocate_buffer()
        return twin

    def _allocate_buffer(self) -> None:
        """llguidance writes each mask here, in 32-bit words. Returning bytes costs it 5 µs more."""
        size = self.vocabulary.size
        self._buffer = np.zeros((size + 31) // 32 * 4, np.uint8)
        self._target = self._buffer.ctypes.data, len(self._buffer)
        self._bits = self._buffer.data[: (size + 7) // 8]
        self._mask_is_current = False

    # A step takes llguidance a few microseconds, so the base class's checks would show. The next
    # three methods skip them: its mask has the end tokens right, and a token of it is safe to take.
    def mask(self) -> Mask:
        self._fill_buffer()
        return np.unpackbits(self._buffer, None, self.vocabulary.size, "little").view(_BOOL)

    def packed_mask(self) -> bytes:
        self._fill_buffer()
        return self._bits.tobytes()

    def advance(self, token_id: int) -> None:
        current, self._mask_is_current = self._mask_is_current, False
        if (
            current
            and type(token_id) is int
            and 0 <= token_id < self.vocabulary.size
            and self._bits[token_id >> 3] >> (token_id & 7) & 1
            and self.vocabulary.tokens[token_id]
            and self._inner.consume_token(token_id)
        ):
            return
        super().advance(token_id)

    def _fill_buffer(self) -> None:
        self._inner.unsafe_compute_mask_ptr(*self._target)
        if self._ended or self._inner.is_error():  # Its mask would still allow the end token.
            self._buffer.fill(0)
            self._raise_if_failed()
        self._mask_is_current = True

    def compute_mask(self) -> Mask:
        return self.mask()

    def is_accepting(self) -> bool:
        return self._inner.is_accepting()

    def validate_token(self, token_id: int) -> bool:
        return self._inner.validate_tokens([token_id]) == 1

    def consume_token(self, token_id: int) -> bool:
        self._mask_is_current = False
        # Ask first: a refused token would put it in an error state for good.
        taken = self.validate_token(token_id) and self._inner.consume_token(token_id)
        self._raise_if_failed()
        return taken

    def _raise_if_failed(self) -> None:
        # It also reports an empty mask as an error, which for us is a dead end.
        if self._inner.is_error() and "NoExtensionBias" not in self._inner.get_error():
            reason = self._inner.get_error().strip().splitlines()[0]
            raise OverLimit(f"llguidance gave up: {reason}", hint="Try the engine csd.")


def build(syntax: Syntax, vocabulary: Vocabulary) -> Matcher:
    matcher = LLGuidanceMatcher(vocabulary, grammar_text(syntax))
    matcher.narrows = syntax.first_match
    return matcher


def build_from_source(form: LLGuidanceSource, vocabulary: Vocabulary) -> Matcher:
    """A name such as `<think>` is one token: a special one, or an added one that has text."""
    specials = {name: token_id for token_id, name in special_names(vocabulary).items()}
    ids = {}
    for name in form.special_names:
        ids[name] = specials.get(name, vocabulary.ids_by_bytes.get(name.encode(), [-1])[0])
        if ids[name] < 0:
            hint = f'For plain text, write "{name}", with [lazy] or [suffix=…] after free text.'
            raise UnsupportedConstraint(f"The vocabulary has no token {name}.", hint=hint)
        if ids[name] in vocabulary.eos_ids:
            hint = "Leave it out: the end token follows every accepted text."
            raise UnsupportedConstraint(f"The grammar names the end token, {name}.", hint=hint)
    textless = frozenset(token_id for token_id in ids.values() if not vocabulary.tokens[token_id])
    for_run = spelling_out(vocabulary, textless) if textless else vocabulary
    return LLGuidanceMatcher(for_run, form.text(ids), frozenset(ids.values()))


def surely_allows(syntax: Syntax, text: bytes, ended: bool) -> bool:
    """Whether the text begins an accepted one or, if `ended`, is one. False may mean "unknown"."""
    if not all(terminal.pattern.plain for terminal in syntax.terminals.values()):
        return False
    # Under its default limits, which are low, it gives up soon on a hard case.
    tokenizer = tokenizer_for(BYTE_VOCABULARY)
    matcher = llguidance.LLMatcher(tokenizer, grammar_text(syntax), log_level=0)
    taken = matcher.try_consume_tokens(list(text)) == len(text) and not matcher.is_error()
    return taken and (matcher.is_accepting() or not ended)


def grammar_text(syntax: Syntax) -> str:
    if _depth(syntax) > _MAX_DEPTH:
        raise refusal(NAME, "so long a chain of rules or properties", "its stack would overflow")
    patterns = {name: terminal.pattern for name, terminal in syntax.terminals.items()}
    if syntax.first_match:
        patterns = greedy_patterns(syntax, NAME)
    lexemes = {name: f"T{number}" for number, name in enumerate(patterns)}
    definitions = []
    for name, pattern in patterns.items():
        lexeme, label = lexemes[name], syntax.terminals[name].label
        definitions.append(f"{lexeme}: {_lexeme(pattern, label)}")
        if twin := twin_of(pattern):
            opening, content = (_lexeme(part, label) for part in twin)
            definitions.append(f"{lexeme}_TWIN: {opening} ({content})")
            lexemes[name] = f"({lexeme} | {lexeme}_TWIN)"
    # Its %ignore differs from Lark's, as at the edges of the text, so ignored text is a rule: gap.
    gap = " gap" if syntax.ignore else ""
    names = {name: lexeme + gap for name, lexeme in lexemes.items()}
    names |= {name: f"r{number}" for number, name in enumerate(syntax.rules)}
    lines = [NO_FORCING, f"start:{gap} {names[syntax.start]}"]
    lines += [f"{names[name]}: {write_rule(body, names)}" for name, body in syntax.rules.items()]
    if gap:
        lines.append(f"gap: ({' | '.join(lexemes[name] for name in syntax.ignore)})*")
    return "\n".join(lines + definitions)


def _depth(syntax: Syntax) -> int:
    """How deep its compiler recurses: into each bracket, and into each rule at its first use."""
    seen, deepest = set(), 0
    pending = [(tree.symbol(syntax.start), 0)]
    while pending:
        check_deadline()
        node, depth = pending.pop()
        deepest = max(deepest, depth)
        if not isinstance(node, tree.Symbol):
            inner = depth + (not isinstance(node, tree.Seq))
            pending += ((child, inner) for child in reversed(tree.children(node)))
        elif node.name in syntax.rules and node.name not in seen:
            seen.add(node.name)
            pending.append((syntax.rules[node.name], depth + 1))
    return deepest


def _lexeme(pattern: tree.Node, label: str) -> str:
    if isinstance(pattern, tree.Intersection):
        wanted = [_lexeme(node, label) for node in pattern.required]
        return " & ".join(wanted + ["~" + _lexeme(node, label) for node in pattern.excluded])
    plain = plain_pattern(NAME, pattern, label)
    return '""' if plain is tree.EMPTY else f"/{write(plain, lazy=False)}/"


@per_vocabulary
def _without_text(vocabulary: Vocabulary, token_ids: frozenset[int]) -> Vocabulary:
    """The vocabulary in which these tokens are special, so that no regex takes them."""
    tokens = [b"" if i in token_ids else token for i, token in enumerate(vocabulary.tokens)]
    return Vocabulary(tokens, vocabulary.eos_ids)


@per_vocabulary
def tokenizer_for(vocabulary: Vocabulary) -> llguidance.LLTokenizer:
    wrapper = llguidance.TokenizerWrapper(_Tokens(vocabulary))
    return llguidance.LLTokenizer(wrapper, eos_token=sorted(vocabulary.eos_ids))


class _Tokens:
    """A vocabulary as llguidance reads it: a first byte of 0xFF, never UTF-8, marks a special."""

    bos_token_id = None

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = weakref.proxy(vocabulary)  # The cache must not keep it alive.
        self.eos_token_id = min(vocabulary.eos_ids)
        self.tokens = [
            token if token and 0xFF not in token else b"\xff<[%d]>" % token_id
            for token_id, token in enumerate(vocabulary.tokens)
        ]

    def __call__(self, text: bytes) -> list[int]:
        """Only forcing needs to split a text, and that is on only in llguidance as shipped."""
        try:
            return list(self._vocabulary.encode_bytes(text))
        except InputError:
            return []
