"""Tool calls: a listed name and that tool's arguments, in a model's own call syntax.

constraint.py    `ToolCalls`                    definitions.py   reads the list of tools
styles.py        a call syntax, as data         lowering.py      the grammar, for the masks
scan.py          finds the calls in a text      turn.py          the calls as OpenAI's message
frames.py        reads what stands around them  values.py        turns their arguments into JSON
"""

from playground.constraints.tools.constraint import ANSWER, ToolCalls, in_call_style

__all__ = ["ANSWER", "ToolCalls", "in_call_style"]
