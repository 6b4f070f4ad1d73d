# OLD: views/branches.py
# ruff: noqa: F401
from playground.inspector.views.branches import SideBySide, as_code, fork_view, replay_view

code = as_code
