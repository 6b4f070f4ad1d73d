"""Other libraries as they come, with their own readers. They are compared, and never decode."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from playground.analysis.portability import as_regex, with_start
from playground.constraints.base import Constraint
from playground.constraints.grammar import Grammar
from playground.constraints.regex import Regex
from playground.constraints.schema import JsonSchema
from playground.core.errors import UnsupportedConstraint
from playground.core.vocabulary import Mask, Vocabulary
from playground.engines.matcher import Matcher

_AS_SHIPPED = "It reads the constraint itself, so its masks can be wrong."
_SEPARATORS = {"spaced": (", ", ": "), "compact": (",", ":")}
_enforcer_data: WeakKeyDictionary[Vocabulary, Any] = WeakKeyDictionary()


def installed_peers() -> dict[str, Callable[[Constraint, Vocabulary], Matcher]]:
    peers = {
        "xgrammar as shipped": ("xgrammar", _xgrammar),
        "lm-format-enforcer": ("lmformatenforcer", _Enforcer),
    }
    return {
        name: partial(_build, name, make)
        for name, (module, make) in peers.items()
        if find_spec(module)
    }


def _build(name: str, make: Any, constraint: Constraint, vocabulary: Vocabulary) -> Matcher:
    try:
        matcher: Matcher = make(constraint, vocabulary)
    except Exception as error:  # A peer may raise anything.
        detail = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise UnsupportedConstraint(f"{name} refuses it: {detail[:300]}") from error
    matcher.engine, matcher.notes = name, (_AS_SHIPPED,)
    return matcher


def _regex_of(constraint: Constraint) -> str:
    if isinstance(constraint, Grammar):
        raise ValueError("it takes no grammar")
    return constraint.pattern if isinstance(constraint, Regex) else as_regex(constraint)


def _xgrammar(constraint: Constraint, vocabulary: Vocabulary) -> Matcher:
    from playground.engines.xgrammar import XGrammarMatcher, compiler_for

    compiler = compiler_for(vocabulary)
    if isinstance(constraint, JsonSchema):
        separators = _SEPARATORS.get(constraint.whitespace)
        compiled = compiler.compile_json_schema(
            json.dumps(constraint.schema),
            any_whitespace=not separators,
            separators=separators,
            strict_mode=False,
        )
    elif isinstance(constraint, Grammar):
        compiled = compiler.compile_lark(with_start(constraint))
    else:
        compiled = compiler.compile_regex(_regex_of(constraint))
    return XGrammarMatcher(vocabulary, compiled)


class _Enforcer(Matcher):
    """lm-format-enforcer works on characters, and keeps its state by the tokens so far."""

    def __init__(self, constraint: Constraint, vocabulary: Vocabulary) -> None:
        import lmformatenforcer as lmfe

        super().__init__(vocabulary)
        if isinstance(constraint, JsonSchema):
            parser: Any = lmfe.JsonSchemaParser(constraint.schema)
        else:
            parser = lmfe.RegexParser(_regex_of(constraint))
        if vocabulary not in _enforcer_data:
            tokens = vocabulary.tokens

            def decode(ids: list[int]) -> str:
                return b"".join(tokens[i] for i in ids).decode(errors="replace").rstrip("\ufffd")

            texts = [(i, t.decode(errors="replace"), False) for i, t in enumerate(tokens) if t]
            ends = sorted(vocabulary.eos_ids)
            _enforcer_data[vocabulary] = lmfe.TokenEnforcerTokenizerData(
                texts, decode, ends, False, len(tokens)
            )
        self._enforcer = lmfe.TokenEnforcer(_enforcer_data[vocabulary], parser)
        self._tokens = [min(vocabulary.eos_ids)]  # It takes the first sequence as the prompt.
        self._last: Mask | None = None

    def _text_mask(self) -> Mask:
        if self._last is None:
            self._last = np.zeros(self.vocabulary.size, np.bool_)
            self._last[self._enforcer.get_allowed_tokens(self._tokens).allowed_tokens] = True
        return self._last.copy()

    def _may_end(self) -> bool:
        return bool(self._text_mask()[min(self.vocabulary.eos_ids)])

    def _take(self, token_id: int) -> bool:
        if not self._text_mask()[token_id]:
            return False
        self._tokens, self._last = [*self._tokens, token_id], None
        return True
