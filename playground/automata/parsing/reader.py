# OLD: playground.automata.parsing.recogniser.PrefixRecogniser
from playground.automata.parsing.recogniser import PrefixRecogniser as Reader  # noqa: F401
