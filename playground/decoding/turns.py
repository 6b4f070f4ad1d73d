"""OLD: session.turn(text, final)."""

from typing import Any

from playground.constraints.tools.turn import Turn


def turn_of(session: Any, text: str, final: bool = True) -> Turn:
    turn: Turn = session.turn(text, final)
    return turn
