"""Tell apart the tokens that SGLang spells alike.

SGLang lists a token by the text that it decodes to alone. SentencePiece then drops a leading space,
so "▁the" and "the" are both "the". Part of a character is written in Latin-1, so the byte E9 and
the character "é" are both "é". If two such tokens are in one list, only one is left of them.

Its logprobs come after the bias. So the request is sent again, with all but one token of each such
text banned. A ban raises all other logprobs by the same amount, and any token whose text is its own
shows by how much.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from playground.core.vocabulary import Vocabulary
from playground.models.remote.connection import RequestCost
from playground.models.remote.responses import GeneratedToken, LogprobEntry
from playground.models.remote.server import BIAS, Server, ServerRequest


def sglang_spellings(tokenizer: Any, vocabulary: Vocabulary) -> dict[str, tuple[int, ...]]:
    """Each text, with the tokens that SGLang lists by it."""
    token_ids = np.flatnonzero(vocabulary.has_text).tolist()
    texts = tokenizer.batch_decode([[token_id] for token_id in token_ids])
    spellings: dict[str, tuple[int, ...]] = defaultdict(tuple)
    for token_id, text in zip(token_ids, texts, strict=True):
        # SentencePiece's single bytes, such as <0xE9>, stay "�".
        is_part = "\ufffd" in text and tokenizer.convert_ids_to_tokens(token_id)[:3] != "<0x"
        spelling = vocabulary.tokens[token_id].decode("latin-1") if is_part else text
        spellings[spelling] += (token_id,)
    return dict(spellings)


def explains(spellings: Mapping[str, object], entries: list[LogprobEntry]) -> bool:
    """Whether these entries, which were read by their bytes, look like SGLang's spellings."""
    named = [(entry, entry.text.decode(errors="replace")) for entry in entries if entry.text]
    gained = sum((text in spellings) - (entry.token_id is not None) for entry, text in named)
    keeps_spaces = any(text.startswith(" ") and text.strip() for _, text in named)
    return gained > 0 or not keeps_spaces


def is_ambiguous(token: GeneratedToken) -> bool:
    return any(entry.candidates for entry in token.entries)


def disambiguate(
    server: Server, request: ServerRequest, token: GeneratedToken, cost: RequestCost
) -> GeneratedToken:
    """The same position, with a logprob for each token that shared its text.

    Those that the server cannot be made to tell apart stay unnamed, so the bounds hold.
    """
    anchors = [entry for entry in token.entries if entry.token_id is not None]
    ambiguous, room = [], server.max_bias
    for entry in token.entries:
        if entry.candidates and (room := room - len(entry.candidates) + 1) >= 0:
            ambiguous.append(entry)
    if server.raw_logprobs or request.bias or not anchors or not ambiguous:
        return token
    anchor = max(anchors, key=lambda entry: entry.log_prob)
    entries = [entry for entry in token.entries if entry not in ambiguous]
    for turn in range(max(len(entry.candidates) for entry in ambiguous)):
        asked = [entry for entry in ambiguous if turn < len(entry.candidates)]
        bans = {
            i: -BIAS for entry in asked for i in entry.candidates if i != entry.candidates[turn]
        }
        # The list must end above the banned tokens, which would take their texts back.
        width = min(request.logprobs, server.parser.vocabulary.size - len(bans))
        reply = server.complete(replace(request, logprobs=width, max_tokens=1, bias=bans), cost)
        log_probs = {entry.text: entry.log_prob for entry in reply.tokens[0].entries}
        rise = log_probs.get(anchor.text, math.nan) - anchor.log_prob
        if not math.isfinite(rise):
            return token
        entries += [
            LogprobEntry(entry.candidates[turn], log_probs[entry.text] - rise, entry.text, False)
            for entry in asked
            if entry.text in log_probs
        ]
    return GeneratedToken(
        token.written, server.parser.top(token.written, entries, request.logprobs), entries
    )
