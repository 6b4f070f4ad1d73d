r"""Regexes as ECMAScript reads them with the flag `u`, which is the dialect of JSON Schema.

The library `regress` judges the texts. It also says which characters each class holds, so all that
is translated here is what stands around the classes, and there Python's syntax is nearly the same:

>>> from playground.automata.regex.write import write
>>> write(parse_ecmascript(r"(?<year>\d{4})\u{2F}"))
'[0-9]{4,4}\\x2f'

People also write what only a regex without that flag may hold. `strict` says the same with it:

>>> print(strict(r"[\w-.]+\:"), strict(r"\uD83D[\uDE00-\uDE4F]"))
[\w\-.]+: [\u{1f600}-\u{1f64f}]
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

import regress

from playground.automata.regex import tree
from playground.automata.regex.parse import every_character, parse
from playground.automata.regex.python_re import SHORT_PATTERN, is_quick, match_in_worker
from playground.automata.regex.write import write
from playground.core.errors import ConstraintError
from playground.core.timeouts.deadline import Deadline, check_deadline
from playground.core.timeouts.workers import run_in_worker

_HIGH = r"\\u[Dd][89ABab][0-9A-Fa-f]{2}"  # The two halves of a surrogate pair.
_LOW = r"\\u[Dd][C-Fc-f][0-9A-Fa-f]{2}"
_ESCAPE = rf"{_HIGH}{_LOW}|\\(?:[pPu]\{{[\w=]*+\}}|u\w{{4}}|x\w{{2}}|c\w|.)"
_TOKEN = re.compile(
    rf"""(?P<reference>\\[1-9][0-9]*|\\k<[^<>]*+>)
      | (?P<modifier>\(\?[ims-]++:)
      | (?P<group>\(\?(?::|<[^=!<>]++>)|\((?!\?))
      | (?P<sign>\(\?<?[=!]|\\[bB]|\{{[0-9]++(?:,[0-9]*+)?\}}|[()|*+?^$])
      | (?P<char_class>\[(?:[^]\\]|\\.)*+\]?)
      | (?P<character>{_ESCAPE}|.)""",
    re.VERBOSE | re.DOTALL,
)
_MEMBER = re.compile(f"{_ESCAPE}|.", re.DOTALL)
_SET_ESCAPE = re.compile(r"\\[dDsSwWpP]")
_HALF = r"{0}|\[(?:{0}(?:-{0})?)++\]"
_PAIR = re.compile(rf"({_HALF.format(_HIGH)})({_HALF.format(_LOW)})")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Python's $ also matches before a last newline, and its \B may not match in an empty text.
_SIGNS_IN_PYTHON = {"$": r"\Z", r"\B": r"(?!\b)"}
_SYNTAX_CHARACTERS = "^$\\.*+?()[]{}|/"


def has_surrogate_pair(pattern: str) -> bool:
    return _PAIR.search(_with_surrogates_escaped(pattern)) is not None


def strict(pattern: str) -> str:
    """The pattern as the flag `u` wants it. Raises `ConstraintError` if it is malformed."""
    rewritten = "".join(_strict_tokens(_with_surrogates_escaped(pattern)))
    with Deadline("compile_seconds", "Reading the regex"):
        is_short = len(rewritten) <= SHORT_PATTERN
        error = _error_in(rewritten) if is_short else run_in_worker(_error_in, rewritten)
    if error:
        raise ConstraintError(error)
    return rewritten


@lru_cache(maxsize=1024)
def parse_ecmascript(pattern: str) -> tree.Node | None:
    """The tree of a strict pattern. None if it has a backreference or flags of its own."""
    python = _in_python(pattern, lambda atom: f"(?:{write(characters_of(atom))})")
    return None if python is None else parse(python)


def search(pattern: str, text: str) -> bool:
    """Whether a strict pattern matches anywhere. Raises `OverLimit` if it takes too long."""
    text = _SURROGATE.sub("\ufffd", text)  # regress takes only UTF-8.
    # How long it may backtrack depends only on its repeats and alternatives.
    outline = _in_python(pattern, lambda atom: "x") if len(pattern) <= SHORT_PATTERN else None
    if outline is not None and is_quick("search", outline, text):
        return _search(pattern, text)
    with Deadline("step_seconds", "Matching the regex"):
        return match_in_worker(_search, pattern, text, pattern)


@lru_cache(maxsize=4096)
def characters_of(atom: str) -> tree.Chars:
    """What a class, an escape or a single character matches."""
    check_deadline()
    if len(atom) == 1 and atom != ".":
        return tree.one_of(atom)
    text, data = _all_characters()
    runs = (data[run.range()].decode() for run in _compiled(atom + "+").find_iter(text) or ())
    return tree.chars((ord(run[0]), ord(run[-1])) for run in runs)


def _in_python(pattern: str, write_atom: Callable[[str], str]) -> str | None:
    pieces = ["(?a)"]  # A word boundary knows only the letters of ASCII.
    for token in _TOKEN.finditer(pattern):
        match token.lastgroup:
            case "reference" | "modifier":
                return None
            case "group":
                pieces.append("(?:")
            case "sign":
                pieces.append(_SIGNS_IN_PYTHON.get(token[0], token[0]))
            case _:
                pieces.append(write_atom(token[0]))
    return "".join(pieces)


def _strict_tokens(pattern: str) -> Iterator[str]:
    offset = 0
    while token := _PAIR.match(pattern, offset) or _TOKEN.match(pattern, offset):
        check_deadline()
        offset, text = token.end(), token[0]
        if token.re is _PAIR:
            yield _astral_class(token[1], token[2])
        elif token.lastgroup == "char_class":
            yield _strict_class(text)
        elif token.lastgroup == "character":
            yield "\\" + text if text in "]{}" else _without_needless_backslash(text)
        else:
            yield text


def _strict_class(text: str) -> str:
    """A hyphen beside a set such as `\\w` makes no range, and stands for itself."""
    members = _MEMBER.findall(text)
    is_set = [bool(_SET_ESCAPE.match(member)) for member in members] + [False]
    for i, member in enumerate(members):
        is_hyphen = member == r"\-" or (member == "-" and (is_set[i - 1] or is_set[i + 1]))
        members[i] = r"\-" if is_hyphen else _without_needless_backslash(member)
    return "".join(members)


def _without_needless_backslash(atom: str) -> str:
    """Before a letter it stays, to be refused: whoever writes `\\z` does not mean a z."""
    is_needless = len(atom) == 2 and not atom[1].isalnum() and atom[1] not in _SYNTAX_CHARACTERS
    return atom[1] if is_needless else atom


def _astral_class(high: str, low: str) -> str:
    """The characters whose first half matches `high`, and whose second matches `low`."""

    def offsets(half: str) -> list[tuple[int, int]]:
        ranges = re.findall(r"\\u(\w{4})(?:-\\u(\w{4}))?", half)
        return [(int(first, 16) % 1024, int(last or first, 16) % 1024) for first, last in ranges]

    blocks = {block for first, last in offsets(high) for block in range(first, last + 1)}
    starts = (0x10000 + 1024 * block for block in blocks)
    members = tree.chars((start + a, start + b) for start in starts for a, b in offsets(low))
    return "[" + "".join(rf"\u{{{a:x}}}-\u{{{b:x}}}" for a, b in members.ranges) + "]"


def _with_surrogates_escaped(pattern: str) -> str:
    return _SURROGATE.sub(lambda half: rf"\u{ord(half[0]):x}", pattern)


@cache
def _all_characters() -> tuple[str, bytes]:
    text = _SURROGATE.sub("", every_character())
    return text, text.encode()


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> regress.Regex:
    return regress.Regex(pattern, "u")


def _error_in(pattern: str) -> str | None:
    try:
        _compiled(pattern)
    except regress.RegressError as error:
        return str(error)
    return None


def _search(pattern: str, text: str) -> bool:
    return _compiled(pattern).find(text) is not None
