"""How much work exactness may take. A keyword that would take more is checked late.

A grammar for `oneOf`, `not`, `if` or `uniqueItems` can be exponentially larger than its schema.
Work is counted and never timed, so a schema has the same masks on every machine. The unit is about
the work of lowering one property.
"""

import math
from dataclasses import dataclass

BASE_WORK = 3_000
WORK_PER_SUBSCHEMA = 2  # So a large schema with many easy conditions stays exact.


@dataclass
class Budget:
    """Whoever names an engine asks for exact masks, and gets an infinite budget."""

    left: float = BASE_WORK
    fell_short: bool = False

    def spend(self, work: int) -> bool:
        """Take that much, or take nothing and return False."""
        if work > self.left:
            self.fell_short = True
            return False
        self.left -= work
        return True

    def pays_for_anything(self) -> bool:
        """Asked before work that grows exponentially, and so is not worth counting."""
        self.fell_short |= self.left < math.inf
        return self.left == math.inf
