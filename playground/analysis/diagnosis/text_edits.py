"""Edit a regex or a grammar so that it lets a word through, or so that it ends a loop.

Nothing here knows which part of the source is to blame. Every small edit is proposed, and those are
kept under which the text may go on as it should. The caller then runs them.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from playground.analysis.diagnosis.schema_edits import with_member
from playground.analysis.findings.edits import IN_GRAMMAR, allows_prefix
from playground.analysis.findings.wording import visible
from playground.core.trace import ConstraintSource

_Edits = Iterator[tuple[str, str]]
"""Each edited source, after the label of its fix."""
_Replacements = Iterator[tuple[int, int, str]]
"""The start and end of a stretch of the source, and what takes its place."""

_MAX_PROPOSED, _MAX_KEPT = 48, 3
_BOUNDS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)
_COUNTED = re.compile(
    r"\(\?|(?P<atom>\\.|\[\^?\]?(?:\\.|[^]\\])*\]|.)(?P<count>[*+?]|\{(?P<least>\d*)(?:,(?P<most>\d*))?\})?",
    re.DOTALL,
)
_RANGES = {"0-9": "[0-9]", "a-z": "[a-z]", "A-Z": "[A-Z]"}
_RULE_REPEAT = re.compile(
    IN_GRAMMAR.pattern + r"|(?P<repeat>[*+])|~\s*(?:(?P<least>\d+)\s*\.\.\s*)?(?P<most>\d+)"
)


def loosened(
    source: ConstraintSource, got: re.Match[str], wanted: re.Match[str], only_counts: bool
) -> _Edits:
    """Edits under which the text may hold the `wanted` word, where the run wrote the other."""

    def in_regex(regex: str) -> _Replacements:
        yield from _wider_counts(regex, len(wanted[0]))
        if not only_counts:
            yield from _wider_sets(regex, got[0], wanted[0])
            for word in re.finditer(rf"(?<![\w\\]){re.escape(re.escape(got[0]))}(?!\w)", regex):
                yield *word.span(), f"(?:{word[0]}|{re.escape(wanted[0])})"

    def in_rules(match: re.Match[str]) -> _Replacements:
        if match["most"]:
            yield *match.span(), f"~{min(1, int(match['least'] or 1))}..{2 * int(match['most'])}"
        elif match[0].startswith('"') and got[0] in match[0] and not only_counts:
            other = match[0].replace(got[0], json.dumps(wanted[0], ensure_ascii=False)[1:-1], 1)
            yield *match.span(), f"({match[0]} | {other})"

    # The model's own text up to the word, and the run's text with that word put in.
    prefixes = [wanted.string[: wanted.end()]]
    prefixes += [] if only_counts else [got.string[: got.start()] + wanted[0]]
    proposed = _proposals(source, in_regex, in_rules)
    fitting = (
        (label, text)
        for label, text in proposed
        if any(allows_prefix(replace(source, source=text), p.encode()) for p in prefixes)
    )
    yield from islice(fitting, _MAX_KEPT)
    # After a raw prompt a model seldom stops, and runs words together if no mark may follow them.
    if source.kind == "regex" and got[0].startswith(wanted[0]) and not only_counts:
        own = wanted.string[wanted.end() :][:1]
        if own == " " and wanted[0].isdigit() and got.start() == 0:
            return  # The number opens a sum or a sentence, and is not the answer.
        for mark in dict.fromkeys([own.strip(" ") or ".", ".", "\n"]):
            ending = json.dumps(mark)[1:-1] if mark.isspace() else re.escape(mark)
            yield f"End the regex with “{visible(mark)}”", f"(?:{source.source}){ending}"


def bounds(source: ConstraintSource, kept: str, looping: str, tokens: int) -> _Edits:
    """Edits that allow the `kept` text, of so many `tokens`, and refuse the `looping` one."""
    if source.kind == "sequence":
        yield (
            f"Set max_tokens to {tokens}",
            with_member(source.source, ("text", "max_tokens"), tokens),
        )
        return

    def under(most: int) -> list[tuple[str, str]]:
        def in_regex(regex: str) -> _Replacements:
            for match in _COUNTED.finditer(regex):
                if match["count"] in ("*", "+") or match["most"] == "":
                    least = match["least"] or int(match["count"] == "+")
                    yield *match.span(), f"{match['atom']}{{{least},{max(most, int(least))}}}"

        def in_rules(match: re.Match[str]) -> _Replacements:
            if match["repeat"]:
                yield *match.span(), f"~{int(match[0] == '+')}..{most}"

        return list(_proposals(source, in_regex, in_rules))

    def allows(edit: tuple[str, str], text: str) -> bool | None:
        return allows_prefix(replace(source, source=edit[1]), text.encode())

    # Each repeat gets the tightest bound that still allows the text before the loop.
    for edits in zip(*map(under, _BOUNDS), strict=True):
        tightest = next((edit for edit in edits if allows(edit, kept)), None)
        if tightest and allows(tightest, looping) is False:
            yield tightest


def _proposals(
    source: ConstraintSource,
    in_regex: Callable[[str], _Replacements],
    in_rules: Callable[[re.Match[str]], _Replacements],
) -> _Edits:
    text = source.source
    replacements = list(in_regex(text)) if source.kind == "regex" else []
    for match in _RULE_REPEAT.finditer(text) if source.kind == "lark" else ():
        offset = match.start("regex")
        inner = in_regex(match["regex"]) if match["regex"] else ()
        replacements += ((a + offset, b + offset, new.replace("/", r"\/")) for a, b, new in inner)
        replacements += in_rules(match)
    for start, end, new in replacements[:_MAX_PROPOSED]:
        yield f"Write {new} for {text[start:end]}", text[:start] + new + text[end:]


def _wider_counts(regex: str, length: int) -> _Replacements:
    """`length` is that of the wanted word, whose first letter may belong to another atom."""
    for match in _COUNTED.finditer(regex):
        if (count := _count_of(match)) and (match["count"] or _is_set(match["atom"])):
            least, most = count
            longer = [(least, n) for n in (length, length - 1, 2 * most) if n > most]
            shorter = [(1, most)] if least > 1 else []
            for wider in dict.fromkeys([*longer, *shorter]):
                yield *match.span(), "{}{{{},{}}}".format(match["atom"], *wider)


def _wider_sets(regex: str, got: str, wanted: str) -> _Replacements:
    """Each set that took a character of the run's word also takes those of the wanted word."""
    for match in _COUNTED.finditer(regex):
        atom = match["atom"]
        if atom and atom.isdigit() and atom in got and wanted[:1].isdigit():
            yield *match.span("atom"), "[0-9]"
        if not (_is_set(atom) and not atom.startswith("[^") and re.search(atom, got)):
            continue
        missing = (each for each in wanted if not re.fullmatch(atom, each))
        added = "".join(dict.fromkeys(map(_range_of, missing)))
        if added:
            inside = atom[1:-1] if atom.startswith("[") else atom
            wider = f"[{added}{inside}]" if inside.endswith("-") else f"[{inside}{added}]"
            yield *match.span(), wider + (match["count"] or "")
            if (count := _count_of(match)) and count[1] != len(wanted):
                least, most = min(count[0], len(wanted)), max(count[1], len(wanted))
                yield *match.span(), f"{wider}{{{least},{most}}}"


def _count_of(match: re.Match[str]) -> tuple[int, int] | None:
    """How often the atom may come, or None if it has no upper bound."""
    if match["count"] in ("*", "+") or match["most"] == "" or match["atom"] in (None, "(", "|"):
        return None
    if match["count"] in (None, "?"):
        return int(match["count"] is None), 1
    return int(match["least"] or 0), int(match["most"] or match["least"] or 0)


def _is_set(atom: str | None) -> bool:
    return atom is not None and (atom in (r"\d", r"\w") or (atom[0] == "[" and len(atom) > 1))


def _range_of(character: str) -> str:
    fitting = (name for name, pattern in _RANGES.items() if re.fullmatch(pattern, character))
    return next(fitting, re.escape(character))
