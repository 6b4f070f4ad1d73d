"""Formal languages, with no vocabulary and no model.

`syntax` is the grammar that most constraints become. `regex/` has its terminals' trees and DFAs.
`parsing/` runs a lexer and an Earley parser over it. `graph` has the searches that both use.
"""
