"""Engines: from a constraint and a vocabulary to a `Matcher`, which computes the masks.

matcher.py      what every engine implements; read this first
compiler.py     `compile`, and the table of engines
llguidance.py, outlines.py, xgrammar.py, csd/       the engines, each of which takes a `Syntax`
composite.py    matchers made of other matchers: an inexact one, and a union
"""

from playground.engines.compiler import ENGINES, compile, compile_anew

__all__ = ["ENGINES", "compile", "compile_anew"]
