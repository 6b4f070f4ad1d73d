"""csd: our own engine, after Synchromesh's constrained semantic decoding (Poesia et al., 2022).

It walks a trie of the vocabulary beside a byte-level recogniser, and so can mask by any of them: a
grammar, a completion engine, or a search of documents. They share `matcher.py` and `states.py`.
"""

from playground.engines.csd.matcher import build, build_procedural

__all__ = ["build", "build_procedural"]
