# OLD: playground.core.timeouts.deadline
from playground.core.timeouts.deadline import cached_property as cached_property
