# OLD: playground.automata.regex.python_re
from playground.automata.regex.python_re import check_regex, compile_here, parsed  # noqa: F401
