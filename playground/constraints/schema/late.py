# OLD: partial
from playground.constraints.schema import partial

LateCheck = partial.DeferredCheck
MAY_CLOSE = partial.MAY_CLOSE
