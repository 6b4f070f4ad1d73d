"""Callbacks supply the value at a JSON path, while the model writes the rest of the document.

state.py      what a callback is told, and how it declines
selectors.py  parses a JSONPath; paths.py checks it against the schema
answers.py    turns what a callback returned into a syntax for the value
matcher.py    asks the callbacks while the model decodes
declared.py   callbacks that are data: a constant, a template or a table (lookup.py)
"""
