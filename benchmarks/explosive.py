"""Constraints that explode somewhere, each with a text that leads into the trouble."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import playground as pg

Case = tuple[Callable[[], pg.Constraint], str]
_BACKTRACKS = "(?:a|a)+b|a+c"
_LONG_RUN = "a" * 60 + "c"


def _regex(pattern: str, text: str = "a" * 20) -> Case:
    return lambda: pg.Regex(pattern), text


def _grammar(source: str, text: str = "a" * 20) -> Case:
    return lambda: pg.Grammar(source), text


def _schema(schema: Any, text: str = '{"a":1}') -> Case:
    return lambda: pg.JsonSchema(schema), text


def _nested(wrap: Callable[[Any], Any], depth: int, inner: Any) -> Any:
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def _references(link: Callable[[Any], Any], count: int, last: Any) -> Any:
    chain = {f"d{n}": link({"$ref": f"#/$defs/d{n + 1}"}) for n in range(count)}
    return {"$defs": chain | {f"d{count}": last}, "$ref": "#/$defs/d0"}


def _lines(line: str, count: int) -> str:
    return "".join(line.format(n=n, m=n + 1) + "\n" for n in range(count))


_PAIRS = [[{"required": [f"a{n}"]}, {"required": [f"b{n}"]}] for n in range(40)]
_WORDS = [f"word{n * 7919 % 100_003}" for n in range(100_000)]

CASES: dict[str, Case] = {
    "nested counts": _regex("((a{1,100}){1,100}){1,100}"),
    "nested exact counts": _regex("(((a{1000}){1000}){1000}){1000}"),
    "nested wide counts": _regex(r"((\w{1,50} ?){1,50}\.?){1,50}"),
    "counts nested 40 deep": _regex("(" * 40 + "a" + "b?){1,2}" * 40),
    "huge count": _regex("a{4000000000}"),
    "wide count": _regex(".{1,5000}"),
    "empty turns": _regex("((){60000}){60000}a*"),
    "5,000 groups": _regex("(" * 5000 + "a" + ")" * 5000),
    "99 groups": _regex("(" * 99 + "a" + "|b)*" * 99),
    "optional row": _regex("a?" * 1500),
    "exponential DFA": _regex("[ab]*a[ab]{40}", "ab" * 30),
    "wide exponential DFA": _regex(r".*[a-m].{300}", "an ox " * 30),
    "lookaheads": _regex("".join(f"(?=.*{c})" for c in "abcdefghijklmnopqrstuvwxyz") + ".*"),
    "lookahead products": _regex("".join(f"(?=.*a.{{{n}}}|.*b.{{{n}}})" for n in range(30)) + ".*"),
    "backtracking": _regex(_BACKTRACKS, _LONG_RUN),
    "backtracking reference": _regex(r"(a*)*(a*)*(a*)*\1\2\3b|a+c", _LONG_RUN),
    "counted reference": _regex(r"(((a{900}){900}){900})\1"),
    "doubling references": _regex("(a)" + "".join(rf"(\{n}\{n})" for n in range(1, 60))),
    "costly classes": _regex("(?i)" + "".join(f"[{chr(256 + n)}-\uffff]" for n in range(20_000))),
    "long literal": _regex("ab" * 900_000, "abab"),
    "many words": _regex("|".join(_WORDS), _WORDS[5]),
    "many choices": (lambda: pg.Choice(_WORDS), _WORDS[5]),
    "forty optional symbols": _grammar("start:" + "".join(f' "a{n}"?' for n in range(40)), "a1"),
    "thirteen optional symbols": _grammar("start:" + "".join(f' "{c}"?' for c in "abcdefghijklm")),
    "doubling terminals": _grammar("start: T0\n" + _lines("T{n}: T{m} T{m}", 50) + 'T50: "a"'),
    "doubling rules": _grammar("start: r0\n" + _lines("r{n}: r{m} r{m}", 50) + 'r50: "a"'),
    "endless template": _grammar('start: t{"a"}\nt{x}: x | t{u{x}}\nu{x}: x x'),
    "counted symbols": _grammar('start: (("a"~0..49)~0..49)~0..49'),
    "counted terminal": _grammar("start: T\nT: /((a{1,100}){1,100}){1,100}/"),
    "5,000 brackets": _grammar("start: " + "(" * 5000 + '"a"' + ")" * 5000),
    "long chain of rules": _grammar(
        "start: r0\n" + _lines('r{n}: r{m} | "a"', 5000) + 'r5000: "b"'
    ),
    "many terminals": _grammar("start: (" + "|".join(f'"{w}"' for w in _WORDS[:3000]) + ")+", "w"),
    "ambiguous": _grammar('start: start start start | start start | "a"', "a" * 600),
    "backtracking terminal": _grammar(f"start: /{_BACKTRACKS}/", _LONG_RUN),
    "$ref loop": _schema({"$defs": {"a": {"$ref": "#"}}, "$ref": "#/$defs/a"}),
    "$dynamicRef loop": _schema({"$dynamicAnchor": "a", "$dynamicRef": "#a"}),
    "doubling $refs": _schema(_references(lambda r: {"allOf": [r, dict(r)]}, 40, {})),
    "doubling anyOf": _schema(_references(lambda r: {"anyOf": [r, dict(r)]}, 40, False)),
    "doubling arrays": _schema(
        _references(lambda r: {"type": "array", "prefixItems": [r, r], "minItems": 2}, 40, {}), "[["
    ),
    "long chain of $refs": _schema(_references(lambda r: r, 3000, {})),
    "shared dict": _schema(_nested(lambda s: {"anyOf": [s, s]}, 40, {})),
    "deep schema": _schema(_nested(lambda s: {"items": s}, 5000, {})),
    "deep text": _schema({}, "[" * 50_000 + "]" * 50_000),
    "anyOf product": _schema({"allOf": [{"anyOf": pair} for pair in _PAIRS]}),
    "oneOf product": _schema({"allOf": [{"oneOf": pair} for pair in _PAIRS]}),
    "wide oneOf": _schema({"oneOf": [{"required": [f"a{n}"]} for n in range(1000)]}),
    "nested not": _schema(
        _nested(lambda s: {"not": {"oneOf": [s, *_PAIRS[0]]}}, 25, {"minimum": 3})
    ),
    "nested unevaluated": _schema(
        _nested(lambda s: {"anyOf": [s], "unevaluatedProperties": True}, 40, {})
    ),
    "huge enum": _schema({"enum": _WORDS[:50_000]}, '"word0"'),
    "two huge enums": _schema({"allOf": [{"enum": _WORDS[:20_000]}, {"enum": _WORDS[:20_001]}]}),
    "many properties": _schema({"properties": {w: {"type": "null"} for w in _WORDS[:3000]}}),
    "counted properties": _schema(
        {"properties": dict.fromkeys(_WORDS[:1000], True), "maxProperties": 500}
    ),
    "long string": _schema({"type": "string", "minLength": 10**9, "maxLength": 2 * 10**9}, '"aa'),
    "vast counts": _schema({"minLength": 10**30, "minItems": 10**30, "minProperties": 1e300}, "[1"),
    "long array": _schema({"type": "array", "minItems": 10**8, "maxItems": 10**9}, "[1,2"),
    "nested arrays": _schema(
        _nested(lambda s: {"type": "array", "items": s, "maxItems": 900}, 8, {"type": "null"}), "[["
    ),
    "pattern and length": _schema(
        {"type": "string", "pattern": "^([ab]*a[ab]{30}){3}$", "minLength": 900, "maxLength": 901},
        '"abab',
    ),
    "coprime patterns": _schema(
        {"type": "string", "minLength": 1}
        | {"allOf": [{"pattern": f"^(a{{{n}}})*$"} for n in (97, 101, 103, 107)]},
        '"aaaa',
    ),
    "awkward multipleOf": _schema({"allOf": [{"multipleOf": n} for n in (997, 1e-300, 7.3)]}, "1"),
    "vast multipleOf": _schema({"allOf": [{"multipleOf": 10**4000 + n} for n in (1, 3)]}, "0"),
    "vast bounds": _schema({"minimum": -(10**308) + 1, "maximum": 1.5e308, "multipleOf": 7}, "7"),
    "backtracking pattern": _schema({"pattern": f"^(?:{_BACKTRACKS})"}, f'"{_LONG_RUN}"'),
    "backtracking names": _schema(
        {"patternProperties": {"^(a|a)+$": {}}, "properties": {_LONG_RUN: {}}}
    ),
    "backtracking enum": _schema({"pattern": "^(a|a)+$", "enum": [_LONG_RUN]}),
}
