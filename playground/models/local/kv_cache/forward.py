"""One pass over a batch of sequences in the pool, replayed from a CUDA graph if so asked."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from playground.models.local.kv_cache.lane import Lane
from playground.models.local.kv_cache.network import Network, upload
from playground.models.local.kv_cache.pool import PADDING, Pool, PoolView, Slots

_log = logging.getLogger(__name__)
_SHORTEST_STATIC = 256
_Replay = Callable[[torch.Tensor], torch.Tensor]


class Piece(NamedTuple):
    """The slots of a whole sequence, and its last tokens, which the pass is to read."""

    slots: Slots
    fresh: Sequence[int]


class Forward:
    """With `static`, a lone step is padded to one of a few lengths, and each has its graph."""

    def __init__(self, network: Network, pool: Pool, static: bool) -> None:
        self._network, self._pool, self._static = network, pool, static
        self._lane = Lane(pool)
        self._replays: dict[int, _Replay] = {}
        self._recorded_for = pool.moves

    def __call__(self, pieces: Sequence[Piece], rows: int) -> tuple[torch.Tensor, bool]:
        """The logits, and whether a graph was recorded first. All have as many fresh tokens."""
        slots, token_ids = pieces[0]
        may_use_lane = len(pieces) == 1 and len(token_ids) == rows and not self._static
        if may_use_lane and (cache := self._lane.enter(slots, rows)) is not None:
            inputs = torch.tensor([[token_ids], [range(cache.past, len(slots))]])
            ids, positions = upload(inputs, self._network.device)
            result = self._network(rows, cache, input_ids=ids, position_ids=positions)[0], False
        else:
            self._lane.leave()
            result = self._on_pool(pieces, rows)
        if len(pieces) == 1:
            self._lane.passed(slots)
        return result

    def _on_pool(self, pieces: Sequence[Piece], rows: int) -> tuple[torch.Tensor, bool]:
        fresh, lengths = len(pieces[0].fresh), [len(piece.slots) for piece in pieces]
        static = self._static and len(pieces) == fresh == 1
        width = max(lengths)
        if static:
            width = max(_SHORTEST_STATIC, 1 << (width - 1).bit_length())
        table = upload(_table(pieces, width), self._network.device)
        if not static:
            return self._run(table, fresh, rows, padded=min(lengths) < width), False
        if self._recorded_for != self._pool.moves:  # A graph holds the addresses of the pool.
            self._replays, self._recorded_for = {}, self._pool.moves
        if is_new := width not in self._replays:
            self._replays[width] = _record(lambda t: self._run(t, 1, 1, padded=True), table)
        return self._replays[width](table), is_new

    def _run(self, table: torch.Tensor, fresh: int, rows: int, padded: bool) -> torch.Tensor:
        token_ids, positions, slots = table.tensor_split((fresh, 2 * fresh), dim=1)
        logits, _ = self._network(
            rows,
            PoolView(self._pool, slots, fresh),
            input_ids=token_ids,
            position_ids=positions,
            attention_mask=slots != PADDING if padded else None,
        )
        return logits


def _table(pieces: Sequence[Piece], width: int) -> torch.Tensor:
    """All inputs in one upload. A row is tokens, their positions, and slots padded on the left."""
    fresh = len(pieces[0].fresh)
    table = np.full((len(pieces), 2 * fresh + width), PADDING, np.int64)
    for row, (slots, token_ids) in zip(table, pieces, strict=True):
        row[:fresh] = token_ids
        row[fresh : 2 * fresh] = range(len(slots) - fresh, len(slots))
        row[-len(slots) :] = slots
    return torch.from_numpy(table)


def _record(run: _Replay, example: torch.Tensor) -> _Replay:
    """`run` as a CUDA graph, whose result holds until the next call. Elsewhere, `run` itself."""
    if not example.is_cuda:
        return run
    table, graph = example.clone(), torch.cuda.CUDAGraph()
    with torch.cuda.device(example.device):
        usual, side = torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(usual)
        try:
            with torch.cuda.stream(side):
                run(table)  # Libraries allocate on first use, which cannot be recorded.
                with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                    logits = run(table)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            _log.warning("This model runs without CUDA graphs: %s", str(error).splitlines()[0])
            return run
        finally:
            usual.wait_stream(side)

    def replay(given: torch.Tensor) -> torch.Tensor:
        table.copy_(given)
        graph.replay()
        return logits

    return replay
