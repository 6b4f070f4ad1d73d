r"""Warn of a character that a constraint names and that no token spells.

A mask follows the text, so it allows the "a" of `a\nb` even where the tokenizer has no line break.
The run then meets a dead end.
"""

from collections.abc import Iterator

from playground.automata.regex import tree
from playground.automata.syntax import Syntax
from playground.constraints.base import Composite, ExactSyntax, SpecialTokenSyntax, grammar_form
from playground.core.vocabulary import Vocabulary, per_vocabulary
from playground.engines.special_tokens import marker_vocabularies

_MOST_SHOWN = 5
# With a token for each of these, a vocabulary spells all but a few rare characters.
_USUAL_BYTES = [*b"\t\n\r", *range(0x20, 0x7F), *range(0x80, 0xC0), *range(0xC2, 0xF1)]


def unspellable_note(form: ExactSyntax | Composite, vocabulary: Vocabulary) -> tuple[str, ...]:
    if _has_usual_bytes(vocabulary):
        return ()
    missing = sorted(set(_unspellable(form, vocabulary)), key=lambda each: each.ranges)
    if not missing:
        return ()
    listed = ", ".join(map(_describe, missing[:_MOST_SHOWN]))
    if len(missing) > _MOST_SHOWN:
        listed += " and more"
    return (f"No token of this model spells {listed}. A text that needs it meets a dead end.",)


def _unspellable(form: object, vocabulary: Vocabulary) -> Iterator[tree.Chars]:
    """The single characters, and the classes, of which no token spells any."""
    match form:
        case Composite():
            for part in form.parts.values():
                inner = part.constraint.lowered_form()
                yield from _unspellable(grammar_form(inner) or inner, vocabulary)
        case SpecialTokenSyntax(is_free_text=False):  # A special token may spell a marker.
            views = marker_vocabularies(vocabulary, form.markers)
            syntax = form.respell(views.stand_ins) if views else form.syntax
            yield from _unspellable(ExactSyntax(syntax), views.for_engine if views else vocabulary)
        case ExactSyntax():
            yield from (each for each in _classes(form.syntax) if not _is_spelt(each, vocabulary))


def _classes(syntax: Syntax) -> Iterator[tree.Chars]:
    # The white space of JSON can be done without.
    terminals = (t for t in syntax.terminals.values() if t.label != "white space")
    nodes = tree.descendants(*(terminal.pattern for terminal in terminals))
    return (node for node in nodes if isinstance(node, tree.Chars) and node.ranges)


def _is_spelt(members: tree.Chars, vocabulary: Vocabulary) -> bool:
    whole, ids = _whole_characters(vocabulary), vocabulary.ids_by_bytes
    characters = (chr(code) for low, high in members.ranges for code in range(low, high + 1))
    return any(c in whole or all(bytes([b]) in ids for b in c.encode()) for c in characters)


@per_vocabulary
def _has_usual_bytes(vocabulary: Vocabulary) -> bool:
    return all(bytes([byte]) in vocabulary.ids_by_bytes for byte in _USUAL_BYTES)


@per_vocabulary
def _whole_characters(vocabulary: Vocabulary) -> frozenset[str]:
    """The characters that stand whole in some token."""
    return frozenset(b"\xff".join(vocabulary.tokens).decode(errors="ignore"))


def _describe(members: tree.Chars) -> str:
    first, last = chr(members.ranges[0][0]), chr(members.ranges[-1][1])
    return repr(first) if first == last else f"any of the class {first!r} … {last!r}"
