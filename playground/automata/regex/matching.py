# OLD: playground.automata.regex.python_re
from playground.automata.regex.python_re import backtracking, matches  # noqa: F401
