# OLD: views/prompt.py
# ruff: noqa: F401
from playground.inspector.views.prompt import EffectView, effect_view
