# OLD: conjunction
from playground.constraints.schema.conjunction import AllOf, all_of

Parts = AllOf
joined = all_of
