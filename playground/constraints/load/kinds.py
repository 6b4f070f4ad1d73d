# OLD: KINDS[name].description, and playground.constraints.load.constraints.LOADABLE_KINDS
from playground.constraints.kinds import KINDS
from playground.constraints.load.constraints import LOADABLE_KINDS

NOUNS = {name: KINDS[name].description for name in LOADABLE_KINDS}
