# OLD: playground.constraints.load.constraints
from playground.constraints.load.constraints import read_tool_list  # noqa: F401
