# OLD: views/tokens.py
# ruff: noqa: F401
from playground.inspector.views.tokens import VocabularyMap, vocabulary_map
