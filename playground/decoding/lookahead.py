"""Lookahead: know or guess the next few tokens, so that one pass can score all their steps.

Each of those steps is still taken and measured by itself. There are three sources of tokens.

- Jump-forward, as in SGLang. After `{"na` a schema may leave no way on but `me":`, and so that text
  is taken in its usual tokens. Stepping would draw one of all its spellings, so a jump changes the
  distribution.
- A prompt-lookup draft, as in transformers and vLLM's n-gram speculation. If the text ends in
  "New York" and the prompt holds "New York City Hall", the draft is " City Hall". The steps draw as
  they always do, and the draft holds for as long as they agree with it. It changes no token.
- A server's draft, as in Synchromesh. The server continues the text with no constraint, and gives
  its top logprobs at each token. Those serve the steps until one of them chooses another token.
"""

import sys
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from playground.core.limits import limits
from playground.core.vocabulary import Vocabulary, partial_char, per_vocabulary
from playground.decoding.callbacks.matcher import hooks_of
from playground.decoding.history import History
from playground.engines.matcher import Matcher
from playground.models.scorer import Lookahead, Scorer, TokenIds

_LONGEST_JUMP_BYTES = 256
_NO_TEXT = -1
# On a CPU a pass over 16 tokens costs about two steps, and one over 3 nearly as much. So a draft
# is long or is not made, and a single token in common is too little to go by.
_SHORTEST_NGRAM, _LONGEST_NGRAM = 2, 8
_LONGEST_DRAFT = 15
_MATCHES_TRIED = 4
_SHORTEST_SERVER_DRAFT = 4


@dataclass(frozen=True)
class LookaheadOptions:
    """The switches of `Session.run`, and how many more steps the caller and the context allow."""

    jump_forward: bool | None = False
    drafts: bool | None = False
    steps_left: int = sys.maxsize
    context_left: int = sys.maxsize


def plan_lookahead(scorer: Scorer, history: History, options: LookaheadOptions) -> Lookahead:
    """The lookahead that is under way, or else a jump, or else a draft."""
    # A switch left at None is on just for a server, where each request costs time and money.
    jumps = scorer.writes_drafts if options.jump_forward is None else options.jump_forward
    drafts = scorer.writes_drafts if options.drafts is None else options.drafts
    if not (jumps or drafts):
        return Lookahead()
    current = history.lookahead
    if (jumps and current.jump) or (drafts and current.draft):
        return current

    is_cached = scorer.is_cached(history.token_ids)
    # A pass reads the tokens to score what follows them, which needs one more place in the context.
    most = min(options.steps_left, options.context_left - (0 if scorer.writes_drafts else 1))
    # Unless it was asked for, a jump is made only where it saves a request.
    worth_jumping = options.jump_forward or (jumps and not is_cached)
    if worth_jumping and not history.backtrack.struck:
        token_ids = jump_tokens(history.matcher)[:most]
        if token_ids:
            return Lookahead(token_ids, is_jump=True, may_skip_fixed=True)

    if not drafts or is_cached:
        return Lookahead(may_skip_fixed=jumps)
    if scorer.writes_drafts:
        length = min(most, _server_draft_length(history))
        return Lookahead(draft_length=length, may_skip_fixed=jumps)
    draft = prompt_lookup(scorer.prompt.token_ids + history.token_ids, history.matcher)
    return Lookahead(draft[: min(most, options.steps_left - 1)])


def jump_tokens(matcher: Matcher) -> TokenIds:
    """The usual tokens of the fixed text. The matcher stays where it is.

    The jump stops where one token could hold the rest of the text and more, as `",` holds a closing
    quote. The model has seldom seen those two apart.
    """
    vocabulary, text = matcher.vocabulary, fixed_text(matcher)
    if not text:
        return ()
    trial = matcher.fork()
    tokens, bytes_left = [], len(text)
    for token_id in vocabulary.encode_bytes(text):
        could_reach_past = (trial.mask() & (_token_lengths(vocabulary) > bytes_left)).any()
        if could_reach_past or not _try_ahead(trial, token_id):
            break
        tokens.append(token_id)
        bytes_left -= len(vocabulary.tokens[token_id])
    return tuple(tokens)


def fixed_text(matcher: Matcher) -> bytes:
    """The whole characters with which every allowed continuation begins."""
    vocabulary, first_bytes = matcher.vocabulary, _first_bytes(matcher.vocabulary)
    trial, text = matcher, b""
    while len(text) < _LONGEST_JUMP_BYTES:
        # A byte is fixed if every allowed token begins with it.
        mask = trial.mask()
        byte = first_bytes[mask.argmax()]
        if byte == _NO_TEXT or not mask.any() or (mask & (first_bytes != byte)).any():
            break
        if not text:  # Most steps fix nothing, and so need no fork.
            trial = matcher.fork()
        byte_tokens = vocabulary.ids_by_bytes.get(bytes([byte]))
        if not byte_tokens or not _try_ahead(trial, byte_tokens[0]):
            break
        text += bytes([byte])
    return text.removesuffix(partial_char(text))


def prompt_lookup(token_ids: TokenIds, matcher: Matcher) -> TokenIds:
    """What followed the last few tokens at an earlier place, as far as the constraint allows it."""
    tokens = np.array(token_ids)
    # ends[n] holds each position that comes just after an earlier copy of the last n tokens.
    ends = [np.arange(1, len(tokens))]
    for n in range(1, min(_LONGEST_NGRAM, len(tokens)) + 1):
        shorter = ends[-1][ends[-1] >= n]
        ends.append(shorter[tokens[shorter - n] == tokens[-n]])
    longest_first = (end for some in reversed(ends[_SHORTEST_NGRAM:]) for end in some.tolist())
    for end in list(dict.fromkeys(longest_first))[:_MATCHES_TRIED]:
        if draft := _allowed_part(token_ids[end : end + _LONGEST_DRAFT], matcher.fork()):
            return draft
    return ()


def _server_draft_length(history: History) -> int:
    """A draft is wasted after its first wrong token, so many such tokens make it shorter."""
    longest = limits.remote_draft_tokens
    latest_first = history.steps[: -longest - 1 : -1]
    misses = [age for age, s in enumerate(latest_first) if s.draft not in (None, s.token_id)]
    # It is as long as the way back to the third miss, which is about two stretches between misses.
    return max(_SHORTEST_SERVER_DRAFT, misses[2] + 1) if len(misses) > 2 else longest


def _allowed_part(proposal: TokenIds, trial: Matcher) -> TokenIds:
    texts = trial.vocabulary.tokens
    return tuple(takewhile(lambda i: texts[i] and _try_ahead(trial, i), proposal))


def _try_ahead(trial: Matcher, token_id: int) -> bool:
    """As `try_advance`, but it stops short of a callback, which only a real step may call."""
    callbacks = hooks_of(trial)
    return not (callbacks.pending or callbacks.path_at(token_id)) and trial.try_advance(token_id)


@per_vocabulary
def _first_bytes(vocabulary: Vocabulary) -> NDArray[np.int16]:
    return np.array([token[0] if token else _NO_TEXT for token in vocabulary.tokens], np.int16)


@per_vocabulary
def _token_lengths(vocabulary: Vocabulary) -> NDArray[np.int16]:
    return np.array([len(token) for token in vocabulary.tokens], np.int16)
