# OLD: views/prompt.py
# ruff: noqa: F401
from playground.inspector.views.prompt import effect_view
