# OLD: views/token_stats.py
# ruff: noqa: F401
from playground.inspector.views.token_stats import (
    TokenHistory,
    TokenStatsView,
    removed_view,
    token_history,
    token_stats_view,
)

Course = TokenHistory
StandingView = TokenStatsView
course_view, standing_view = token_history, token_stats_view
