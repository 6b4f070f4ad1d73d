"""Formal languages, with no vocabulary and no model: regexes, `Syntax`, lexer and parser."""
