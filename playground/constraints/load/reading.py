# OLD: playground.constraints.load.parsers
from playground.constraints.load.parsers import LoadResult, Offer  # noqa: F401

Reading = LoadResult
