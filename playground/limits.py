"""Every limit, in one place. `docs/limits.md` lists them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Limits:
    """Read a limit where it is needed, never at import, so that a change takes effect."""

    kv_cache_bytes: int = 1_000_000_000
    prefix_cache_bytes: int = 500_000_000
    kept_logits_bytes: int = 256_000_000


limits = Limits()
