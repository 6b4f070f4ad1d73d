"""What is fuzzed. A target may raise a `PlaygroundError`. Any other exception is a find."""

import json
import random
import re
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import NamedTuple

import numpy as np

import playground as pg
from playground.constraints.load.constraints import read_constraint
from playground.constraints.load.curl import json_in
from playground.constraints.load.documents import read_documents
from playground.constraints.portable import as_regex
from playground.constraints.tools import ToolCalls
from playground.constraints.tools.styles import STYLES
from playground.constraints.tools.turn import read_turn
from playground.decoding.callbacks.lookup import Lookup
from playground.decoding.callbacks.paths import read_path
from playground.engines.llguidance import surely_allows
from tests import oracles
from tests.constraints.load.test_structural_tag import FORMATS
from tests.constraints.test_llguidance_lark import GRAMMARS as DIALECTS
from tests.fuzz import readers
from tests.fuzz.mutations import mutated_text

VOCABULARY = oracles.bytes_and("ab", "aa", '":', '",', '"}', " a", "10", "é", "true", '{"')
GRAMMARS = files("playground.examples") / "grammars"
TOOLS = (GRAMMARS / "tools.json").read_text("utf-8")
_WALKS, _STEPS = 3, 30
_PLAIN = np.array([token.isascii() for token in VOCABULARY.tokens])


def follow(constraint, oracle=None):
    """Along random walks the exact engines give one mask, and `check` agrees with the oracle.

    Of a schema's valid texts only some spellings are accepted, so it is held to one direction.
    """
    rng, starts = random.Random(0), [pg.compile(constraint, VOCABULARY)]
    slow = {"outlines"} if len(constraint.describe().source) % 8 == 0 else set()
    for engine in {"csd", "llguidance", *slow} - {starts[0].engine}:
        with suppress(pg.ConstraintError):
            starts.append(pg.compile(constraint, VOCABULARY, engine))
    starts[1:] = [start for start in starts[1:] if not start.narrows]
    oracle = oracle or (lambda text: constraint.validation_error(text) is None)
    texts = [_walk([start.fork() for start in starts], rng) for _ in range(_WALKS)]
    texts = [text for text in texts if text is not None] + pg.sample_texts(constraint, 2)
    for text in texts:
        assert pg.check(constraint, text).ok, f"check refuses {text!r}"
        assert oracle(text), f"accepts {text!r}"
        near = mutated_text(rng, text, texts, "ab01").encode(errors="ignore").decode()
        taken = oracles.accepts(starts[0], near)
        assert pg.check(constraint, near).ok == taken, f"check and the mask differ on {near!r}"
        if taken or isinstance(constraint, pg.Regex | pg.Grammar):
            assert oracle(near) == taken, f"the oracle differs on {near!r}"


def _walk(matchers, rng):
    text = b""
    for _ in range(_STEPS):
        mask, *others = (matcher.mask() for matcher in matchers)
        assert all((mask == other).all() for other in others), f"engines differ after {text!r}"
        assert mask.any() or not matchers[0].exact, f"dead end after {text!r}"
        if mask[0] and rng.random() < 0.3 and matchers[0].try_advance(0):
            return text.decode()
        mask[0] = False
        if not mask.any():
            return text.decode() if matchers[0].try_advance(0) else None
        # Mostly what ends a string or a list, or a walk would seldom come to an end.
        closing = [i for i in np.flatnonzero(mask) if VOCABULARY.tokens[i] in b'"]})']
        plain = list(np.flatnonzero(mask & _PLAIN))
        token_id = int(rng.choice(rng.choice([closing, plain, []]) or np.flatnonzero(mask)))
        taken = [matcher.try_advance(token_id) for matcher in matchers]
        assert all(taken) or not matchers[0].exact, f"refuses its own mask after {text!r}"
        text += VOCABULARY.tokens[token_id] * taken[0]
    return None


def regex(source):
    constraint = pg.Regex(source)
    follow(constraint, oracles.regex_oracle(source))
    portable = as_regex(constraint)
    for text in pg.sample_texts(constraint, 2):
        for near in (text[:-1], text + text[-1:]):
            if surely_allows(constraint.syntax, near.encode(), ended=True):
                assert re.fullmatch(source, near), f"the quick check takes {near!r}"
        assert re.fullmatch(portable, text), f"{portable!r} loses {text!r}"


def schema(source):
    constraint = pg.JsonSchema(source, any_order=len(source) % 4 == 0)
    follow(constraint, lambda text: oracles.schema_oracle(json.loads(source))(text))
    for target in ("openai", "anthropic", "gemini"):
        pg.lint(constraint, target)


def grammar(source):
    constraint = pg.Grammar(source)
    follow(constraint, oracles.lark_oracle(source, ambiguity="forest"))
    pg.lint(constraint, "openai")


def pasted(source):
    for kind in (None, "regex", "json_schema", "lark", "choice"):
        with suppress(pg.PlaygroundError):
            pg.compile(read_constraint(source, kind), VOCABULARY)


def gbnf(source):
    follow(read_constraint(source, "lark"))


def dialect(source):
    follow(pg.Grammar(source))


def joined(source):
    """A sequence as it is stored, or a structural tag."""
    follow(read_constraint(source))


def linted(source):
    """Lint gives a report, whatever the target makes of the constraint."""
    constraint = read_constraint(source)
    for target in ("openai", "anthropic", "gemini", ("llguidance", "outlines")[len(source) % 2]):
        str(pg.lint(constraint, target))


def tools(source):
    follow(ToolCalls(source, "required", style=sorted(STYLES)[len(source) % len(STYLES)]))


def reply(text):
    for style in STYLES:
        calls = ToolCalls(TOOLS, style=style)
        read_turn(calls, text, final=False, salt=0)
        turn = read_turn(calls, text, final=True, salt=0)
        if pg.check(calls, text).ok:
            assert all(isinstance(call.arguments, dict) for call in turn.calls)


def documents(text):
    for name in ("", "a.md", "a.csv", "a.jsonl"):
        with suppress(pg.PlaygroundError):
            found = read_documents(text, name)
            follow(pg.Quotes(found, prose=not name))
            follow(pg.Citations(found))


def path(text):
    document = pg.JsonSchema({"properties": {"books": {"items": {"title": "Book"}}}}).document
    read_path(text, document).matches(["books", 0, "isbn"])


class Target(NamedTuple):
    """`words` are pieces of its language. The seeds of an `is_json` one are damaged as trees."""

    run: Callable[[str], object]
    seeds: list[str]
    words: list[str]
    is_json: bool = False


def _sources(kind):
    found = (case["source"] for case in oracles.CASES if case["kind"] == kind)
    return [json.dumps(source) if kind == "json_schema" else source for source in found]


def _words(text):
    return [*text.split(), " ", "\n"]


REGEXES, SCHEMAS, LARKS = map(_sources, ("regex", "json_schema", "lark"))
REGEX_WORDS = _words(
    r"""( ) (?: (?= (?! (?<= (?<! (?> (?P<n> (?P=n) (?(1) (?i) (?x) (?s) (?m) (?a) (?i: (?-i: (?#
    | * + ? *? ?? *+ {2} {0} {,2} {2,} {1,3}? { } [ ] [^ - ^ $ \A \Z \b \B \1 \d \W \s \S . # a b
    () (a) (|a) (?=a) (?!b) (?<=a) (?<!b) [ab] \n \x00 \N{DASH} \ud800 \0 [^\s\S]"""
)
LARK_WORDS = _words(
    r"""start: a: A: _a: ?a: !a: A.2: a A start ( ) [ ] | * + ? ~2 ~0..2 -> , { } "a" "" "a"i "\n"
    "a".."c" /a+/ /a*/ /[ab]/i /a|ab/ /(?=a)./ /a$/ /\b./ /./s /a#/x %ignore %import common.WS
    %extend %override %declare // t{x}: t{"a"} x"""
)
GBNFS = [
    'root ::= "a" item* ("," ws item){0,2}\nitem ::= [a-c]+ | "(" root ")" # Nested.\nws ::= " "?',
    'root ::= (\n  [^"\\\\\\x00-\\x1F] | "\\\\" ["nt]\n){1,3} . num-1?\nnum-1 ::= [0-9]* [0-9]',
]
GBNF_WORDS = _words(
    r"""root ::= item ( ) | * + ? {2} {0} {2,} {3,1} { } "" "a" "\x41" "\u00e9" "\UFFFFFFFF" " [ ]
    [^] [] [a-] [z-a] [^a] [ab]* . # <think> <[1]> ! - \ """
)
WRAPPED = [
    "type: object\nproperties:\n  a: &x {type: integer, enum: [1, 010, no]}\n  b: *x\n",
    "schema = {'type': 'object', 'required': ('a',), 'additionalProperties': False}",
    '```json\n{"type": "array", /* c */ "items": {"type": "null",},} // d\n```',
    '{"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": "null"}}}}',
    '{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}',
    *('{"name": "Ada", "tags": [1, {"a": null}]}', 'r"\\d+"', "/a[/]b/gi", "“yes”|“no”"),
    *('re.compile(r"a+", re.I)', '["yes", "no"]', "- yes\n- no\n", 'value: "a" value?', TOOLS),
]
WRAPPER_WORDS = _words(
    r"""``` ~~~ ```yaml ```lark { } [ ] ( ) , : = ' " ''' r' b' f" // /* */ # - --- ? &x *x <<: |
    !!set !!binary 2020-13-45 0x1F 1e999 .nan NaN None 1j ** + ... / schema parameters ::="""
)
TABLES = [
    'Books\n\ntitle;isbn;text\nEmma;978-1;"A ""b"";\nc"\n',
    "| title | isbn |\n|---|---|\n| Emma | 1 |\n",
    '{"title": "A", "text": "b c", "isbn": 1}\n{"title": "B [1]", "text": "“d”"}\n',
    '[{"title": "A", "text": "b", "parent": {"name": "c"}}, "d"]',
    "---\ntitle: x\n---\n# One\n\nText.\n\n## Two\n\n```\n# No\n```\n",
]
TABLE_WORDS = [*_words('title text isbn , ; | " # --- { } [ ] : null 1e999 sep=; \\|'), "\t"]
_CALL = json.dumps({"name": re.findall(r'"name": "(\w+)"', TOOLS)[0], "arguments": {"a": "b"}})

DIALECT_WORDS = _words(
    r"""%json %regex %lark %llguidance {} {"type":"null"} [lazy] [capture] [suffix="a"] [stop="a"]
    [temperature=1] & ~ {1,2} {,} <a> </think> <[1]> <[1-2]> @a # a::_ %if"""
)
# None has a budget of tokens, which `check` cannot count.
JOINED = [
    *(json.dumps({"type": "structural_tag", "format": each}) for each in FORMATS.values()),
    *[
        '["a", {"text": {"until": "=", "excludes": ["b"]}}, {"regex": "[0-9]"}]',
        '[{"any_of": ["x", {"choice": ["a"]}]}, {"repeat": {"lark": "start: \\"a\\""}, "max": 2}]',
        '[{"json_schema": {"type": "null"}, "whitespace": "compact"}, {"quotes": ["a b"]}]',
    ]
    * 3,
]
JOINED_KEYS = [
    "type",
    "content",
    "begin",
    "end",
    "min",
    "max",
    "excludes",
    "until",
    "start",
    "style",
]
RECORD_KEYS = _words(
    """id request_id index type role content text tools tool_choice tool_calls logprobs error
    response_format guided_regex grammar documents stop usage output options labels"""
)
_EDITS = [str(number) for number in range(10_000)]

TARGETS = {
    "regex": Target(regex, [*REGEXES, "a", "(a|b)*c"], REGEX_WORDS),
    "schema": Target(schema, SCHEMAS, [], is_json=True),
    "grammar": Target(grammar, LARKS, LARK_WORDS),
    "gbnf": Target(gbnf, GBNFS, GBNF_WORDS),
    "pasted": Target(pasted, [*WRAPPED * 3, *SCHEMAS[:5], *LARKS[:3], *GBNFS], WRAPPER_WORDS),
    "tools": Target(
        tools, [TOOLS, *(f'[{{"name":"f","parameters":{s}}}]' for s in SCHEMAS)], [], True
    ),
    "reply": Target(
        reply,
        [_CALL, f"So:\n<tool_call>\n{_CALL}\n</tool_call>", f"[TOOL_CALLS][{_CALL}]"],
        _words('<tool_call> </tool_call> { } [ ] , : " \\ "name" "parameters" null'),
    ),
    "documents": Target(documents, TABLES, TABLE_WORDS),
    "table": Target(lambda text: Lookup("$..isbn", text), TABLES, TABLE_WORDS),
    "dialect": Target(dialect, list(DIALECTS), [*LARK_WORDS, *DIALECT_WORDS * 2]),
    "joined": Target(joined, JOINED, JOINED_KEYS, is_json=True),
    "lint": Target(linted, [*REGEXES, *LARKS, *GBNFS, TOOLS], [*REGEX_WORDS, *LARK_WORDS]),
    "log": Target(readers.log, readers.LOGS, RECORD_KEYS, is_json=True),
    "log_text": Target(readers.log, readers.LOG_TEXTS, [*WRAPPER_WORDS, "data: ", r"\"", r"\u"]),
    "request": Target(readers.request, readers.REQUESTS, RECORD_KEYS, is_json=True),
    "rows": Target(readers.rows, TABLES[:3], TABLE_WORDS),
    "study": Target(readers.saved_study, readers.STUDIES, RECORD_KEYS, is_json=True),
    "workbook": Target(readers.workbook, ["1"], _EDITS),
    "gguf": Target(readers.gguf, ["1"], _EDITS),
    "path": Target(
        path,
        ["$.books[*].isbn", "$..isbn", r"author.books[\d].isbn", "$['books'][0][\"a b\"]"],
        _words(r"""$ . .. * [ ] [*] [-1] [0:2] ' " \ \u12 ? @ books"""),
    ),
    "curl": Target(
        json_in,
        [
            "curl x -H 'A: b' \\\n -d '{\"a\": 1}'",
            "curl x --data-raw $'{\\n}'",
            "curl -d @- <<E\n{}\nE",
        ],
        _words(r"""-d --json $' ' " \ \x \u12 \N << @ ```"""),
    ),
}
