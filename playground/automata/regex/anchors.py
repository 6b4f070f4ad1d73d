# OLD: for_fullmatch and for_search of playground.automata.regex.parse
from playground.automata.regex.parse import for_fullmatch as fullmatch  # noqa: F401
from playground.automata.regex.parse import for_search as search  # noqa: F401
