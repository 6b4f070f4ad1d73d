"""Let a grammar name special tokens, such as `<tool_call>`, though engines only know text.

A special token has no bytes, so no engine ever allows it. We give the engine a vocabulary in which
that token is one control character, its stand-in, and a grammar with the stand-in for the marker.
The token ids are the same, so the engine's masks hold for the real vocabulary.
"""

import re
from dataclasses import dataclass

import numpy as np

from playground.core.vocabulary import Vocabulary, per_vocabulary

_STAND_INS = "\x01\x02"
# An ordinary token that holds a stand-in gets this byte in its place. No mask changes: JSON has
# none of the three unescaped, and free text allows them alike.
_REPLACEMENT = b"\x03"


@dataclass(frozen=True)
class MarkerVocabularies:
    for_run: Vocabulary  # Each marker's token spells its name, so that the run's text shows it.
    for_engine: Vocabulary  # Each marker's token spells its stand-in.
    stand_ins: dict[str, str]


@per_vocabulary
def marker_vocabularies(
    vocabulary: Vocabulary, markers: tuple[str, ...]
) -> MarkerVocabularies | None:
    """None if no marker is a special token of this vocabulary."""
    textless = np.flatnonzero(~vocabulary.has_text).tolist()
    names = {token_id: vocabulary.special_name(token_id) or "" for token_id in textless}
    special_ids = {name: i for i, name in names.items() if i not in vocabulary.eos_ids}
    marker_ids = {marker: special_ids[marker] for marker in markers if marker in special_ids}
    if not marker_ids:
        return None
    stand_ins = dict(zip(marker_ids, _STAND_INS, strict=False))
    table = bytes.maketrans(_STAND_INS.encode(), _REPLACEMENT * len(_STAND_INS))
    run_tokens = list(vocabulary.tokens)
    engine_tokens = [token.translate(table) for token in vocabulary.tokens]
    for marker, token_id in marker_ids.items():
        run_tokens[token_id] = marker.encode()
        engine_tokens[token_id] = stand_ins[marker].encode()

    # The result is cached for as long as the vocabulary lives, so it may refer only to a copy.
    plain = Vocabulary(vocabulary.tokens, vocabulary.eos_ids, usual_tokens=vocabulary.usual_tokens)

    def encode(text: str) -> list[int]:
        token_ids = []
        for piece in re.split(f"({'|'.join(map(re.escape, marker_ids))})", text):
            token_ids += [marker_ids[piece]] if piece in marker_ids else plain.encode(piece)
        return token_ids

    ends, name = vocabulary.eos_ids, vocabulary.name
    for_run = Vocabulary(run_tokens, ends, name=name, special_names=names, usual_tokens=encode)
    return MarkerVocabularies(for_run, Vocabulary(engine_tokens, ends), stand_ins)
