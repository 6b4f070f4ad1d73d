r"""Warn of a character that a constraint names and that no token spells.

A mask follows the text, so it allows the "a" of `a\nb` even where the tokenizer has no line break.
The run then meets a dead end.
"""

from playground.automata.regex import tree
from playground.automata.syntax import Syntax
from playground.core.vocabulary import Vocabulary, per_vocabulary

_MOST_SHOWN = 5
# With a token for each of these, a vocabulary spells all but a few rare characters.
_USUAL_BYTES = [*b"\t\n\r", *range(0x20, 0x7F), *range(0x80, 0xC0), *range(0xC2, 0xF1)]


def unspellable_note(syntax: Syntax, vocabulary: Vocabulary) -> tuple[str, ...]:
    if (all_text := _all_text(vocabulary)) is None:
        return ()
    # The white space of JSON can be done without.
    terminals = (t for t in syntax.terminals.values() if t.label != "white space")
    nodes = tree.descendants(*(terminal.pattern for terminal in terminals))
    classes = (node.ranges for node in nodes if isinstance(node, tree.Chars))
    single_ranges = (ranges[0] for ranges in classes if len(ranges) == 1)
    named = {chr(low) for low, high in single_ranges if low == high}
    missing = sorted(c for c in named if not _is_spelt(c.encode(), vocabulary, all_text))
    if not missing:
        return ()
    listed = ", ".join(map(repr, missing[:_MOST_SHOWN]))
    if len(missing) > _MOST_SHOWN:
        listed += " and more"
    return (f"No token of this model spells {listed}. A text that needs it meets a dead end.",)


def _is_spelt(character: bytes, vocabulary: Vocabulary, all_text: bytes) -> bool:
    by_bytes = all(bytes([byte]) in vocabulary.ids_by_bytes for byte in character)
    return by_bytes or character in vocabulary.ids_by_bytes or character in all_text


@per_vocabulary
def _all_text(vocabulary: Vocabulary) -> bytes | None:
    """Its tokens in a row, or None if it has the usual bytes, as most have."""
    if all(bytes([byte]) in vocabulary.ids_by_bytes for byte in _USUAL_BYTES):
        return None
    return b"\xff".join(vocabulary.tokens)
