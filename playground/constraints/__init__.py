"""Constraints: what the user asks the text to be. Nothing here needs a vocabulary or a model.

base.py       `Constraint`, and the lowered forms that engines are compiled from
kinds.py      the table of kinds; start here to add one
regex.py, choice.py, grammar.py, quotes.py, completion.py, schema/, tools/      the kinds
sequences/    joins them: one after another, or one out of several
framing.py    puts one behind the reasoning, in a model's own format
load/         reads a constraint from a file or from pasted text
explain/      says why a text or a token is refused
"""
