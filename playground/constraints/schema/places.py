# OLD: partial
from playground.constraints.schema.partial import subschemas_at

parts_at = subschemas_at
