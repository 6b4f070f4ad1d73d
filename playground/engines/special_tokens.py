"""Let a grammar name special tokens, such as `<tool_call>`, though engines only know text.

A special token has no bytes, so no engine ever allows it. We give the engine a vocabulary in which
that token is one control character, its stand-in, and a grammar with the stand-in for the marker.
The token ids are the same, so the engine's masks hold for the real vocabulary.
"""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from playground.core.errors import UnsupportedConstraint
from playground.core.vocabulary import Vocabulary, per_vocabulary

# Control characters that are no white space.
_STAND_INS = bytes([*range(0x04, 0x09), *range(0x0E, 0x1C)]).decode()
# An ordinary token that holds a stand-in gets this byte in its place. No mask changes: JSON has
# none of them unescaped, and free text allows them alike.
_REPLACEMENT = b"\x03"


@dataclass(frozen=True)
class MarkerVocabularies:
    for_run: Vocabulary  # Each marker's token spells its name, so that the run's text shows it.
    for_engine: Vocabulary  # Each marker's token spells its stand-in.
    stand_ins: dict[str, str]


def marker_vocabularies(
    vocabulary: Vocabulary, markers: tuple[str, ...]
) -> MarkerVocabularies | None:
    """None if the markers name no special token of this vocabulary."""
    special_ids = _special_ids(vocabulary)
    names = tuple(name for name in special_ids if any(name in marker for marker in markers))
    if not names:
        return None
    # A marker that holds one of the control characters must keep it.
    unused = "".join(c for c in _STAND_INS if not any(c in marker for marker in markers))
    if len(names) > len(unused):
        raise UnsupportedConstraint(
            f"One part names {len(names)} special tokens, and can hold only {len(unused)}.",
            hint="Split it into several parts of a Sequence.",
        )
    stand_ins = dict(zip(names, unused, strict=False))
    for_run = spelling_out(vocabulary, frozenset(special_ids[name] for name in names))
    return MarkerVocabularies(for_run, _for_engine(vocabulary, *stand_ins.items()), stand_ins)


@per_vocabulary
def spelling_out(vocabulary: Vocabulary, token_ids: frozenset[int]) -> Vocabulary:
    """The vocabulary in which these special tokens spell their names."""
    names = special_names(vocabulary)
    spelt_ids = {names[token_id]: token_id for token_id in token_ids}
    tokens = list(vocabulary.tokens)
    for name, token_id in spelt_ids.items():
        tokens[token_id] = name.encode()
    # The result is cached for as long as the vocabulary lives, so it may refer only to a copy.
    plain = Vocabulary(vocabulary.tokens, vocabulary.eos_ids, usual_tokens=vocabulary.usual_tokens)
    encode = partial(_encode_with_names, plain, spelt_ids)
    ends, name = vocabulary.eos_ids, vocabulary.name
    return Vocabulary(tokens, ends, name=name, special_names=names, usual_tokens=encode)


def _encode_with_names(plain: Vocabulary, spelt_ids: dict[str, int], text: str) -> list[int]:
    any_name = "|".join(map(re.escape, sorted(spelt_ids, key=len, reverse=True)))
    encoded = []
    for piece in re.split(f"({any_name})", text):
        encoded += [spelt_ids[piece]] if piece in spelt_ids else plain.encode(piece)
    return encoded


@per_vocabulary
def special_names(vocabulary: Vocabulary) -> dict[int, str]:
    textless = np.flatnonzero(~vocabulary.has_text).tolist()
    return {token_id: vocabulary.special_name(token_id) or "" for token_id in textless}


@per_vocabulary
def _special_ids(vocabulary: Vocabulary) -> dict[str, int]:
    """An end token is left out, as no text goes on after it."""
    names = special_names(vocabulary).items()
    return {name: i for i, name in names if name and i not in vocabulary.eos_ids}


@per_vocabulary
def _for_engine(vocabulary: Vocabulary, *stand_ins: tuple[str, str]) -> Vocabulary:
    taken = "".join(stand_in for _, stand_in in stand_ins).encode()
    table = bytes.maketrans(taken, _REPLACEMENT * len(taken))
    tokens = [token.translate(table) for token in vocabulary.tokens]
    for name, stand_in in stand_ins:
        tokens[_special_ids(vocabulary)[name]] = stand_in.encode()
    return Vocabulary(tokens, vocabulary.eos_ids)
