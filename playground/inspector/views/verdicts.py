# OLD: views/reasons.py
# ruff: noqa: F401
from playground.inspector.views.reasons import VerdictView, verdict_view
